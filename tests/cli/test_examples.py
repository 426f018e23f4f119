"""Everything in examples/."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PROGRAMS = sorted(
    path.stem for path in (Path(__file__).resolve().parents[2] / "examples").glob("*.c")
)


def check_program(pwjit, name, *words):
    promised = re.search(r"Prints: (.*) \*/", (pwjit.examples / f"{name}.c").read_text())[1]
    program = pwjit.program.with_name(f"example_{name}")
    assert subprocess.check_output([program, *words], text=True) == promised + "\n"


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_prints_what_its_comment_says(pwjit, name):
    check_program(pwjit, name)


def test_the_device_example_on_gpu(pwjit, gpu):
    check_program(pwjit, "device", gpu)


def test_gated(pwjit):
    a, b = np.random.default_rng(1).normal(size=(2, 100))
    positive = pwjit.evaluate(pwjit.examples / "gated.pw", "-o", "y.npy", a=np.float32(a), b=b)
    assert np.load("y.npy").dtype == np.float32
    assert_allclose(np.load("y.npy"), a / (1 + np.exp(-a)) * b, rtol=1e-6)
    assert_array_equal(positive, a * b > 0)


def test_mandelbrot(pwjit):
    def escape(x, y):
        z, rounds = complex(x, y), 0
        while rounds < 30 and abs(z) <= 2:
            z, rounds = z * z + complex(x, y), rounds + 1
        return rounds

    x, y = np.linspace(-2.1, 0.6, 37), np.linspace(-1.1, 1.1, 21)[:, None]
    rounds = pwjit.evaluate(pwjit.examples / "mandelbrot.pw", "limit=30", x=x, y=y)
    assert_array_equal(rounds, np.vectorize(escape)(x, y))


def test_polynomial(pwjit):
    x = np.linspace(-1, 1, 9)
    y = pwjit.evaluate(
        pwjit.examples / "polynomial.pw", "--constant", "coefficients=(2, 0, -1)", x=x
    )
    assert_array_equal(y, np.polyval([2, 0, -1], x))


def test_the_manual_quotes_the_programs_as_they_are(pwjit):
    manual = (pwjit.examples.parent / "docs/c-api.md").read_text()
    assert (pwjit.examples / "first.c").read_text() in manual
    section = manual.split("### Kernels that reduce")[1].split("\n### ")[0]
    quoted = re.findall(r"```c\n(.*?)```", section, re.DOTALL)
    assert quoted and all(part in (pwjit.examples / "norm.c").read_text() for part in quoted)
