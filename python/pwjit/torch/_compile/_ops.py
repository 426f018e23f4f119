"""Which nodes of a traced graph a kernel can compute: with what expression, and over what axes."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from pwjit._adapters.torch import has_kernels
from pwjit._kernel import Kernel
from pwjit._native import ABSENT, MAX_REDUCING_RANK
from pwjit._values import dtype_name, literal
from pwjit.torch._compile import _inlining, _layouts
from pwjit.torch._compile._axes import (
    Axes,
    Axis,
    Extent,
    attempt,
    joined,
    leaves,
    new_axes,
    quotient,
)
from pwjit.torch._compile._nodes import (
    PERMUTATIONS,
    WHOLE_VIEWS,
    arguments_of,
    extent_of,
    is_known,
    is_tensor,
    shape_of,
    tensor_of,
)
from pwjit.torch._kernels import _custom_op
from pwjit.torch._kernels._inference import infer
from pwjit.torch._table import _aten, _decompositions
from pwjit.torch._table._formula import Formula, UncoveredError, formula_of, integer_ranges

aten = torch.ops.aten

# In place of the numbers that are known only at run time. None may be taken for a constant.
_SAMPLE_NUMBERS = {torch.SymInt: 7, torch.SymFloat: 0.3, torch.SymBool: True}


class Read(NamedTuple):
    """A tensor operand."""

    node: Node
    base: Node  # the same, or what it is a whole view of
    axes: Axes  # those that count the base's elements
    is_stored: bool = False  # It must be an input of the kernel, and is no view of one.
    indexed: Axes = ()  # those of a table that are looked up, and are not in the op's frame


class Op(NamedTuple):
    """A node that a kernel can compute."""

    name: str
    # With "{0}" for the first operand, "{dims}" for the reduced axes and "{i0}" for a count.
    # "{like}" is a tensor of the frame's shape, and "{ones}" one whose extents are all 1.
    expression: str
    operands: tuple[Any, ...]  # reads, numbers and the nodes of numbers
    frame: Axes  # all that it loops over
    axes: Axes  # its result's
    layout: _layouts.Rule
    reduced: Axes | None = None
    counts: tuple[Axes, ...] = ()  # each numbers the elements along those axes
    draws: bool = False  # random numbers, which depend on the order of the whole frame
    helper: Kernel | None = None  # a user's own, which the expression calls as "{helper}"
    destination: Node | None = None  # the tensor that it writes to, in place of a new one

    def needs_shapes(self) -> bool:
        """Whether its kernel is one in which each value has a shape of its own."""
        return self.reduced is not None or any(read.indexed for read in self.reads())

    def reads(self) -> list[Read]:
        return [operand for operand in self.operands if isinstance(operand, Read)]


def classify(
    nodes: Sequence[Node], symbols: Collection[Extent], options: Mapping[str, Any]
) -> tuple[dict[Node, Op], dict[Node, str]]:
    """The nodes that kernels can compute, and why each other op is not among them.

    Each item of a tuple is an op of its own, with the operands of the node that makes the tuple.
    Ops are tried on real tensors, so no mode may be on.
    """
    ops: dict[Node, Op] = {}
    reasons: dict[Node, str] = {}
    for node in nodes:
        is_tuple = isinstance(node.meta.get("val"), tuple | list)
        items = list(node.users) if is_tuple else [node]
        if isinstance(node.target, torch._ops.OperatorBase):
            try:
                if not (build := _builder(node.target)):
                    raise UncoveredError("pwjit does not have it")
                _check(node, items, symbols)
                ops |= {item: build(_Call(node, item, options)) for item in items}
            except UncoveredError as error:
                reasons[node] = str(error)
    return ops, reasons


def is_fusible(node: Node) -> bool:
    """Whether kernels have its op, though they may yet refuse this call of it."""
    maker = node.args[0] if node.target is operator.getitem else node
    return isinstance(maker, Node) and bool(_builder(maker.target))


class _Call:
    """What the functions that build an op start from."""

    def __init__(self, node: Node, result: Node, options: Mapping[str, Any]) -> None:
        self.node = node
        self.name = node.target._schema.name.partition("::")[2]
        self.arguments = arguments_of(node)
        self.item = None if result is node else result.args[1]
        self.result = tensor_of(result)
        self.dtype = literal(self.result.dtype)
        self.dimensions = new_axes(shape_of(result))
        self.options = options

    def op(
        self, expression: str, operands: Sequence[Any], layout: _layouts.Rule, **rest: Any
    ) -> Op:
        """Tensor operands that are not reads yet are broadcast to the result."""
        axes = joined(self.dimensions)
        reads = [_read(x, self.dimensions) if is_tensor(x) else x for x in operands]
        return Op(self.name, expression, tuple(reads), axes, axes, layout)._replace(**rest)

    def selected(self, expression: str) -> str:
        return expression if self.item is None else f"({expression})[{self.item}]"


def _read(node: Node, frame: Sequence[Axes]) -> Read:
    """`frame` has the axes of each dimension of a shape that the node broadcasts to."""
    base, dimensions = node, _broadcast(node, frame)
    is_scalar = tensor_of(node).is_cpu and not dimensions  # which a GPU's kernel takes only as one
    while not is_scalar and base.target in WHOLE_VIEWS and is_tensor(source := base.args[0]):
        if base.target is aten.expand.default:
            dimensions = _broadcast(source, dimensions)
        elif base.target in PERMUTATIONS:
            dimensions = _unpermuted(base, dimensions)
        else:
            reshaped = new_axes(shape_of(source))
            with attempt() as reshaping:
                if not reshaping.unify(joined(dimensions), joined(reshaped)):
                    break
                reshaping.keep()
            dimensions = reshaped
        base = source
    if tensor_of(base)._is_zerotensor():
        raise UncoveredError("an operand is a tensor of zeros that has no memory")
    return Read(node, base, joined(dimensions))


def _broadcast(node: Node, frame: Sequence[Axes]) -> list[Axes]:
    shape = shape_of(node)
    pairs = zip(shape, frame[len(frame) - len(shape) :], strict=True)
    return [() if size == 1 else axes for size, axes in pairs]


def _unpermuted(view: Node, dimensions: list[Axes]) -> list[Axes]:
    if view.target is aten.t.default or not dimensions:
        return dimensions[::-1]
    order = view.args[1:] if view.target is aten.transpose.int else view.args[1]
    taken = order[::-1] if view.target is aten.transpose.int else range(len(dimensions))
    source = list(dimensions)
    for place, original in zip(taken, order, strict=True):
        source[original] = dimensions[place]
    return source


def _check(node: Node, results: Sequence[Node], symbols: Collection[Extent]) -> None:
    if any(each is not node and each.target is not operator.getitem for each in results):
        raise UncoveredError("its results are used as a tuple")
    if not all("val" in each.meta for each in (*results, *node.all_input_nodes)):
        raise UncoveredError("tracing did not record its shapes")
    if node.kwargs.get("pin_memory"):
        raise UncoveredError("it pins memory")
    operands = list(filter(is_tensor, node.all_input_nodes))
    for each in (*results, *operands):
        tensor = tensor_of(each)
        if tensor.layout != torch.strided or tensor.is_nested:
            raise UncoveredError("a tensor is not strided")
        if not dtype_name(tensor.dtype):
            raise UncoveredError(f"kernels have no {tensor.dtype}")
        shape = shape_of(each)
        if 0 in shape:
            raise UncoveredError("a tensor is empty")
        if len(shape) >= MAX_REDUCING_RANK // 2:
            raise UncoveredError("a tensor has too many dimensions")
        if not is_known(each, symbols):
            raise UncoveredError("a size depends on data, or is dynamic and under 2")
    for device in {tensor_of(each).device for each in results}:
        if not has_kernels(device):
            raise UncoveredError(f"pwjit has no kernels for {device.type}")
        others = {x.device for x in map(tensor_of, operands) if x.dim() or not x.is_cpu}
        if operands and (others or {torch.device("cpu")}) != {device}:
            raise UncoveredError("it moves data between devices")


def _builder(op: Any) -> Callable[[_Call], Op] | None:
    if not isinstance(op, torch._ops.OpOverload):
        return None
    return _pointwise if _aten.row_of(op) else _BUILDERS.get(op)


# Pointwise ops


def _pointwise(call: _Call) -> Op:
    node = call.node
    if node.target._schema.is_mutable:
        raise UncoveredError("it writes to its input")
    formula = _formula(node, {})
    tensors = [tensor_of(each) for each in node.all_input_nodes if is_tensor(each)]
    if ranges := integer_ranges(tensors):
        for symbol in node.all_input_nodes:
            for number in _boundary_values(symbol.meta["val"], ranges):
                _formula(node, {symbol: number})
    layout: _layouts.Rule = _layouts.row_major if formula.is_row_major else _layouts.pointwise
    if call.name in _aten.COPIES:
        layout = _layouts.copied(node.kwargs.get("memory_format"))
    values = (*node.args, *node.kwargs.values())
    expression = call.selected(
        formula.unrounded if call.options.get("rounding") == "on_store" else formula.expression
    )
    return call.op(expression, [values[place] for place in formula.operands], layout)


def _boundary_values(symbol: Any, ranges: Sequence[torch.iinfo]) -> list[int]:
    """Those that a run-time integer may take, and that PyTorch may wrap or refuse."""
    if not isinstance(symbol, torch.SymInt):
        return []
    narrow = [info for info in ranges if info.bits < 64]
    lows, highs = [0, -1, *(info.min - 1 for info in narrow)], [info.max + 1 for info in narrow]
    return [low for low in lows if not statically_known_true(symbol > low)] + [
        high for high in highs if not statically_known_true(symbol < high)
    ]


def _formula(node: Node, numbers: Mapping[Node, int]) -> Formula:
    arguments = [_sample(value, numbers) for value in node.args]
    keywords = {name: _sample(value, numbers) for name, value in node.kwargs.items()}
    if "memory_format" in keywords:  # The samples have too few dimensions for some formats.
        keywords["memory_format"] = None
    return formula_of(node.target, arguments, keywords, node.target)


def _sample(argument: Any, numbers: Mapping[Node, int]) -> Any:
    """A real value of the kind that `argument` will have, unless `numbers` gives it one."""
    value = numbers.get(argument, argument.meta["val"]) if isinstance(argument, Node) else argument
    if isinstance(value, torch.Tensor):
        return torch.empty((0,) if value.dim() else (), dtype=value.dtype, device=value.device)
    return _SAMPLE_NUMBERS.get(type(value), value)


def _users_kernel(call: _Call) -> Op:
    decoded = _custom_op.decode(call.node.args[0])
    inputs = _custom_op._unpack(decoded, *call.node.args[1:])[: len(decoded.kernel._inputs)]
    outputs = infer(decoded.kernel, [x.meta["val"] if isinstance(x, Node) else x for x in inputs])
    operands = [x for x in inputs if x is not ABSENT]
    _inlining.check(decoded, outputs, call.options.get("math") or "precise")
    # Promotion depends on which tensors are 0-d, so those stay so, and the others do not become so.
    fields = [f"{{{i}}}" for i in range(len(operands))]
    for i, operand in enumerate(operands):
        if is_tensor(operand) and tensor_of(operand).dim():
            fields[i] = f"shaped({fields[i]}, {{like}})"
        elif is_tensor(operand):
            operands[i] = Read(operand, operand, (), is_stored=True)
    name = _inlining.name_of(decoded.kernel)
    result = f"{{helper}}({', '.join(fields)})"
    expression = (
        f"cast({call.selected(result) if len(outputs.dtypes) > 1 else result}, {call.dtype})"
    )
    return call.op(expression, operands, _layouts.pointwise, helper=decoded.kernel, name=name)


# Reductions


def _reduction(call: _Call) -> Op:
    source = call.arguments["self"]
    if any(isinstance(x, Node) for x in call.arguments.values() if x is not source):
        raise UncoveredError("an argument is known only at run time")
    if not {tensor_of(source).dtype, call.result.dtype} <= _aten.REDUCED_DTYPES:
        raise UncoveredError(f"kernels do not stand in for it in {tensor_of(source).dtype}")
    frame = new_axes(shape_of(source))
    dim = call.arguments.get("dim")
    named = [dim] if isinstance(dim, int) else dim
    if not named and (named is None or call.name not in ("any", "all")):
        named = range(len(frame))
    chosen = {d % max(len(frame), 1) for d in named}
    kept = [axes for d, axes in enumerate(frame) if d not in chosen or call.name == "_softmax"]
    fields = {name: literal(x) for name, x in call.arguments.items() if x is not source}
    fields |= {"self": "shaped({0}, {like})", "dim": "{dims}", "dtype": call.dtype}
    expression = call.selected(_aten.REDUCTIONS[call.node.target].format(**fields))
    return call.op(
        f"cast({expression}, {call.dtype})",
        [_read(source, frame)],
        _layouts.row_major,
        frame=joined(frame),
        axes=joined(kept),
        reduced=joined(axes for d, axes in enumerate(frame) if d in chosen),
    )


# Look-ups. The dimensions of a table that are looked up come first in the kernel, where every
# other value has an extent of 1.

_NOT_NEGATIVE = "where({0} < 0, iinfo(int64).max, int64({0}))"  # Only indexing counts from the end.


def _look_up(
    call: _Call,
    table: Node,
    dimensions: Sequence[Axes | Read],
    layout: _layouts.Rule = _layouts.row_major,
    index: str = _NOT_NEGATIVE,
) -> Op:
    """`dimensions` has, for each of the table's, the axes that run along it or else the index."""
    indices = [each for each in dimensions if isinstance(each, Read)]
    if any(tensor_of(each.node).dtype not in (torch.int32, torch.int64) for each in indices):
        raise UncoveredError("an index is not an integer")
    own = {
        d: Axis(size) for d, size in enumerate(shape_of(table)) if isinstance(dimensions[d], Read)
    }
    axes = joined((own[d],) if isinstance(x, Read) else x for d, x in enumerate(dimensions))
    expression = "{0}"
    for place in range(len(indices)):
        checked = index.format(f"{{{place + 1}}}")
        expression = f"take_along_dim({expression}, shaped({checked}, {{ones}}), {place})"
    return call.op(
        expression, [Read(table, table, axes, True, tuple(own.values())), *indices], layout
    )


