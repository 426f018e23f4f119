"""Kernels that reduce, whose outputs differ in shape."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

KERNEL = """def f(x, w):
    s = sum(x * w + index(1), -1, keepdim=True)
    return x - s, s, sum(x, 0), sum(x)"""
FILES = ["y.npy", "s.npy", "columns.npy", "total.npy"]
RUN = ["run", KERNEL, "x=x.npy", "w=w.npy", *(f"--output={name}" for name in FILES)]


def save(rows, columns, order="C"):
    """Saves integers, whose sums are exact in any order, and gives the outputs to expect."""
    x = np.float32(np.random.default_rng(rows).integers(-4, 5, (rows, columns))).copy(order)
    w = np.float32(np.arange(columns) % 3)
    np.save("x.npy", x)
    np.save("w.npy", w)
    s = (x * w + np.arange(columns)).sum(-1, keepdims=True)
    return [x - s, s, x.sum(0), x.sum()]


def check(expected):
    for name, values in zip(FILES, expected, strict=True):
        assert np.load(name).shape == values.shape
        assert_array_equal(np.load(name), values)


def check_shapes(pwjit, *words):
    for shape in [(5, 300), (5, 300, "F"), (1, 1), (0, 3), (3, 0)]:
        expected = save(*shape)
        pwjit.succeeds(*RUN, *words)
        check(expected)
        assert np.load("y.npy").flags.f_contiguous == (shape != (5, 300))


@pytest.mark.parametrize("backend", ["llvm", "interpreter"])
def test_each_output_has_its_own_shape(pwjit, backend):
    check_shapes(pwjit, "--backend", backend)


def test_each_output_has_its_own_shape_on_gpu(pwjit, gpu):
    check_shapes(pwjit, "--device", gpu)


def test_a_total_may_be_converted_and_replace_its_input(pwjit):
    np.save("x.npy", np.arange(10, dtype=np.int8))
    pwjit.succeeds("run", "sum(x)", "x=x.npy", "-o", "x.npy:float16")
    assert np.load("x.npy").dtype == np.float16 and np.load("x.npy").tolist() == 45


def test_dimensions_may_be_a_constant(pwjit):
    x = np.arange(24.0).reshape(2, 3, 4)
    assert_array_equal(pwjit.evaluate("sum(x, d)", "--constant", "d=(0, 2)", x=x), x.sum((0, 2)))


@pytest.mark.parametrize(
    ("kernel", "words"),
    [("sum(x, 2)", "dimension"), ("amax(x, 0)", "no elements"), ("x - sum(x, 1)", "(0, 3)")],
)
def test_a_bad_reduction_writes_no_file(pwjit, kernel, words):
    save(0, 3)
    assert words in pwjit.refuses("run", kernel, "x=x.npy", "-o", "y.npy")


def test_a_second_process_compiles_nothing(pwjit, prefix):
    save(5, 300)
    pwjit.succeeds(*RUN, "--cache-dir", "cache")
    expected = save(9, 290)
    log = prefix.call(*RUN, PWJIT_CACHE_DIR="cache").stderr
    assert "loaded from disk" in log and "interpreting" not in log
    check(expected)


def test_the_plan_has_each_shape_and_step(pwjit):
    words = ["emit", KERNEL, "x=float32[64,96]", "w=float32[96]", "--format"]
    plan = pwjit.succeeds(*words, "plan")
    assert "shape: (64, 96), (64, 1), (96,), ()" in plan
    assert "step 0" in plan and "rows: 64 of 96" in plan
    assert "several objects" in pwjit.refuses(*words, "object", "-o", "kernel.o")


def test_they_are_listed(pwjit):
    assert "\nsum(x, dim=None, keepdim=False" in pwjit.succeeds("ops")


# Other sizes, among them those in which an extent is 0, 1 or the same as the other.
SIZES = [(64, 96), (7, 1000), (7, 1000, "F"), (1000, 3), (900, 200), (96, 96), (1, 96), (96, 1)]
SIZES += [(1, 1), (0, 96), (5, 0), (0, 0)]


def check_precompiled(pwjit, prefix, device, target):
    operands = ["x=float32[64,96]", "w=float32[96]", "--target", target]
    pwjit.succeeds("precompile", KERNEL, *operands, "--cache-dir", "cache")
    for size in SIZES:
        expected = save(*size)
        result = prefix.call(*RUN, "--device", device, PWJIT_CACHE_DIR="cache")
        assert result.returncode == 0 and "warning" not in result.stderr, (size, result.stderr)
        assert size != SIZES[0] or "general" not in result.stderr
        check(expected)


def test_precompiled_code_serves_other_sizes(pwjit, prefix):
    check_precompiled(pwjit, prefix, "cpu", "x86-64")


def test_precompiled_spirv_serves_other_sizes(pwjit, prefix, pocl):
    check_precompiled(pwjit, prefix, pocl, "spirv64")


def test_precompiled_ptx_serves_other_sizes_on_gpu(pwjit, prefix, gpu):
    check_precompiled(pwjit, prefix, gpu, "sm_75")


def test_precompiled_code_has_the_same_bits_for_rows_that_would_be_split(pwjit, prefix):
    x = np.random.default_rng(0).random((2, 1 << 18), np.float32)
    expected = pwjit.evaluate("softmax(x, 1)", x=x)
    pwjit.succeeds("precompile", "softmax(x, 1)", "x=float32[8,64]", "--cache-dir", "cache")
    result = prefix.call("run", "softmax(x, 1)", "x=x.npy", "-o", "y.npy", PWJIT_CACHE_DIR="cache")
    assert "(precompiled" in result.stderr and "warning" not in result.stderr
    assert Path("y.npy").read_bytes() == Path("result.npy").read_bytes()
    assert np.allclose(expected.sum(1), 1)


def test_precompiled_code_is_for_one_rank(pwjit, prefix):
    words = ["precompile", "sum(x, -1)", "--cache-dir", "cache"]
    result = pwjit(*words, "x=float32")
    assert result.returncode == 1 and "x=float32[8,4096]" in result.stderr
    pwjit.succeeds(*words, "x=float32[8,64]")
    np.save("x.npy", np.ones((2, 3, 4), np.float32))
    result = prefix.call("run", "sum(x, -1)", "x=x.npy", "-o", "y.npy", PWJIT_CACHE_DIR="cache")
    assert "warning: no compiler" in result.stderr
    assert_array_equal(np.load("y.npy"), np.full((2, 3), 4))
