"""The Python half of each array library's adapter. The other half is in native/adapters/.

A module here imports its library, so it is imported only once one of that library's arrays is met.
"""

import sys
from typing import Any


def library_of(kind: Any) -> str | None:
    """Which adapter reads objects of this type. Subclasses that change their meaning have none."""
    numpy, torch, cupy, jax = map(sys.modules.get, ("numpy", "torch", "cupy", "jax"))
    if numpy and (
        kind in (numpy.ndarray, numpy.memmap, numpy.recarray) or issubclass(kind, numpy.generic)
    ):
        return "numpy"
    if torch and issubclass(kind, torch.Tensor):
        is_plain = kind is torch.Tensor or (
            kind.__torch_function__ is torch.nn.Parameter.__torch_function__
            and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        )
        return "torch" if is_plain else None
    if cupy and kind is cupy.ndarray:
        return "cupy"
    if jax and issubclass(kind, jax.Array) and not issubclass(kind, jax.core.Tracer):
        return "jax"
    return None
