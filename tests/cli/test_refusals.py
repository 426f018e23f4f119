"""A failure is status 1 and misuse status 2; each has one message that names the cause."""

from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def operands(pwjit):
    np.save("a.npy", np.zeros((2, 3), np.float32))
    np.save("b.npy", np.zeros(4, np.int8))
    Path("bad.pw").write_text("def f(a):\n    return a +\n")
    Path("empty.pw").touch()
    Path("y.npy").write_text("an older result")


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        (["a + * 2", "a=a.npy"], ["1:5", "^"]),
        (["sigmod(a)", "a=a.npy"], ["sigmod", "sigmoid"]),
        (["bad.pw", "a=a.npy"], ["bad.pw:2"]),
        (["empty.pw"], ["empty.pw"]),
        (["missing.pw"], ["missing.pw: No such file"]),
        (["def f(a): return a", "a=a.npy", "--function", "other"], ["other"]),
        (["a + b", "a=a.npy", "b=b.npy"], ["(2, 3)", "(4", "broadcast"]),
        (["a << 1", "a=a.npy"], ["float32"]),
        (["b + s", "b=b.npy", "s=1000"], ["1000", "int8"]),
        (["b + s", "b=b.npy", f"s={2**64}"], ["64 bits"]),
        (["b + s", "b=b.npy", "s=true"], ["s=true", "no file, number or dtype"]),
        (["a + b", "a=a.npy"], ["'b' is not given"]),
        (["a + b", "a=a.npy", "c=1"], ["no input 'c'", "a, b"]),
        (["a", "a=float32"], ["needs a file"]),
        (["def f(a): return a, a", "a=a.npy"], ["2 outputs", "1 file"]),
        (["a", "a=a.npy", "--device", "abacus"], ["abacus"]),
        (["a", "a=a.npy", "--device", "cuda:99"], ["cuda"]),
        (["a", "a=a.npy", "--backend", "abacus"], ["abacus"]),
    ],
)
def test_failures(pwjit, words, causes):
    message = pwjit.refuses("run", *words, "-o", "y.npy")
    assert all(cause in message for cause in causes), message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "expected a command"),
        ("walk", "no command 'walk'"),
        ("run", "needs a kernel"),
        ("run a a=a.npy", "needs -o"),
        ("run a a=a.npy -o", "-o needs a value"),
        ("run a a.npy -o y.npy", "NAME=VALUE"),
        ("run a a=1 a=2 -o y.npy", "'a' is given twice"),
        ("run a a=1 --constant a=2 -o y.npy", "'a' is given twice"),
        ("run a a=1 -o y.npy --math sloppy", "precise|fast"),
        ("run a a=1 -o y.npy --threads 0", "positive integer"),
        ("run a a=1 -o y.npy --threads 9999999999", "too large"),
        ("run a a=1 -o y.npy --default-float real", "takes a dtype"),
        ("run a a=1 -o y.npy --target sm_90", "no option --target"),
        ("run a -o y.npy " + " ".join(f"x{i}=1" for i in range(65)), "more than 64 operands"),
        ("emit a a=1 -o y.npy -o z.npy", "at most one -o"),
        ("ops extra", "no arguments"),
    ],
    ids=lambda text: text[:40],
)
def test_misuse(pwjit, line, cause):
    assert cause in pwjit.refuses(*line.split(), status=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a=float32", "--target", "abacus"], "x86-64-v3"),
        (["a=float33"], "no file, number or dtype"),
        (["a=float32[2,x]"], "expected a shape"),
    ],
)
def test_failures_of_emit(pwjit, words, cause):
    assert cause in pwjit.refuses("emit", "a + 1", *words, "-o", "kernel.s")


def test_standard_output_that_cannot_be_written(pwjit):
    with open("a.npy") as read_only:
        assert "standard output" in pwjit.refuses("--version", stdout=read_only)


@pytest.mark.parametrize("value", ["tanh", "none"])
def test_a_string_constant_that_lost_its_quotes_is_explained(pwjit, value):
    emit = ["emit", "gelu(a, k)", "a=float32", "--constant"]
    advice = f"""--constant "k='{value}'\""""
    assert advice in pwjit.refuses(*emit, f"k={value}")
    pwjit.succeeds(*emit, f"k='{value}'")
    assert advice not in pwjit.refuses(*emit, f"k={value}", "b=float32")


@pytest.mark.parametrize("value", ["'erf'", "float16", "None", "3", "inf"])
def test_other_constants_get_no_advice_on_quotes(pwjit, value):
    message = pwjit.refuses("emit", "gelu(a, k)", "a=float32", "--constant", f"k={value}")
    assert "--constant" not in message
