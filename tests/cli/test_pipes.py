"""Inputs that can be read only once."""

import os
import pty
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensor_files import dump, load, saved

A, B = np.arange(100_000.0), np.arange(100_000).astype(">i2")
SUBTRACT = ["run", "a - b", "-o", "y.npy"]


def shell(pwjit, script):
    script = script.replace("pwjit", shlex.quote(str(pwjit.program)))
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True, timeout=120)
    return np.load("y.npy")


@pytest.mark.parametrize(
    "script",
    [
        "pwjit run 'a - b' a=<(cat a.npy) b=<(gzip -1c b.npy | gunzip) -o y.npy",
        "cat b.npy a.npy | pwjit run 'a - b' b=- a=/dev/stdin -o y.npy",
        "cat a.npy b.npy >ab; pwjit run 'a - b' a=- b=- -o y.npy <ab",
        "mkfifo p; cat a.npy b.npy >p & pwjit run 'a - b' a=p b=p -o y.npy",
        "cat a.npy b.npy | { pwjit run x x=- -o x.npy; pwjit run 'a - b' a=x.npy b=- -o y.npy; }",
        "cat ab.npz | pwjit run 'x - b' b=- x=-:a -o y.npy",
        "pwjit run 'def f(a, b): return a, b' a=a.npy b=b.npy -o -:first -o -:b |"
        "pwjit run 'a - b' a=-:first b=- -o y.npy",
    ],
)
def test_pipelines(pwjit, script):
    np.save("a.npy", A)
    np.save("b.npy", B)
    np.savez("ab.npz", a=A, b=B)
    assert_array_equal(shell(pwjit, script), A - B)


def test_safetensors_from_standard_input_to_standard_output(pwjit):
    written = pwjit.succeeds("run", "-x", "x=-", "-o", "-:y", input=dump({"w": A}), text=False)
    assert_array_equal(load(written)["y"], -A)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "standard input is empty"),
        (saved(np.save, A[:2]), "no array left for 'b'"),
        (saved(np.save, A[:2])[:-1], "needs 16 bytes of data, and it has 15"),
        (dump({"a": A[:2]})[:-1], "need 16 bytes of data, and it has 15"),
        (dump({"a": A[:2]}) + b"!", "data after its last tensor"),
    ],
    ids=range(5),
)
def test_a_pipe_that_ends_in_the_wrong_place(pwjit, contents, cause):
    Path("data").write_bytes(contents)
    with open("data") as data:
        assert cause in pwjit.refuses(*SUBTRACT, "a=-", "b=-", stdin=data)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"a,b\n1,2\n3,4\n", "not a .npy, .npz or .safetensors file"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "its header claims"),
        (b"\x93NUMPY\x01\x00\x04\x00junk", "malformed .npy header"),
        (b'\xff\xff\xff\xff\0\0\0\0{"a"', "its header claims"),
        (b"\x04\0\0\0\0\0\0\0{bad", "damaged header"),
    ],
    ids=range(5),
)
def test_a_bad_header_is_refused_while_the_pipe_is_open(pwjit, start, cause):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
        sink.write(start)
        assert cause in pwjit.refuses(*SUBTRACT, "a=-", "b=1", stdin=source)


def test_a_terminal_is_not_waited_for(pwjit):
    ours, theirs = pty.openpty()
    with open(ours), open(theirs) as terminal:
        assert "it is a terminal" in pwjit.refuses(*SUBTRACT, "a=-", "b=1", stdin=terminal)
