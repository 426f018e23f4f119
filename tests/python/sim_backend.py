"""The least that a vendor gives PyTorch, for the device of examples/plugin/: memory, views, copies.

It has no arithmetic. Importing it takes PrivateUse1 for the rest of the process.
"""

import functools

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten

DEVICE_BIT = 1 << 54  # turns a host address into the device's, which the host cannot follow
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

_setup_privateuseone_for_python_backend("vendor")
library = torch.library.Library("aten", "IMPL")
blocks = []  # never freed


def borrowed(op):
    """The CPU's kernel, for an op that only rewrites a tensor's description."""
    boxed = torch.library.get_kernel(op, "CPU").call_boxed
    return lambda *arguments: boxed(CPU_KEYS, *arguments)


set_storage = borrowed(aten.set_.source_Storage_storage_offset)


def storage_at(address, device, size):
    return torch._C._construct_storage_from_data_pointer(address, torch.device(device), size)


def place(tensor, model):
    blocks.append(torch.empty(model.untyped_storage().nbytes() + 1, dtype=torch.uint8))
    storage = storage_at(blocks[-1].data_ptr() | DEVICE_BIT, tensor.device, blocks[-1].numel())
    set_storage(tensor, storage, 0, model.shape, model.stride())
    return tensor


def allocate(model):
    return place(torch._C._acc.create_empty_tensor((0,), model.dtype), model)


def on_host(tensor):
    if tensor.is_cpu:
        return tensor
    storage = tensor.untyped_storage()
    storage = storage_at(storage.data_ptr() & ~DEVICE_BIT, "cpu", storage.nbytes())
    host = torch.empty(0, dtype=tensor.dtype)
    host.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(host, tensor.is_conj())
    torch._C._set_neg(host, tensor.is_neg())
    return host


def empty(size, *, dtype=None, memory_format=None, **_):
    return allocate(torch.empty(size, dtype=dtype, memory_format=memory_format))


def empty_strided(size, stride, *, dtype=None, **_):
    return allocate(torch.empty_strided(size, stride, dtype=dtype))


def resize(tensor, size, *, memory_format=None):
    is_same = list(tensor.shape) == size
    return tensor if is_same else place(tensor, torch.empty(size, dtype=tensor.dtype))


def copy_from(source, destination, non_blocking=False):
    on_host(destination).copy_(on_host(source))
    return destination


def add_kernels(ops):
    """The CPU's stand in for a vendor's own. The set holds those that have since been called."""
    used = set()

    def run(op, *arguments):
        used.add(op)
        result = op(*(on_host(x) if torch.is_tensor(x) else x for x in arguments))
        return copy_from(result, allocate(result))

    for op in ops:
        library.impl(op, functools.partial(run, op), "PrivateUse1")
    return used


for op, kernel in [
    (aten.empty.memory_format, empty),
    (aten.empty_strided.default, empty_strided),
    (aten.resize_.default, resize),
    (aten._copy_from.default, copy_from),
    *(
        (op, borrowed(op))
        for op in (aten.as_strided.default, aten.view.default, aten._reshape_alias.default)
    ),
]:
    library.impl(op, kernel, "PrivateUse1")
# PyTorch would otherwise resolve a lazy conjugate by a copy, and so without end.
for key in ("Conjugate", "Negative"):
    library.impl(aten._copy_from.default, torch.library.fallthrough_kernel, key)
