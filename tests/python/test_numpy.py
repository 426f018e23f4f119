"""NumPy's arrays in all their forms, and what is converted to them."""

import array

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from support import assert_same, refused

import pwjit

add = pwjit.kernel("a + b")
X = np.arange(12, dtype=np.float64).reshape(3, 4)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    y = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    y[...] = x
    return y


def field(x):
    records = np.zeros(x.shape, [("tag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records.view(np.recarray).value


class Exporter:
    def __init__(self, x):
        self.x = x

    def __dlpack__(self, **options):
        return self.x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()


WRITABLE = {
    "unaligned": unaligned,
    "field": field,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "column-major": np.asfortranarray,
}
READABLE = WRITABLE | {
    "read-only": read_only,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "list": np.ndarray.tolist,
    "memoryview": memoryview,
    "DLPack": Exporter,
}


@pytest.mark.parametrize("form", READABLE)
def test_an_input_is_read_in_any_form(form):
    assert_same(add(READABLE[form](X), X[0]), X + X[0])


@pytest.mark.parametrize("form", WRITABLE)
def test_an_output_is_written_in_any_form(form):
    out = WRITABLE[form](-X)
    add(X, 1, out=out)
    assert_same(out, X + 1)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (read_only(X), "read-only"),
        (READABLE["byte-swapped"](X), "byte-swapped"),
        (np.float64(0), "scalar"),
        (np.lib.stride_tricks.as_strided(X.copy(), strides=(0, 8)), "overlaps itself"),
        (np.ma.array(X.copy()), "mask"),
        (pd.Series([1.0]), "Series"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_output_that_cannot_be_written_is_refused(out, message):
    before = np.array(out)
    with refused(message):
        add(1.0, 1.0, out=out)
    np.testing.assert_array_equal(out, before)


def test_memory_mapped_arrays(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_same(add(np.load(tmp_path / "x.npy", mmap_mode="r"), 1), X + 1)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r+")
    add(mapped, mapped, out=mapped)
    mapped.flush()
    assert_same(np.load(tmp_path / "x.npy"), 2 * X)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1,) * 64])
def test_unusual_shapes(shape):
    x = np.ones(shape, np.float32)
    assert_same(add(x, x), x + x)


def test_a_result_owns_its_memory():
    result = add(X.T, 1)
    assert result.flags.owndata
    assert result.flags.writeable
    assert result.flags.f_contiguous


def test_a_result_too_large_to_address_is_refused():
    with refused(r"\w"):
        add(np.broadcast_to(1.0, (2**31, 1)), np.broadcast_to(1.0, 2**30))


@pytest.mark.parametrize("code", "?bBhHiIlLqQefdFD")
def test_a_numpy_scalar_has_its_own_dtype(code):
    scalar, small = np.dtype(code).type(3), np.array([1, 2], np.int8)
    assert_same(add(small, scalar), small + scalar)
    assert_same(add(small, np.array(scalar)), small + scalar)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
def test_ml_dtypes(name):
    dtype = getattr(ml_dtypes, name)
    x = np.array([0.5, -3, 96], dtype)
    assert_same(add(x[::-1], x), x[::-1] + x)
    assert_same(add(x, x[0]), x + x[0])
    assert_same(pwjit.kernel(f"{name}(x)")(X), X.astype(dtype))
    assert_same(add(X, 0, dtype=dtype), X.astype(dtype))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array(["a"]), "<U1"),
        (np.array(["a"], np.dtypes.StringDType()), "StringDType"),
        (np.array([None]), "object"),
        (np.zeros(1, "datetime64[s]"), "datetime64"),
        (np.timedelta64(1, "s"), "timedelta64"),
        (np.zeros(1, np.longdouble), "float128"),
        (np.clongdouble(1), "complex256"),
        (np.zeros(1, "f4,f4"), "f0"),
        (np.zeros(1, ml_dtypes.float8_e3m4), "float8_e3m4"),
        (np.zeros(1, ml_dtypes.int4), "int4"),
        (X.view(type("Quantity", (np.ndarray,), {})), "Quantity.*subclass"),
        ([[1], [2, 3]], "list.*inhomogeneous"),
        (b"ab", "bytes"),
        (pd.Series([1, None], dtype="category"), "Series.*category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_be_misread_is_refused_by_name(value, message):
    with refused(f"input 'b': .*{message}"):
        add(1.0, value)


def test_the_buffer_protocol():
    assert_same(add(array.array("h", [1, 2]), bytearray([3, 4])), np.array([4, 6], np.int16))


def test_a_series_keeps_its_index():
    s = pd.Series([1.0, 2.0], index=["x", "y"], name="price")
    pd.testing.assert_series_equal(add(s, np.array([3, 4])), s + np.array([3, 4]))
    pd.testing.assert_series_equal(add(s, b=s.rename("tax")), s + s.rename("tax"))
    pd.testing.assert_series_equal(pwjit.kernel("def f(x): return x, x > 1")(s)[1], s > 1)
    with refused("index differs"):
        add(s, s[::-1])
    with refused(r"shape \(2, 2\)"):
        add(s, np.ones((2, 1)))
