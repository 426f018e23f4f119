"""Operands that no adapter takes: each is converted to a NumPy array, or refused by name."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pwjit._adapters import library_of
from pwjit._native import ABSENT, Error, infer
from pwjit._options import PROMOTIONS
from pwjit._values import dtype_number, is_instance, type_name

if TYPE_CHECKING:
    from pwjit._kernel import Kernel

_NUMBERS: tuple[Any, ...] = (bool, int, float, complex)
_TRACKED = (
    *(("torch", kind) for kind in ("Tensor", "SymBool", "SymInt", "SymFloat")),
    ("torch.fx", "Proxy"),
    ("jax.core", "Tracer"),
)

# Reading these as plain memory would drop something that gives the values their meaning. The first
# match counts.
_REFUSALS = (
    (
        "numpy.ma",
        "MaskedArray",
        "its mask would be lost; pass x.filled(value), or x.data and x.mask",
    ),
    ("numpy", "ndarray", "what the subclass adds would be lost; pass np.asarray(x)"),
    ("pandas", "DataFrame", "pass its columns, or x.to_numpy()"),
    ("dask.array", "Array", "use dask.array.map_blocks(kernel, ...)"),
    ("builtins", "bytes", "pass np.frombuffer(x, dtype)"),
)


class Converter:
    """Converts one call's inputs, and gives its results back the labels that they had."""

    def __init__(self) -> None:
        self._series: list[Any] = []
        self._columns: set[int] = set()  # the ids of their arrays
        self._have_rows: list[bool] = []  # for each output
        self.has_tracked = False

    def _stays(self, array: object) -> bool:
        """Tensor subclasses, symbolic numbers, proxies and tracers are left to their library."""
        if library_of(type(array)):
            return True
        is_tracked = any(is_instance(array, module, kind) for module, kind in _TRACKED)
        self.has_tracked |= is_tracked
        return is_tracked

    def check_out(self, out: object) -> None:
        for array in out if isinstance(out, tuple) else () if out is None else (out,):
            if not self._stays(array):
                reason = _reason_to_refuse(array) or "it must be a NumPy, PyTorch or CuPy array"
                raise Error(f"out: {type_name(array)} is not supported: {reason}")

    def convert(self, name: str, value: Any) -> object:
        if value is ABSENT or type(value) in _NUMBERS or self._stays(value):
            return value
        reason = _reason_to_refuse(value)
        if not reason:
            try:
                return self._convert(value)
            except (BufferError, ImportError, RuntimeError, TypeError, ValueError) as error:
                reason = str(error)
        raise Error(f"input {name!r}: {type_name(value)} is not supported: {reason}")

    def _convert(self, value: Any) -> object:
        for number in _NUMBERS:
            if isinstance(value, number):
                return number(value)
        if is_instance(value, "pandas", "Series"):
            return self._convert_series(value)
        if isinstance(value, list | tuple | range):
            _check_items(value)
            return importlib.import_module("numpy").asarray(value)
        if hasattr(value, "__dlpack__"):
            return importlib.import_module("numpy").from_dlpack(value)
        try:
            memory = memoryview(value)
        except TypeError:
            raise TypeError("it is neither a number nor an array") from None
        return importlib.import_module("numpy").asarray(memory)

    def _convert_series(self, series: Any) -> object:
        if not is_instance(series.dtype, "numpy", "dtype"):
            raise TypeError(f"its dtype {series.dtype} is not NumPy's; pass x.to_numpy(dtype)")
        if self._series and not series.index.equals(self._series[0].index):
            raise ValueError("its index differs from another input's; align them first")
        self._series.append(series)
        column = series.to_numpy()
        self._columns.add(id(column))
        return column

    def follow_rows(self, kernel: "Kernel", inputs: Sequence[Any]) -> None:
        """Finds the outputs that have the Series' rows, which a sum or `series[i]` does not.

        Equal lengths do not show that, so the kernel is typed with all other extents set to 1.
        """
        if not self._series or self.has_tracked:
            return
        probes = tuple(
            (dtype_number(x.dtype), (1 + (id(x) in self._columns),) * x.ndim, (0,) * x.ndim)
            if hasattr(x, "ndim")
            else x
            for x in inputs
        )
        parsed = kernel._parsed_for_call(PROMOTIONS.index("numpy"), dtype_number("float64"))
        self._have_rows = [2 in shape for shape, *_ in infer(kernel, parsed, probes)[1]]

    def restore(self, result: Any) -> object:
        if not self._have_rows:
            return result
        if isinstance(result, tuple):
            return tuple(map(self._label, result, self._have_rows))
        return self._label(result, self._have_rows[0])

    def _label(self, result: Any, has_rows: bool) -> object:
        if not has_rows:
            return result
        first = self._series[0]
        if result.shape != first.shape:
            raise Error(
                f"a Series of {len(first)} rows cannot hold a result of shape {result.shape}"
            )
        name = first.name if all(series.name == first.name for series in self._series) else None
        return sys.modules["pandas"].Series(result, index=first.index, name=name, copy=False)


def has_jax(values: Iterable[object]) -> bool:
    """Whether any is an array or a tracer of JAX's."""
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(value, jax.Array) for value in values)


def _check_items(items: Sequence[object]) -> None:
    """NumPy would stack the arrays of any library, and drop their device, gradient or labels."""
    if isinstance(items, range):
        return
    kinds = set(map(type, items))
    for kind in kinds:
        is_array = hasattr(kind, "__array__") or hasattr(kind, "__dlpack__")
        if is_array and library_of(kind) != "numpy":
            item = next(item for item in items if type(item) is kind)
            raise TypeError(
                f"it holds a {type_name(item)}; call the kernel on each with its method foreach, "
                "or stack them into one"
            )
    if any(issubclass(kind, list | tuple) for kind in kinds):
        for item in items:
            if isinstance(item, list | tuple):
                _check_items(item)


def _reason_to_refuse(value: object) -> str | None:
    reasons = (reason for module, kind, reason in _REFUSALS if is_instance(value, module, kind))
    return next(reasons, None)
