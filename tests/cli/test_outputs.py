"""Output files appear whole or not at all."""

import io
import os
import resource
import signal
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

PAIR = "def f(x): return x + 1, x + 2"
ENDLESS = "def f(x):\n    while x >= 0:\n        x = x + 1\n    return x"


@pytest.fixture(autouse=True)
def operand(pwjit):
    np.save("x.npy", np.zeros(1000))


def test_two_inputs_can_be_swapped(pwjit):
    np.save("w.npy", np.ones(1000, np.int8))
    pwjit.succeeds(
        "run", "def f(x, w): return w, x", "x=x.npy", "w=w.npy", "-o", "x.npy", "-o", "w.npy"
    )
    assert np.load("x.npy").tobytes() == np.ones(1000, np.int8).tobytes()
    assert np.load("w.npy").tobytes() == np.zeros(1000).tobytes()
    assert sorted(os.listdir()) == ["w.npy", "x.npy"]


def test_modes_and_links_are_kept(pwjit):
    os.chmod("x.npy", 0o604)
    os.symlink("x.npy", "link.npy")
    pwjit.succeeds("run", PAIR, "x=x.npy", "-o", "link.npy", "-o", "new.npy", umask=0o027)
    assert Path("link.npy").is_symlink() and np.load("x.npy")[0] == 1
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in ("x.npy", "new.npy")] == [0o604, 0o640]


def test_a_pipe_is_written_to_and_not_replaced(pwjit):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        pwjit.succeeds("run", "x + 1", "x=x.npy", "-o", "pipe")
        assert np.load(io.BytesIO(pipe.read())).sum() == 1000
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("missing/z.npy", "missing/z.npy: No such file"),
        ("folder", "folder: Is a directory"),
        ("folder/../x.npy", "same file"),
        ("z.npy:int8", "int8"),
        ("z.npy:int7", "no dtype 'int7'"),
        ("z" * 300, "too long"),
    ],
)
def test_one_bad_output_stops_all(pwjit, second, cause):
    os.mkdir("folder")
    assert cause in pwjit.refuses("run", PAIR, "x=x.npy", "-o", "x.npy", "-o", second)


def test_no_room(pwjit):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "too large" in pwjit.refuses("run", "x", "x=x.npy", "-o", "y.npy", preexec_fn=limit)


def test_a_failure_in_the_middle_of_the_kernel(pwjit):
    words = ["run", ENDLESS, "x=x.npy", "-o", "x.npy", "--max-iterations", "50"]
    assert "max_iterations" in pwjit.refuses(*words)


def test_a_failure_in_the_middle_of_the_kernel_on_gpu(pwjit, gpu):
    words = ["run", ENDLESS, "x=x.npy", "-o", "x.npy", "--max-iterations", "50", "--device", gpu]
    assert "max_iterations" in pwjit.refuses(*words)


def test_a_signal_leaves_nothing_behind(pwjit):
    words = ["run", ENDLESS, "x=x.npy", "-o", "y.npy", "--max-iterations", str(10**9)]
    with subprocess.Popen([pwjit.program, *words]) as process:
        while len(os.listdir()) == 1 and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert os.listdir() == ["x.npy"]
