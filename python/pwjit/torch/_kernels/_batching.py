"""A kernel under torch.vmap."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._C import _functorch

from pwjit._inference import Outputs, Shape
from pwjit._kernel import Kernel
from pwjit._native import MAX_REDUCING_RANK, Error, KernelTypeError, KernelValueError
from pwjit.torch._kernels._inference import example_shapes, infer, shape_of, tensors_in
from pwjit.torch._kernels._seeds import is_seeded_from

Call = Callable[[Kernel, Sequence[Any]], list[torch.Tensor]]
Batched = list[tuple[Any, int | None]]  # values, each with its batch dimension if it has one


def call_on_batch(
    kernel: Kernel, operands: Sequence[Any], dimensions: Sequence[int | None], size: int, call: Call
) -> tuple[list[torch.Tensor], list[int | None]]:
    """Each operand has the batch in that dimension, or lacks it, and so does each result.

    The operands are the kernel's inputs, and then any outs.
    """
    pairs = list(zip(operands, dimensions, strict=True))
    count = len(kernel._inputs)
    if any(d is None for d in dimensions[count:]):
        raise KernelValueError("out: under vmap it must be batched if another operand is")
    shapes = [
        shape if d is None else shape[:d] + shape[d + 1 :]
        for shape, d in zip(example_shapes(operands[:count]), dimensions, strict=False)
    ]
    one = infer(kernel, operands[:count], shapes)

    owned = _with_own_gradients(kernel, pairs, size, one)
    if one.reduces:
        batch = _batch_last(owned)
        needs_loop = len(operands) > count or not _takes(kernel._batched(), batch)
    else:
        batch = _batch_first(owned)
        needs_loop = _changes_promotion(kernel, batch[:count], shapes)
        needs_loop |= kernel._sums and max(map(len, shapes)) >= MAX_REDUCING_RANK
    # One more dimension would move `index` and the random draws.
    if size and (needs_loop or one.is_positional):
        samples = [[x if d is None else x.select(d, i) for x, d in pairs] for i in range(size)]
        results = zip(*[call(kernel, sample) for sample in samples], strict=True)
        return list(map(torch.stack, results)), [0] * len(one.dtypes)

    if one.reduces:
        outputs = call(kernel._batched(), batch)
        # One that depends on no batched input has an extent of 1 there, or no dimensions at all.
        places = [x.dim() - 1 if x.dim() and x.shape[-1] == size else None for x in outputs]
        return [
            x.squeeze(-1) if d is None else x for x, d in zip(outputs, places, strict=True)
        ], places
    outputs = call(kernel, batch)
    if kernel._sums:  # drop the dimensions that lined each input up with the others
        ranks = [len(layout.shape) for layout in one.layouts]
        outputs = [x.flatten(0, -1 - rank) for x, rank in zip(outputs, ranks, strict=True)]
    return outputs, [0] * len(outputs)


def _with_own_gradients(kernel: Kernel, pairs: Batched, size: int, one: Outputs) -> Batched:
    """Gives the batch to each input whose gradient would otherwise be summed over the samples."""
    derivations = kernel._derivations if one.reduces else kernel._derivations[-1:]
    wanted = {i for each in derivations if each.sums for i in each.wanted}
    tensors = tensors_in([x for x, _ in pairs])
    device = next((x.device for x in tensors if not x.is_cpu), "cpu")

    def expanded(x: Any) -> torch.Tensor:
        if not isinstance(x, torch.Tensor):
            raise KernelTypeError("under vmap, an input whose gradient is wanted must be a tensor")
        return (x if x.dim() else x.to(device)).expand(size, *x.shape)

    return [
        (expanded(x), 0) if i in wanted and d is None else (x, d) for i, (x, d) in enumerate(pairs)
    ]


def _batch_first(pairs: Batched) -> list[Any]:
    """Lines the samples' dimensions up behind the batch's."""
    rank = max(x.dim() - (d is not None) for x, d in pairs if tensors_in([x]))
    return [
        x if d is None else x.movedim(d, 0)[(slice(None), *[None] * (rank + 1 - x.dim()))]
        for x, d in pairs
    ]


def _changes_promotion(kernel: Kernel, batch: Sequence[Any], shapes: Sequence[Shape]) -> bool:
    """A 0-d tensor has less say than a batch of them. A gradient's own dtypes would not show it."""
    primal = kernel._primal()
    count = len(primal._inputs)
    return (
        infer(primal, batch[:count], shapes[:count]).dtypes != infer(primal, batch[:count]).dtypes
    )


def _batch_last(pairs: Batched) -> list[Any]:
    """There the batch stays lined up, whatever dimensions a reduction drops. These are views."""
    return [
        x.movedim(d, -1) if d is not None else x.unsqueeze(-1) if shape_of(x) else x
        for x, d in pairs
    ]


def _takes(batched: Kernel, batch: Sequence[Any]) -> bool:
    """Not if a reduction stands under a condition that differs between samples, for instance."""
    try:
        infer(batched, batch)
    except Error:
        return False
    return True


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
