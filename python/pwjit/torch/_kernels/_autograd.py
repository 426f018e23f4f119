"""A kernel's call as one node of autograd's graph. It saves the inputs and nothing else.

The backward pass is a call of the kernel's gradient, which is a kernel too, and so can be recorded
in turn. It gives each gradient its input's shape, so it is what sums that of a broadcast input.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from pwjit._adapters import library_of
from pwjit._adapters.torch import has_tangent, is_intercepted
from pwjit._gradients import groups
from pwjit._kernel import Kernel
from pwjit._native import MAX_REDUCING_RANK, RUN, Error
from pwjit._values import is_instance
from pwjit.torch._kernels._inference import as_results, as_tuple, infer, tensors_in
from pwjit.torch._kernels._tables import finish_gradients, gather_tangents

# Gradient kernels, each with the pairs of an input and the output that is its gradient.
Plan = list[tuple[Kernel, list[tuple[int, int]]]]
Twins = tuple[tuple[int, int], ...]  # an input, and an earlier one whose gradient is the same


def _find_twins(
    kernel: Kernel, wanted: tuple[int, ...], given: tuple[int, ...], operands: Sequence[Any]
) -> Twins:
    """Such as x and b in f(x + b), before any sum. With reductions it would depend on shapes."""
    twins: list[tuple[int, int]] = []
    for group in groups(wanted, len(operands)):
        outputs = infer(kernel._gradient(group, given), operands)
        for a, b in itertools.combinations(range(len(group)), 2):
            if outputs.originals[a] == outputs.originals[b] and not outputs.reduces:
                twins.append((group[b], group[a]))
    return tuple(twins)


def _plan(
    kernel: Kernel,
    wanted: tuple[int, ...],
    given: tuple[int, ...],
    sums: bool,
    twins: Twins,
    operand_count: int,
) -> Plan:
    """Stores equal gradients only once."""
    first = dict(reversed(twins))
    plan = []
    for group in groups(wanted, operand_count):
        stored = tuple(i for i in group if i not in first)
        places = [(i, stored.index(first.get(i, i))) for i in group]
        plan.append((kernel._gradient(stored, given, sums), places))
    return plan


def _have_one_shape(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Symbolic sizes count as equal only if that needs no guard."""
    if a._has_symbolic_sizes_strides or b._has_symbolic_sizes_strides:
        return str(a.shape) == str(b.shape)
    return bool(a.shape == b.shape)


def _call_gradient(gradient: Kernel, operands: Sequence[Any]) -> Sequence[torch.Tensor]:
    outputs = as_tuple(gradient(*operands))
    is_finished = len(outputs) == len(gradient._derivations[-1].wanted)
    return outputs if is_finished else finish_gradients(gradient, operands, outputs)


def _gradients(
    kernel: Kernel,
    inputs: Sequence[Any],
    are_wanted: Sequence[bool],
    output_gradients: Sequence[torch.Tensor | None],
) -> list[torch.Tensor | None]:
    """One for each input."""
    wanted = tuple([i for i, is_wanted in enumerate(are_wanted) if is_wanted])
    given = tuple([i for i, gradient in enumerate(output_gradients) if gradient is not None])
    results: list[torch.Tensor | None] = [None] * len(inputs)
    if not wanted or not given:
        return results
    operands: tuple[Any, ...] = (*inputs, *[output_gradients[i] for i in given])
    sums = operands[-1].ndim <= MAX_REDUCING_RANK  # if not, autograd does
    if len(wanted) == 1:
        results[wanted[0]] = _call_gradient(kernel._gradient(wanted, given, sums), operands)[0]
        return results

    types = [(x.dtype, not x.ndim) if hasattr(x, "dtype") else type(x) for x in operands]
    key = wanted, given, sums, torch.get_default_dtype(), *types
    known = kernel._memo.get(key)
    if known is None:
        twins = _find_twins(kernel, wanted, given, operands)
        known = kernel._memo[key] = twins, _plan(kernel, wanted, given, sums, twins, len(operands))
    twins, plan = known
    for a, b in twins:
        if not _have_one_shape(inputs[a], inputs[b]):
            twins = tuple([(i, j) for i, j in twins if _have_one_shape(inputs[i], inputs[j])])
            request = wanted, given, sums, twins
            if request not in kernel._memo:
                kernel._memo[request] = _plan(kernel, *request, len(operands))
            plan = kernel._memo[request]
            break
    for gradient, places in plan:
        outputs = _call_gradient(gradient, operands)
        for i, output in places:
            results[i] = outputs[output]
    return results


