"""Where a kernel behaves as a ufunc does: where=, None among out, and containers of arrays."""

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
import xarray as xr
from support import assert_same, counted, refused

import pwjit

add = pwjit.kernel("a + b")
split = pwjit.kernel("a / b, a > b")
pick = pwjit.kernel("(1.5, 2.5)[i]")
norm = pwjit.kernel("x / sum(x * x, -1, keepdim=True) * w, sum(x, -1)")
X = np.arange(24.0).reshape(4, 6) + 1
MASK = X % 3 == 0
SCALE = 3

# ---- where= and out= -----------------------------------------------------------------------------


@pwjit.kernel(constants={"shift": 1})
def decorated(x, y=2, /, shift=0, *, mode="a"):
    return x * SCALE + y + shift if mode == "a" else -x


@pytest.mark.parametrize(
    ("kernel", "keywords"),
    [
        (decorated, {}),
        (decorated, {"y": X[0], "mode": "b"}),
        (pwjit.kernel("K = 2\ndef masked_kernel(v): return v * K\nmasked_kernel(x)  # twice"), {}),
        (pwjit.kernel("x * c + index(0) + rand(1, 0)", constants={"c": 2}), {}),
        (pwjit.kernel("@pwjit.kernel(promotion='torch')\ndef f(x): return int32(x) / 7"), {}),
        (pwjit.kernel("def f(x): return x\n@derivative(f)\ndef g(grad, x): return grad"), {}),
        (pwjit.kernel("float16(x) / 7"), {}),
        (pwjit.kernel("def f(x): return (x + 1,)"), {}),
    ],
)
def test_where_writes_what_a_whole_call_would_and_keeps_the_rest(kernel, keywords):
    out, whole = np.full_like(X, -1), kernel(X, out=np.empty_like(X), **keywords)
    with counted() as counts:
        assert kernel(X, out=out, where=MASK, **keywords) is out
    assert_same(out, np.where(MASK, whole, -1))
    assert counts["launches"] == 1


@pytest.mark.parametrize("mask", [True, False, np.False_, MASK[0], MASK[:, :1], MASK[0].tolist()])
def test_where_broadcasts_as_numpys_does(mask):
    ours, theirs = X.copy(), X.copy()
    add(ours, 1, out=ours, where=mask)
    assert_same(ours, np.add(theirs, 1, out=theirs, where=mask))


def test_where_with_several_outputs_keeps_every_bit():
    outs = np.full(2, 2**62 + 1), np.ones(2, bool)
    split(np.array([4.0, 1.0]), 2, out=outs, where=[False, True], casting="unsafe")
    assert [out.tolist() for out in outs] == [[2**62 + 1, 0], [True, False]]


def test_an_element_that_is_left_out_cannot_fail():
    i = np.array([0, 9, 1])
    assert pick(i, out=np.zeros(3), where=i < 2).tolist() == [1.5, 0, 2.5]
    with refused("out of range"):
        pick(i, out=np.zeros(3), where=i > 0)


def test_an_input_named_where_hides_the_option():
    assert pwjit.kernel("def f(x, where, k=None): return x + where")(1, where=2, k=None) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda out: add(X, 1, where=MASK), "needs an out"),
        (lambda out: split(X, 1, out=(out, None), where=MASK), "needs an out"),
        (lambda out: add(X, 1, out=out, where=X), "array of bools"),
        (lambda out: add(X, 1, out=out, where=None), "where"),
        (lambda out: add(X, 1j, out=out, where=MASK), "casting"),
        (lambda out: add(X, 1, out=out, where=MASK[:2]), "broadcast"),
        (lambda out: pwjit.kernel("softmax(x, -1)")(X, out=out, where=MASK), "in the kernel"),
        (lambda out: add.foreach([X], 1, out=[out], where=MASK), "foreach has no where"),
        (lambda out: split(X, 1, out=(out, None, None)), "2 outputs"),
        (lambda out: split(X, 1, out=(None,)), "2 outputs"),
    ],
)
def test_refused_options_write_nothing(call, message):
    out = np.zeros_like(X)
    with refused(message):
        call(out)
    assert not out.any()


def test_none_among_out_is_a_new_array():
    y = np.empty((2, 4, 6), "float32")
    results = split(X, 5, out=(y, None))
    assert results[0] is y
    assert_same(results[1], np.broadcast_to(X > 5, y.shape))
    assert_same(split(X, 5, out=(None, None))[0], X / 5)
    assert_same(norm(X, 1, out=(np.empty_like(X), None))[1], X.sum(-1))


@pytest.mark.parametrize("wrap", [lambda f: f, torch.compile(backend="eager")])
def test_both_options_on_tensors(device, wrap):
    x = torch.arange(4, device=device)
    quotient, _ = wrap(lambda: split(x, 2, out=(None, torch.empty_like(x, dtype=torch.bool))))()
    assert_same(quotient, x / 2)
    wrap(lambda: add(x, 10, out=x, where=x > 1))()
    assert x.tolist() == [0, 1, 12, 13]


