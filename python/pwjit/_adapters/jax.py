"""For native/adapters/jax.c."""

import functools

import jax
import jax.numpy as jnp

from pwjit._native import Error


def export(array: jax.Array) -> object:
    """A DLPack capsule of the array, once its values are there."""
    if isinstance(array, jax.core.Tracer):
        raise Error("kernels cannot be called inside jax.jit")
    if len(array.sharding.device_set) > 1:
        raise Error("an array that is sharded over several devices is not supported")
    return array.block_until_ready().__dlpack__()


def empty(shape: tuple[int, ...], dtype: str, like: jax.Array) -> jax.Array:
    if not hasattr(jnp, dtype):
        raise Error(f"JAX has no {dtype} for the result; pass dtype=")
    wanted = getattr(jnp, dtype).dtype
    narrowed = jax.dtypes.canonicalize_dtype(wanted)
    if narrowed != wanted:
        raise Error(
            f"the result is {dtype}, which JAX would narrow to {narrowed}; "
            "enable jax_enable_x64, cast in the kernel, or pass dtype="
        )
    with jax.disable_jit(False):  # run eagerly, it would ignore `like` and use the default device
        return _zeros_beside(like, shape, dtype)


@functools.partial(jax.jit, static_argnums=(1, 2), keep_unused=True)
def _zeros_beside(like: jax.Array, shape: tuple[int, ...], dtype: str) -> jax.Array:
    """Only a computation's result is sure to share its buffer with nothing, and JAX places it as it
    would any operation on `like`."""
    return jnp.zeros(shape, dtype)
