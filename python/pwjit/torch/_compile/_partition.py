"""Splits a traced model into its forward and backward graphs.

PyTorch's min-cut partitioner lets the backward graph recompute pointwise results, which then need
never be stored. Left to itself, it would serve `w * (s + 1)` by saving `s`, where eager saves the
sum. But `s` belongs to the caller, who may change it in place before the backward pass.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition, must_recompute
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from pwjit.torch._compile import _contiguous
from pwjit.torch._compile._nodes import insert, storages_of, tensor_of, writes

aten = torch.ops.aten


def partition(joint: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    results = joint.graph.output_node().args[0][: options["num_fwd_outputs"]]
    outputs = [result for result in results if isinstance(result, Node)]
    _contiguous.mark_reshaped(outputs)
    _respell_views(joint.graph)
    for node in list(_unsafe_to_recompute(joint.graph, outputs)):
        _narrowest_copy(node).meta["recompute"] = CheckpointPolicy.MUST_SAVE
    # Its search for common subexpressions takes -0.0 for 0.0, and two random draws for one. And
    # it would give a checkpoint's draws on a GPU generators of their own, which ignore manual_seed.
    with config.patch(cse=False, graphsafe_rng_functionalization=False):
        forward, backward = min_cut_rematerialization_partition(joint, inputs, **options)
    return forward, backward


def _respell_views(graph: Graph) -> None:
    """The partitioner knows only some views to be free, and would save what the others give."""
    for node in graph.find_nodes(op="call_function", target=aten.detach.default):
        node.target = aten.alias.default
    for node in graph.find_nodes(op="call_function", target=aten._unsafe_view.default):
        node.target = aten.view.default
    for node in graph.find_nodes(op="call_function", target=aten.transpose.int):
        source, first, second = node.args
        if order := list(range(tensor_of(node).dim())):
            order[first], order[second] = order[second], order[first]
        node.target, node.args = aten.permute.default, (source, order)


def _narrowest_copy(node: Node) -> Node:
    """A cast that widens, as of logits before a loss, is better computed again from a copy."""
    if node.target is not aten._to_copy.default or must_recompute(node):
        return node
    source = node.args[0]
    if tensor_of(source).itemsize >= tensor_of(node).itemsize:
        return node
    copy = insert(node, aten.clone.default, source)
    copy.meta = node.meta | copy.meta
    node.update_arg(0, copy)
    return copy


def _unsafe_to_recompute(graph: Graph, outputs: list[Node]) -> Iterator[Node]:
    """The ops that read memory which may have changed by the time of the backward pass.

    That is whatever the graph writes to, and any input or output that eager does not save itself.
    """
    readers: dict[int, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.op == "call_function" and (own := storages_of([node])):
            for storage in storages_of(node.all_input_nodes) - own:
                readers[storage].append(node)
    visible = storages_of([*graph.find_nodes(op="placeholder"), *outputs])
    written = storages_of(filter(writes, graph.nodes))
    for storage in visible:
        is_saved = any(_is_backward(node) or must_recompute(node) for node in readers[storage])
        if storage in written or not is_saved:
            yield from (node for node in readers[storage] if not _is_backward(node))


def _is_backward(node: Node) -> bool:
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")
