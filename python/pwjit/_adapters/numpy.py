"""For native/adapters/numpy.c."""

import importlib
from typing import Any

import numpy as np

from pwjit._native import KernelTypeError


def dtype_named(name: str) -> np.dtype[Any]:
    """NumPy's dtype of that name, or the one that ml_dtypes adds."""
    try:
        # NumPy 1.26 warns if it is so much as asked whether it has np.bool.
        module = np if name == "bool" or hasattr(np, name) else importlib.import_module("ml_dtypes")
        return np.dtype(name if module is np else getattr(module, name))
    except (ImportError, AttributeError):
        raise KernelTypeError(
            f"NumPy has no {name} for the result: install a recent ml_dtypes, or pass dtype="
        ) from None
