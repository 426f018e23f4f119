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
    narrowed = jax.dtypes.canonicalize_dtype(getattr(jnp, dtype))
    if narrowed.name != dtype:
        raise Error(
            f"the result is {dtype}, which JAX would narrow to {narrowed.name}; "
            "enable jax_enable_x64, cast in the kernel, or pass dtype="
        )
    (device,) = like.devices()
    with jax.default_device(device):
        array: jax.Array = _zeros(shape, dtype)
    return jax.device_put(array, device) if like.committed else array


@functools.partial(jax.jit, static_argnums=(0, 1))
def _zeros(shape: tuple[int, ...], dtype: str) -> jax.Array:
    """Compiled, because only a computation's result is sure to share its buffer with nothing."""
    return jnp.zeros(shape, dtype)