def _tangents(
    kernel: Kernel,
    inputs: Sequence[Any],
    input_tangents: Sequence[torch.Tensor | None],
    outputs: Sequence[tuple[torch.dtype, torch.Size]],
) -> list[torch.Tensor | None]:
    """The gradient is linear in the outputs' gradients, so its own gradient runs forward."""
    moving = {i: tangent for i, tangent in enumerate(input_tangents) if tangent is not None}
    smooth = tuple(
        i for i, (each, _) in enumerate(outputs) if each.is_floating_point or each.is_complex
    )
    results: dict[int, torch.Tensor] = {}
    if moving and smooth:
        slots = tuple(range(len(inputs), len(inputs) + len(smooth)))
        gradient = kernel._gradient(tuple(moving), smooth)
        like = max(tensors_in(inputs), key=lambda x: (x.ndim, not x.is_cpu))
        unread = [like.new_zeros((), dtype=outputs[i][0]).expand(outputs[i][1]) for i in smooth]
        given = gather_tangents(gradient, (*inputs, *unread), list(moving.values()))
        forward = gradient._gradient(slots, tuple(given))
        tangents = as_tuple(forward(*inputs, *unread, *given.values()))
        results = dict(zip(smooth, tangents, strict=True))
    return [results.get(i) for i in range(len(outputs))]


def is_recorded(tensors: Sequence[torch.Tensor]) -> bool:
    needs_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    return needs_gradient or any(map(has_tangent, tensors))


def refuse_out() -> NoReturn:
    raise Error(
        "out= does not support autograd, but a tensor requires grad or has a tangent; "
        "leave out= off, or call under torch.no_grad()"
    )


def _snapshot(value: Any) -> Any:
    """A 0-d NumPy array may be written to before the backward pass, and has no version to check."""
    return value[()] if is_instance(value, "numpy", "ndarray") else value


def _save_inputs(ctx: Any, inputs: Sequence[Any]) -> list[torch.Tensor | None]:
    tensors = [x if isinstance(x, torch.Tensor) else None for x in inputs]
    ctx.save_for_backward(*tensors)
    ctx.others = [None if isinstance(x, torch.Tensor) else _snapshot(x) for x in inputs]
    ctx.set_materialize_grads(False)
    return tensors


def _saved_inputs(ctx: Any) -> list[Any]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return [other if tensor is None else tensor for tensor, other in pairs]


def _save_for_forward(ctx: Any, tensors: Sequence[torch.Tensor | None], output: Any) -> None:
    ctx.save_for_forward(*tensors)
    ctx.outputs = [(result.dtype, result.shape) for result in as_tuple(output)]


def _primal(tensor: torch.Tensor) -> torch.Tensor:
    return forward_ad.unpack_dual(tensor, level=0).primal


class KernelCall(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """Takes the kernel, its call's options and order as one tuple, and then its inputs."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Kernel, dict[str, Any], str], *inputs: Any) -> Any:
        ctx.kernel, options, order = call
        output = ctx.kernel._serve(inputs, options, order, RUN)
        tensors = _save_inputs(ctx, inputs)
        if forward_ad._current_level >= 0:
            _save_for_forward(ctx, tensors, output)
        return output

    @staticmethod
    def backward(ctx: Any, *output_gradients: torch.Tensor | None) -> Any:
        are_wanted = ctx.needs_input_grad[1:]
        return None, *_gradients(ctx.kernel, _saved_inputs(ctx), are_wanted, output_gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        return as_results(_tangents(ctx.kernel, _saved_inputs(ctx), tangents, ctx.outputs))


class OperatorCall(KernelCall):
    """The node of a call that is on its way through the dispatcher."""

    @staticmethod
    def forward(ctx: Any, call: Any, *inputs: Any) -> Any:
        ctx.kernel, redispatch, has_grad_mode, has_forward_mode = call
        # A Function turns both modes off, but the outer levels of torch.func have yet to record.
        # It restores them itself, after this method.
        torch._C._set_grad_enabled(has_grad_mode)
        torch._C._set_fwd_grad_enabled(has_forward_mode)
        output = as_results(redispatch())
        # A compiled graph enters forward mode without setting `_current_level`.
        _save_for_forward(ctx, _save_inputs(ctx, inputs), output)
        return output

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        # An outer `jvp` differentiates this one, so forward mode is on, without this level's duals.
        with forward_ad._set_fwd_grad_enabled(True):
            inputs = [_primal(x) if torch.is_tensor(x) else x for x in _saved_inputs(ctx)]
            return as_results(_tangents(ctx.kernel, inputs, tangents, ctx.outputs))


# A whole Function would hand the call to torch.func, and costs several times the rest of the call.
record = KernelCall.apply
_record_operator = OperatorCall.apply


def may_record(tensors: Sequence[torch.Tensor]) -> bool:
    """False if the operator surely needs no node, as in a compiled graph, where speed counts."""
    if (torch.is_grad_enabled() and torch._C._any_requires_grad(tensors)) or is_intercepted():
        return True
    # Asking for a tangent runs an operator, which a mode or a subclass would see.
    return torch._C._is_fwd_grad_enabled() and any(
        not library_of(type(x)) or torch._unpack_dual(x, 0).tangent is not None for x in tensors
    )


def record_operator(
    kernel: Kernel, inputs: Sequence[Any], redispatch: Callable[[], list[torch.Tensor]]
) -> list[torch.Tensor]:
    """The operator's autograd rule. Under torch.func it runs once a level, as aten's rules do.

    The rule that `torch.library.register_autograd` makes fails there, and drops tangents.
    """
    call = kernel, redispatch, torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
    with enable_single_level_autograd_function():
        return list(as_tuple(_record_operator(call, *inputs)))
