"""A kernel's call under torch.fx.symbolic_trace.

A proxy may stand for a tensor or a number, which the operator passes differently. So the node is a
function that calls the kernel when the graph runs.
"""

from typing import Any

import torch

from pwjit._kernel import Kernel
from pwjit._native import ABSENT, RUN
from pwjit.torch._kernels._custom_op import as_operand, decode, encode


def call_kernel(call: str, inputs: tuple[Any, ...], order: str, out: Any = None) -> Any:
    """An input of None takes its default. Pickled graphs name this function, so it must stay."""
    kernel, _, options, _ = decode(call)
    given = tuple([ABSENT if value is None else value for value in inputs])
    return kernel._serve(given, options | {"out": out}, order, RUN)


torch.fx.has_side_effect(call_kernel)  # it may write to `out`


def record_node(
    tracer: Any,
    kernel: Kernel,
    inputs: tuple[Any, ...],
    options: dict[str, Any],
    order: str,
    out: Any,
) -> Any:
    given = tuple([None if value is ABSENT else as_operand(value) for value in inputs])
    arguments = encode(kernel, "", options), given, order, out
    return tracer.create_proxy("call_function", call_kernel, arguments, {})
