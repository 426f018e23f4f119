"""Reading what NumPy saves, and writing what it loads."""

import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def write_npy(header, data=b"", version=1):
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    Path("x.npy").write_bytes(b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + data)


def refusal(pwjit, operand="x.npy"):
    return pwjit.refuses("run", "x", f"x={operand}", "-o", "y.npy")


@pytest.mark.parametrize("order", "<>")
def test_every_dtype_in_either_byte_order(pwjit, order):
    values = np.arange(35).reshape(5, 7) * 3
    arrays = {
        code: (values * (1 - 2j) if code[0] == "c" else values).astype(order + code)
        for code in CODES
    }
    words = []
    for code, array in arrays.items():
        np.save(code, array)
        words += [f"{code}={code}.npy", "-o", f"out_{code}.npy"]
    pwjit.succeeds("run", f"def f({', '.join(CODES)}): return {', '.join(CODES)}", *words)
    for code, array in arrays.items():
        assert np.load(f"out_{code}.npy").dtype == code
        assert_array_equal(np.load(f"out_{code}.npy"), array)
        assert np.load(f"{code}.npy").tobytes() == array.tobytes()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_format_versions(pwjit, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(5.0), (version, 0))
    assert_array_equal(pwjit.evaluate("x + 1", "x=x.npy"), np.arange(5.0) + 1)


@pytest.mark.parametrize(
    "shape", [(), (0,), (1,), (3, 0, 2), (1, 5), (2, 3, 4), (1,) * 30 + (2, 2)]
)
@pytest.mark.parametrize("order", "CF")
def test_shapes_and_orders_are_kept(pwjit, shape, order):
    x = np.arange(np.prod(shape), dtype=np.int16).reshape(shape).copy(order)
    y = pwjit.evaluate("x * 2", x=x)
    assert (y.shape, y.flags.f_contiguous) == (shape, x.flags.f_contiguous)
    assert_array_equal(y, x * 2)


def test_a_header_that_another_program_wrote(pwjit):
    write_npy('{"shape":(2L,),"fortran_order":False,"descr":"=f8"}', struct.pack("2d", 1, 2))
    assert pwjit.evaluate("x + 1", "x=x.npy").tolist() == [2, 3]


@pytest.mark.parametrize(
    ("dtype", "descr", "bits"),
    [
        ("bfloat16", "<V2", b"\xc0\x3f"),
        ("bfloat16", ">u2", b"\x3f\xc0"),
        ("float8_e4m3fn", "<V1", b"\x3c"),
        ("float8_e5m2", "<f1", b"\x3e"),
        ("float8_e4m3fnuz", "<V1", b"\x44"),
        ("float8_e5m2fnuz", "|u1", b"\x42"),
        ("complex32", "|V4", b"\x00\x3e\x00\x00"),
        ("float32", "<f4", b"\x00\x00\xc0\x3f"),
    ],
)
def test_a_suffix_names_the_dtype(pwjit, dtype, descr, bits):
    write_npy(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}", bits * 3)
    assert pwjit.evaluate("float32(x)", f"x=x.npy:{dtype}").tolist() == [1.5] * 3


def test_scales_are_written_and_read_back(pwjit):
    y = pwjit.evaluate("float8_e8m0fnu(x)", x=np.float32([0.25, 7]))
    assert y.dtype == "V1" and y.view(np.uint8).tolist() == [125, 130]
    np.save("scales.npy", y)
    assert pwjit.evaluate("float32(x)", "x=scales.npy:float8_e8m0fnu").tolist() == [0.25, 8]


def test_a_dtype_that_numpy_lacks_is_written_as_raw_bytes(pwjit):
    y = pwjit.evaluate("bfloat16(x)", x=np.float32([1.5, -2]))
    assert y.dtype == "V2" and y.view(np.uint16).tolist() == [0x3FC0, 0xC000]
    assert "result.npy:bfloat16" in refusal(pwjit, "result.npy")


@pytest.mark.parametrize(
    ("array", "operand", "cause"),
    [
        (np.array([1, None]), "x.npy", "Python objects"),
        (np.zeros(2, [("a", "f4"), ("b", "i4")]), "x.npy", "structured"),
        (np.array(["ab"]), "x.npy", "'<U2'"),
        (np.zeros(2, "datetime64[s]"), "x.npy", "'<M8[s]'"),
        (np.zeros(2, np.float16), "x.npy:bfloat16", "cannot be read as bfloat16"),
        (np.zeros(2, np.int32), "x.npy:float32", "cannot be read as float32"),
        (np.zeros(2, "V1"), "x.npy:bfloat16", "cannot be read as bfloat16"),
        (np.zeros(2, "V2"), "x.npy:bf16", "no dtype 'bf16'"),
        (np.zeros(2), "missing.npy", "missing.npy: No such file"),
        (np.zeros(2), ".", "not a regular file"),
    ],
)
def test_unusable_arrays(pwjit, array, operand, cause):
    np.save("x.npy", array)
    assert cause in refusal(pwjit, operand)


def test_an_oversized_header(pwjit):
    Path("x.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")
    assert "its header claims 4294967295 bytes" in refusal(pwjit)


def test_a_path_with_colons(pwjit):
    np.save("12:30.npy", np.uint16([0x3FC0]))
    assert pwjit.evaluate("float32(x)", "x=12:30.npy:bfloat16").tolist() == [1.5]


@pytest.mark.parametrize(
    ("length", "cause"),
    [(0, "empty"), (3, "not a .npy"), (9, "truncated"), (60, "truncated"), (-1, "needs 80 bytes")],
)
def test_a_truncated_file(pwjit, length, cause):
    np.save("x.npy", np.zeros(10))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:length])
    assert cause in refusal(pwjit)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("'shape': (-1,)}", "malformed"),
        ("'shape': (2 3)}", "malformed"),
        ("'shape': 2}", "malformed"),
        ("'shape': (2,)", "malformed"),
        ("'shape", "malformed"),
        ("}", "all of descr, fortran_order and shape"),
        ("'shape': (), 'extra': 1}", "malformed"),
        (f"'shape': ({10**20},)}}", "too large"),
        (f"'shape': ({2**32}, {2**32})}}", "too large"),
        (f"'shape': ({'1,' * 65})}}", "more than 64 dimensions"),
    ],
)
def test_a_bad_header(pwjit, rest, cause):
    write_npy("{'descr': '<f4', 'fortran_order': False, " + rest, bytes(64))
    assert cause in refusal(pwjit)


def test_a_future_format(pwjit):
    write_npy("{}", version=4)
    assert "format 4" in refusal(pwjit)
