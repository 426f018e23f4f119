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
from pwjit.torch._compile._launch import Compiler, Launch
from pwjit.torch._compile._nodes import example, is_view, symbols_of, tensor_of
from pwjit.torch._table._formula import undisturbed

aten = torch.ops.aten


class Plan(NamedTuple):
    flow: Flow
    steps: list[Step]
    launches: dict[Step, Launch]
    left: dict[Node, str]  # the ops that PyTorch computes, and why


def plan(graph: Graph, options: Mapping[str, Any], donated: Collection[int] = ()) -> Plan:
    with Compiler() as compiler:
        return Draft(graph, options, donated, compiler).finish()


class Draft:
    """A plan whose kernels are compiling. `donated` numbers the inputs that may be overwritten."""

    def __init__(
        self,
        original: Graph,
        options: Mapping[str, Any],
        donated: Collection[int],
        compiler: Compiler,
    ) -> None:
        graph = _simplify.simplified(original)
        inputs = graph.find_nodes(op="placeholder")
        self._symbols = {
            symbol: example(node if dimension is None else tensor_of(node).shape[dimension])
            for symbol, (node, dimension) in symbols_of(inputs).items()
        }
        _rewrite.rewrite(graph, self._symbols)
        _products.align(graph)
        self._nodes = list(graph.nodes)
        self._options = options
        self._donated = {inputs[place] for place in donated}
        self._compiler = compiler
        self._refused: dict[Node, str] = {}
        self._start()

    @undisturbed()
    def _start(self) -> None:
        ops, reasons = _ops.classify(self._nodes, self._symbols, self._options)
        flow = Flow(self._nodes, {x: op for x, op in ops.items() if x not in self._refused})
        steps = schedule(flow)
        # Each op's expression says where it rounds.
        options = {name: value for name, value in self._options.items() if name == "math"}
        launches = {x: Launch(x, flow, options) for x in steps if x.nodes[0] in flow.ops}
        _memory.reuse(steps, launches, flow, self._donated)
        self._waits = {x: self._compiler.start(x, self._symbols) for x in launches.values()}
        left = {x: reasons[x] for x in flow.nodes if x in reasons and not _is_free(x)}
        self._plan = Plan(flow, steps, launches, left | self._refused)

    def finish(self) -> Plan:
        while refusals := {launch: why for launch, wait in self._waits.items() if (why := wait())}:
            for launch, why in refusals.items():
                self._refused |= dict.fromkeys(launch.ops, f"pwjit refuses its group: {why}")
            self._start()
        return self._plan


def _is_free(node: Node) -> bool:
    return is_view(node) or node.target in (aten.empty_strided.default, aten.empty.memory_format)
