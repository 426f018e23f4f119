"""Tracing spells out views that eager PyTorch makes in C++, and from Python each costs a call."""

import torch
from torch.fx import Graph, Node

from pwjit.torch._nodes import layout_of

aten = torch.ops.aten

_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_IDLE_IF_SAME_SHAPE = (
    *_RESHAPES,
    aten.expand.default,
    aten.slice.Tensor,
    aten.alias.default,
    aten.detach.default,
)


def simplified(original: Graph) -> list[Node]:
    """The nodes of a copy of the graph, without the views that it can do without."""
    graph = Graph()
    graph.output(graph.graph_copy(original, {}))
    for node in list(graph.nodes):
        source = node.args[0] if node.op == "call_function" and node.args else None
        if not isinstance(source, Node) or "val" not in node.meta or "val" not in source.meta:
            continue
        if node.target in _RESHAPES and source.target in _RESHAPES:
            source = source.args[0]
            node.update_arg(0, source)
        if node.target is aten.t.default and source.target is aten.t.default:
            _bypass(node, source.args[0])
        elif node.target in _IDLE_IF_SAME_SHAPE and layout_of(node)[0] == layout_of(source)[0]:
            _bypass(node, source)
    for node in reversed(list(graph.nodes)):
        if not node.users and node.target in (aten.t.default, *_IDLE_IF_SAME_SHAPE):
            graph.erase_node(node)
    return list(graph.nodes)


def _bypass(node: Node, source: Node) -> None:
    """Autograd tells a graph's outputs apart by identity, so each stays a tensor of its own."""
    node.replace_all_uses_with(source, delete_user_cb=lambda user: user.op != "output")
