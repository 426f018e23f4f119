"""Runs every NumPy ufunc that pwjit has on a grid of edge values, in the dtypes NumPy takes."""

import numpy as np
import pytest
from differences import NUMPY, Elements, unexplained

import pwjit

DTYPES = ("bool", "int8", "uint8", "int64", "uint64", "float16", "float32", "float64")
DTYPES += ("complex64", "complex128")
UFUNCS = [name for name in pwjit.ops() if isinstance(getattr(np, name, None), np.ufunc)]


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        small = np.array([0, 1, -1, 2, 3, -7, 8, 12, 64]).astype(dtype)
        return np.append(small, np.array([limits.min, limits.max], dtype))
    limits = np.finfo(dtype)
    if dtype.kind == "f":
        sizes = [0, limits.smallest_subnormal, 0.1, 0.5, 1, 1.5, 2.5, 3, 100, limits.max, np.inf]
        return np.array([*sizes, *(-np.array(sizes, dtype)), np.nan], dtype)
    parts = np.array([0.0, -0.0, 0.5, 1, -1, -2.5, np.inf, -np.inf, np.nan], limits.dtype)
    return np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()


def close(ours, theirs):
    if ours.dtype.kind not in "fc":
        return ours == theirs
    limits = np.finfo(ours.dtype)
    near = abs(ours - theirs) <= 8 * limits.eps * abs(theirs) + limits.smallest_subnormal
    near &= np.isfinite(theirs)
    if ours.dtype.kind == "c":
        return near | (close(ours.real, theirs.real) & close(ours.imag, theirs.imag))
    return near | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))


@pytest.mark.parametrize("name", UFUNCS)
@np.errstate(all="ignore")
def test_matches_numpy(name):
    ufunc = getattr(np, name)
    kernel = pwjit.kernel(f"np.{name}({', '.join('xy'[: ufunc.nin])})", backend="interpreter")
    compared, problems = 0, []
    for dtype in map(np.dtype, DTYPES):
        inputs = list(np.meshgrid(*[edge_values(dtype)] * ufunc.nin))
        if ufunc is np.ldexp:
            inputs[1] = np.resize(np.arange(-40, 40, 7, dtype=np.int32), inputs[0].shape)
        if ufunc is np.power and dtype.kind == "i":
            inputs[1] &= 63  # NumPy refuses a negative power
        if ufunc is np.positive and dtype.kind == "b":
            continue  # refused, as it was before NumPy 2.6
        try:
            expected = ufunc(*inputs)
        except TypeError:
            continue
        compared += 1
        results = kernel(*inputs)
        pairs = zip(results, expected, strict=True) if ufunc.nout > 1 else [(results, expected)]
        for ours, theirs in pairs:
            assert ours.dtype == theirs.dtype, dtype
            wrong = ~close(ours, theirs)
            case = Elements([x[wrong] for x in inputs], ours[wrong], theirs[wrong], dtype.name)
            problems += unexplained(NUMPY, ufunc.__name__, case)
    assert compared
    assert not problems, "\n".join(problems)
