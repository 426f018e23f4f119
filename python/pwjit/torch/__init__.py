"""pwjit inside PyTorch: a `torch.compile` backend, and kernels for eager's memory-bound ops."""

from pwjit.torch._decompose import decompose, decompositions
from pwjit.torch._eager._enable import disable, enable, register_device
from pwjit.torch._kernels import _custom_op as _custom_op  # registers the operator
from pwjit.torch._kernels._random import draw_seed
from pwjit.torch._report import report

__all__ = [
    "decompose",
    "decompositions",
    "disable",
    "draw_seed",
    "enable",
    "register_device",
    "report",
]
