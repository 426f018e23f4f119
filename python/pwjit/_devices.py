"""Lists the devices without settling on another HIP than the one that PyTorch will load."""

import contextlib
import importlib
import importlib.util
import sys
from pathlib import Path

from pwjit import _native


def _pytorch_is_for_rocm() -> bool:
    spec = importlib.util.find_spec("torch")
    folders = spec.submodule_search_locations if spec else None
    return any(Path(folder, "lib/libtorch_hip.so").exists() for folder in folders or ())


def devices() -> list[str]:
    """The names of the usable devices, such as "cpu" and "cuda:0". It opens none of them."""
    # PyTorch for ROCm brings its own HIP. If the system's were loaded first, the loader could
    # give PyTorch that one, or the process would have two. A broken PyTorch brings none.
    if "torch" not in sys.modules and _pytorch_is_for_rocm():
        with contextlib.suppress(ImportError, OSError):
            importlib.import_module("torch")
    return _native.devices()
