"""For native/adapters/jax.c."""

import functools
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp

from pwjit._native import KernelTypeError
from pwjit._values import DTYPE_NUMBERS

with jax.core.eval_context():
    _EAGER = jax.extend.core.find_top_trace(())


def needs_xla(array: jax.Array) -> bool:
    """Whether a call on this array, which is no tracer, must be an operation of JAX's."""
    return jax.extend.core.find_top_trace(()) is not _EAGER or len(array.sharding.device_set) > 1


def default_float() -> int:
    return DTYPE_NUMBERS["float64" if jax.enable_x64.value else "float32"]


def export(array: jax.Array) -> object:
    """A DLPack capsule of the array, once its values are there."""
    return array.block_until_ready().__dlpack__()


def result_dtype(name: str) -> Any:
    if not hasattr(jnp, name):
        raise KernelTypeError(f"JAX has no {name} for the result; pass dtype=")
    wanted = getattr(jnp, name).dtype
    narrowed = jax.dtypes.canonicalize_dtype(wanted)
    if narrowed != wanted:
        raise KernelTypeError(
            f"the result is {name}, which JAX would narrow to {narrowed}; "
            "enable jax_enable_x64, cast in the kernel, or pass dtype="
        )
    return wanted


def empty(shape: tuple[int, ...], dtype: str, like: jax.Array) -> jax.Array:
    with jax.disable_jit(False):  # run eagerly, it would ignore `like` and use the default device
        return _zeros_beside(like, shape, result_dtype(dtype))


@functools.partial(jax.jit, static_argnums=(1, 2), keep_unused=True)
def _zeros_beside(like: jax.Array, shape: tuple[int, ...], dtype: Any) -> jax.Array:
    """Only a computation's result is sure to share its buffer with nothing, and JAX places it as it
    would any operation on `like`."""
    return jnp.zeros(shape, dtype)
