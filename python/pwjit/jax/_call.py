"""A kernel's call as a primitive of JAX's, whose operands are the inputs that are arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.extend.core
import jax.numpy as jnp
from jax.interpreters import xla

from pwjit._axes import find_axes
from pwjit._inference import Described, Outputs, Rules, Shape, infer
from pwjit._kernel import Kernel
from pwjit._native import ABSENT
from pwjit._values import dtype_number
from pwjit.jax import _sharding


class Input(NamedTuple):
    """An operand, a scalar that is part of the program, or one that is left to its default."""

    is_operand: bool = False
    dtype: int = 0  # of a scalar
    flags: int = 0
    value: bytes = b""


@dataclasses.dataclass(frozen=True)
class Call:
    """All of a call but its operands.

    Under vmap each operand starts with the batch's dimensions, in which its extents may be 1.
    So does each result, unless it depends on scalars alone and has no dimensions.
    """

    kernel: Kernel
    inputs: tuple[Input, ...]
    rules: Rules
    dtypes: tuple[Any, ...] | None = None  # of the results, if they are not the kernel's own
    may_wait: bool = False  # for the GPU, to report an element that fails

    def __repr__(self) -> str:
        return self.kernel.__name__

    @property
    def batch_rank(self) -> int:
        rank: int = self.kernel._options.get("batch_rank", 0)
        return rank

    @property
    def places(self) -> list[int]:
        """For each operand, which input it is."""
        return [i for i, each in enumerate(self.inputs) if each.is_operand]

    def gradient(self, wanted: Sequence[int], given: Sequence[int]) -> "Call":
        """For the gradients of those operands. It also takes those of the `given` outputs."""
        kernel = self.kernel._gradient(tuple(self.places[i] for i in wanted), tuple(given))
        return Call(kernel, self.inputs + (Input(True),) * len(given), self.rules)

    def shapes(self, operands: Sequence[Any]) -> list[Shape]:
        """Of all the inputs, as the kernel sees them, with the batch last."""
        found = dict(zip(self.places, operands, strict=True))
        return [
            _rotated(found[i].shape, self.batch_rank) if i in found else ()
            for i in range(len(self.inputs))
        ]

    def infer(self, operands: Sequence[Any]) -> Outputs:
        return self.infer_for(operands, self.kernel, self.shapes(operands))

    def infer_for(
        self, operands: Sequence[Any], kernel: Kernel, shapes: Sequence[Shape]
    ) -> Outputs:
        """For a kernel that has this call's first inputs, if they had those shapes."""
        dtypes = {i: dtype_number(x.dtype) for i, x in zip(self.places, operands, strict=True)}
        inputs = [
            Described.of(dtypes.get(i, each.dtype), shape, each.flags) if any(each) else ABSENT
            for i, (each, shape) in enumerate(zip(self.inputs, shapes, strict=False))
        ]
        return infer(kernel, self.rules, inputs)

    def results(self, operands: Sequence[Any]) -> list[tuple[Shape, Any]]:
        """The shape and dtype of each."""
        outputs = self.infer(operands)
        with jax.enable_x64(self.rules.default_float == "float64"):
            own = [jax.dtypes.canonicalize_dtype(jnp.dtype(name)) for name in outputs.dtypes]
        shapes = [_rotated(layout.shape, -self.batch_rank) for layout in outputs.layouts]
        return list(zip(shapes, self.dtypes or own, strict=True))

    def __call__(self, *operands: Any) -> list[Any]:
        if any(_sharding.is_split(jax.typeof(x)) for x in operands):
            return self._on_each_shard(operands)
        results: list[Any] = call_p.bind(*_sharding.vary_alike(operands), call=self)
        return results

    def _on_each_shard(self, operands: Sequence[Any]) -> list[Any]:
        axes = find_axes(
            self.kernel,
            self.shapes(operands),
            lambda kernel, shapes: self.infer_for(operands, kernel, shapes),
        )
        axes = axes._replace(
            inputs=tuple(_rotated(axes.inputs[i], -self.batch_rank) for i in self.places),
            outputs=tuple(_rotated(labels, -self.batch_rank) for labels in axes.outputs),
        )
        if self.infer(operands).is_positional:  # a shard does not know where it starts
            axes = axes._replace(independent=frozenset())
        elif not self.kernel._derivations:
            axes = axes._replace(independent=axes.independent.intersection(*axes.outputs))
        return _sharding.split(self, operands, axes)


def _rotated(items: Sequence[Any], count: int) -> tuple[Any, ...]:
    """With the first `count` moved to the end, or if it is negative, the last to the start."""
    return (*items[count:], *items[:count])


def result_types(*operands: Any, call: Call) -> list[Any]:
    like = max(operands, key=lambda x: not x.sharding.mesh.empty)
    return [
        like.update(
            shape=shape,
            dtype=dtype,
            weak_type=False,
            sharding=like.sharding.update(spec=jax.P(*[None] * len(shape))),
        )
        for shape, dtype in call.results(operands)
    ]


def _run_eagerly(*operands: Any, call: Call) -> Any:
    return xla.apply_primitive(call_p, *operands, call=dataclasses.replace(call, may_wait=True))


call_p = jax.extend.core.Primitive("pwjit")
call_p.multiple_results = True
call_p.def_abstract_eval(result_types)
call_p.def_impl(_run_eagerly)
