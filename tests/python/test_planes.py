"""Planes that compiled code interleaves into pixels, against the same call with planar results."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import pwjit

rng = np.random.default_rng(0)
LONG = "exp(x) * sin(w) + log(abs(x) + 1) * cos(s) + erf(x * w)"
LOOP = "def k(x, w, s):\n    while x > 9:\n        x = x // 2\n    return x + w, x < s"


def planes(dtype, count, pixels, images=2):
    values = rng.uniform(0, 100, (images, count, pixels))
    return (values + 1j if np.dtype(dtype).kind == "c" else values).astype(dtype).swapaxes(1, 2)


def check(kernel, *inputs, offset=1):
    """Each output is dense, off its alignment, and between elements that must stay as they are."""
    wanted = kernel(*inputs)
    wanted = wanted if isinstance(wanted, tuple) else (wanted,)
    rooms = [np.ones(y.size + offset + 64, y.dtype) for y in wanted]
    outputs = tuple(
        room[offset:-64].reshape(y.shape) for room, y in zip(rooms, wanted, strict=True)
    )
    assert "input, planes" in kernel.explain(*inputs, out=outputs)
    kernel(*inputs, out=outputs)
    for room, got, y in zip(rooms, outputs, wanted, strict=True):
        np.testing.assert_array_equal(got, y)
        assert (room[:offset] == 1).all()
        assert (room[-64:] == 1).all()


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_each_width_with_operands_by_channel_and_by_pixel(dtype, count):
    x = planes(dtype, count, 16411)
    check(pwjit.kernel("x * w + s"), x, x[0, 0].copy(), x[:, :, :1].copy())


@pytest.mark.parametrize("backend", ["llvm", "gccjit", "interpreter"])
@pytest.mark.parametrize(
    ("text", "dtype"),
    [(LOOP, "int16"), (LONG, "float32"), ("abs(x) + w.real * s.imag", "complex64")],
    ids=["two outputs", "too long to copy", "complex inputs"],
)
def test_each_backend(backend, text, dtype):
    x = planes(dtype, 3, 11000)
    source = text if text is LOOP else f"def k(x, w, s):\n    return {text}"
    check(pwjit.kernel(source, backend=backend), x, x[0, 0].copy(), x[:, :, :1].copy())


@pytest.mark.parametrize("backend", ["llvm", "gccjit", "interpreter"])
def test_rows_of_a_table_and_the_channels_index(backend):
    table, codes = rng.integers(0, 256, (99, 3), "uint8"), rng.integers(-99, 99, 22001, "int16")
    look_up = pwjit.kernel("table[codes]", backend=backend)
    assert "position, planes" in look_up.explain(table, codes)
    np.testing.assert_array_equal(look_up(table, codes), table[codes])
    with pytest.raises(IndexError):
        look_up(table, np.append(codes, 99))
    check(pwjit.kernel("x + float32(index(-1))", backend=backend), planes("float32", 3, 11000))


@pytest.mark.parametrize("backend", ["llvm", "gccjit"])
@pytest.mark.parametrize(("count", "among"), [(2, 3), (2, 4), (3, 4)])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_channels_that_lie_among_others(dtype, count, among, backend):
    pixels = np.ascontiguousarray(planes(dtype, among, 16411))
    kernel = pwjit.kernel("x * alpha + other", backend=backend)
    x, alpha = pixels[..., :count], pixels[..., -1:]
    for other in planes(dtype, count, 16411), np.ascontiguousarray(x), pixels[..., -count:]:
        assert "input, planes" in kernel.explain(x, alpha, other)
        wide = np.float32 if dtype == "float16" else dtype
        wanted = (x.astype(wide) * alpha + other).astype(dtype)
        np.testing.assert_array_equal(kernel(x, alpha, other), wanted)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("text", ["x * 3 + y", "tanh(x / 50) + y"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_pixels_take_planes_in_place(dtype, text, count):
    y = planes(dtype, count, 16411)
    x, kernel = np.ascontiguousarray(y[::-1]), pwjit.kernel(f"{dtype}({text})")
    wanted = kernel(x, np.ascontiguousarray(y))
    assert "input, planes" in kernel.explain(x, y, out=x)
    np.testing.assert_array_equal(kernel(x, y, out=x), wanted)


def test_dense_pixels_are_not_taken_apart():
    x = np.ones((30000, 3), "float32")
    assert "planes" not in pwjit.kernel("x * w").explain(x, x[0])


def test_a_complex_output_is_staged():
    check(pwjit.kernel("x * x"), planes("complex64", 2, 16411))


@pytest.mark.parametrize(("count", "dtype"), [(2, "float32"), (3, "uint8"), (3, "float32")])
def test_streamed_rows_of_every_alignment(count, dtype):
    x = planes("float32", count, 1103, images=64)
    check(pwjit.kernel(f"{dtype}(x)"), np.tile(x.swapaxes(1, 2), (48, 1, 1)).swapaxes(1, 2))


def test_precompiled_dense_code_serves_where_there_is_no_compiler(tmp_path):
    package = Path(pwjit.__file__).parent
    shutil.copytree(package, tmp_path / "pwjit", ignore=shutil.ignore_patterns("libpwjit_*.so"))
    words = ["precompile", "x + 1", "x=float32", "--cache-dir", tmp_path / "cache"]
    subprocess.run([package / "bin/pwjit", *words], check=True)
    program = """
        import os, numpy as np, pwjit
        os.dup2(1, 2)
        x = np.arange(90000, dtype="float32").reshape(3, -1).T
        print((pwjit.kernel("x + 1")(x, out=np.empty(x.shape, x.dtype)) == x + 1).all())
        """
    output = run_python(program, cwd=tmp_path, PWJIT_CACHE_DIR="cache", PWJIT_LOG="info")
    assert output.endswith("(precompiled)\nTrue\n")
