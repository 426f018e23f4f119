"""What PyTorch's dispatcher calls in place of its own kernel for one op on one kind of device."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

import pwjit
from pwjit.torch import _report
from pwjit.torch._table._formula import Formula, UncoveredError, formula_of, kind_of, trial


class _Plan(NamedTuple):
    """How to serve all calls whose arguments are of the same kinds."""

    formula: Formula
    kernel: pwjit.Kernel


class Override:
    def __init__(
        self, op: torch._ops.OpOverload, original: Callable[..., Any], reference: Callable[..., Any]
    ) -> None:
        """`original` serves the calls that are left, and `reference` is tried on small samples.

        Both take the dispatcher's key set, and then the op's arguments.
        """
        self._op = op
        self._name = str(op)
        self._original = original
        self._reference = reference
        self._out_names = [argument.name for argument in op._schema.arguments if argument.is_out]
        self._is_in_place = op._schema.is_mutable and not self._out_names
        self._plans: dict[Hashable, _Plan | str] = {}  # or why there is none

    def __call__(self, keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if trial.is_running:
            return self._original(keys, *arguments, **keywords)
        values = (*arguments, *keywords.values())
        kinds = (torch.get_default_dtype(), *keywords, *map(kind_of, values))
        plan = self._plans.get(kinds)
        if plan is None:
            plan = self._plans[kinds] = self._make_plan(keys, arguments, keywords)
        if isinstance(plan, str):
            reason = plan
        else:
            try:
                results = self._run(plan, values, keywords)
            except (UncoveredError, pwjit.Error) as error:  # A refused call has written nothing.
                reason = _report.without_figures(error)
            else:
                _report.eager_calls[self._name, ""] += 1
                return results
        _report.eager_calls[self._name, reason] += 1
        return self._original(keys, *arguments, **keywords)

    def _make_plan(
        self, keys: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> _Plan | str:
        reference = functools.partial(self._reference, keys)
        try:
            formula = formula_of(self._op, arguments, keywords, reference)
        except UncoveredError as error:
            return str(error)
        return _Plan(formula, formula.kernel())

    def _run(self, plan: _Plan, values: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        operands = tuple([values[place] for place in plan.formula.operands])
        if self._is_in_place:
            check_apart(values[0], operands)
            return plan.kernel._launch(operands, values[0])
        if not self._out_names:
            return _new_results(plan, operands)

        outs = tuple([keywords[name] for name in self._out_names])
        shapes = (operand.shape for operand in operands if isinstance(operand, torch.Tensor))
        shape = _broadcast(*shapes)
        if any(out.shape != shape for out in outs):
            if any(out.numel() for out in outs):
                raise UncoveredError("out has another shape")
            if any(out is operand for out in outs for operand in operands):
                raise UncoveredError("out is an input of another shape")
            _resize(outs, _new_results(plan, operands))
        else:
            for out in outs:
                check_apart(out, operands)
            plan.kernel._launch(operands, outs)
        return outs if len(outs) > 1 else outs[0]


def _new_results(plan: _Plan, operands: tuple[Any, ...]) -> Any:
    results = plan.kernel._launch(operands)
    if not plan.formula.is_row_major:
        return results
    if isinstance(results, tuple):
        return tuple(result.contiguous() for result in results)
    return results.contiguous()


def _broadcast(*shapes: torch.Size) -> torch.Size:
    try:
        return functools.reduce(torch._C._infer_size, shapes)
    except RuntimeError:
        raise UncoveredError("the shapes do not broadcast") from None


def _resize(outs: Sequence[torch.Tensor], results: Any) -> None:
    """An empty `out` takes the shape and layout that a new result has."""
    for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
        out.resize_(result.shape).as_strided_(result.shape, result.stride()).copy_(result)


def check_apart(out: torch.Tensor, operands: Sequence[Any]) -> None:
    """A kernel would copy an input that `out` partly covers, where PyTorch raises."""
    for operand in operands:
        if operand is not out and isinstance(operand, torch.Tensor):
            gap = operand.data_ptr() - out.data_ptr()
            is_same = gap == 0 and (operand.shape, operand.stride()) == (out.shape, out.stride())
            if -operand.nbytes < gap < out.nbytes and not is_same:
                raise UncoveredError("an input overlaps the output")


def must_stay(op: torch._ops.OpOverload, dispatch_key: str) -> bool:
    """`2 ** x` calls this op with a number on x's device, and Python cannot be handed that."""
    return op is torch.ops.aten.pow.Tensor_Tensor_out and dispatch_key != "CPU"


def pytorchs_kernel(op: torch._ops.OpOverload, dispatch_key: str) -> Callable[..., Any]:
    """The kernel that is registered now, which stays callable after another takes its place."""
    boxed = torch.library.get_kernel(op, dispatch_key).call_boxed
    takes_tensor = [isinstance(arg.type, torch.TensorType) for arg in op._schema.arguments]

    def call(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        pairs = zip(takes_tensor, arguments, strict=False)
        if all(isinstance(value, torch.Tensor) for is_tensor, value in pairs if is_tensor):
            return boxed(keys, *arguments, **keywords)
        return _WithNumbersAsTensors(functools.partial(boxed, keys, *arguments, **keywords)).run()

    return call


class _WithNumbersAsTensors:
    """In `x * 2.5` the number is a tensor with a mark that keeps it out of promotion.

    Python is handed the plain number, and has no way to make such a tensor. PyTorch makes them only
    during a call of certain ops, so our call is made from inside one of those.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function

    def run(self) -> Any:
        with torch._C._EnableTorchFunction():
            return torch.ops.aten._conj.default(self)

    @classmethod
    def __torch_function__(cls, op: Any, types: Any, arguments: Any, keywords: Any = None) -> Any:
        return arguments[0]._function()
