"""What a run shows on a terminal, and that it computes the same there."""

import os
import pty
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensor_files import saved


@pytest.fixture
def terminal(monkeypatch):
    """Gives the screen's end and the program's end."""
    monkeypatch.setenv("TERM", "xterm")
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


def read_until(screen, text):
    shown = b""
    while text not in shown:
        assert select.select([screen], [], [], 120)[0], shown
        shown += os.read(screen, 1024)
    return shown


def test_a_slow_pipe_shows_its_share_and_is_erased_before_a_message(pwjit, terminal):
    screen, end = terminal
    file = saved(np.save, np.zeros(1000))
    command = [pwjit.program, "run", "x", "x=-", "-o", "y.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=end, bufsize=0) as process:
        process.stdin.write(file[: len(file) // 2])
        read_until(screen, b"\rpwjit: reading, 50%, ")
    assert b"\r\x1b[Kpwjit: standard input is truncated" in read_until(screen, b"\n")


def test_a_long_kernel_shows_its_share(pwjit, terminal):
    screen, end = terminal
    np.save("x.npy", np.arange(1 << 18) >= 1 << 16)  # only the first quarter is quick
    kernel = "def f(x):\n y = 0.0\n while x and y < 1e9:\n  y = y + 1\n return y"
    words = ["run", kernel, "x=x.npy", "-o", "y.npy", "--threads=1", f"--max-iterations={10**10}"]
    with subprocess.Popen([pwjit.program, *words], stderr=end) as process:
        try:
            read_until(screen, b"\rpwjit: computing, 25%, ")
        finally:
            process.terminate()
    assert os.listdir() == ["x.npy"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "values",
    [
        "x * row + column + s, index(0) + 7 * index(1) + size(1), rand(s, 0)",
        "roll(x, 1, 1), len(x)",
    ],
)
def test_the_results_are_those_of_any_other_run(pwjit, terminal, order, values):
    np.save("x.npy", np.arange(3 * 301 * 257.0).reshape(3, 301, 257).copy(order))
    np.save("row.npy", np.arange(257))
    np.save("column.npy", np.arange(301).reshape(301, 1))
    kernel = f"def f(x, row, column, s, unused=0): return {values}"
    names = ["a.npy", "b.npy", "c.npy"][: 3 if "rand" in values else 2]
    words = ["run", kernel, "x=x.npy", "row=row.npy", "column=column.npy", "s=3"]
    words += [f"--output={name}" for name in names]
    pwjit.succeeds(*words)
    expected = [np.load(name) for name in names]
    for name in names:
        Path(name).unlink()
    pwjit.succeeds(*words, stderr=terminal[1])
    for name, array in zip(names, expected, strict=True):
        assert_array_equal(np.load(name), array)