def _embedding(call: _Call) -> Op:
    indices = _read(call.arguments["indices"], call.dimensions[:-1])
    return _look_up(call, call.arguments["weight"], [indices, call.dimensions[-1]])


def _table_and_index(call: _Call) -> tuple[Node, int, Node]:
    table, dim, index = call.node.args[:3]
    if not tensor_of(table).dim() or not tensor_of(index).dim():
        raise UncoveredError("the table or the index has no dimensions")
    return table, dim % tensor_of(table).dim(), index


def _index_select(call: _Call) -> Op:
    table, dim, index = _table_and_index(call)
    dimensions: list[Any] = list(call.dimensions)
    dimensions[dim] = _read(index, [call.dimensions[dim]])
    return _look_up(call, table, dimensions)


def _gather(call: _Call) -> Op:
    table, dim, index = _table_and_index(call)
    shape, picked = list(shape_of(table)), list(shape_of(index))
    size, count = shape.pop(dim), picked.pop(dim)
    if shape != picked or tensor_of(index).dtype != torch.int64:
        raise UncoveredError("it reads only part of the table, or its index is not int64")
    dimensions: list[Any] = list(call.dimensions)
    # One element of each row, as a loss picks, can come from a row that is never stored.
    if count == 1 and size != 1:
        row = dimensions[dim] = (Axis(size),)
        operands = [_read(table, dimensions), index]
        if len(leaves(row)) == 1:
            position = f"shaped({_NOT_NEGATIVE.format('{1}')}, {{ones}})"
            expression = f"take_along_dim(shaped({{0}}, {{like}}), {position}, {{dims}}[0])"
            frame = joined(dimensions)
            return call.op(expression, operands, _layouts.row_major, frame=frame, reduced=row)
    dimensions[dim] = _read(index, call.dimensions)
    return _look_up(call, table, dimensions)


