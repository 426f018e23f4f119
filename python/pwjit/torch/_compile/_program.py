"""Writes a scheduled graph as one Python function.

A model that is bound by its launches runs at the speed of this function, so it calls everything by
the cheapest route there is, and below autograd, whose work AOTAutograd has already done.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils._sympy.printers import PythonPrinter

from pwjit import _native
from pwjit._adapters import library_of
from pwjit._adapters.torch import allocators
from pwjit._values import is_instance
from pwjit.torch._compile._fusion import Flow
from pwjit.torch._compile._graph import Plan
from pwjit.torch._compile._launch import Launch
from pwjit.torch._compile._layouts import (
    Shape,
    Strides,
    dense,
    example_shape,
    in_order_of,
    ranks,
    row_major,
)
from pwjit.torch._compile._nodes import shape_of, symbols_of, tensor_of
from pwjit.torch._compile._products import SUBSTITUTE
from pwjit.torch._compile._text import Blank, View
from pwjit.torch._table._formula import undisturbed

aten = torch.ops.aten

# PyTorch's Python bindings cost a microsecond or two less than a call through torch.ops.
_BINDINGS = {
    # Tracing makes a view of every reshape that needs no copy, and may be wrong about the strides.
    aten.view.default: torch.reshape,
    aten._unsafe_view.default: torch.reshape,
    aten.expand.default: torch.Tensor.expand,
    aten.t.default: torch.t,
    aten.transpose.int: torch.transpose,
    aten.permute.default: torch.permute,
    aten.unsqueeze.default: torch.unsqueeze,
    aten.select.int: torch.select,
    aten.detach.default: torch.detach,
    aten.cat.default: torch.cat,
    aten.mm.default: torch.mm,
    aten.addmm.default: torch.addmm,
    aten.bmm.default: torch.bmm,
    aten.alias.default: torch.detach,
    aten.as_strided.default: torch.as_strided,
}


def write(plan: Plan, owner: object, has_subclasses: bool) -> Callable[[list[Any]], Any]:
    """The function takes a list of inputs and empties it, so that each is freed after its use.

    The graph's constants are attributes of `owner`.
    """
    flow, steps, launches, _ = plan
    inputs = [node for node in flow.nodes if node.op == "placeholder"]
    writer = _Writer(owner, flow)
    writer.measure(inputs)
    reads = {step: {x: None for node in step.nodes for x in flow.sources[node]} for step in steps}
    last_reader = {source: step for step in steps for source in reads[step]}
    for _, run in itertools.groupby(steps, lambda x: launches[x].kernel if x in launches else x):
        batch = list(run)
        if batch[0] in launches:
            writer.launch([launches[step] for step in batch])
        else:
            writer.run(batch[0].nodes[0])
        for step in batch:
            writer.free([x for x in reads[step] if last_reader[x] is step and x not in step.nodes])
    return writer.finish(inputs, has_subclasses)


class _Writer:
    def __init__(self, owner: object, flow: Flow) -> None:
        self._owner = owner
        self._flow = flow
        self._lines: list[str] = []
        self._globals: dict[str, Any] = {"math": math, "torch": torch}  # for dynamic sizes

    def measure(self, inputs: Sequence[Node]) -> None:
        for symbol, (node, dimension) in symbols_of(inputs).items():
            size = "" if dimension is None else f".size({dimension})"
            self._lines.append(f"{symbol} = {self._text(node)}{size}")

    def run(self, node: Node) -> None:
        if node.op == "output":
            self._lines.append(f"return {self._text(node.args[0])}")
        elif node.op == "get_attr":
            self._assign(node, self._text(operator.attrgetter(node.target)(self._owner)))
        elif node.target is operator.getitem:
            self._assign(node, "{}[{}]".format(*map(self._text, node.args)))
        elif node.op == "call_function":
            function = node.meta.get(SUBSTITUTE) or _cheapest(node.target)
            self._assign(node, self._call(function, *node.args, **node.kwargs))
        elif node.op == "call_method":
            self._assign(node, self._call(_call_method, node.target, *node.args, **node.kwargs))
        elif node.op != "placeholder":
            raise AssertionError(f"AOTAutograd's graphs have no {node.op}")

    def launch(self, batch: Sequence[Launch]) -> None:
        """They have one kernel."""
        calls = []
        for launch in batch:
            self._allocate(launch)
            for node in launch.results:
                if destination := launch.ops[node].destination:
                    self._lines.append(f"{self._text(node)} = {self._text(destination)}")
            inputs, outputs = (
                "".join(f"{self._operand(operand, launch.device)}, " for operand in each)
                for each in (launch.text.inputs, launch.text.outputs)
            )
            calls.append(f"({inputs}), ({outputs})")
        kernel = batch[0].kernel
        if len(batch) == 1:
            self._lines.append(f"{self._name(kernel._launch)}({calls[0]})")
        else:
            rows = ", ".join(f"({self._text(kernel)}, {call})" for call in calls)
            self._lines.append(f"{self._name(_native.foreach)}([{rows}], {len(batch)}, {{}}, True)")
        self.free([x for launch in batch for x in launch.results if not self._flow.users[x]])

    def free(self, nodes: Sequence[Node]) -> None:
        if nodes:
            self._lines.append(f"del {', '.join(map(self._text, nodes))}")

    def finish(self, inputs: Sequence[Node], has_subclasses: bool) -> Callable[[list[Any]], Any]:
        values = f"map({self._text(_as_plain)}, inputs)" if has_subclasses else "inputs"
        head = [
            "def graph(inputs):",
            f"    {self._text(list(inputs))} = {values}",
            "    inputs.clear()",
            f"    with {self._call(torch._C._AutoDispatchBelowADInplaceOrView)}:",
        ]
        source = "\n".join([*head, *(f"        {line}" for line in self._lines)])
        exec(compile(source, "<pwjit graph>", "exec"), self._globals)
        return self._globals["graph"]  # type: ignore[no-any-return]

    def _allocate(self, launch: Launch) -> None:
        """Each new result's variable first holds its strides."""
        if not launch.made:
            return
        strides = [f"{self._text(tensor)}.stride()" for tensor in launch.tensors]
        key = strides if launch.is_static else [f"{self._text(ranks)}({x})" for x in strides]
        layouts = f"{self._name(launch.layouts)}[({''.join(f'{x}, ' for x in key)})]"
        self._lines.append(f"{self._text(launch.made)} = {layouts}")
        allocate = allocators.of(launch.device)
        for node in launch.made:
            name, shape, traced = self._text(node), shape_of(node), example_shape(node)
            scaled = name if launch.is_static else self._call(_scaled, shape, traced, node)
            dtype = self._text(tensor_of(node).dtype)
            new = f"{self._text(allocate)}({self._text(shape)}, {scaled}, {dtype})"
            if node in launch.reused:
                old = self._text(launch.reused[node])
                fits = f"{name} == {row_major(traced)} and {old}.is_contiguous()"
                new = f"{old}.view{self._text(shape)} if {fits} else {new}"
            self._lines.append(f"{name} = {new}")

    def _operand(self, operand: Any, device: torch.device) -> str:
        if isinstance(operand, Blank):
            with undisturbed():
                one = torch.empty((), dtype=torch.bool, device=device)
                if all(isinstance(size, int) for size in operand.shape):
                    return self._name(one.expand(operand.shape))
            return self._call(one.expand, operand.shape)
        if not isinstance(operand, View):
            return self._text(operand)
        text = self._text(operand.node)
        text += "" if operand.shape is None else f".view{self._text(operand.shape or ((),))}"
        return text + ("" if operand.order is None else f".permute{operand.order}")

    def _assign(self, node: Node, expression: str) -> None:
        is_used = self._flow.users[node]
        self._lines.append(f"{self._text(node)} = {expression}" if is_used else expression)

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> str:
        named = (f"{name}={self._text(value)}" for name, value in keywords.items())
        return f"{self._text(function)}({', '.join([*map(self._text, arguments), *named])})"

    def _text(self, value: Any) -> str:
        if isinstance(value, Node):
            return f"v_{value.name}"
        if value is None or type(value) in (bool, int, str):
            return repr(value)
        if is_instance(value, "sympy", "Expr"):
            return str(PythonPrinter().doprint(value))
        if isinstance(value, list):
            return f"[{', '.join(map(self._text, value))}]"
        if isinstance(value, tuple):
            return f"({''.join(f'{self._text(item)}, ' for item in value)})"
        if isinstance(value, dict):
            pairs = (f"{self._text(key)}: {self._text(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, slice):
            return self._call(slice, value.start, value.stop, value.step)
        return self._name(value)

    def _name(self, value: Any) -> str:
        name = f"g{len(self._globals)}"
        self._globals[name] = value
        return name


def _cheapest(target: Any) -> Any:
    return _BINDINGS.get(target, target._op if type(target) is torch._ops.OpOverload else target)


def _as_plain(value: Any) -> Any:
    """Tracing has already followed a subclass's `__torch_function__`, and kernels refuse it."""
    is_subclass = isinstance(value, torch.Tensor) and not library_of(type(value))
    return value.as_subclass(torch.Tensor) if is_subclass else value


def _call_method(name: str, owner: object, /, *arguments: Any, **keywords: Any) -> Any:
    return getattr(owner, name)(*arguments, **keywords)


def _scaled(shape: Shape, traced: Shape, strides: Strides) -> Strides:
    """Dense strides for `shape`, in the order of those for the shape that was traced."""
    return dense(shape, in_order_of(traced, strides))
