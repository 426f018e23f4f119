"""What the fake tensors that tracing left say about a graph's nodes, and how to add a node."""

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot
from torch.fx.node import map_aggregate, map_arg
from torch.utils._pytree import tree_leaves

from pwjit.torch._compile._axes import Extent

aten = torch.ops.aten

# The views that hold all of their source's elements, and that kernels therefore read through.
RESHAPES = frozenset(
    [
        *(aten.view.default, aten._unsafe_view.default, aten.unsqueeze.default),
        *(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims),
        *(aten.alias.default, aten.detach.default, torch.Tensor.contiguous),
    ]
)
PERMUTATIONS = frozenset([aten.permute.default, aten.transpose.int, aten.t.default])
WHOLE_VIEWS = RESHAPES | PERMUTATIONS | {aten.expand.default}
_UNMARKED_VIEWS = operator.getitem, aten.unsafe_split.Tensor, aten.unsafe_split_with_sizes.default


def is_tensor(value: object) -> bool:
    """Whether it is a node that gives one."""
    return isinstance(value, Node) and isinstance(value.meta.get("val"), torch.Tensor)


def tensor_of(node: Node) -> torch.Tensor:
    return node.meta["val"]


def node_in_trace(tensor: torch.Tensor) -> Node | None:
    """The node that holds its present value, while AOTAutograd records a graph."""
    mode = get_proxy_mode() if type(tensor) is FunctionalTensor else None
    slot = get_proxy_slot(tensor.from_functional(), mode.tracer, None) if mode else None
    return slot.proxy.node if slot else None


def shape_of(node: Node) -> tuple[Extent, ...]:
    """In a form that can be compared without adding a guard."""
    return tuple(map(extent_of, tensor_of(node).shape))


def strides_of(node: Node) -> tuple[Extent, ...]:
    tensor = tensor_of(node)
    return tuple(map(extent_of, tensor.stride())) if tensor.layout == torch.strided else ()


def extent_of(size: Any) -> Extent:
    size = size.meta["val"] if isinstance(size, Node) else size
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else size.node.expr


def example(size: Any) -> Any:
    """A dynamic size's value in the call that was traced, or 0 if it depends on data."""
    size = size.meta["val"] if isinstance(size, Node) else size
    is_symbolic = isinstance(size, torch.SymInt | torch.SymFloat | torch.SymBool)
    return size.node.pytype(size.node.hint or 0) if is_symbolic else size


def _tensors(nodes: Iterable[Node]) -> Iterable[torch.Tensor]:
    for node in nodes:
        value = node.meta.get("val")
        for each in [value] if isinstance(value, torch.Tensor) else tree_leaves(value):
            if isinstance(each, torch.Tensor) and each.layout == torch.strided:
                yield each


def storages_of(nodes: Iterable[Node]) -> set[int]:
    """Fake tensors share storage just as the real ones will."""
    return {tensor.untyped_storage()._cdata for tensor in _tensors(nodes)}


def bytes_of(nodes: Iterable[Node]) -> int:
    """In the call that was traced."""
    return sum(example(tensor.numel()) * tensor.itemsize for tensor in _tensors(nodes))


def writes(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def is_view(node: Node) -> bool:
    """Whether it only describes memory that is there already."""
    return (
        node.target in WHOLE_VIEWS
        or node.target in _UNMARKED_VIEWS
        or getattr(node.target, "is_view", False)
    )


def memory_of(nodes: Iterable[Node]) -> set[int]:
    """Their storages, as they are after a rewrite has given a view another source."""

    def owner(node: Node) -> Node:
        source = node.args[0] if is_view(node) else None
        is_own = not isinstance(source, Node) or not (is_tensor(source) or is_view(source))
        return node if is_own else owner(source)

    return storages_of(map(owner, nodes))


def arguments_of(node: Node) -> dict[str, Any]:
    """Those of an aten op by name, with the defaults."""
    schema = node.target._schema.arguments
    given = dict(zip([each.name for each in schema], node.args, strict=False)) | dict(node.kwargs)
    return {each.name: given.get(each.name, each.default_value) for each in schema}


def insert(before: Node, op: Callable[..., Any], *arguments: Any, **keywords: Any) -> Node:
    """A new node, with its fake result."""
    with before.graph.inserting_before(before):
        node = before.graph.call_function(op, map_aggregate(arguments, _as_argument), keywords)
    values, named = map_arg((arguments, keywords), tensor_of)
    with next(iter(_tensors([before, *before.all_input_nodes]))).fake_mode:
        node.meta["val"] = op(*values, **named)
    return node


def _as_argument(value: Any) -> Any:
    return extent_of(value) if isinstance(value, torch.SymInt) else value


def is_known(node: Node, symbols: Collection[Extent]) -> bool:
    """Whether its shape can be worked out from those symbols, and which of its sizes are 1."""
    dynamic = [size for size in tensor_of(node).shape if not isinstance(extent_of(size), int)]
    return all(
        all(x in symbols for x in extent_of(size).free_symbols) and example(size) > 1
        for size in dynamic
    )


def replace(node: Node, replacement: Node) -> None:
    node.replace_all_uses_with(replacement)
    node.graph.erase_node(node)


def symbols_of(inputs: Sequence[Node]) -> dict[Extent, tuple[Node, int | None]]:
    """For each symbol, an input that is that number, or an input and the dimension of that size."""
    found: dict[Extent, tuple[Node, int | None]] = {}
    for node in inputs:
        if isinstance(node.meta.get("val"), torch.SymInt):
            sizes: list[tuple[int | None, Any]] = [(None, node.meta["val"])]
        else:
            sizes = list(enumerate(tensor_of(node).shape)) if is_tensor(node) else []
        for dimension, size in sizes:
            if getattr(extent_of(size), "is_symbol", False) and size.node.hint is not None:
                found.setdefault(extent_of(size), (node, dimension))
    return found
