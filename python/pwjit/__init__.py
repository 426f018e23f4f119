"""Fuses a scalar function into one native kernel over NumPy, PyTorch, CuPy or JAX arrays."""

from pwjit._evaluate import evaluate
from pwjit._kernel import Kernel, kernel
from pwjit._native import Error, devices, ops, set_num_threads, stats
from pwjit._native import version as __version__

__all__ = [
    "Error",
    "Kernel",
    "__version__",
    "devices",
    "evaluate",
    "kernel",
    "ops",
    "set_num_threads",
    "stats",
]
