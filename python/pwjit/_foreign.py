"""Operands that no adapter takes. Each has a module that serves it, or is converted to a NumPy
array, or is refused by name."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from pwjit._adapters import library_of
from pwjit._native import ABSENT, Error, KernelTypeError
from pwjit._values import is_instance, type_name

_NUMBERS: tuple[Any, ...] = (bool, int, float, complex)
_TRACKED = (
    *(("torch", kind) for kind in ("Tensor", "SymBool", "SymInt", "SymFloat")),
    ("torch.fx", "Proxy"),
    ("jax.core", "Tracer"),
)

# The modules of pwjit._ufunc, in the order in which they unwrap a call, and what each serves.
# "protocol" serves any other type that has __array_ufunc__.
_CONTAINERS = {
    "labelled": [("xarray", kind) for kind in ("DataArray", "Dataset", "Variable")],
    "protocol": [],
    "chunked": [("dask.array", "Array")],
    "columns": [
        ("numpy.ma", "MaskedArray"),
        *((library, "Series") for library in ("pandas", "polars")),
        ("pandas.api.extensions", "ExtensionArray"),
        *(("pyarrow", kind) for kind in ("Array", "ChunkedArray")),
    ],
}

# Reading these as plain memory would drop something that gives the values their meaning. The first
# match counts.
_REFUSALS = (
    ("numpy.ma", "MaskedArray", "its mask would not be set; leave out= off"),
    ("numpy", "ndarray", "what the subclass adds would be lost; pass np.asarray(x)"),
    *((library, "DataFrame", "pass its columns") for library in ("pandas", "polars")),
    ("pyarrow", "Table", "pass its columns"),
    ("builtins", "bytes", "pass np.frombuffer(x, dtype)"),
)


def _is_plain(value: object) -> bool:
    return value is ABSENT or type(value) in _NUMBERS or bool(library_of(type(value)))


def is_tracked(value: object) -> bool:
    """Tensor subclasses, symbolic numbers, proxies and tracers are left to their library."""
    return not _is_plain(value) and any(is_instance(value, *kind) for kind in _TRACKED)


def has_jax(values: Iterable[object]) -> bool:
    """Whether any is an array or a tracer of JAX's."""
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(value, jax.Array) for value in values)


def container_of(value: object) -> str | None:
    """Which module of pwjit._ufunc serves a call on this value."""
    if _is_plain(value) or is_tracked(value):
        return None
    for name, kinds in _CONTAINERS.items():
        if any(is_instance(value, *kind) for kind in kinds):
            return name
    if is_instance(value, "pandas", "DataFrame"):  # whose ufuncs merge the columns' dtypes
        return None
    override = getattr(type(value), "__array_ufunc__", None)
    is_own = override and override is not importlib.import_module("numpy").ndarray.__array_ufunc__
    return "protocol" if is_own else None


def outermost_container(values: Iterable[object]) -> str | None:
    found = set(map(container_of, values))
    return next((name for name in _CONTAINERS if name in found), None)


def outs_in(out: Any) -> tuple[Any, ...]:
    return out if isinstance(out, tuple) else () if out is None else (out,)


def check_outs(outs: Iterable[object]) -> None:
    for array in outs:
        if not library_of(type(array)) and not is_tracked(array):
            reason = _reason_to_refuse(array) or "it must be a NumPy, PyTorch or CuPy array"
            raise KernelTypeError(f"out: {type_name(array)} is not supported: {reason}")


def convert(name: str, value: Any) -> Any:
    """For an input that is no container."""
    if _is_plain(value) or is_tracked(value):
        return value
    reason = _reason_to_refuse(value)
    if not reason:
        try:
            return _convert(value)
        except (BufferError, ImportError, RuntimeError, TypeError, ValueError) as error:
            reason = str(error)
    raise refusal(name, value, reason)


def refusal(name: str, value: object, reason: str) -> Error:
    return KernelTypeError(f"input {name!r}: {type_name(value)} is not supported: {reason}")


def _convert(value: Any) -> object:
    for number in _NUMBERS:
        if isinstance(value, number):
            return number(value)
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