# ---- __array_ufunc__ -----------------------------------------------------------------------------


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        assert ufunc.__name__ not in dir(np)
        if ufunc.nout > 1:
            return NotImplemented
        plain = [np.asarray(x) if isinstance(x, Metres) else x for x in inputs]
        return super().__array_ufunc__(ufunc, method, *plain, **keywords).view(Metres)


def test_any_type_may_override_a_pointwise_kernel():
    x = X.view(Metres)
    assert_same(pwjit.kernel("def add(a, b=1): return a - b")(x), (X - 1).view(Metres))
    assert add(1, x, dtype="float32").dtype == "float32"
    with refused("input 'a': .*Metres.*declines"):
        split(x, 1)
    for text in ("sum(x)", "x + rand(0, 0)"):
        with refused("must see whole"):
            pwjit.kernel(text)(x)


def test_tables_are_refused_and_an_index_gives_an_index():
    frame = pd.DataFrame({"i": [1, 2], "f": [0.5, 1.5]}, index=["x", "y"])
    for table in (frame, pl.from_pandas(frame), pa.table(frame)):
        with refused("input 'a': .*pass its columns"):
            add(table, 1)
    pd.testing.assert_index_equal(add(pd.Index([1, 2]), 1), pd.Index([2, 3]))


# ---- xarray --------------------------------------------------------------------------------------

FIELD = xr.DataArray(X, {"t": [1, 2, 3, 4], "f": list("abcdef"), "run": 7}, ("t", "f"), "field")


def test_xarray_aligns_by_name():
    other = FIELD.T.isel(t=[3, 1, 0])
    xr.testing.assert_identical(add(FIELD, other), FIELD + other)
    xr.testing.assert_identical(split(FIELD[0], FIELD[:, 0])[1], FIELD[0] > FIELD[:, 0])
    data = xr.Dataset({"a": FIELD, "b": FIELD[0].drop_vars("t").astype("int32")})
    xr.testing.assert_identical(add(data, 1), data + 1)
    grid = pwjit.kernel("a * 0 + b * 0 + index(1)")(FIELD[0], FIELD[:, 0])
    assert (grid.dims, grid[0].values.tolist()) == (("f", "t"), [0, 1, 2, 3])
    xr.testing.assert_identical(decorated(FIELD, mode="b"), -FIELD)


def test_a_reduction_keeps_the_names_of_the_dimensions_that_are_left():
    w = FIELD[0].drop_vars("t")
    y, total = norm(FIELD, w)
    xr.testing.assert_allclose(y, FIELD / (FIELD * FIELD).sum("f") * w)
    xr.testing.assert_identical(total, FIELD.sum("f"))
    xr.testing.assert_identical(pwjit.kernel("sum(x)")(FIELD), FIELD.sum())
    xr.testing.assert_allclose(pwjit.kernel("interp(x, u, v)")(FIELD, [0, 32], [0, 64]), FIELD * 2)
    ids = xr.DataArray([[1, 0]], dims=("y", "x"))
    xr.testing.assert_identical(pwjit.kernel("t[i]")(X[0], ids), ids + 1.0)


def test_what_xarray_could_not_label_is_refused():
    square = FIELD[:, :4]
    with refused(r"different names among \('t', 'f'\) and \('t',\)"):
        norm(square, square[:, 0])
    with refused("no name of its own"):
        pwjit.kernel("sum(x, -1, keepdim=True)")(FIELD)
    with refused("dataset.map"):
        norm(FIELD.to_dataset(), 1)
    with refused("neither out= nor where="):
        add(FIELD, 1, out=X.copy())
    with refused("where.*x.values"):
        add(X, 1, out=X.copy(), where=FIELD > 3)


def test_xarray_over_dask_stays_lazy():
    lazy = FIELD.chunk(t=3)
    for ours, theirs in [(add(lazy, lazy.T), FIELD * 2), (norm(lazy, 1)[1], FIELD.sum("f"))]:
        assert isinstance(ours.data, da.Array)
        xr.testing.assert_equal(ours.compute(), theirs)


# ---- Dask ----------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("text", "chunks", "other"),
    [
        ("x / w, x > w", (3, 4), da.from_array(X[0], 5)),
        ("x + w * index(0) + index(-1) * size(0), x * rand(7, 5)", ((1, 0, 3), 4), X[0]),
        ("x * randn(1, 0) * w", (2, 2), da.from_array(X[:2, :1, None], 1)),
        ("x * rand(1, 0) * w", (2, 2), da.from_array(X).sum()),
        ("dropout(softmax(x, -1), 0.5, 3, 0) * w, amax(x, -1)", (3, -1), X[0]),
        ("sum(x * w, 0), roll(x, 1, 0)", (-1, 4), 2),
        ("x + w[int32(x) % 4, 0]", (3, 4), X),
        ("sum(x) * w", -1, np.float32(2)),
    ],
)
def test_dask_gives_what_the_whole_array_would_and_only_when_asked(text, chunks, other):
    kernel = pwjit.kernel(f"def f(x, w, unused=1): return {text}")
    with counted() as counts:
        lazy = kernel(da.from_array(X, chunks), other)
    assert counts["launches"] == 0
    whole = kernel(X, other.compute() if isinstance(other, da.Array) else other)
    for ours, theirs in zip(
        *(x if isinstance(x, tuple) else (x,) for x in (lazy, whole)), strict=True
    ):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert_same(ours.compute(), theirs)


