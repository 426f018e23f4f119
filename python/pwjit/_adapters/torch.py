"""For native/adapters/torch.c, which binds the names here when it meets its first tensor."""

from collections.abc import Callable

import torch
from torch.autograd import forward_ad as _forward_ad

from pwjit._native import Error
from pwjit._values import DTYPE_NUMBERS

Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor]

dtypes = (None, *(getattr(torch, name) for name in DTYPE_NUMBERS))  # by the library's numbers
get_default_dtype = torch.get_default_dtype
increment_version = torch.autograd.graph.increment_version

# Where the exchange table is missing, as before PyTorch 2.11, the two names after it do its work.
exchange_capsule = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
export = torch.utils.dlpack.to_dlpack


def current_stream(index: int) -> int:
    return int(torch.cuda.current_stream(index).cuda_stream)


# Only while its `_current_level` is 0 or more can a tensor have a tangent.
forward_ad = vars(_forward_ad)


is_grad_enabled = torch.is_grad_enabled
is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor


def has_tangent(tensor: torch.Tensor) -> bool:
    """One that torch.func has wrapped cannot be asked, and counts as having one."""
    if _forward_ad._current_level < 0:
        return False
    return is_wrapped(tensor) or _forward_ad.unpack_dual(tensor).tangent is not None


def diagnose(tensor: torch.Tensor) -> bool:
    """Of a tensor that could not be read: true if it only stands for data, as in `torch.vmap`.

    Raises the reason, if it is a common one.
    """
    if tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
        kind = (
            "nested" if tensor.is_nested else "quantized" if tensor.is_quantized else tensor.layout
        )
        raise Error(f"{kind} tensors are not supported")
    if tensor.dtype not in dtypes:
        raise Error(f"dtype {tensor.dtype} is not supported")
    if tensor.is_meta or is_wrapped(tensor):
        return True
    if tensor.device.type not in ("cpu", "cuda"):
        raise Error(f"tensors on the device {tensor.device} are not supported")
    return False


class _Allocators(dict[int, Allocator]):
    """By the index of a GPU, or -1 for the CPU."""

    def __missing__(self, index: int) -> Allocator:
        device = torch.device("cpu") if index < 0 else torch.device("cuda", index)

        def allocate(
            shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype
        ) -> torch.Tensor:
            return torch.empty_strided(shape, strides, dtype=dtype, device=device)

        # Inductor's allocators skip the dispatcher and cost half as much, but take no device index.
        shortcuts = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
        is_only_device = index < 0 or torch.cuda.device_count() == 1
        shortcut = getattr(shortcuts, f"_empty_strided_{device.type}", None)
        return self.setdefault(index, shortcut if shortcut and is_only_device else allocate)


allocators = _Allocators()
