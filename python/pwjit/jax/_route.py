"""Where a call goes under a transformation, or when one of its arrays is sharded."""

import dataclasses
from typing import Any

import jax
import numpy as np

from pwjit._adapters.jax import result_dtype
from pwjit._inference import rules_for, stored_dtypes
from pwjit._kernel import Kernel
from pwjit._native import (
    ABSENT,
    RUN,
    VIEW_WEAK,
    VIEW_WEAK_TYPE,
    Error,
    KernelTypeError,
    KernelValueError,
)
from pwjit._values import dtype_name, dtype_number, type_name
from pwjit.jax._call import Call, Input

_WEAK = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}


def _scalar(value: Any, flags: int) -> Input:
    return Input(False, dtype_number(value.dtype), flags, value.tobytes())


def _read(value: Any) -> Input:
    if value is ABSENT:
        return Input()
    if type(value) is int and not -(2**63) <= value < 2**63:
        if not 0 <= value < 2**64:
            raise KernelValueError("the integer fits neither int64 nor uint64; pass a float")
        return _scalar(np.uint64(value), VIEW_WEAK)
    if type(value) in _WEAK:
        return _scalar(_WEAK[type(value)](value), VIEW_WEAK)
    if not isinstance(value, jax.Array | np.ndarray | np.generic):
        raise KernelTypeError(
            f"a {type_name(value)} cannot be mixed with jax arrays; convert it to one"
        )
    if jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        raise KernelTypeError("a key is no number; for a seed, pass jax.random.bits(key)")
    if not dtype_name(value.dtype):
        raise KernelTypeError(f"dtype {value.dtype} is not supported")
    if not isinstance(value, jax.Array) and not value.ndim:  # as an operand it might lose bits
        return _scalar(value, 0)
    return Input(True, flags=VIEW_WEAK_TYPE if jax.typeof(value).weak_type else 0)


def serve(
    kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], order: str, format: int
) -> Any:
    if format != RUN:
        raise KernelTypeError(
            "only a call on arrays of one device, outside jax.jit, can be explained"
        )
    if "out" in options:
        raise KernelTypeError("out: JAX arrays are immutable")
    described = []
    for name, value in zip(kernel._inputs, inputs, strict=True):
        try:
            described.append(_read(value))
        except Error as error:
            raise type(error)(f"input {name!r}: {error}") from None
    call = Call(kernel, tuple(described), rules_for(inputs))
    operands = [inputs[i] for i in call.places]
    operands = [x if isinstance(x, jax.Array) else jax.numpy.asarray(x) for x in operands]
    if not all(isinstance(extent, int) for x in operands for extent in x.shape):
        raise KernelTypeError(
            "kernels do not take symbolic shapes; export the function for each shape"
        )
    names = stored_dtypes(call.infer(operands), options.get("dtype"), options.get("casting"))
    results = dataclasses.replace(call, dtypes=tuple(map(result_dtype, names)))(*operands)
    return results[0] if len(results) == 1 else tuple(results)
