"""Code to which xarray, pandas, Polars or masked arrays give a meaning of their own."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from support import refused

import pwjit

GAPPY = np.array([[1.0, np.nan, 2.5], [4.0, 7.0, np.nan], [-3.0, 0.5, 9.0]])
FIELD = xr.DataArray(GAPPY, {"t": [1, 2, 3], "f": list("abc")}, ("t", "f"), "u", {"units": "m"})
WEIGHT = xr.DataArray([1.0, 2.0, 4.0], {"t": [1, 2, 3]}, "t", "u")
SERIES = pd.Series(GAPPY.ravel(), index=range(8, -1, -1), name="n")


def both(text, **inputs):
    """The kernel's result, and Python's."""
    kernel = pwjit.kernel(f"def f({', '.join(inputs)}): return {text}", backend="interpreter")
    return kernel(**inputs), eval(text, {"np": np}, inputs)


@pytest.mark.parametrize(
    "text",
    [
        "(x - x.mean('t')) / x.std(dim='t', ddof=1)",
        "x / x.sum('f') * w",
        "(x * w).sum('t') / w.where(x.notnull()).sum('t')",
        "(y - x).max('f').min() + np.mean(x) * np.std(y)",
        "x.where(x > 3).mean('t')",
        "x.var(('f', 't')) + x.prod('f') + x.count('t')",
        "x.mean('t', skipna=False)",
        "(x > 0).all('f') | (x > 8).any('t')",
    ],
)
@pytest.mark.parametrize("x", [FIELD, FIELD.chunk()], ids=["eager", "lazy"])
def test_xarrays_reductions_go_by_name_and_skip_nan(text, x):
    ours, theirs = both(text, x=x, y=FIELD.T**2, w=WEIGHT)
    assert ours.dtype == theirs.dtype
    xr.testing.assert_allclose(ours, theirs.transpose(*ours.dims))


def anomaly(field, along="t"):
    departure = field - field.mean(along)
    return np.where(field > 0, departure, 0), departure.max(along)


def test_a_function_written_for_xarray():
    kernel = pwjit.kernel(anomaly)
    for along in ("t", "f"):
        ours, theirs = kernel(FIELD, along), anomaly(FIELD, along)
        np.testing.assert_allclose(ours[0], theirs[0])
        xr.testing.assert_identical(ours[1], theirs[1])
    lazy = kernel(FIELD.chunk(f=2))[1]
    xr.testing.assert_identical(lazy.compute(), anomaly(FIELD)[1])
    with refused(r"(?s)meanings.py:\d+:25: name dimensions among \('t', 'f'\)"):
        kernel(FIELD, "time")


@pytest.mark.parametrize(
    ("text", "other", "message"),
    [
        ("x.mean(axis=0)", 1, "name dimensions"),
        ("x.sum(-1)", 1, "name dimensions"),
        ("x.mean('t') + sum(x, 0)", 1, "by its number"),
        ("x.mean('t') + index(0)", 1, "by its number"),
        ("x.mean('t') + y", np.ones(3), "unlabelled"),
        ("x - y.mean()", GAPPY, "or a plain one"),
        ("np.where(x > 0, x, y).mean()", 1, "or a plain one"),
        ("np.float32(x).mean()", 1, "or a plain one"),
        ("x[::-1] + y", 1, "reverses the labels"),
        ("x.argmax('t')", 1, "skips NaN"),
        ("x - y.mean()", FIELD[1:], "xarray.align"),
        ("x + roll(y, 1, 0)", FIELD[::-1], "xarray.align"),
        ("x.fillna(y)", FIELD[1:], "reindex_like"),
    ],
)
def test_what_xarray_might_mean_differently_is_refused(text, other, message):
    with refused(message):
        both(text, x=FIELD, y=other)


@pytest.mark.parametrize(
    "text",
    [
        "(x - x.mean()) / x.std()",
        "x * x.var(ddof=0) + np.std(x) + np.sum(x) + x.prod() + x.count()",
        "(x - x.min()) / np.max(x) + (x * 0).any()",
        "x + x.sum(skipna=False)",
    ],
)
def test_pandas_reductions_skip_nan_and_have_its_correction(text):
    pd.testing.assert_series_equal(*both(text, x=SERIES))


def test_a_replaced_reduction_still_follows_what_the_function_captures():
    rate = 2
    kernel = pwjit.kernel(lambda x: x.mean() * rate)
    assert kernel(SERIES) == SERIES.mean() * 2
    rate = 3
    with refused("rate has changed"):
        kernel(SERIES)


def test_polars_reductions():
    for text, values in ("x / x.std() + x.var()", [1, 2, 5]), ("x / x.max()", GAPPY[0]):
        np.testing.assert_allclose(*both(text, x=pl.Series(values)))


def test_the_languages_own_reductions_mean_the_same_on_every_input():
    for x in FIELD, SERIES, GAPPY:
        assert np.isnan(pwjit.kernel("mean(x)")(x))


def test_a_series_is_a_table_only_if_its_labels_are_its_positions():
    with refused("by label.*x.to_numpy"):
        both("x - x[0]", x=SERIES)
    pd.testing.assert_series_equal(*both("x - x[0]", x=SERIES.reset_index(drop=True)))
    ids = pd.Series([2, 0], index=["p", "q"])
    assert both("t[i]", t=GAPPY[2], i=ids)[0].to_dict() == {"p": 9, "q": -3}


@pytest.mark.parametrize("text", ["x.fillna(0)", "x.isnull()", "x.where(x > 0, 0)"])
def test_code_that_reads_missing_values_is_refused_if_there_are_any(text):
    with refused("fill them before the call"):
        both(text, x=SERIES.astype("Float64"))
    pd.testing.assert_series_equal(*both(text, x=SERIES))


def test_polars_compares_nan_in_its_own_way():
    with refused(r"above every number; pass x.fill_nan\(None\)"):
        both("x > 2", x=pl.Series(GAPPY[0]))
    ours, theirs = both("x > 2", x=pl.Series(GAPPY[0]).fill_nan(None))
    assert ours.to_list() == theirs.to_list()


@pytest.mark.parametrize("text", ["np.log(x)", "1 / x + np.sqrt(x)", "x * np.inf"])
def test_masked_arrays_mask_what_is_outside_a_domain(text):
    with np.errstate(all="ignore"):
        ours, theirs = both(text, x=np.ma.array([1.0, 0, -1, 4], mask=[0, 0, 0, 1]))
    np.testing.assert_equal(ours.tolist(), theirs.tolist())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["nanvar", "nanstd", "nanprod"])
@pytest.mark.parametrize(
    "x",
    [GAPPY, np.float32(GAPPY), GAPPY * 1j, np.int8([[1, 5, 9]]), [[np.nan, np.inf], [np.nan, 1]]],
)
def test_numpys_other_reductions_that_skip_nan(name, x):
    correction = "" if name == "nanprod" else ", ddof=1"
    for arguments in "x", "x, 0", f"x, axis=-1, keepdims=True{correction}":
        ours, theirs = both(f"np.{name}({arguments})", x=np.asarray(x))
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)