def _index(call: _Call) -> Op:
    table, given = call.node.args
    indices = {d: index for d, index in enumerate(given) if index is not None}
    if not indices or any(tensor_of(x).device != call.result.device for x in indices.values()):
        raise UncoveredError("it has no index on the table's device")
    # The indices' dimensions take the place of those that they index, if those are adjacent.
    first = min(indices) if max(indices) - min(indices) < len(indices) else 0
    last = first + call.result.dim() - tensor_of(table).dim() + len(indices)
    others = iter(call.dimensions[:first] + call.dimensions[last:])
    dimensions = [
        _read(indices[d], call.dimensions[first:last]) if d in indices else next(others)
        for d in range(tensor_of(table).dim())
    ]
    layout = _layouts.indexed(list(indices), first, last, call.result.is_cuda)
    return _look_up(call, table, dimensions, layout, "{0}")


# Fills, positions and copies


def _as_stored(number: Any, dtype: torch.dtype) -> Any:
    """The value that PyTorch fills a tensor with."""
    if isinstance(number, Node):
        raise UncoveredError("its value is known only at run time")
    try:
        return torch.empty(2, dtype=dtype, device="cpu").fill_(number)[0].item()
    except RuntimeError:
        raise UncoveredError("the value overflows the dtype") from None


def _fill(call: _Call) -> Op:
    given = [call.arguments[key] for key in ("fill_value", "value", "s") if key in call.arguments]
    number = _as_stored(given[0] if given else int("ones" in call.name), call.result.dtype)
    if call.name.endswith("_like") or call.name == "fill":
        layout = _layouts.copied(call.arguments.get("memory_format"))
        return call.op(f"cast({{1}}, {call.dtype})", [call.arguments["self"], number], layout)
    return call.op(f"cast({{0}}, {call.dtype})", [number], _layouts.row_major)


