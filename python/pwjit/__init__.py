"""Fuses a scalar function into one native kernel over NumPy, PyTorch, CuPy or JAX arrays."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING

from pwjit._devices import devices
from pwjit._evaluate import evaluate
from pwjit._kernel import Kernel, derivative, kernel
from pwjit._native import Error, ops, set_num_threads, stats
from pwjit._native import version as __version__

__all__ = [
    "Error",
    "Kernel",
    "__version__",
    "derivative",
    "devices",
    "evaluate",
    "kernel",
    "ops",
    "set_num_threads",
    "stats",
]

if _TYPE_CHECKING:
    from pwjit import torch as torch
else:

    def __getattr__(name: str) -> object:
        """`pwjit.torch` imports PyTorch, so it is loaded when it is first named."""
        if name == "torch":
            return _importlib.import_module("pwjit.torch")
        raise AttributeError(f"module 'pwjit' has no attribute {name!r}")
