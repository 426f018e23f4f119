"""A kernel under jax.vmap."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import batching

from pwjit._native import Error
from pwjit.jax._call import Call, call_p


def _in_one_call(call: Call, samples: Sequence[Any], batch: Sequence[Any]) -> Call | None:
    """The call for the whole batch, if there is one that does for each sample what `call` does."""
    one = call.infer(samples)
    wanted = {i for each in call.kernel._derivations for i in each.wanted}
    # One more dimension would move `index` and the draws, and a scalar has only one gradient.
    if one.is_positional or not wanted.issubset(call.places):
        return None
    batched = dataclasses.replace(call, kernel=call.kernel._batched())

    def natural_dtypes(each: Call, operands: Sequence[Any]) -> tuple[str, ...]:
        primal = each.kernel._primal()
        shapes = each.shapes(operands)[: len(primal._inputs)]
        return each.infer_for(operands, primal, shapes).dtypes

    try:
        batched.infer(batch)
    except Error:  # as for a reduction under a condition that differs between samples
        return None
    # Under PyTorch's rules, a 0-d array has less say than a batch of them.
    return batched if natural_dtypes(call, samples) == natural_dtypes(batched, batch) else None


def _one_by_one(call: Call, operands: Sequence[Any], dimensions: Sequence[int | None]) -> Any:
    pairs = enumerate(zip(operands, dimensions, strict=True))
    mapped = {i: jnp.moveaxis(x, d, 0) for i, (x, d) in pairs if d is not None}
    return jax.lax.map(lambda own: call(*(own.get(i, x) for i, x in enumerate(operands))), mapped)


def _batch(operands: Sequence[Any], dimensions: Sequence[int | None], *, call: Call) -> Any:
    pairs = list(zip(operands, dimensions, strict=True))
    size = next(x.shape[d] for x, d in pairs if d is not None)
    # An input whose gradient is wanted needs the batch, or that would be summed over the samples.
    wanted = {i for each in call.kernel._derivations for i in each.wanted}
    batch = [
        jax.lax.broadcast(x, (size if i in wanted else 1,)) if d is None else jnp.moveaxis(x, d, 0)
        for i, (x, d) in zip(call.places, pairs, strict=True)
    ]
    samples = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for x in batch]
    batched = _in_one_call(call, samples, batch)
    if not batched:
        results = _one_by_one(call, operands, dimensions)
        return results, [0] * len(results)
    results = batched(*batch)
    places = [0 if x.ndim and x.shape[0] == size else None for x in results]
    return [
        x[0] if x.ndim and d is None else x for x, d in zip(results, places, strict=True)
    ], places


batching.primitive_batchers[call_p] = _batch
