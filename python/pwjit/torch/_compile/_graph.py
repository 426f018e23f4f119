"""Plans how one graph of aten ops will run. The steps, in order, are:

_simplify.py  drops views and copies that change nothing
_rewrite.py   turns slices, `cat` and cheap values into forms that fuse
_products.py  aligns the rows of matrix products
_ops.py       finds the expression of each node that a kernel can compute, and its _axes.py
_fusion.py    groups those nodes
_launch.py    makes and compiles each group's kernel, from its _text.py and _layouts.py
_memory.py    finds the inputs that results can overwrite

_program.py then writes the plan as a Python function.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from pwjit.torch._compile import _memory, _ops, _products, _rewrite, _simplify
from pwjit.torch._compile._fusion import Flow, Step, schedule
from pwjit.torch._compile._launch import Launch, compile_ahead
from pwjit.torch._compile._nodes import example, is_view, symbols_of, tensor_of

aten = torch.ops.aten


class Plan(NamedTuple):
    flow: Flow
    steps: list[Step]
    launches: dict[Step, Launch]
    left: dict[Node, str]  # the ops that PyTorch computes, and why


def plan(original: Graph, options: Mapping[str, Any], donated: Collection[int] = ()) -> Plan:
    """`donated` numbers the inputs that may be overwritten."""
    graph = _simplify.simplified(original)
    inputs = graph.find_nodes(op="placeholder")
    symbols = {
        symbol: example(node if dimension is None else tensor_of(node).shape[dimension])
        for symbol, (node, dimension) in symbols_of(inputs).items()
    }
    _rewrite.rewrite(graph, symbols)
    _products.align(graph)
    nodes = list(graph.nodes)
    # Each op's expression says where it rounds.
    kernel_options = {"math": options["math"]} if "math" in options else {}
    refused: dict[Node, str] = {}
    while True:
        ops, reasons = _ops.classify(nodes, symbols, options)
        flow = Flow(nodes, {node: op for node, op in ops.items() if node not in refused})
        steps = schedule(flow)
        launches = {x: Launch(x, flow, kernel_options) for x in steps if x.nodes[0] in flow.ops}
        _memory.reuse(steps, launches, flow, {inputs[place] for place in donated})
        if not (refusals := compile_ahead(launches.values(), symbols)):
            break
        for launch, reason in refusals.items():
            refused |= dict.fromkeys(launch.ops, f"pwjit refuses its group: {reason}")
    left = {x: reasons[x] for x in flow.nodes if x in reasons and not _is_free(x)} | refused
    return Plan(flow, steps, launches, left)


def _is_free(node: Node) -> bool:
    return is_view(node) or node.target in (aten.empty_strided.default, aten.empty.memory_format)
