"""Removes what tracing adds to a graph, and eager PyTorch would not have paid for.

Views that eager makes in C++ would each cost a call from Python, and a dropout that is switched off
is traced as a copy.
"""

import torch
from torch.fx import Graph, Node

from pwjit.torch._compile import _contiguous
from pwjit.torch._compile._nodes import WHOLE_VIEWS, shape_of, storages_of, strides_of, writes

aten = torch.ops.aten

_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_IDLE_IF_SAME_SHAPE = (
    *_RESHAPES,
    aten.expand.default,
    aten.slice.Tensor,
    aten.alias.default,
    aten.detach.default,
)


def simplified(original: Graph) -> Graph:
    """A simpler copy of the graph."""
    graph = Graph()
    graph.output(graph.graph_copy(original, {}))
    _contiguous.restore(graph)
    edges = [node for node in graph.nodes if node.op == "output" or writes(node)]
    shared = storages_of(node for node in graph.nodes if node.op == "placeholder")
    shared |= storages_of(source for node in edges for source in node.all_input_nodes)
    views: dict[object, Node] = {}
    for node in list(graph.nodes):
        source = node.args[0] if node.op == "call_function" and node.args else None
        if not isinstance(source, Node) or "val" not in node.meta or "val" not in source.meta:
            continue
        if node.target in _RESHAPES and source.target in _RESHAPES:
            source = source.args[0]
            node.update_arg(0, source)
        if node.target is aten.t.default and source.target is aten.t.default:
            is_unseen = source.args[0].target is aten.mm.default and len(source.args[0].users) == 1
            _bypass(node, source.args[0], is_unseen=is_unseen and len(source.users) == 1)
        elif _is_idle_view(node, source) or _is_idle_copy(node, source, shared):
            _bypass(node, source)
        elif node.target in WHOLE_VIEWS:
            first = views.setdefault((node.target, node.args, node.kwargs), node)
            if first is not node:
                _bypass(node, first)
    for node in reversed(list(graph.nodes)):
        if not node.users and node.target in (aten.clone.default, aten.slice.Tensor, *WHOLE_VIEWS):
            graph.erase_node(node)
    return graph


def _is_idle_view(node: Node, source: Node) -> bool:
    return node.target in _IDLE_IF_SAME_SHAPE and shape_of(node) == shape_of(source)


def _is_idle_copy(node: Node, source: Node, shared: set[int]) -> bool:
    """`shared` is the memory that the graph's caller can see, or that the graph writes to."""
    if node.target is not aten.clone.default or node.meta["val"].layout != torch.strided:
        return False
    if node.kwargs.get("memory_format") not in (None, torch.preserve_format):
        return False  # Tracing may be wrong in thinking that the source has that format.
    tensor = source.meta["val"]
    is_lazy = tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor()
    is_offset = not isinstance(tensor.storage_offset(), int) or tensor.storage_offset() != 0
    is_alike = strides_of(node) == strides_of(source) and not is_lazy and not is_offset
    return is_alike and shared.isdisjoint(storages_of([node, source]))


def _bypass(node: Node, source: Node, *, is_unseen: bool = False) -> None:
    """Autograd tells a graph's outputs apart by identity, so each stays a tensor of its own."""
    node.replace_all_uses_with(source, delete_user_cb=lambda user: is_unseen or user.op != "output")
