"""What the dispatcher calls for a pointwise `_foreach_*` op: one list of launches."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import torch

import pwjit
from pwjit import _native
from pwjit.torch import _report
from pwjit.torch._eager._override import check_apart
from pwjit.torch._table import _lists
from pwjit.torch._table._formula import UncoveredError, formula_of, kind_of, trial


class Foreach:
    def __init__(self, op: torch._ops.OpOverload, original: Callable[..., Any]) -> None:
        """`original` takes the dispatcher's key set and the arguments of a call that is left."""
        self._op = op
        self._original = original
        self._plans: dict[Hashable, tuple[pwjit.Kernel, tuple[int, ...]]] = {}

    def __call__(self, keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        leave = functools.partial(self._original, keys, *arguments, **keywords)
        if trial.is_running or not (entries := _lists.entries(self._op, arguments, keywords)):
            return leave()
        try:  # Every entry is checked before any is run.
            results = _native.foreach(list(map(self._row, entries)), len(entries), {}, True)
        except (UncoveredError, pwjit.Error) as error:
            _report.eager_calls[str(self._op), _report.without_figures(error)] += 1
            return leave()
        _report.eager_calls[str(self._op), ""] += 1
        return None if self._op._schema.is_mutable else results

    def _row(self, entry: _lists.Entry) -> tuple[pwjit.Kernel, tuple[Any, ...], Any]:
        packet, arguments, keywords = entry
        values = (*arguments, *keywords.values())
        kinds = (torch.get_default_dtype(), *keywords, *map(kind_of, values))
        if kinds not in self._plans:
            name = torch._C._jit_resolve_packet(packet._qualified_op_name, *arguments, **keywords)
            op = getattr(packet, name)
            formula = formula_of(op, arguments, keywords, op)
            self._plans[kinds] = formula.kernel(), formula.operands
        kernel, places = self._plans[kinds]
        operands = tuple([values[place] for place in places])
        if not self._op._schema.is_mutable:
            return kernel, operands, None
        check_apart(values[0], operands)
        return kernel, operands, values[0]
