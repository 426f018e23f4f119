"""What the dispatcher calls for an op that is not pointwise, such as a norm.

The call is recorded as a small graph, which is compiled as the backend's are.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import torch

import pwjit
from pwjit.torch import _report
from pwjit.torch._compile import _graph, _program
from pwjit.torch._eager._foreach import Foreach
from pwjit.torch._eager._recording import record
from pwjit.torch._table import _aten, _lists
from pwjit.torch._table._decompositions import EAGER_DECOMPOSITIONS
from pwjit.torch._table._formula import UncoveredError, trial, undisturbed

Program = Callable[[list[Any]], Any]

_PROGRAMS_KEPT = 256  # for each op


def _by_name(ops: Iterable[torch._ops.OpOverload]) -> dict[str, list[torch._ops.OpOverload]]:
    """Ops that autograd sees only as the parts that they are made of are left out. RMS norm is such
    an op on the CPU, but not on CUDA."""
    named = defaultdict(list)
    for op in ops:
        if not _aten.has_kernel(op, "CompositeImplicitAutograd") or _aten.has_kernel(op, "CUDA"):
            named[op._opname.removesuffix("_")].append(op)
    return dict(named)


OVERLOADS = _by_name(
    [*_aten.REDUCTIONS, *_aten.RANGES, *_aten.TRIANGLES, *_aten.LOOK_UPS, *EAGER_DECOMPOSITIONS]
)


def overloads_by_kind(name: str) -> list[tuple[Any, list[torch._ops.OpOverload]]]:
    """The ops of that name that are not pointwise, with the class that serves them."""
    lists = _lists.pointwise_overloads(name) if name in _aten.NAMES else []
    return [(Composite, OVERLOADS.get(name, [])), (Foreach, lists)]


class Composite:
    def __init__(self, op: torch._ops.OpOverload, original: Callable[..., Any]) -> None:
        """`original` takes the dispatcher's key set and the arguments of a call that is left."""
        self._op = op
        self._name = str(op)
        self._original = original
        self._programs: dict[Hashable, Program | str] = {}  # or why there is none

    def __call__(self, keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if trial.is_running:
            return self._original(keys, *arguments, **keywords)
        tensors: list[torch.Tensor] = []
        key = torch.get_default_dtype(), *keywords, _key((*arguments, *keywords.values()), tensors)
        program = self._programs.get(key)
        if program is None:
            if len(self._programs) >= _PROGRAMS_KEPT:
                self._programs.clear()
            program = self._programs[key] = self._compile(tensors, arguments, keywords)
        if isinstance(program, str):
            reason = program
        else:
            try:
                (results,) = program(tensors)
            except (
                pwjit.Error
            ) as error:  # such as an index out of range, which PyTorch then reports
                reason = _report.without_figures(error)
            else:
                _report.eager_calls[self._name, ""] += 1
                return results
        _report.eager_calls[self._name, reason] += 1
        return self._original(keys, *arguments, **keywords)

    def _compile(self, tensors: list[Any], arguments: Any, keywords: Any) -> Program | str:
        if any(type(tensor) not in (torch.Tensor, torch.nn.Parameter) for tensor in tensors):
            return "an operand is a tensor subclass"
        with undisturbed():
            try:
                plan = _graph.plan(record(self._op, arguments, keywords), {})
            except UncoveredError as error:
                return _report.without_figures(error)
            return next(iter(plan.left.values()), None) or _program.write(plan, None, False)


def _key(value: Any, tensors: list[torch.Tensor]) -> object:
    """All that a program depends on. The tensors that are met are added to the list."""
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return type(value), value.dtype, value.device, value.shape, value.stride()
    if isinstance(value, list | tuple):
        return tuple([_key(item, tensors) for item in value])
    if isinstance(value, torch.device) and value.index is None:
        return torch.empty(0, device=value).device  # the current one
    return repr(value)  # Python takes 0, 0.0 and -0.0 for one key.
