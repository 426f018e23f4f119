"""Filling a cache folder, and running from it with no compiler."""

import os
from pathlib import Path

import numpy as np
import pytest
from conftest import GCCJIT, LIB, LLVM

KERNEL = "a * b + alpha"
OPERANDS = ["a=float32", "b=int16", "alpha=1.0"]
A = np.arange(64 * 96, dtype=np.float32).reshape(64, 96)
B = (A % 7).astype(np.int16)
LAYOUTS = {
    "dense": (A, B),
    "row": (A, B[:1]),
    "column": (A, B[:, :1]),
    "first is a column": (A[:, :1], B),
    "transposed": (A, np.asfortranarray(B)),
}
# Each common plan has the last index vary along the rows, or stay still.
RARE = "a * b + alpha + 0 * index(-1)"


def precompile(pwjit, *words, kernel=KERNEL):
    assert not pwjit.succeeds("precompile", kernel, *OPERANDS, "--cache-dir", "cache", *words)


def run(prefix, a, b, *words, kernel=KERNEL):
    """Gives the log of a run that got the right values."""
    np.save("a.npy", a)
    np.save("b.npy", b)
    operands = ["a=a.npy", "b=b.npy", "alpha=0.5"]
    result = prefix.call("run", kernel, *operands, "-o", "y.npy", *words, PWJIT_CACHE_DIR="cache")
    assert result.returncode == 0, result.stderr
    assert np.array_equal(np.load("y.npy"), a * b + 0.5)
    return result.stderr


@pytest.mark.parametrize("target", ["host", "x86-64"])
def test_a_read_only_folder_serves_the_common_layouts_with_their_best_code(pwjit, prefix, target):
    precompile(pwjit, "--target", target)
    files = {path: path.read_bytes() for path in Path("cache").iterdir()}
    for path in [*files, Path("cache")]:
        path.chmod(0o555)
    for name, (a, b) in LAYOUTS.items():
        log = run(prefix, a, b)
        assert "loaded from disk" in log and log.endswith("(precompiled)\n"), name
        assert "warning" not in log
    assert files == {path: path.read_bytes() for path in Path("cache").iterdir()}
    Path("cache").chmod(0o755)


def test_general_code_serves_the_rest_but_only_without_a_compiler(pwjit, prefix):
    precompile(pwjit, kernel=RARE)
    a, b = A[:, :1, None], B[:, :1, None] + np.zeros((1, 3, 1), np.int16)
    assert "(precompiled, general plan)" in run(prefix, a, b, kernel=RARE)
    assert "(precompiled, general plan)" in run(prefix, a, b, "--backend", "llvm", kernel=RARE)
    if (LIB / GCCJIT[0]).exists():
        prefix.keep(GCCJIT)
        assert "(gccjit)" in run(prefix, a, b, kernel=RARE)
    prefix.keep(LLVM)
    assert "(llvm)" in run(prefix, a, b, kernel=RARE)


def test_the_best_target_is_taken_and_a_foreign_one_never(pwjit, prefix):
    precompile(pwjit, "--target", "aarch64")
    assert "interpreting" in run(prefix, A, B)
    precompile(pwjit, "--target", "x86-64")
    assert " for x86-64 in " in run(prefix, A, B)
    precompile(pwjit, "--target", "x86-64-v2")
    assert " for x86-64-v2 in " in run(prefix, A, B)
    prefix.keep(LLVM)
    assert "(precompiled)" in run(prefix, A, B)


def test_other_dtypes_and_options_are_not_served(pwjit, prefix):
    precompile(pwjit)
    assert "interpreting" in run(prefix, A, B.astype(np.int8))
    assert "interpreting" in run(prefix, A, B, "--math", "fast")


def test_a_second_time_compiles_nothing(pwjit, monkeypatch):
    monkeypatch.setenv("PWJIT_LOG", "info")
    words = ["precompile", KERNEL, *OPERANDS, "--cache-dir", "cache"]
    assert "precompiled for" in pwjit(*words).stderr
    assert not pwjit.succeeds(*words)


@pytest.mark.parametrize(
    ("target", "mark"),
    [("sm_80", b".target sm_80"), ("gfx942", b"amdgcn"), ("spirv64", b"\x03\x02\x23\x07")],
)
def test_a_gpu_need_not_be_here(pwjit, target, mark):
    precompile(pwjit, "--target", target)
    assert sum(mark in path.read_bytes() for path in Path("cache").iterdir()) >= 4


def check_gpu(pwjit, prefix, device, target):
    precompile(pwjit, "--target", target)
    assert "(precompiled)" in run(prefix, *LAYOUTS["column"], "--device", device)
    assert "general plan" in run(prefix, *LAYOUTS["transposed"], "--device", device)


def test_spirv_runs_with_no_compiler(pwjit, prefix, pocl):
    check_gpu(pwjit, prefix, pocl, "spirv64")


def test_old_ptx_and_this_cards_own_code_run_on_gpu(pwjit, prefix, gpu):
    check_gpu(pwjit, prefix, gpu, "sm_75")
    own = pwjit.succeeds("devices").split(f"\n{gpu} ")[1].split()[0]
    check_gpu(pwjit, prefix, gpu, own)
    assert f" for {own} in " in run(prefix, A, B, "--device", gpu)


def test_a_folder_that_cannot_be_filled_is_an_error(pwjit):
    words = ["precompile", KERNEL, *OPERANDS]
    Path("file").touch()
    assert "Not a directory" in pwjit.refuses(*words, "--cache-dir", "file/cache")
    assert "disk cache is off" in pwjit.refuses(*words)
    os.mkdir("open")
    os.chmod("open", 0o777)
    assert "not using the cache folder" in pwjit.refuses(*words, "--cache-dir", "open")
    small = os.environ | {"PWJIT_CACHE_MAX_BYTES": "4000"}
    result = pwjit(*words, "--cache-dir", "small", env=small)
    assert result.returncode == 1 and "PWJIT_CACHE_MAX_BYTES" in result.stderr


def test_bad_words_are_refused(pwjit):
    assert "riscv64" in pwjit.refuses("precompile", KERNEL, *OPERANDS, "--target", "arm")
    assert "b=DTYPE" in pwjit.refuses("precompile", KERNEL, "a=float32")
    assert "no option -o" in pwjit.refuses("precompile", KERNEL, "-o", "x", status=2)
