"""A kernel's call as torch.compile traces it: one use of the operator, planned at compile time."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import has_static_value

from pwjit._kernel import CALL_OPTIONS, RUN, Kernel, described_kernel, is_fixed
from pwjit.torch._autograd import may_be_transformed
from pwjit.torch._custom_op import (
    DEFAULT,
    SYMBOLIC,
    TENSOR,
    call_transformed,
    encode,
    kind_of,
    operator,
    pack,
)
from pwjit.torch._inference import as_results, as_tuple

_FIXED, _FOREIGN = "=", "?"

torch.compiler.allow_in_graph(call_transformed)


def _kind(value: object) -> tuple[str, object]:
    """How an argument is passed, and its value if the kernel is to be compiled for it."""
    if isinstance(value, torch.Tensor) and hasattr(value, "placements"):  # a DTensor
        return _FOREIGN, None
    if value is None or isinstance(value, (str, torch.dtype)):
        return _FIXED, value
    kind = kind_of(value) or _FOREIGN
    if kind in SYMBOLIC and not has_static_value(value):  # Dynamo gives a symbol a number's type
        return SYMBOLIC[kind], None
    return kind, None


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _plan(
    description: str,
    kinds: tuple[tuple[str, object], ...],
    keywords: tuple[str, ...],
    dtype: Any,
    casting: str | None,
) -> tuple[Any, ...]:
    """The operator's first argument, each input's kind, and which argument each input is.

    It is empty for a call that the operator cannot make. The last arguments have those of the
    `keywords` that are not options.
    """
    kernel = described_kernel(description)
    named = [name for name in keywords if name not in CALL_OPTIONS]
    by_position = len(kinds) - len(named)
    if any(name in CALL_OPTIONS and name in keywords for name in kernel._inputs[by_position:]):
        return ()
    names = (*kernel._inputs[:by_position], *named)
    positions = {name: i for i, name in enumerate(names) if name in kernel._inputs}
    letters = {kind for kind, _ in kinds}
    if len(positions) < len(kinds) or _FOREIGN in letters or TENSOR not in letters:
        return ()
    fixed = {name: kinds[i][1] for name, i in positions.items() if kinds[i][0] == _FIXED}
    if not all(map(is_fixed, fixed.values())):
        return ()
    kernel = kernel._specialise(fixed)
    order = [positions.get(name) for name in kernel._inputs]
    passed = "".join(DEFAULT if i is None else kinds[i][0] for i in order)
    options = {name: x for name, x in (("dtype", dtype), ("casting", casting)) if x is not None}
    return encode(kernel, passed, options), passed, tuple(order)


def _can_copy_into(targets: tuple[Any, ...], values: tuple[Any, ...]) -> bool:
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    if not tensors or not all(isinstance(target, torch.Tensor) for target in targets):
        return False
    if torch.is_grad_enabled() and any(x.requires_grad for x in (*tensors, *targets)):
        return False
    shape = torch.broadcast_shapes(*[tensor.shape for tensor in tensors])
    return all(target.shape == shape for target in targets)


def trace(kernel: Kernel, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    named = {name: value for name, value in keywords.items() if name not in CALL_OPTIONS}
    values = (*arguments, *named.values())
    out, dtype = keywords.get("out"), keywords.get("dtype")
    plan = ()
    if out is None or (dtype is None and _can_copy_into(as_tuple(out), values)):
        if out is not None:
            dtype = tuple([target.dtype for target in as_tuple(out)])
        kinds = tuple([_kind(value) for value in values])
        plan = _plan(kernel._description, kinds, tuple(keywords), dtype, keywords.get("casting"))
    if not plan:
        return kernel._serve(arguments, keywords, "K", RUN)  # breaks the graph, and runs as it is
    call, passed, order = plan
    operands = pack(passed, [None if i is None else values[i] for i in order])
    results = (call_transformed if may_be_transformed() else operator)(call, *operands)
    if out is not None:
        results = [target.copy_(results[i]) for i, target in enumerate(as_tuple(out))]
    return as_results(results)
