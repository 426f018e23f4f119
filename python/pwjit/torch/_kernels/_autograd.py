"""A kernel's call as one node of autograd's graph. It saves the inputs and nothing else.

The backward pass is a call of the kernel's gradient, which is a kernel too, and so can be recorded
in turn. It gives each gradient its input's shape, so it is what sums that of a broadcast input.
"""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from pwjit import _native
from pwjit._adapters import library_of
from pwjit._adapters.torch import has_tangent, is_intercepted
from pwjit._gradients import groups
from pwjit._kernel import Kernel
from pwjit._native import MAX_REDUCING_RANK, RUN, Error
from pwjit._values import is_instance
from pwjit.torch._kernels._inference import as_results, as_tuple, infer, tensors_in
from pwjit.torch._kernels._tables import finish_gradients, gather_tangents

# Gradient kernels, each with how many gradients it stores, and a function that picks the result of
# the backward pass from a None followed by all of those.
Plan = tuple[list[tuple[Kernel, int]], Callable[[Any], Any]]
Request = tuple[tuple[int, ...], tuple[int, ...], bool]  # as `Kernel._gradient` takes it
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


def _plan(kernel: Kernel, request: Request, twins: Twins, operand_count: int) -> Plan:
    """Stores equal gradients only once."""
    wanted, given, sums = request
    first = dict(reversed(twins))
    parts = [tuple(i for i in x if i not in first) for x in groups(wanted, operand_count)]
    places = {i: place for place, i in enumerate(itertools.chain(*parts), 1)}
    picks = [places.get(first.get(i, i), 0) for i in range(operand_count - len(given))]
    steps = [(kernel._gradient(part, given, sums), len(part)) for part in parts]
    return steps, operator.itemgetter(0, *picks)


def _have_one_shape(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Symbolic sizes count as equal only if that needs no guard."""
    if a._has_symbolic_sizes_strides or b._has_symbolic_sizes_strides:
        return str(a.shape) == str(b.shape)
    return bool(a.shape == b.shape)


def _kinds(operands: Sequence[Any]) -> object:
    return tuple([(x.dtype, x.ndim) if hasattr(x, "dtype") else type(x) for x in operands])


def _learn(
    kernel: Kernel, are_wanted: Sequence[bool], given: tuple[int, ...], operands: Sequence[Any]
) -> tuple[Request, Twins]:
    wanted = tuple(i for i, is_wanted in enumerate(are_wanted) if is_wanted and given)
    sums = not given or operands[-1].ndim <= MAX_REDUCING_RANK  # if not, autograd does
    twins = _find_twins(kernel, wanted, given, operands) if len(wanted) > 1 else ()
    return (wanted, given, sums), twins


def _backward(ctx: Any, *output_gradients: torch.Tensor | None) -> Any:
    """It runs for every small call, so all that can be is looked up."""
    kernel, needs = ctx.kernel, ctx.needs_input_grad
    given: tuple[int, ...] = (0,)
    if len(output_gradients) > 1 or output_gradients[0] is None:
        given = tuple([i for i, each in enumerate(output_gradients) if each is not None])
        output_gradients = tuple([output_gradients[i] for i in given])
    operands = (_saved_inputs(ctx) if ctx.others else ctx.saved_tensors) + output_gradients
    key = needs, given, ctx.kinds or _kinds(operands), torch.get_default_dtype()
    if (known := kernel._memo.get(key)) is None:
        request, twins = _learn(kernel, needs[1:], given, operands)
        known = kernel._memo[key] = request, twins, _plan(kernel, request, twins, len(operands))
    request, twins, plan = known
    for a, b in twins:
        if not _have_one_shape(operands[a], operands[b]):
            twins = tuple([(i, j) for i, j in twins if _have_one_shape(operands[i], operands[j])])
            if (request, twins) not in kernel._memo:
                kernel._memo[request, twins] = _plan(kernel, request, twins, len(operands))
            plan = kernel._memo[request, twins]
            break
    steps, pick = plan
    results: tuple[torch.Tensor | None, ...] = (None,)
    for gradient, count in steps:
        outputs = gradient(*operands)
        if type(outputs) is not tuple:
            outputs = (outputs,)
        elif len(outputs) > count:
            outputs = tuple(finish_gradients(gradient, operands, outputs))
        results += outputs
    return pick(results)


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
    ctx.kinds = None
    ctx.set_materialize_grads(False)
    return tensors


def _saved_inputs(ctx: Any) -> tuple[Any, ...]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return tuple([other if tensor is None else tensor for tensor, other in pairs])


def _save_for_forward(ctx: Any, tensors: Sequence[torch.Tensor | None], output: Any) -> None:
    ctx.save_for_forward(*tensors)
    ctx.outputs = [(result.dtype, result.shape) for result in as_tuple(output)]


def _primal(tensor: torch.Tensor) -> torch.Tensor:
    return forward_ad.unpack_dual(tensor, level=0).primal


class ServedCall(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    """Takes the kernel, its call's options and order as one tuple, and then its inputs."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Kernel, dict[str, Any], str], *inputs: Any) -> Any:
        ctx.kernel, options, order = call
        output = ctx.kernel._serve(inputs, options, order, RUN)
        tensors = _save_inputs(ctx, inputs)
        if forward_ad._current_level >= 0:
            _save_for_forward(ctx, tensors, output)
        return output

    backward = staticmethod(_backward)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> Any:
        return as_results(_tangents(ctx.kernel, _saved_inputs(ctx), tangents, ctx.outputs))


class KernelCall(ServedCall):
    """For a plain call, which has run already; see native/adapters/torch_record.c."""

    forward: Any = staticmethod(_native.attach)
    # PyTorch searches the bases for these in each call.
    setup_context = staticmethod(ServedCall.setup_context)
    clear_saved_tensors_on_access = boxed_grads_call = False


class KernelCallBackward(KernelCall._backward_cls):  # type: ignore[misc, name-defined]
    """Its node. The one that PyTorch makes needs a dict, and looks `backward` up in each pass."""

    __slots__ = ("kernel", "kinds", "others")
    apply = _backward


KernelCall._backward_cls = KernelCallBackward


class OperatorCall(ServedCall):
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
attach = KernelCall.apply
record = ServedCall.apply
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
