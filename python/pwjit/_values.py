"""Python's values as the kernel language names them."""

import math
import sys
from typing import Any

from pwjit import _native
from pwjit._native import KernelTypeError, KernelValueError

DTYPE_NUMBERS = {name: number for number, name in enumerate(_native.DTYPES, start=1)}

_PYTHON_DTYPES: dict[type, str] = {
    bool: "bool",
    int: "int64",
    float: "float64",
    complex: "complex128",
}


def is_instance(value: object, module: str, class_name: str) -> bool:
    """isinstance() that imports nothing: a module that is not loaded has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def type_name(value: object) -> str:
    kind = type(value)
    return (
        kind.__qualname__
        if kind.__module__ == "builtins"
        else f"{kind.__module__}.{kind.__qualname__}"
    )


def dtype_name(value: Any) -> str | None:
    """The name of a dtype of NumPy, PyTorch or JAX, if `value` is one that kernels have."""
    if is_instance(value, "torch", "dtype"):
        name = str(value).removeprefix("torch.")
    elif is_instance(value, "numpy", "dtype") and value.isnative:
        name = value.name
    elif isinstance(value, type) and (numpy := sys.modules.get("numpy")):
        # A scalar type of NumPy's; or of JAX's or ml_dtypes', which has its dtype as an attribute.
        is_numpys = value in numpy.sctypeDict.values()
        descriptor = numpy.dtype(value) if is_numpys else getattr(value, "dtype", None)
        return dtype_name(descriptor) if isinstance(descriptor, numpy.dtype) else None
    else:
        return None
    return name if name in DTYPE_NUMBERS else None


def dtype_number(value: object) -> int:
    """The library's number for what a call gives as `dtype`."""
    name = _PYTHON_DTYPES.get(value) if isinstance(value, type) else None
    name = name or (value if isinstance(value, str) else dtype_name(value))
    if name not in DTYPE_NUMBERS:
        raise KernelTypeError(f"dtype must be one of {', '.join(DTYPE_NUMBERS)}, not {value!r}")
    return DTYPE_NUMBERS[name]


def output_dtype_numbers(dtype: object, count: int) -> tuple[int, ...]:
    """The same for each of `count` outputs. A call gives one dtype for all, or a tuple."""
    given = dtype if isinstance(dtype, tuple) else (dtype,) * count
    if len(given) != count:
        raise KernelValueError(
            f"dtype must have one entry for each of the kernel's {count} outputs"
        )
    return tuple(map(dtype_number, given))


def literal(value: Any) -> str | None:
    """Text that stands for a constant wherever an operand may; None if `value` is no constant."""
    if value is None or isinstance(value, bool):
        return repr(value)
    if isinstance(value, str):
        return str.__repr__(value)
    if is_instance(value, "numpy", "generic"):
        name = dtype_name(value.dtype)
        return name and f"pwjit.{name}({literal(value.item())})"
    if isinstance(value, int):
        return f"({int(value)})"
    if isinstance(value, float):
        return f"({_float_literal(value)})"
    if isinstance(value, complex):
        return f"pwjit.complex({_float_literal(value.real)}, {_float_literal(value.imag)})"
    if isinstance(value, tuple | list):
        items = [literal(item) for item in value]
        return None if None in items else f"({''.join(f'{item}, ' for item in items)})"
    name = dtype_name(value)
    return name and f"pwjit.{name}"


def _float_literal(value: float) -> str:
    if math.isnan(value):
        return "math.nan"
    return repr(float(value)).replace("inf", "math.inf")