def _arange(call: _Call) -> Op:
    start, end, step = operator.itemgetter("start", "end", "step")(
        {"start": 0, "step": 1} | call.arguments
    )
    values = [x.meta["val"] if isinstance(x, Node) else x for x in (start, end, step)]
    if not all(type(value) in (int, torch.SymInt) for value in values):
        raise UncoveredError("its steps are not whole numbers")
    is_small = all(statically_known_true(abs(value) <= 2**24) for value in values)
    if call.result.dtype != torch.int64 and not (is_small and call.result.itemsize >= 4):
        raise UncoveredError("its dtype may not hold its values")
    expression = f"cast({{0}} + {{1}} * {{i0}}, {call.dtype})"
    return call.op(expression, [start, step], _layouts.row_major, counts=tuple(call.dimensions))


def _triangle(call: _Call) -> Op:
    side = "<=" if call.name == "tril" else ">="
    return call.op(
        f"where({{i1}} - {{i0}} {side} {{1}}, {{0}}, cast(0, {call.dtype}))",
        [call.arguments["self"], call.arguments["diagonal"]],
        _layouts.row_major,
        counts=tuple(call.dimensions[-2:]),
    )


def _copy(call: _Call) -> Op:
    destination, source = call.node.args[:2]
    if not is_tensor(source):
        raise UncoveredError("the source is a number")
    if tensor_of(source).dim() > call.result.dim():
        raise UncoveredError("the source has more dimensions than the result")
    if tensor_of(source).dtype != call.result.dtype:
        raise UncoveredError("it changes the dtype")
    if call.name == "copy_":
        return call.op("{0}", [source], _layouts.row_major, destination=destination)
    return call.op("{1}", [destination, source], _layouts.copied(None))