def test_dask_runs_each_block_once_for_all_outputs():
    with counted() as counts:
        da.compute(*split(da.from_array(X, 2), 3))
    assert counts["launches"] == 6


def test_dask_tells_calls_apart():
    x = da.from_array(X, 2)
    calls = add(x, 1), add(x, 2), add(x, 1, dtype="float32"), pwjit.kernel("a - b")(x, 1)
    assert len({each.name for each in calls}) == 4
    assert calls[2].dtype == calls[2].compute().dtype == "float32"


def test_dask_with_unknown_sizes_and_masked_blocks():
    x = da.from_array(X.ravel(), 5)
    assert_same(add(x[x > 20], 1).compute(), X[X > 20] + 1)
    assert add(da.ma.masked_greater(x, 2), 1).compute()[:3].tolist() == [2, 3, None]
    with refused("compute_chunk_sizes"):
        pwjit.kernel("x + index(0)")(x[x > 20])


@pytest.mark.parametrize(
    "text",
    ["sum(x * w, -1)", "shift(x, 1, 1) * w", "x * w, sum(x)", "w[int32(x) % 6] * rand(0, 0)"],
)
def test_a_chunked_dimension_that_must_be_whole_is_refused(text):
    with refused(r"input 'x' is chunked .* x\.rechunk\(\{1: -1\}\)"):
        pwjit.kernel(text)(x=da.from_array(X, (-1, 2)), w=X[0])


def test_a_gradient_that_sums_over_chunks_is_refused():
    gradient, x = pwjit.kernel("x * w").gradient("w"), da.from_array(X, (-1, 2))
    assert_same(gradient(x, X[0], x).compute(), (X * X).sum(0))
    with refused("rechunk"):
        gradient(x.rechunk(2), X[0], X)


# ---- Missing values ------------------------------------------------------------------------------


def test_masks_are_joined():
    a, b = np.ma.array(X, mask=MASK), np.ma.array(X[0], mask=[1, 0, 0, 0, 0, 0])
    quotient, greater = split(a, b)
    assert (quotient.tolist(), greater.tolist()) == ((a / b).tolist(), (a > b).tolist())
    assert not np.shares_memory(quotient.mask, greater.mask)
    assert add(a, np.ma.masked).mask.all()
    assert add(1, np.ma.masked) is np.ma.masked
    assert add(a, 1, dtype=ml_dtypes.bfloat16).dtype == ml_dtypes.bfloat16
    assert pick(np.ma.array([1, 9], mask=[0, 1])).tolist() == [2.5, None]
    assert [x.tolist() for x in add.foreach([a[0], 1], 1)] == [(a[0] + 1).tolist(), 2]


COLUMNS = {
    "nullable": lambda x: pd.Series(pd.array(x), index=[5, 6, 7]),
    "extension array": pd.array,
    "pandas over Arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "Arrow": lambda x: pa.array([x[0], *x])[1:],
    "chunked Arrow": lambda x: pa.chunked_array([pa.array(x)[:1], pa.array(x)[1:]]),
    "Polars": lambda x: pl.Series("name", x),
}


def items(column):
    values = column.to_pylist() if hasattr(column, "to_pylist") else list(column)
    return [None if x is pd.NA else x for x in values]


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_is_missing_where_any_input_is(kind):
    make = COLUMNS[kind]
    large, flags = make([2**60 + 1, None, 3]), make([True, False, None])
    total = add(large, flags)
    assert type(total) is type(large)
    assert items(total) == [2**60 + 2, None, None]
    assert [items(x) for x in split(make([1.5, None, 3.0]), np.arange(1, 4))] == [
        [1.5, None, 1.0],
        [True, None, False],
    ]
    assert items(pwjit.kernel("(1.5, 2.5)[i - 1]")(make([2, None, 1]))) == [2.5, None, 1.5]
    assert items(pwjit.kernel("x / sum(x)")(make([1, 1, 2]))) == [0.25, 0.25, 0.5]
    with refused("missing values.*fill them first"):
        pwjit.kernel("sum(x)")(large)
    with refused("out cannot hold"):
        add(large, 1, out=np.zeros(3))
    with refused("has no .*complex128 for the result"):
        add(large, 1j)
    with refused("input 'a': .* is not supported"):
        add(make(["a", "b", None]), 1)


def test_a_series_becomes_nullable_beside_missing_values():
    plain = pd.Series([1, 2], index=["x", "y"], name="n")
    expected = pd.Series([2, None], index=["x", "y"], name="n", dtype="Int64")
    pd.testing.assert_series_equal(add(plain, np.ma.array([1, 1], mask=[0, 1])), expected)
    pd.testing.assert_series_equal(add(plain, expected - 1), expected)
    assert add(plain, 1, out=np.zeros(2), where=plain > 1).tolist() == [0, 3]
