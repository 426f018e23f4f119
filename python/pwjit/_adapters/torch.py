"""For native/adapters/torch.c, which binds the names here when it meets its first tensor."""

import contextlib
import ctypes
import threading
from collections.abc import Callable, Iterator

import torch
from torch.autograd import forward_ad as _forward_ad
from torch.utils._device import DeviceContext

from pwjit._native import FAMILY_CPU, FAMILY_CUDA, FAMILY_VENDOR, Error, KernelTypeError
from pwjit._values import DTYPE_NUMBERS

Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor]

dtypes = (None, *(getattr(torch, name) for name in DTYPE_NUMBERS))  # by the library's numbers
get_default_dtype = torch.get_default_dtype
increment_version = torch.autograd.graph.increment_version
profiler_event = torch._C._profiler._RecordFunctionFast

# Where the exchange table is missing, as before PyTorch 2.11, the two names after it do its work.
exchange_capsule = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
export = torch.utils.dlpack.to_dlpack


# The addresses of functions that C calls directly, since their Python bindings cost too much.
_library = ctypes.CDLL(torch._C.__file__)
cpp_functions = tuple(
    ctypes.cast(_library[symbol], ctypes.c_void_p).value
    for symbol in (
        "_ZN2at4impl27torch_function_mode_enabledEv",
        "_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE",
        "_ZN2at15get_num_threadsEv",
        "_ZN5torch8profiler4impl15profilerEnabledEv",
    )
)

vendor_stream: Callable[[int], int] | None = None


def _device_types() -> dict[int, str]:
    """PyTorch's name for each family of device that has kernels."""
    types = {FAMILY_CPU: "cpu", FAMILY_CUDA: "cuda"}
    if vendor_stream:
        types[FAMILY_VENDOR] = torch._C._get_privateuse1_backend_name()
    return types


def has_kernels(device: torch.device) -> bool:
    return device.type in _device_types().values()


def current_stream(family: int, index: int) -> int:
    if family == FAMILY_VENDOR and vendor_stream:
        return vendor_stream(index)
    return int(torch.cuda.current_stream(index).cuda_stream)


# Only while its `_current_level` is 0 or more can a tensor have a tangent.
forward_ad = vars(_forward_ad)


is_grad_enabled = torch.is_grad_enabled
is_inference_mode_enabled = torch.is_inference_mode_enabled
is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor
_is_legacy_batched = torch._C._functorch.is_legacy_batchedtensor


def has_tangent(tensor: torch.Tensor) -> bool:
    """One that torch.func has wrapped cannot be asked, and counts as having one."""
    if _forward_ad._current_level < 0 or _is_legacy_batched(tensor):
        return False  # `diagnose` refuses a legacy batch, which cannot be asked
    return is_wrapped(tensor) or _forward_ad.unpack_dual(tensor).tangent is not None


# Nothing intercepts a thread's operators unless it has a function mode, as pre-dispatch tracing
# does, or one of these dispatch keys is on: for dispatch modes, torch.func and torch.jit.trace.
mode_keys = tuple(
    int(torch._C._dispatch_key_parse(name))
    for name in ("Python", "FuncTorchDynamicLayerFrontMode", "Tracer")
)


class _ThreadState(threading.local):
    ignores_modes = False


_thread = _ThreadState()


def is_intercepted() -> bool:
    """Whether a mode, a tracer or a transform expects to see this thread's calls as operators."""
    if _thread.ignores_modes:
        return False
    if (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    ):
        return True
    # The default device is a function mode, often for good, but it acts on factory functions alone.
    return torch._C._is_torch_function_mode_enabled() and any(
        type(mode) is not DeviceContext
        for mode in torch.overrides._get_current_function_mode_stack()
    )


@contextlib.contextmanager
def ignoring_modes() -> Iterator[None]:
    """For a call that the modes have seen already, or that computes nothing."""
    before, _thread.ignores_modes = _thread.ignores_modes, True
    try:
        yield
    finally:
        _thread.ignores_modes = before


def diagnose(tensor: torch.Tensor) -> bool:
    """Of a tensor that could not be read: true if it only stands for data, as in `torch.vmap`.

    Raises the reason, if it is a common one.
    """
    if tensor.is_nested or tensor.is_quantized or tensor.layout != torch.strided:
        kind = (
            "nested" if tensor.is_nested else "quantized" if tensor.is_quantized else tensor.layout
        )
        raise KernelTypeError(f"{kind} tensors are not supported")
    if tensor.dtype not in dtypes:
        is_packed = tensor.dtype == torch.float4_e2m1fn_x2
        advice = "; pass x.view(torch.uint8), and call unpack_float4" if is_packed else ""
        raise KernelTypeError(f"dtype {tensor.dtype} is not supported{advice}")
    if _is_legacy_batched(tensor):
        raise Error("vectorize= and is_grads_batched= are not supported; use torch.func")
    if tensor.is_meta or is_wrapped(tensor) or tensor._is_zerotensor():
        return True
    if not has_kernels(tensor.device):
        is_vendors = tensor.device.type == torch._C._get_privateuse1_backend_name()
        advice = " until pwjit.torch.register_device is called" if is_vendors else ""
        raise Error(f"tensors on the device {tensor.device} are not supported{advice}")
    return False


class _Allocators(dict[tuple[int, int], Allocator]):
    """By a device's family and index."""

    def of(self, device: torch.device) -> Allocator:
        return self[
            next(key for key, name in _device_types().items() if name == device.type),
            device.index or 0,
        ]

    def __missing__(self, key: tuple[int, int]) -> Allocator:
        family, index = key
        device = torch.device(_device_types()[family], None if family == FAMILY_CPU else index)

        def allocate(
            shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype
        ) -> torch.Tensor:
            return torch.empty_strided(shape, strides, dtype=dtype, device=device)

        # Inductor's allocators skip the dispatcher and cost half as much, but take no device index.
        bindings = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
        is_only_device = family == FAMILY_CPU or (
            family == FAMILY_CUDA and torch.cuda.device_count() == 1
        )
        fast = getattr(bindings, f"_empty_strided_{device.type}", None)
        return self.setdefault(key, fast if fast and is_only_device else allocate)


allocators = _Allocators()
