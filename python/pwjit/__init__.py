"""Fuses a scalar function into one native kernel over NumPy, PyTorch, CuPy or JAX arrays."""

import importlib as _importlib

from pwjit import _language
from pwjit._devices import devices
from pwjit._evaluate import evaluate
from pwjit._kernel import Kernel, derivative, kernel
from pwjit._native import (
    Error,
    KernelIndexError,
    KernelTypeError,
    KernelValueError,
    ops,
    set_num_threads,
    stats,
)
from pwjit._native import version as __version__

__all__ = [
    "Error",
    "Kernel",
    "KernelIndexError",
    "KernelTypeError",
    "KernelValueError",
    "__version__",
    "derivative",
    "devices",
    "evaluate",
    "kernel",
    "ops",
    "set_num_threads",
    "stats",
]


def __getattr__(name: str) -> object:
    """`pwjit.torch` and `pwjit.jax` import their libraries, so each is loaded when it is first
    named. So are the names of the kernel language, which __init__.pyi declares."""
    if name in ("torch", "jax"):
        return _importlib.import_module(f"pwjit.{name}")
    if not name.startswith("_") and name in (members := _language.members()):
        return globals().setdefault(name, members[name])
    raise AttributeError(f"module 'pwjit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_language.members()})