def _uniform(call: _Call) -> Op:
    return call.op("rand({1}, 0)", call.node.args, _layouts.copied(None), draws=True)


# Tensors of equal parts. The parts are counted by an axis along which each part is broadcast.


def _in_parts(call: _Call, dim: int, size: Extent) -> tuple[Axes, list[Axes]]:
    """That axis, and the axes of each dimension of a part."""
    count = quotient(extent_of(call.result.shape[dim]), size)
    if count is None:
        raise UncoveredError("its size is not known to be a multiple of a part's")
    outer, inner = new_axes([count, size])
    part = list(call.dimensions)
    call.dimensions[dim], part[dim] = outer + inner, inner
    return outer, part


def _cat(call: _Call) -> Op:
    pieces, dim = call.arguments["tensors"], call.arguments["dim"]
    kinds = {(shape_of(piece), tensor_of(piece).dtype) for piece in pieces}
    if len(pieces) > 2 or len(kinds) > 1:
        raise UncoveredError("it has more than two parts, or they differ")
    outer, part = _in_parts(call, dim, shape_of(pieces[0])[dim])
    reads = [_read(piece, part) for piece in pieces]
    if len(pieces) == 1:
        return call.op("{0}", reads, _layouts.concatenated)
    return call.op("where({i0} == 0, {0}, {1})", reads, _layouts.concatenated, counts=(outer,))


