"""Where a call goes when PyTorch tracks one of its tensors, so that C cannot simply read it."""

import importlib
from typing import Any

import torch

from pwjit._adapters import library_of
from pwjit._adapters.torch import has_tangent, is_wrapped
from pwjit._kernel import RUN, Kernel
from pwjit._native import Error
from pwjit._values import is_instance
from pwjit.torch._autograd import KernelCall, record
from pwjit.torch._custom_op import call_operator
from pwjit.torch._inference import as_results, as_tuple, tensors_in

_USUAL = {torch.Tensor, torch.nn.Parameter, int, float}


def _is_recorded(tensors: list[torch.Tensor]) -> bool:
    needs_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    return needs_gradient or any(map(has_tangent, tensors))


def _is_transformed(tensors: list[torch.Tensor]) -> bool:
    """By torch.func, whose `functionalize` alone takes operators and no autograd.Function."""
    return torch._C._are_functorch_transforms_active() and not any(
        map(torch._C._functorch.is_functionaltensor, tensors)
    )


def _is_sharded(tensor: torch.Tensor) -> bool:
    return is_instance(tensor, "torch.distributed.tensor", "DTensor")


def _has_data(tensor: torch.Tensor) -> bool:
    return bool(library_of(type(tensor))) and not tensor.is_meta and not is_wrapped(tensor)


def _explain(kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], format: int) -> Any:
    tensors = tensors_in((*inputs, *as_tuple(options.get("out"))))
    with torch.no_grad():
        if not all(map(_has_data, tensors)) or _is_recorded(tensors):
            raise Error("only a call on plain tensors can be explained")
        return kernel._serve(inputs, options, "K", format)


def _copy_into(out: Any, kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """`out=`, for tensors that only PyTorch's own operators can write to."""
    targets = as_tuple(out)
    others = {name: value for name, value in options.items() if name != "out"}
    results = as_tuple(kernel(*inputs, dtype=tuple(x.dtype for x in targets), **others))
    if any(target.shape != results[0].shape for target in targets):
        raise Error("out: for these tensors it must have the shape that the inputs broadcast to")
    return as_results([target.copy_(x) for target, x in zip(targets, results, strict=True)])


def serve(
    kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], order: str, format: int
) -> Any:
    if torch.compiler.is_dynamo_compiling():
        # The call has broken a graph, and torch.compile would go on to trace this module instead.
        return torch.compiler.disable(serve)(kernel, inputs, options, order, format)
    if format != RUN:
        return _explain(kernel, inputs, options, format)
    is_usual = not options and torch.is_grad_enabled() and _USUAL.issuperset(map(type, inputs))
    if is_usual and not torch._C._are_functorch_transforms_active():
        return record((kernel, options, order), *inputs)
    out = options.get("out")
    tensors = tensors_in(inputs if out is None else (*inputs, *as_tuple(out)))
    is_recorded = _is_recorded(tensors)
    if out is not None and is_recorded:
        raise Error(
            "out= does not support autograd, but a tensor requires grad or has a tangent; "
            "leave out= off, or call under torch.no_grad()"
        )
    if out is None and _is_transformed(tensors):
        return KernelCall.apply((kernel, options, order), *inputs)
    subclassed = [tensor for tensor in tensors if not library_of(type(tensor))]
    is_sharded = any(map(_is_sharded, subclassed))
    if is_recorded and (is_sharded or not subclassed):
        return record((kernel, options, order), *inputs)
    if is_sharded:
        return importlib.import_module("pwjit.torch._shards").call(kernel, inputs, options)
    if out is not None:
        return _copy_into(out, kernel, inputs, options)
    return call_operator(kernel, inputs, options)
