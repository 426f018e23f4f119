"""Keeps calls of `contiguous` in the graph.

Tracing drops one if it believes the tensor to be contiguous already, and it may be wrong; see
_layouts.py. So the node that makes such a tensor is marked, and the call is put back after it.
"""

import itertools
from collections.abc import Sequence

import torch
from torch._prims_common import is_contiguous_or_false
from torch.fx import Graph, GraphModule, Node

from pwjit.torch._compile._nodes import node_in_trace, storages_of, tensor_of

_MARK = "pwjit_memory_format"


def mark(module: GraphModule) -> None:
    """Changes Dynamo's graph so that tracing it leaves the marks."""
    for node in module.graph.find_nodes(op="call_method"):
        if node.target == "contiguous":
            _redirect(node, module.graph.call_function(_traced, node.args, node.kwargs))
            module.graph.erase_node(node)


def mark_reshaped(outputs: Sequence[Node]) -> None:
    """Autograd makes an output that flattens another by calling `view`, which needs that layout."""
    views = [node for node in outputs if node.target is torch.ops.aten.view.default]
    for view, node in itertools.product(views, outputs):
        if storages_of([node]) == storages_of([view]):
            tensor = tensor_of(node)
            if tensor.dim() > tensor_of(view).dim() and is_contiguous_or_false(tensor):
                node.meta[_MARK] = torch.contiguous_format


def restore(graph: Graph) -> None:
    for node in [node for node in graph.nodes if _MARK in node.meta and node.op != "placeholder"]:
        keywords = {"memory_format": node.meta[_MARK]}
        _redirect(node, graph.call_function(torch.Tensor.contiguous, (node,), keywords))


def _redirect(node: Node, call: Node) -> None:
    """Puts `call` after the node, and has the node's readers read it instead."""
    node.append(call)
    node.replace_all_uses_with(call, lambda user: user is not call, propagate_meta=True)


def _traced(
    tensor: torch.Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> torch.Tensor:
    result = tensor.contiguous(memory_format=memory_format)
    if result is tensor and (node := node_in_trace(tensor)):
        node.meta[_MARK] = memory_format
    return result
