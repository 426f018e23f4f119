"""For native/adapters/cupy.c."""

from typing import Any

import cupy

from pwjit._native import KernelTypeError

get_current_stream = cupy.cuda.get_current_stream
is_hip = bool(cupy.cuda.runtime.is_hip)


def empty(shape: tuple[int, ...], strides: tuple[int, ...], dtype: Any, device: int) -> Any:
    if cupy.cuda.runtime.getDevice() != device:
        with cupy.cuda.Device(device):
            return empty(shape, strides, dtype, device)
    try:
        array = cupy.ndarray(shape, dtype)
    except ValueError as error:
        if "Unsupported dtype" not in str(error):
            raise
        raise KernelTypeError(
            f"CuPy has no {dtype}; pass dtype=, or return bitcast(y, uint8)"
        ) from None
    if array.strides == strides or not array.size:
        return array
    return cupy.ndarray(shape, dtype, array.data, strides)
