"""A kernel under jax.jvp and jax.grad.

A call's tangents come from a second primitive, which is linear in those of the inputs. Where JAX
transposes it, it becomes the kernel's gradient. Elsewhere it becomes the gradient of that gradient,
which runs forward because a gradient is linear in the outputs' gradients.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.interpreters import ad, batching, mlir

from pwjit import _gradients
from pwjit.jax import _sharding
from pwjit.jax._call import Call, call_p, result_types

# ---- Tables; see pwjit._gradients ----------------------------------------------------------------


def _scatters(gradient: Call, operands: Sequence[Any], count: int) -> Iterator[tuple[int, int]]:
    shapes = gradient.shapes(operands)
    return _gradients.scatters(
        gradient.kernel, count, lambda one: len(gradient.infer_for(operands, one, shapes).dtypes)
    )


def _as_rows(gradient: Call, table: Any, values: Any, rows: Any) -> tuple[Any, Any]:
    """The table as one list of rows, and their numbers in that. Each sample's start at 0."""
    first_of_row = table.ndim - (values.ndim - rows.ndim)
    batch = table.shape[: gradient.batch_rank]
    length = math.prod(table.shape[len(batch) : first_of_row])
    starts = length * jnp.arange(math.prod(batch), dtype=rows.dtype)
    rows = rows + starts.reshape(batch + (1,) * (rows.ndim - len(batch)))
    return table.reshape(starts.size * length, *table.shape[first_of_row:]), rows


def _finish_tables(gradient: Call, operands: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    sums = list(outputs[: len(gradient.kernel._derivations[-1].wanted)])
    for output, first in _scatters(gradient, operands, len(outputs)):
        values, rows = outputs[first : first + 2]
        table, rows = _as_rows(gradient, sums[output].astype(values.dtype), values, rows)
        sums[output] = table.at[rows].add(values).reshape(sums[output].shape)
    return [x.astype(like.dtype) for x, like in zip(sums, outputs, strict=False)]


def _gather_tangents(
    gradient: Call, operands: Sequence[Any], tangents: Sequence[Any]
) -> dict[int, Any]:
    """The transpose of `_finish_tables`: by output, what those of the wanted inputs become."""
    found = dict(enumerate(tangents))
    if len(gradient.infer(operands).dtypes) > len(tangents):
        outputs = gradient(*operands)
        for output, first in _scatters(gradient, operands, len(outputs)):
            table, rows = _as_rows(gradient, tangents[output], *outputs[first : first + 2])
            found[first] = table[rows]
    return found


# ---- The two directions --------------------------------------------------------------------------


def _backward(
    call: Call, operands: Sequence[Any], wanted: tuple[int, ...], cotangents: dict[int, Any]
) -> dict[int, Any]:
    """JAX's gradient of a complex number is the conjugate of a kernel's."""
    given = {i: jnp.conj(x) for i, x in cotangents.items() if type(x) is not ad.Zero}
    operands = (*operands, *given.values())
    found: dict[int, Any] = {}
    for group in _gradients.groups(wanted, len(call.inputs) + len(given)) if given else ():
        gradient = call.gradient(group, tuple(given))
        results = _finish_tables(gradient, operands, gradient(*operands))
        found.update(zip(group, map(jnp.conj, results), strict=True))
    return found


@dataclasses.dataclass(frozen=True)
class Tangents:
    """Takes a call's operands, then the tangents of those that move."""

    call: Call
    moving: tuple[int, ...]
    smooth: tuple[int, ...]  # the outputs that have tangents

    def __call__(self, *arguments: Any) -> list[Any]:
        count = len(self.call.places)
        operands, tangents = arguments[:count], arguments[count:]
        results = self.call.results(operands)
        operands += tuple(jnp.zeros(*results[i]) for i in self.smooth)
        gradient = self.call.gradient(self.moving, self.smooth)
        given = _gather_tangents(gradient, operands, tangents)
        forward = gradient.gradient(range(count, len(operands)), tuple(given))
        return forward(*operands, *given.values())


def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, call: Call) -> Any:
    results = call_p.bind(*operands, call=call)
    own = call.infer(operands).dtypes
    moving = {i: x for i, x in enumerate(tangents) if _is_tangent(x)}
    smooth = tuple(i for i, x in enumerate(results) if _is_inexact(x.dtype, own[i]))
    found = {}
    if moving and smooth:
        arguments = _sharding.vary_alike((*operands, *moving.values()))
        linear = tangents_p.bind(*arguments, of=Tangents(call, tuple(moving), smooth))
        found = dict(zip(smooth, linear, strict=True))
    zeros = [ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results]
    return results, [found.get(i, zero) for i, zero in enumerate(zeros)]


def _is_tangent(value: Any) -> bool:
    return type(value) is not ad.Zero and value.dtype != jax.dtypes.float0


def _is_inexact(*dtypes: Any) -> bool:
    return all(jnp.issubdtype(jnp.dtype(each), jnp.inexact) for each in dtypes)


def _transpose_call(cotangents: Sequence[Any], *operands: Any, call: Call) -> list[Any]:
    """For a kernel that is applied to tangents, and so must be linear in them."""
    wanted = tuple(i for i, x in enumerate(operands) if ad.is_undefined_primal(x))
    filled = [ad.zeros_like_aval(x.aval) if i in wanted else x for i, x in enumerate(operands)]
    found = _backward(call, filled, wanted, dict(enumerate(cotangents)))
    return [found.get(i) for i in range(len(operands))]


ad.primitive_jvps[call_p] = _jvp
ad.primitive_transposes[call_p] = _transpose_call

# ---- The primitive that gives tangents -----------------------------------------------------------


def _tangent_types(*arguments: Any, of: Tangents) -> list[Any]:
    types = result_types(*arguments[: -len(of.moving)], call=of.call)
    return [types[i] for i in of.smooth]


def _expand(*arguments: Any, of: Tangents) -> list[Any]:
    return of(*arguments)


def _transpose_tangents(cotangents: Sequence[Any], *arguments: Any, of: Tangents) -> list[Any]:
    operands, tangents = arguments[: -len(of.moving)], arguments[-len(of.moving) :]
    wanted = tuple(i for i, x in zip(of.moving, tangents, strict=True) if ad.is_undefined_primal(x))
    found = _backward(of.call, operands, wanted, dict(zip(of.smooth, cotangents, strict=True)))
    return [None] * len(operands) + [found.get(i) for i in of.moving]


def _jvp_of_tangents(arguments: Sequence[Any], tangents: Sequence[Any], *, of: Tangents) -> Any:
    moving = {i: x for i, x in enumerate(tangents) if _is_tangent(x)}

    def of_moving(own: dict[int, Any]) -> list[Any]:
        return of(*(own.get(i, x) for i, x in enumerate(arguments)))

    return jax.jvp(of_moving, ({i: arguments[i] for i in moving},), (moving,))


def _batch_tangents(
    arguments: Sequence[Any], dimensions: Sequence[int | None], *, of: Tangents
) -> Any:
    return jax.vmap(of, tuple(dimensions))(*arguments), [0] * len(of.smooth)


tangents_p = jax.extend.core.Primitive("pwjit_tangents")
tangents_p.multiple_results = True
tangents_p.def_abstract_eval(_tangent_types)
tangents_p.def_impl(_expand)
mlir.register_lowering(tangents_p, mlir.lower_fun(_expand))
ad.primitive_jvps[tangents_p] = _jvp_of_tangents
ad.primitive_transposes[tangents_p] = _transpose_tangents
batching.primitive_batchers[tangents_p] = _batch_tangents
