"""Where a call goes when PyTorch must see it, or when C cannot simply read one of its tensors."""

import importlib
from typing import Any

import torch
from torch._functorch.utils import unwrap_dead_wrappers

from pwjit._adapters import library_of
from pwjit._adapters.torch import ignoring_modes, is_intercepted, is_wrapped
from pwjit._kernel import Kernel
from pwjit._native import RUN, KernelTypeError
from pwjit.torch._kernels._autograd import is_recorded, record, refuse_out
from pwjit.torch._kernels._custom_op import call_operator
from pwjit.torch._kernels._inference import as_tuple, is_sharded, tensors_in
from pwjit.torch._kernels._symbolic import record_node


def _has_data(tensor: torch.Tensor) -> bool:
    return bool(library_of(type(tensor))) and not tensor.is_meta and not is_wrapped(tensor)


def _explain(kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], format: int) -> Any:
    tensors = tensors_in((*inputs, *as_tuple(options.get("out"))))
    with torch.no_grad(), ignoring_modes():
        if not all(map(_has_data, tensors)) or is_recorded(tensors):
            raise KernelTypeError("only a call on plain tensors can be explained")
        return kernel._serve(inputs, options, "K", format)


def serve(
    kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], order: str, format: int
) -> Any:
    if torch.compiler.is_dynamo_compiling():
        # The call has broken a graph, and torch.compile would go on to trace this module instead.
        return torch.compiler.disable(serve)(kernel, inputs, options, order, format)
    if format != RUN:
        return _explain(kernel, inputs, options, format)
    if not is_intercepted():
        inputs = unwrap_dead_wrappers(inputs)
    out = options.get("out")
    outs = () if out is None else as_tuple(out)
    others = {name: value for name, value in options.items() if name != "out"}
    for value in (*inputs, *outs):
        if isinstance(value, torch.fx.Proxy):
            return record_node(value.tracer, kernel, inputs, others, order, out)
    tensors = tensors_in((*inputs, *outs))
    has_shards = any(map(is_sharded, tensors))
    # Recording the call here costs much less than the operator does, and the result is the same.
    can_skip_operator = has_shards or (not is_intercepted() and all(map(_has_data, tensors)))
    if can_skip_operator and is_recorded(tensors):
        return refuse_out() if outs else record((kernel, options, order), *inputs)
    if has_shards:
        return importlib.import_module("pwjit.torch._kernels._shards").call(
            kernel, inputs, others, outs
        )
    return call_operator(
        kernel, inputs, others if order == "K" else others | {"order": order}, outs
    )
