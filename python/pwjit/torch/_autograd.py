"""A kernel's call as one node of autograd's graph. It saves the inputs and nothing else.

The backward pass is a call of the kernel's gradient, which is a kernel too, and so can be recorded
in turn. Autograd itself sums a broadcast input's gradient.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from pwjit._kernel import RUN, Kernel
from pwjit._values import is_instance
from pwjit.torch._batching import call_on_batch
from pwjit.torch._inference import as_results, as_tuple, infer

_MAX_OPERANDS = 64

# Gradient kernels, each with the pairs of an input and the output that is its gradient.
Plan = list[tuple[Kernel, list[tuple[int, int]]]]


def _plan(
    kernel: Kernel, wanted: tuple[int, ...], given: tuple[int, ...], operands: Sequence[Any]
) -> Plan:
    """Stores equal gradients, such as those of x and b in f(x + b), only once."""
    room = max((_MAX_OPERANDS - len(operands)) // 2, 1)  # the rest is for indices
    plan = []
    for start in range(0, len(wanted), room):
        group = wanted[start : start + room]
        originals = [group[i] for i in infer(kernel._gradient(group, given), operands).originals]
        stored = tuple(dict.fromkeys(originals))
        places = [(i, stored.index(original)) for i, original in zip(group, originals, strict=True)]
        plan.append((kernel._gradient(stored, given), places))
    return plan


def gradients(
    kernel: Kernel,
    inputs: Sequence[Any],
    are_wanted: Sequence[bool],
    output_gradients: Sequence[torch.Tensor | None],
) -> list[torch.Tensor | None]:
    """One for each input, in the outputs' shape."""
    wanted = tuple([i for i, is_wanted in enumerate(are_wanted) if is_wanted])
    given = tuple([i for i, gradient in enumerate(output_gradients) if gradient is not None])
    results: list[torch.Tensor | None] = [None] * len(inputs)
    if not wanted or not given:
        return results
    operands: tuple[Any, ...] = (*inputs, *[output_gradients[i] for i in given])
    if len(wanted) == 1:
        results[wanted[0]] = kernel._gradient(wanted, given)(*operands)
        return results

    types = [(x.dtype, not x.ndim) if hasattr(x, "dtype") else type(x) for x in operands]
    key = wanted, given, torch.get_default_dtype(), *types
    if key not in kernel._memo:
        kernel._memo[key] = _plan(kernel, wanted, given, operands)
    for gradient, places in kernel._memo[key]:
        outputs = as_tuple(gradient(*operands))
        for i, output in places:
            results[i] = outputs[output]
    return results


def _tangents(
    kernel: Kernel,
    inputs: Sequence[Any],
    input_tangents: Sequence[torch.Tensor | None],
    dtypes: Sequence[torch.dtype],
) -> list[torch.Tensor | None]:
    """The gradient is linear in the outputs' gradients, so its own gradient runs forward."""
    moving = {i: tangent for i, tangent in enumerate(input_tangents) if tangent is not None}
    smooth = tuple(i for i, each in enumerate(dtypes) if each.is_floating_point or each.is_complex)
    results: dict[int, torch.Tensor] = {}
    if moving and smooth:
        slots = tuple(range(len(inputs), len(inputs) + len(smooth)))
        forward = kernel._gradient(tuple(moving), smooth)._gradient(slots, (*range(len(moving)),))
        unread = [torch.zeros((), dtype=dtypes[i], device="cpu") for i in smooth]
        outputs = as_tuple(forward(*inputs, *unread, *moving.values()))
        results = dict(zip(smooth, outputs, strict=True))
    return [results.get(i) for i in range(len(dtypes))]


def _snapshot(value: Any) -> Any:
    """A 0-d NumPy array may be written to before the backward pass, and has no version to check."""
    return value[()] if is_instance(value, "numpy", "ndarray") else value


def save_inputs(ctx: Any, inputs: Sequence[Any]) -> list[torch.Tensor | None]:
    tensors = [x if isinstance(x, torch.Tensor) else None for x in inputs]
    ctx.save_for_backward(*tensors)
    ctx.others = [None if isinstance(x, torch.Tensor) else _snapshot(x) for x in inputs]
    ctx.set_materialize_grads(False)
    return tensors


def saved_inputs(ctx: Any) -> list[Any]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return [other if tensor is None else tensor for tensor, other in pairs]


def may_be_transformed() -> bool:
    """By forward mode or torch.func."""
    return bool(forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active())


def _save_for_forward(ctx: Any, tensors: Sequence[torch.Tensor | None], output: Any) -> None:
    ctx.save_for_forward(*tensors)
    ctx.dtypes = [result.dtype for result in as_tuple(output)]


class KernelCall(torch.autograd.Function):  # type: ignore[misc]
    """Takes the kernel, its call's options and order as one tuple, and then its inputs."""

    @staticmethod
    def forward(call: tuple[Kernel, dict[str, Any], str], *inputs: Any) -> Any:
        return call[0]._serve(inputs, call[1], call[2], RUN)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.kernel = inputs[0][0]
        tensors = save_inputs(ctx, inputs[1:])
        if may_be_transformed():
            _save_for_forward(ctx, tensors, output)

    @staticmethod
    def backward(ctx: Any, *output_gradients: torch.Tensor | None) -> Any:
        are_wanted = ctx.needs_input_grad[1:]
        return None, *gradients(ctx.kernel, saved_inputs(ctx), are_wanted, output_gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        return as_results(_tangents(ctx.kernel, saved_inputs(ctx), tangents, ctx.dtypes))

    @staticmethod
    def vmap(info: Any, dimensions: tuple[Any, ...], call: Any, *inputs: Any) -> Any:
        kernel, options, _ = call
        results = call_on_batch(
            kernel, inputs, dimensions[1:], info.batch_size, lambda each: kernel(*each, **options)
        )
        return as_results(results), as_results([0] * len(results))


class TransformedCall(KernelCall):
    """For a compiled graph, which enters forward mode without setting `_current_level`."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.kernel = inputs[0][0]
        _save_for_forward(ctx, save_inputs(ctx, inputs[1:]), output)


# Outside torch.func, Function.apply adds only the binding of default arguments, at several times
# the cost of the rest of the call.
record = super(torch.autograd.Function, KernelCall).apply
