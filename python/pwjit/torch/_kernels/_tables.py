"""The gradient of a table that many indices read, which PyTorch's scatter-add finishes.

After an output for each wanted input, a gradient kernel has two for each such look-up: the gradient
of the rows that it read, and their numbers. A row is the table's last dimensions, as many as the
first of those outputs has more than the second.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from pwjit._kernel import Kernel
from pwjit.torch._kernels._inference import infer


def differentiated(gradient: Kernel) -> Kernel:
    """The kernel, perhaps a gradient too, that this one is the gradient of."""
    kernel = gradient._primal()
    for derivation in gradient._derivations[:-1]:
        kernel = kernel._gradient(*derivation)
    return kernel


def _scatters(gradient: Kernel, operands: Sequence[Any], count: int) -> Iterator[tuple[int, int]]:
    """For each look-up, the output of its table's gradient, and the first of its own two."""
    wanted, given, sums = gradient._derivations[-1]
    primal = differentiated(gradient)
    first = len(wanted)
    for output, i in enumerate(wanted):
        if output == len(wanted) - 1:
            end = count
        else:
            end = first + len(infer(primal._gradient((i,), given, sums), operands).dtypes) - 1
        yield from ((output, each) for each in range(first, end, 2))
        first = end


def _as_rows(tensor: torch.Tensor, values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    kept = tensor.dim() - (values.dim() - rows.dim())
    return tensor.flatten(0, kept - 1) if kept else tensor.unsqueeze(0)


def finish_gradients(
    gradient: Kernel, operands: Sequence[Any], outputs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """One for each wanted input, from all the outputs of that call."""
    count = len(gradient._derivations[-1].wanted)
    sums = list(outputs[:count])
    for output, first in _scatters(gradient, operands, len(outputs)):
        values, rows = outputs[first : first + 2]
        table = _as_rows(sums[output].to(values.dtype), values, rows)
        added = table.index_add(0, rows.flatten(), _as_rows(values, values, rows))
        sums[output] = added.view(outputs[output].shape)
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
            read = _as_rows(tangents[output], values, rows).index_select(0, rows.flatten())
            found[first] = read.reshape(values.shape)
    return found
