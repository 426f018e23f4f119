"""Kernels as operations of JAX's. It is imported when a transformation first meets a kernel.

Only a process that loads an exported program, and so traces nothing, need import it by name.
"""

from pwjit.jax import _batching, _derivatives, _ffi  # noqa: F401 (each registers its rules)

__all__: list[str] = []
