"""Writes a scheduled graph as one Python function.

A model that is bound by its launches runs at the speed of this function, so it calls everything by
the cheapest route there is, and below autograd, whose work AOTAutograd has already done.
"""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from pwjit._adapters import library_of
from pwjit._adapters.torch import allocators
from pwjit.torch._compile._fusion import Pointwise, Step
from pwjit.torch._compile._layouts import Layouts, Strides, ranks
from pwjit.torch._compile._nodes import layout_of, tensor_of
from pwjit.torch._table._formula import shared_kernel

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
    aten.sum.dim_IntList: torch.sum,
    aten.mean.dim: torch.mean,
    aten.native_layer_norm.default: torch.native_layer_norm,
}


def write(
    module: GraphModule,
    steps: Sequence[Step],
    pointwise: Mapping[Node, Pointwise],
    options: Mapping[str, Any],
    has_subclasses: bool,
) -> Callable[[list[Any]], Any]:
    """The function takes a list of inputs and empties it, so that each is freed after its use."""
    writer = _Writer(module, pointwise, options)
    last_reader = {
        source: step for step in steps for node in step.nodes for source in node.all_input_nodes
    }
    for step in steps:
        if step.nodes[0] in pointwise:
            writer.launch(step)
        else:
            writer.run(step.nodes[0])
        read = {source: None for node in step.nodes for source in node.all_input_nodes}
        writer.free([node for node in read if last_reader[node] is step and node not in step.nodes])
    inputs = [step.nodes[0] for step in steps if step.nodes[0].op == "placeholder"]
    return writer.finish(inputs, has_subclasses)


def kernel_text(step: Step, pointwise: Mapping[Node, Pointwise]) -> tuple[str, list[Any]]:
    """A group's text and its inputs. Numbers are inputs, so the text holds for any sizes."""
    names: dict[Node, str] = {}
    inputs: list[Any] = []

    def name_of(operand: Any) -> str:
        if isinstance(operand, Node) and operand in names:
            return names[operand]
        inputs.append(operand)
        name = f"x{len(inputs) - 1}"
        return names.setdefault(operand, name) if isinstance(operand, Node) else name

    lines = []
    for number, node in enumerate(step.nodes):
        operands = [name_of(operand) for operand in pointwise[node].operands]
        lines.append(f"    t{number} = {pointwise[node].expression.format(*operands)}\n")
        names[node] = f"t{number}"
    parameters = ", ".join(f"x{i}" for i in range(len(inputs)))
    results = ", ".join(names[node] for node in step.results())
    return f"def fused({parameters}):\n{''.join(lines)}    return {results}\n", inputs


class _Writer:
    def __init__(
        self, module: GraphModule, pointwise: Mapping[Node, Pointwise], options: Mapping[str, Any]
    ) -> None:
        self._module = module
        self._pointwise = pointwise
        self._options = options
        self._lines: list[str] = []
        self._globals: dict[str, Any] = {}

    def run(self, node: Node) -> None:
        if node.op == "output":
            self._lines.append(f"return {self._text(node.args[0])}")
        elif node.op == "get_attr":
            self._assign(node, self._text(operator.attrgetter(node.target)(self._module)))
        elif node.target is operator.getitem:
            self._assign(node, "{}[{}]".format(*map(self._text, node.args)))
        elif node.op == "call_function":
            self._assign(node, self._call(_cheapest(node.target), *node.args, **node.kwargs))
        elif node.op == "call_method":
            self._assign(node, self._call(_call_method, node.target, *node.args, **node.kwargs))
        elif node.op != "placeholder":
            raise AssertionError(f"AOTAutograd's graphs have no {node.op}")

    def launch(self, step: Step) -> None:
        results = step.results()
        if not results:
            return
        text, inputs = kernel_text(step, self._pointwise)
        tensors = [x for x in inputs if isinstance(x, Node) and torch.is_tensor(x.meta["val"])]
        self._allocate(results, tensors, Layouts(step, self._pointwise, tensors))
        kernel = shared_kernel(text, **self._options)
        self._lines.append(self._call(kernel._launch, tuple(inputs), tuple(results)))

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
        function = self._globals["graph"]
        function._boxed_call = True
        return function  # type: ignore[no-any-return]

    def _allocate(self, results: list[Node], tensors: list[Node], layouts: Layouts) -> None:
        """Each result's variable first holds its strides."""
        shape, device = layout_of(results[0])[0], tensor_of(results[0]).device
        figures = [*shape, *(figure for x in tensors for part in layout_of(x) for figure in part)]
        is_static = all(isinstance(figure, int) for figure in figures)
        strides = [f"{self._text(tensor)}.stride()" for tensor in tensors]
        key = strides if is_static else [f"{self._text(ranks)}({each})" for each in strides]
        self._lines.append(f"{self._text(results)} = {self._name(layouts)}[{', '.join(key)},]")
        whole = [x for x in tensors if layout_of(x)[0] == shape]
        for result in results:
            dtype = tensor_of(result).dtype
            if is_static:
                self._assign(result, self._call(allocators.of(device), shape, result, dtype))
            else:
                sources = whole[:1] or tensors
                self._assign(result, self._call(_empty_over, sources, result, dtype, device))

    def _assign(self, node: Node, expression: str) -> None:
        self._lines.append(f"{self._text(node)} = {expression}" if node.users else expression)

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> str:
        named = (f"{name}={self._text(value)}" for name, value in keywords.items())
        return f"{self._text(function)}({', '.join([*map(self._text, arguments), *named])})"

    def _text(self, value: Any) -> str:
        if isinstance(value, Node):
            return f"v_{value.name}"
        if value is None or type(value) in (bool, int, str):
            return repr(value)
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


def _empty_over(
    tensors: Sequence[torch.Tensor], strides: Strides, dtype: torch.dtype, device: torch.device
) -> torch.Tensor:
    """A dense tensor of the shape that those broadcast to, with strides in the same order."""
    shape = functools.reduce(torch._C._infer_size, [tensor.shape for tensor in tensors])
    order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
    return torch.empty_permuted(shape, order, dtype=dtype, device=device)
