"""A call on lists that PyTorch must see. To autograd and tracers each entry is a call."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from pwjit import _native
from pwjit._adapters.torch import ignoring_modes, is_intercepted, is_wrapped
from pwjit._foreach import Row, blaming
from pwjit.torch._kernels._autograd import ServedCall, _save_inputs, is_recorded, refuse_out
from pwjit.torch._kernels._inference import tensors_in


class EntryCall(ServedCall):
    """The node of an entry whose results have been computed with the others'."""

    @staticmethod
    def forward(ctx: Any, call: Any, *inputs: Any) -> Any:
        ctx.kernel, results = call
        _save_inputs(ctx, inputs)
        return results


_record = EntryCall.apply


def _run_and_record(rows: Sequence[Row], options: dict[str, Any]) -> list[Any] | None:
    """None unless all the tensors are plain ones."""
    with torch.no_grad():
        results = _native.foreach(rows, len(rows), options, False)
    return results and [
        _record((kernel, result), *inputs) if torch._C._any_requires_grad(*inputs) else result
        for (kernel, inputs, _), result in zip(rows, results, strict=True)
    ]


def _check_writes(rows: Sequence[Row], options: dict[str, Any]) -> None:
    """Raises what a later entry would, before an earlier one has written anything."""
    for i, (_, inputs, out) in enumerate(rows):
        tensors = tensors_in(inputs + out)
        if not any(map(is_wrapped, tensors)) and is_recorded(tensors):
            with blaming(i):
                refuse_out()
    with ignoring_modes():
        _native.foreach(rows, len(rows), options, False, True)


def serve(rows: Sequence[Row], options: dict[str, Any]) -> list[Any]:
    is_watched = is_intercepted() or forward_ad._current_level >= 0
    if rows[0][2] is not None:
        _check_writes(rows, options)
    elif not is_watched and (results := _run_and_record(rows, options)):
        return results
    results = []
    for i, (kernel, inputs, out) in enumerate(rows):
        with blaming(i):
            results.append(kernel(*inputs, **options, out=out))
    return results
