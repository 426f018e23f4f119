"""Keeps calls of `contiguous` in the graph.

Tracing drops one if it believes the tensor to be contiguous already, and it may be wrong; see
_layouts.py. Such a call is traced as a marked alias, which becomes the call again afterwards.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import Graph, GraphModule, Node, traceback

_MARK = "pwjit_contiguous"


def mark(module: GraphModule) -> None:
    """Changes Dynamo's graph. The strides of its inputs are known for certain."""
    for node in module.graph.find_nodes(op="call_method"):
        if node.target == "contiguous" and node.args[0].op != "placeholder":
            _replace(node, _traced, node.kwargs)
    module.recompile()


def restore(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.alias.default):
        if keywords := node.meta.get("custom", {}).get(_MARK):
            _replace(node, torch.Tensor.contiguous, keywords)


def _replace(node: Node, function: Callable[..., Any], keywords: dict[str, Any]) -> None:
    with node.graph.inserting_before(node):
        call = node.graph.call_function(function, node.args, keywords)
    node.replace_all_uses_with(call, propagate_meta=True)
    node.graph.erase_node(node)


def _traced(
    tensor: torch.Tensor, memory_format: torch.memory_format = torch.contiguous_format
) -> torch.Tensor:
    result = tensor.contiguous(memory_format=memory_format)
    if result is not tensor or type(tensor) is not FunctionalTensor:
        return result
    with traceback.annotate({_MARK: {"memory_format": memory_format}}):
        return torch.ops.aten.alias(tensor)