def part_number(node: Node) -> int | None:
    """For the gradient of a slice or a selection, which of several equal parts it is."""
    gradient, _, dim, start, *rest = arguments_of(node).values()
    whole, start = shape_of(node)[dim], extent_of(start)
    size = shape_of(gradient)[dim] if rest else 1
    if size == 0 or quotient(whole, size) is None or rest[1:] not in ([], [1]):
        return None
    place = quotient(start + whole if isinstance(start, int) and start < 0 else start, size)
    return place if isinstance(place, int) and place >= 0 else None


def _part_gradient(call: _Call) -> Op:
    gradient, dim = call.arguments["grad_output"], call.arguments["dim"] % call.result.dim()
    is_slice = call.name == "slice_backward"
    size = shape_of(gradient)[dim] if is_slice else 1
    if (place := part_number(call.node)) is None:
        raise UncoveredError("its slice is not one of several equal parts")
    outer, part = _in_parts(call, dim, size)
    read = _read(gradient, part if is_slice else part[:dim] + part[dim + 1 :])
    if not outer:
        return call.op("{0}", [read], _layouts.row_major)
    expression = f"where({{i0}} == {{1}}, {{0}}, cast(0, {call.dtype}))"
    return call.op(expression, [read, place], _layouts.row_major, counts=(outer,))


_BUILDERS: dict[Any, Callable[[_Call], Op]] = {
    **dict.fromkeys(_aten.REDUCTIONS, _reduction),
    **dict.fromkeys(_aten.FILLS, _fill),
    **dict.fromkeys(_aten.RANGES, _arange),
    **dict.fromkeys(_aten.TRIANGLES, _triangle),
    **dict.fromkeys([aten.copy.default, aten.copy_.default], _copy),
    **dict.fromkeys([aten.slice_backward.default, aten.select_backward.default], _part_gradient),
    aten.cat.default: _cat,
    aten.embedding.default: _embedding,
    aten.index_select.default: _index_select,
    aten.gather.default: _gather,
    aten.index.Tensor: _index,
    _custom_op.operator: _users_kernel,
    _decompositions.uniform: _uniform,
}
