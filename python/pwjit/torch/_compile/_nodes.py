"""Which nodes of a traced graph are pointwise, going by the fake tensors that tracing left."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from pwjit._adapters.torch import has_kernels
from pwjit.torch._compile._fusion import Pointwise
from pwjit.torch._table import _aten
from pwjit.torch._table._formula import Formula, UncoveredError, formula_of, integer_ranges

# In place of the numbers that are known only at run time. None may be taken for a constant.
_SAMPLE_NUMBERS = {torch.SymInt: 7, torch.SymFloat: 0.3, torch.SymBool: True}


def classify(nodes: Sequence[Node], rounding: str) -> tuple[dict[Node, Pointwise], dict[Node, str]]:
    """The pointwise nodes, and why each other op is not among them."""
    pointwise: dict[Node, Pointwise] = {}
    reasons: dict[Node, str] = {}
    for node in nodes:
        if node.target is operator.getitem and node.args[0] in pointwise:
            source, index = node.args
            item, space = f"{{0}}[{index}]", pointwise[source].space
            pointwise[node] = Pointwise(item, (source,), space, (source,), torch.preserve_format)
        elif isinstance(node.target, torch._ops.OperatorBase):
            try:
                pointwise[node] = _as_pointwise(node, rounding)
            except UncoveredError as error:
                reasons[node] = str(error)
    return pointwise, reasons


def tensor_of(node: Node) -> torch.Tensor:
    """The node's fake result, or the first of them."""
    value = node.meta["val"]
    return value if isinstance(value, torch.Tensor) else value[0]


def layout_of(node: Node) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Its shape and strides, in a form that can be compared without adding a guard."""
    tensor = tensor_of(node)
    strides = tensor.stride() if tensor.layout == torch.strided else ()
    return tuple(map(_exactly, tensor.shape)), tuple(map(_exactly, strides))


def _exactly(size: Any) -> Any:
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else size.node.expr


def storages_of(nodes: Iterable[Node]) -> set[int]:
    """Fake tensors share storage just as the real ones will."""
    tensors = filter(torch.is_tensor, tree_leaves([node.meta.get("val") for node in nodes]))
    return {x.untyped_storage()._cdata for x in tensors if x.layout == torch.strided}


def describe(group: Sequence[Node]) -> str:
    names = [_aten.row_of(node.target) for node in group if node.target is not operator.getitem]
    return f"{list(layout_of(group[0])[0])}: {' '.join(map(str, names))}"


def _as_pointwise(node: Node, rounding: str) -> Pointwise:
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or not _aten.row_of(op):
        is_pointwise = torch.Tag.pointwise in getattr(op, "tags", ())
        raise UncoveredError("pwjit does not have it" if is_pointwise else "not pointwise")
    if op._schema.is_mutable:
        raise UncoveredError("it writes to its input")
    if not all("val" in each.meta for each in (node, *node.all_input_nodes)):
        raise UncoveredError("tracing did not record its shapes")
    tensors = [each for each in node.all_input_nodes if torch.is_tensor(each.meta["val"])]
    if not tensors:
        raise UncoveredError("no operand is a tensor")
    _check_storage(tensor_of(node), [tensor_of(each) for each in tensors])
    if any(tensor_of(each)._is_zerotensor() for each in tensors):
        raise UncoveredError("an operand is a tensor of zeros that has no memory")
    if node.kwargs.get("pin_memory"):
        raise UncoveredError("it pins memory")

    formula = _formula(node, {})
    values = (*node.args, *node.kwargs.values())
    if ranges := integer_ranges([tensor_of(each) for each in tensors]):
        for symbol in node.all_input_nodes:
            for number in _boundary_values(symbol.meta["val"], ranges):
                _formula(node, {symbol: number})
    operands = tuple(values[place] for place in formula.operands)
    shape = layout_of(node)[0]
    whole = tuple(each for each in tensors if each in operands and layout_of(each)[0] == shape)
    expression = formula.unrounded if rounding == "on_store" else formula.expression
    space = (tensor_of(node).device, shape)
    return Pointwise(expression, operands, space, whole, _memory_format(node, formula))


def _memory_format(node: Node, formula: Formula) -> torch.memory_format | None:
    if _aten.row_of(node.target) in _aten.COPIES:
        return node.kwargs.get("memory_format") or torch.preserve_format
    return torch.contiguous_format if formula.is_row_major else None


def _check_storage(result: torch.Tensor, operands: Sequence[torch.Tensor]) -> None:
    if any(tensor.layout != torch.strided or tensor.is_nested for tensor in (result, *operands)):
        raise UncoveredError("a tensor is not strided")
    if not has_kernels(result.device):
        raise UncoveredError(f"pwjit has no kernels for {result.device.type}")
    devices = {tensor.device for tensor in operands if tensor.dim() or not tensor.is_cpu}
    if (devices or {torch.device("cpu")}) != {result.device}:
        raise UncoveredError("it moves data between devices")


def _boundary_values(symbol: Any, ranges: Sequence[torch.iinfo]) -> list[int]:
    """Those that a run-time integer may take, and that PyTorch may wrap or refuse."""
    if not isinstance(symbol, torch.SymInt):
        return []
    narrow = [info for info in ranges if info.bits < 64]
    lows, highs = [0, -1, *(info.min - 1 for info in narrow)], [info.max + 1 for info in narrow]
    return [low for low in lows if not statically_known_true(symbol > low)] + [
        high for high in highs if not statically_known_true(symbol < high)
    ]


def _formula(node: Node, numbers: Mapping[Node, int]) -> Formula:
    with unset_fake_temporarily(), _disable_current_modes():
        arguments = [_sample(value, numbers) for value in node.args]
        keywords = {name: _sample(value, numbers) for name, value in node.kwargs.items()}
        return formula_of(node.target, arguments, keywords, node.target)


def _sample(argument: Any, numbers: Mapping[Node, int]) -> Any:
    """A real value of the kind that `argument` will have, unless `numbers` gives it one."""
    value = numbers.get(argument, argument.meta["val"]) if isinstance(argument, Node) else argument
    if isinstance(value, torch.Tensor):
        return torch.empty((0,) if value.dim() else (), dtype=value.dtype, device=value.device)
    return _SAMPLE_NUMBERS.get(type(value), value)
