"""A kernel's call as torch.compile traces it: one use of the operator, planned at compile time."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import has_static_value

from pwjit._kernel import Kernel, described_kernel, is_fixed
from pwjit._native import CALL_OPTIONS, RUN
from pwjit.torch._kernels._custom_op import (
    DEFAULT,
    OUT,
    SYMBOLIC,
    TENSOR,
    copy_into,
    encode,
    kind_of,
    operator,
    pack,
)
from pwjit.torch._kernels._inference import as_results, as_tuple, tensors_in

_FIXED, _FOREIGN = "=", "?"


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
    out_count: int,
    dtype: Any,
    casting: str | None,
) -> tuple[Any, ...]:
    """The operator's first argument, each operand's kind, and which argument each input is.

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
    if len(positions) < len(kinds) or _FOREIGN in letters or not (TENSOR in letters or out_count):
        return ()
    fixed = {name: kinds[i][1] for name, i in positions.items() if kinds[i][0] == _FIXED}
    if not all(map(is_fixed, fixed.values())):
        return ()
    kernel = kernel._specialise(fixed)._without_waiting()  # a compiled graph never waits
    order = [positions.get(name) for name in kernel._inputs]
    passed = "".join(DEFAULT if i is None else kinds[i][0] for i in order) + OUT * out_count
    options = {name: x for name, x in (("dtype", dtype), ("casting", casting)) if x is not None}
    return encode(kernel, passed, options), passed, tuple(order)


def _can_copy_into(outs: tuple[Any, ...], values: tuple[Any, ...]) -> bool:
    if {_kind(out)[0] for out in outs} != {TENSOR}:
        return False
    tensors = tensors_in((*values, *outs))
    return not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors))


def trace(kernel: Kernel, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    named = {name: value for name, value in keywords.items() if name not in CALL_OPTIONS}
    values = (*arguments, *named.values())
    out, dtype = keywords.get("out"), keywords.get("dtype")
    outs = () if out is None else as_tuple(out)
    plan = ()
    if out is None or (dtype is None and _can_copy_into(outs, values)):
        kinds = tuple([_kind(value) for value in values])
        casting = keywords.get("casting")
        plan = _plan(kernel._description, kinds, tuple(keywords), len(outs), dtype, casting)
    if not plan:
        return kernel._serve(arguments, keywords, "K", RUN)  # breaks the graph, and runs as it is
    call, passed, order = plan
    inputs = [None if i is None else values[i] for i in order]
    results = operator(call, *pack(passed, [*inputs, *outs]))
    return copy_into(outs, results) if outs else as_results(results)
