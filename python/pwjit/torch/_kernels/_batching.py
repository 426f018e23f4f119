"""A kernel under torch.vmap."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _functorch

from pwjit._kernel import Kernel
from pwjit._native import Error
from pwjit.torch._kernels._inference import infer, tensors_in
from pwjit.torch._kernels._seeds import is_seeded_from


def call_on_batch(
    kernel: Kernel,
    operands: Sequence[Any],
    dimensions: Sequence[int | None],
    size: int,
    call: Callable[[Sequence[Any]], list[torch.Tensor]],
) -> list[torch.Tensor]:
    """Each operand has the batch in that dimension, or lacks it. The results have it first.

    The operands are the kernel's inputs, and then any outs.
    """
    pairs = list(zip(operands, dimensions, strict=True))
    count = len(kernel._inputs)
    if any(d is None for d in dimensions[count:]):
        raise Error("out: under vmap it must be batched if another operand is")

    def sample(i: int) -> list[Any]:
        return [value if d is None else value.select(d, i) for value, d in pairs]

    def widened(tensor: torch.Tensor, d: int, rank: int) -> torch.Tensor:
        return tensor.movedim(d, 0)[(slice(None), *[None] * (rank + 1 - tensor.dim()))]

    rank = max(value.dim() - (d is not None) for value, d in pairs if tensors_in([value]))
    batch = [value if d is None else widened(value, d, rank) for value, d in pairs]
    if size:
        # One more dimension would move `index` and the random draws, and would give a 0-d tensor
        # more say in promotion.
        one = infer(kernel, sample(0)[:count])
        if one.is_positional or one.dtypes != infer(kernel, batch[:count]).dtypes:
            results = [call(sample(i)) for i in range(size)]
            return list(map(torch.stack, zip(*results, strict=True)))
    return call(batch)


def check_randomness(kernel: Kernel, inputs: Sequence[Any]) -> None:
    """Refuses a draw that all samples would share, if this level of vmap wants them different."""
    transform = _functorch.peek_interpreter_stack()
    if not transform or transform.key() != _functorch.TransformType.Vmap:
        return
    randomness = _functorch.CVmapInterpreterPtr(transform).randomness()
    # `call_on_batch` makes its own calls at this level too, with batching turned off.
    is_off = torch._C._dispatch_tls_is_dispatch_key_excluded(torch.DispatchKey.FuncTorchBatched)
    if is_off or randomness != _functorch.RandomnessType.Different:
        return
    # A gradient repeats the draws of a call that may have been made outside vmap.
    if kernel._derivations or not infer(kernel, inputs).is_positional:
        return
    batched = {
        name
        for name, x in zip(kernel._inputs, inputs, strict=True)
        if tensors_in([x]) and _functorch.maybe_get_level(x) == transform.level()
    }
    if not is_seeded_from(kernel._listing().text, frozenset(batched)):
        raise Error(
            'vmap has randomness="different", but the kernel draws from one seed for all samples; '
            "call pwjit.torch.draw_seed inside the function that is mapped, and pass its result"
        )
