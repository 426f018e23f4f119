"""A kernel under torch.vmap."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from pwjit._kernel import Kernel
from pwjit.torch._inference import as_tuple, infer, tensors_in


def call_on_batch(
    kernel: Kernel,
    inputs: Sequence[Any],
    dimensions: Sequence[int | None],
    size: int,
    call: Callable[[Sequence[Any]], Any],
) -> tuple[torch.Tensor, ...]:
    """Each input has the batch in that dimension, or lacks it. The results have it first."""
    pairs = list(zip(inputs, dimensions, strict=True))

    def sample(i: int) -> list[Any]:
        return [value if d is None else value.select(d, i) for value, d in pairs]

    def widened(tensor: torch.Tensor, d: int, rank: int) -> torch.Tensor:
        return tensor.movedim(d, 0)[(slice(None), *[None] * (rank + 1 - tensor.dim()))]

    rank = max(value.dim() - (d is not None) for value, d in pairs if tensors_in([value]))
    batch = [value if d is None else widened(value, d, rank) for value, d in pairs]
    if size:
        # One more dimension would move `index` and the random draws, and would give a 0-d tensor
        # more say in promotion.
        one = infer(kernel, sample(0))
        if one.is_positional or one.dtypes != infer(kernel, batch).dtypes:
            results = [as_tuple(call(sample(i))) for i in range(size)]
            return tuple(map(torch.stack, zip(*results, strict=True)))
    return as_tuple(call(batch))
