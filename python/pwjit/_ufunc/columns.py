"""Arrays that may have missing values: masked arrays, and columns of pandas, Arrow and Polars.

A result is missing wherever an input is, and the kernel does not run there.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pwjit._adapters.numpy import dtype_named
from pwjit._foreign import container_of, convert, outs_in, refusal
from pwjit._inference import infer_call, infer_with_shapes, rules_for, stored_dtypes
from pwjit._kernel import Kernel
from pwjit._native import Error, KernelTypeError, KernelValueError
from pwjit._ufunc import methods, spellings
from pwjit._ufunc.outputs import masked_call
from pwjit._values import dtype_name, is_instance

Wrap = Callable[[Any, Any], Any]  # takes a result's values, and where it is missing or else None

_READ_THE_MISSING = (".fillna", ".isnull", ".notnull", ".where", "np.nan_to_num")
_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")
# On masked arrays these mask the elements that are outside their domains.
_HAVE_DOMAINS = (
    *("Div", "FloorDiv", "Mod", "Pow", "np.divide", "np.true_divide", "np.floor_divide"),
    *("np.mod", "np.remainder", "np.fmod", "np.sqrt", "np.log", "np.log2", "np.log10"),
    *("np.arcsin", "np.arccos", "np.arccosh", "np.arctanh", "np.tan"),
)


class Column(NamedTuple):
    values: Any  # a NumPy array, which holds anything where a value is missing
    missing: Any  # None if it can have no such value
    wrap: Wrap  # makes a result of this kind


def _read_masked(array: Any) -> Column:
    def wrap(values: Any, missing: Any) -> Any:
        return np.ma.MaskedArray(values, np.ma.nomask if missing is None else missing)[()]

    return Column(array.data, np.ma.getmaskarray(array), wrap)


def _wrap_arrow(values: Any, missing: Any) -> Any:
    if values.dtype.kind not in "biuf":
        raise TypeError(f"Arrow has no {values.dtype}")
    return importlib.import_module("pyarrow").array(values, mask=missing)


def _read_arrow(array: Any) -> Column:
    pa = sys.modules["pyarrow"]
    tests = pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating
    if not any(test(array.type) for test in tests):
        raise TypeError(f"its type is {array.type}; cast it to a number")
    missing = array.is_null().to_numpy(zero_copy_only=False)
    filled = array.fill_null(pa.scalar(0).cast(array.type)) if array.null_count else array
    if isinstance(array, pa.ChunkedArray):
        return Column(filled.to_numpy(), missing, lambda *x: pa.chunked_array([_wrap_arrow(*x)]))
    return Column(filled.to_numpy(zero_copy_only=False), missing, _wrap_arrow)


def _read_polars(series: Any) -> Column:
    pl = sys.modules["polars"]
    if not (series.dtype.is_integer() or series.dtype.is_float() or series.dtype == pl.Boolean):
        raise TypeError(f"its dtype is {series.dtype}; cast it to a number")

    def wrap(values: Any, missing: Any) -> Any:
        if values.dtype.kind not in "biuf":
            raise TypeError(f"Polars has no {values.dtype}")
        result = pl.Series(series.name, values)
        return result if missing is None else result.scatter(np.flatnonzero(missing), None)

    return Column(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy(), wrap)


def _wrap_nullable(values: Any, missing: Any) -> Any:
    arrays = sys.modules["pandas"].arrays
    kinds = {"b": arrays.BooleanArray, "f": arrays.FloatingArray}
    kinds |= dict.fromkeys("iu", arrays.IntegerArray)
    if values.dtype.kind not in kinds or values.dtype == np.float16:
        raise TypeError(f"pandas has no nullable {values.dtype}")
    return kinds[values.dtype.kind](
        values, np.zeros(len(values), bool) if missing is None else missing
    )


def _read_pandas(column: Any) -> Column:
    """Of a Series, it makes only the values of a result."""
    pd = sys.modules["pandas"]
    array = column.array if isinstance(column, pd.Series) else column
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        values, missing, _ = _read_arrow(array.__arrow_array__())
        return Column(values, missing, lambda *x: pd.arrays.ArrowExtensionArray(_wrap_arrow(*x)))
    if isinstance(array, pd.arrays.BooleanArray | pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        dtype = array.dtype.numpy_dtype
        return Column(array.to_numpy(dtype, na_value=dtype.type(0)), array.isna(), _wrap_nullable)
    if not isinstance(getattr(column.dtype, "numpy_dtype", column.dtype), np.dtype):
        raise TypeError(f"its dtype is {column.dtype}; pass x.to_numpy(dtype)")
    return Column(column.to_numpy(), None, lambda *x: x[0] if x[1] is None else _wrap_nullable(*x))


def _read(name: str, value: Any) -> Column:
    readers = {"pyarrow": _read_arrow, "polars": _read_polars}
    read = readers.get(type(value).__module__.partition(".")[0], _read_pandas)
    try:
        column = (_read_masked if isinstance(value, np.ma.MaskedArray) else read)(value)
    except TypeError as error:
        raise refusal(name, value, str(error)) from None
    if not dtype_name(column.values.dtype.newbyteorder("=")):
        raise refusal(name, value, f"its dtype is {column.values.dtype}")
    return column


def _run(kernel: Kernel, inputs: list[Any], options: dict[str, Any], missing: Any) -> Any:
    if missing is None:
        return kernel(*inputs, **options)
    if "out" in options or "where" in options:
        raise KernelValueError(
            "out cannot hold the values that are missing; leave out= off, or fill them first"
        )
    outputs = infer_call(kernel, inputs)
    if outputs.reduces or kernel._derivations:
        raise KernelValueError(
            "an input has missing values, which a gradient, or a kernel that reduces, looks up or "
            "shifts, cannot pass on; fill them first, as with x.filled(0) or x.fillna(0)"
        )
    spellings.refuse(
        kernel,
        _READ_THE_MISSING,
        "an input has missing values, where the kernel does not run, so this cannot see them; "
        "fill them before the call, with NaN or their replacement",
    )
    dtypes = stored_dtypes(outputs, options.get("dtype"), options.get("casting"))
    outs = tuple(np.zeros(outputs.layouts[0].shape, dtype_named(name)) for name in dtypes)
    masked, operands = masked_call(kernel, inputs, ~missing, {"out": outs, "casting": "unsafe"})
    return masked(*operands, out=outs)


def _find_missing(columns: Sequence[Column]) -> Any:
    masks = [each.missing for each in columns if each.missing is not None and each.missing.any()]
    try:
        return functools.reduce(np.logical_or, masks) if masks else None
    except ValueError:
        shapes = " and ".join(str(mask.shape) for mask in masks)
        raise KernelValueError(f"the shapes {shapes} do not broadcast") from None


def _check_indexes(series: dict[str, Any]) -> None:
    first = next(iter(series.values()), None)
    for name, each in series.items():
        if first is not None and not each.index.equals(first.index):
            raise KernelValueError(
                f"input {name!r}: its index differs from another input's; align them first"
            )


def _with_own_meanings(kernel: Kernel, given: dict[str, Any], arrays: dict[str, Any]) -> Kernel:
    """Replaces or refuses what pandas and Polars mean differently from NumPy."""
    packages = {name: type(x).__module__.partition(".")[0] for name, x in given.items()}
    for name, values in arrays.items():
        is_compared = packages[name] == "polars" and spellings.find(kernel, _COMPARISONS)
        if is_compared and np.isnan(values).any():
            reason = f"input {name!r} holds NaN, which Polars takes to be above every number"
            spellings.refuse(kernel, _COMPARISONS, f"{reason}; pass {name}.fill_nan(None)")
        if _is_indexed_by_label(kernel, name, given[name], arrays):
            reason = f"pandas looks up in {name!r} by label, and a kernel by position"
            spellings.refuse(kernel, ["[]"], f"{reason}; pass {name}.to_numpy()")
    for package, library in ("pandas", methods.PANDAS), ("polars", methods.POLARS):
        others = [given[name] for name in arrays if packages[name] != package]
        if len(others) < len(arrays) and methods.find(kernel, library, others):
            kernel = methods.replace(kernel, library)
    return kernel


def _is_indexed_by_label(kernel: Kernel, name: str, series: Any, arrays: dict[str, Any]) -> bool:
    if not is_instance(series, "pandas", "Series") or not spellings.find(kernel, ["[]"]):
        return False
    if series.index.equals(sys.modules["pandas"].RangeIndex(len(series))):
        return False
    inputs = list(arrays.values())
    infer_call(kernel, inputs)
    try:  # a table cannot do without its dimension, as an index can
        infer_with_shapes(
            kernel, inputs, [() if x == name else np.shape(arrays[x]) for x in arrays]
        )
    except Error:
        return True
    return False


def serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    given = dict(zip(kernel._inputs, inputs, strict=True))
    if "where" in options:
        given["where"] = options["where"]
    series = {name: x for name, x in given.items() if is_instance(x, "pandas", "Series")}
    _check_indexes(series)
    columns = {name: _read(name, x) for name, x in given.items() if container_of(x)}
    arrays = {
        name: columns[name].values if name in columns else convert(name, x)
        for name, x in given.items()
    }
    if rules_for(list(arrays.values())).promotion != "numpy":
        name = next(iter(columns))
        raise refusal(name, given[name], "it goes only with NumPy's arrays; convert it")
    if "where" in options:
        options = options | {"where": arrays.pop("where")}
    kernel = _with_own_meanings(kernel, given, arrays)
    missing = _find_missing(list(columns.values()))
    results = _run(kernel, list(arrays.values()), options, missing)
    if "out" in options:
        return results

    # The results are of the kind of the first column that can hold missing values, if any can.
    rows = [name for name in columns if not isinstance(given[name], np.ma.MaskedArray)]
    wrap = min(
        (columns[name] for name in series or rows or columns), key=lambda x: x.missing is None
    ).wrap
    # A sum or `column[i]` lacks the rows. Equal lengths do not show that, so other extents are 1.
    probes = [(2,) if name in rows else (1,) * np.ndim(x) for name, x in arrays.items()]
    layouts = infer_with_shapes(kernel, list(arrays.values()), probes).layouts

    def restore(values: Any, shape: tuple[int, ...]) -> Any:
        if rows and 2 not in shape:
            return values
        length = len(columns[rows[0]].values) if rows else 0
        if rows and values.shape != (length,):
            raise KernelValueError(
                f"a column of {length} rows cannot hold a result of shape {values.shape}"
            )
        mask = None if missing is None else np.broadcast_to(missing, values.shape).copy()
        if not rows and spellings.find(kernel, _HAVE_DOMAINS):
            mask = ~np.isfinite(values) | (False if mask is None else mask)
        try:
            result = wrap(values, mask)
        except TypeError as error:
            raise KernelTypeError(f"{error} for the result; pass dtype=") from None
        return _as_series(result, list(series.values())) if series else result

    wrapped = [restore(x, each.shape) for x, each in zip(outs_in(results), layouts, strict=True)]
    return tuple(wrapped) if isinstance(results, tuple) else wrapped[0]


def _as_series(values: Any, sources: Sequence[Any]) -> Any:
    first = sources[0]
    name = first.name if all(each.name == first.name for each in sources) else None
    return sys.modules["pandas"].Series(values, index=first.index, name=name, copy=False)
