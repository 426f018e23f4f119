"""What the names in a decorated function stand for in the kernel language."""

import builtins
import functools
import sys
from types import FunctionType, ModuleType
from typing import Final

from pwjit import _native

UNDEFINED: Final = _native.ABSENT  # which is what the guards, in C, take a missing key to hold

# The modules that the language takes as prefixes. It alone decides what it has of each.
_LIBRARIES = (
    *("math", "numpy", "numpy.linalg"),
    *("torch", "torch.linalg", "torch.special", "torch.nn.functional", "pwjit"),
    *("scipy.special", "xarray", "functools"),
    *("jax.numpy", "jax.numpy.linalg", "jax.nn", "jax.scipy.special", "jax.lax", "jax"),
)


@functools.cache
def language_names() -> frozenset[str]:
    """The names that mean something in a kernel that does not define them."""
    return frozenset([*_native.ops(), *_native.DTYPES, *_native.BUILTINS, *vars(builtins)])


def is_in_library(full_name: str) -> bool:
    return any(f"{full_name}.".startswith(f"{library}.") for library in _LIBRARIES)


def is_library(value: object) -> bool:
    return isinstance(value, ModuleType) and is_in_library(value.__name__)


def is_users_function(value: object) -> bool:
    """True also of one that has been assigned over a library's, as in `F.gelu = my_gelu`."""
    return isinstance(value, FunctionType) and not is_in_library(value.__module__ or "")


def library_function(value: object) -> str | None:
    """The full name of a function that was imported from one of the libraries, under any name."""
    if not callable(value) or is_users_function(value):
        return None
    own_name = getattr(value, "__name__", None)
    for library in ("builtins", *_LIBRARIES):
        members = vars(sys.modules[library]) if sys.modules.get(library) else {}
        names = [name for name, member in members.items() if member is value and name[0] != "_"]
        if names:
            name = own_name if own_name in names else names[0]
            return f"{library}.{name}".removeprefix("builtins.")
    return None
