"""The gradient of a table that many indices read, which PyTorch's scatter-add finishes.

pwjit._gradients describes the outputs that a gradient kernel has for it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from pwjit._gradients import scatters
from pwjit._kernel import Kernel
from pwjit.torch._kernels._inference import infer


def _scatters(gradient: Kernel, operands: Sequence[Any], count: int) -> Iterator[tuple[int, int]]:
    return scatters(gradient, count, lambda one: len(infer(one, operands).dtypes))


class _Scatter:
    """Shows a table, and the two outputs of a look-up in it, as `index_add` wants them."""

    def __init__(
        self, gradient: Kernel, table: torch.Tensor, values: torch.Tensor, rows: torch.Tensor
    ) -> None:
        # A batched kernel's operands end in the batch, and it numbers each sample's rows from 0.
        count = gradient._options.get("batch_rank", 0)
        self._last, self._first = tuple(range(-count, 0)), tuple(range(count))
        self._row_rank = values.dim() - rows.dim()
        if count:
            batch = table.shape[-count:]
            length = math.prod(table.shape[: -count - self._row_rank])
            rows = rows + length * torch.arange(math.prod(batch), device=rows.device).view(batch)
        self.numbers = rows.movedim(self._last, self._first).flatten()

    def to_rows(self, tensor: torch.Tensor) -> torch.Tensor:
        kept = tensor.dim() - self._row_rank
        tensor = tensor.movedim(self._last, self._first)
        return tensor.flatten(0, kept - 1) if kept else tensor.unsqueeze(0)

    def from_rows(self, rows: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        shape = like.movedim(self._last, self._first).shape
        return rows.reshape(shape).movedim(self._first, self._last)


def finish_gradients(
    gradient: Kernel, operands: Sequence[Any], outputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """One for each wanted input, from all the outputs of that call."""
    count = len(gradient._derivations[-1].wanted)
    sums = list(outputs[:count])
    for output, first in _scatters(gradient, operands, len(outputs)):
        values, rows = outputs[first : first + 2]
        scatter = _Scatter(gradient, sums[output], values, rows)
        table = scatter.to_rows(sums[output].to(values.dtype))
        added = table.index_add(0, scatter.numbers, scatter.to_rows(values))
        sums[output] = scatter.from_rows(added, outputs[output])
    return [x.to(like.dtype) for x, like in zip(sums, outputs, strict=False)]


def gather_tangents(
    gradient: Kernel, operands: Sequence[Any], tangents: Sequence[torch.Tensor]
) -> dict[int, torch.Tensor]:
    """The transpose of `finish_gradients`: by output, what those of the wanted inputs become."""
    found = dict(enumerate(tangents))
    if len(infer(gradient, operands).dtypes) > len(tangents):
        outputs = gradient(*operands)
        for output, first in _scatters(gradient, operands, len(outputs)):
            values, rows = outputs[first : first + 2]
            scatter = _Scatter(gradient, tangents[output], values, rows)
            read = scatter.to_rows(tangents[output]).index_select(0, scatter.numbers)
            found[first] = scatter.from_rows(read, values)
    return found
