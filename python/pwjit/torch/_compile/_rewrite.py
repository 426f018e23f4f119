"""Changes a graph, but not its results, so that more of it can be fused."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from pwjit.torch._compile._axes import Extent
from pwjit.torch._compile._nodes import (
    WHOLE_VIEWS,
    arguments_of,
    bytes_of,
    extent_of,
    insert,
    is_known,
    is_tensor,
    memory_of,
    replace,
    shape_of,
    strides_of,
    tensor_of,
)
from pwjit.torch._compile._ops import is_fusible, part_number
from pwjit.torch._table import _aten

aten = torch.ops.aten

_MOST_REPEATED = 8  # ops in a value that each of its users computes for itself


def rewrite(graph: Graph, symbols: Collection[Extent]) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.copy_.default):
        _update_in_place(node)
    for node in reversed(graph.nodes):
        if node.target is aten.slice.Tensor:
            _slice_the_operands(node)
    for node in list(graph.nodes):
        if node.target in _ASSEMBLERS and _is_plain(node):
            tensors = filter(is_tensor, (node, *node.all_input_nodes))
            if all(
                is_known(x, symbols) and tensor_of(x).device == tensor_of(node).device
                for x in tensors
            ):
                _ASSEMBLERS[node.target](node)
    _repeat_what_is_cheap(graph)


def _is_plain(node: Node) -> bool:
    tensor = tensor_of(node)
    return bool(
        tensor.layout == torch.strided
        and 0 not in shape_of(node)
        and not free_unbacked_symbols(tensor.shape)
    )


def _is_only_fused(node: Node) -> bool:
    """Whether kernels alone use it."""
    return all(
        _is_only_fused(user) if user.target in WHOLE_VIEWS else is_fusible(user)
        for user in node.users
    )


def _is_computed(node: Node) -> bool:
    """Whether a kernel makes it."""
    return _is_computed(node.args[0]) if node.target in WHOLE_VIEWS else is_fusible(node)


def _name(node: Node) -> str:
    return node.target._opname if isinstance(node.target, torch._ops.OpOverload) else ""


# Updates of part of an input, which tracing makes a copy of all of it

_SLICERS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}
_SCATTERS = ("index_put", "index_copy", "index_add", "scatter", "scatter_add")


def _update_in_place(store: Node) -> None:
    """`x.copy_(index_put(x, ...))` becomes `x.index_put_(...)`, if nothing could tell."""
    whole, update = store.args[:2]
    is_scatter = is_tensor(update) and (update.target in _SLICERS or _name(update) in _SCATTERS)
    if not is_scatter or update.args[0] is not whole or strides_of(update) != strides_of(whole):
        return
    old, new = memory_of([whole]), memory_of([update])
    later = [node for node in store.graph.nodes if node > update and node is not store]
    read = memory_of(x for node in later for x in node.all_input_nodes if x is not store)
    operands = tree_leaves((update.args[1:], update.kwargs))
    returned = memory_of(store.graph.output_node().all_input_nodes)
    if old & (read | memory_of(filter(is_tensor, operands))) or new & returned:
        return
    if update.target not in _SLICERS:
        update.target = getattr(getattr(aten, f"{_name(update)}_"), update.target._overloadname)
        update.meta["val"] = tensor_of(whole)
        replace(store, update)
    elif len(update.users) == 1 and not store.users:
        part = insert(update, _SLICERS[update.target], whole, *update.args[2:], **update.kwargs)
        insert(update, aten.copy_.default, part, update.args[1])
        store.graph.erase_node(store)
        update.graph.erase_node(update)


# Slices


def _slice_the_operands(node: Node) -> None:
    """`(a * b)[:n]` becomes `a[:n] * b[:n]`, if the whole product is never needed."""
    source = node.args[0]
    is_sliced = (user.target is aten.slice.Tensor and _is_only_fused(user) for user in source.users)
    if not (_name(source) and _aten.row_of(source.target) and is_tensor(source) and all(is_sliced)):
        return
    if not _is_plain(node) or (len(source.users) > 1 and _name(source) not in _aten.CHEAP):
        return
    _, dim, *bounds = arguments_of(node).values()
    dim = dim % tensor_of(node).dim() - tensor_of(node).dim()
    whole = [x for x in filter(is_tensor, source.all_input_nodes) if _size(x, dim) != 1]
    if not whole or any(_size(x, dim) != _size(source, dim) for x in whole):
        return
    slices = {x: insert(node, aten.slice.Tensor, x, dim, *bounds) for x in whole}
    with node.graph.inserting_before(node):
        part = node.graph.node_copy(source, lambda x: slices.get(x, x))
    part.meta["val"] = tensor_of(node).clone()
    replace(node, part)
    if not source.users:
        source.graph.erase_node(source)


def _size(node: Node, dim: int) -> Any:
    return shape_of(node)[dim] if -dim <= tensor_of(node).dim() else 1


# Tensors that are made of parts


def _cat(node: Node) -> None:
    given, dim = arguments_of(node).values()
    result = tensor_of(node)
    pieces = [_cast(node, piece, result.dtype) for piece in given if 0 not in shape_of(piece)]
    is_pair = len(pieces) == 2 and shape_of(pieces[0]) == shape_of(pieces[1])
    if len(pieces) == 1 or (is_pair and _is_only_fused(node)):
        joined = insert(node, aten.cat.default, pieces, dim)
        if len(pieces) < len(given):  # An empty piece has a say in the layout.
            memory_format = suggest_memory_format(result)
            joined = insert(node, aten.clone.default, joined, memory_format=memory_format)
        replace(node, joined)
    elif any(map(_is_computed, pieces)):
        whole = _empty(node)
        starts = itertools.accumulate((tensor_of(x).shape[dim] for x in pieces), initial=0)
        for piece, start in zip(pieces, starts, strict=False):
            insert(
                node,
                aten.copy_.default,
                _part(node, whole, dim, start, tensor_of(piece).shape[dim]),
                piece,
            )
        replace(node, whole)


def _stack(node: Node) -> None:
    """As eager does it, which decides the layout."""
    pieces, dim = arguments_of(node).values()
    dim %= tensor_of(node).dim()
    if dim == tensor_of(node).dim() - 1:
        pieces = [insert(node, aten.unsqueeze.default, piece, dim) for piece in pieces]
    joined = insert(node, aten.cat.default, pieces, dim)
    replace(node, insert(node, aten.view.default, joined, list(tensor_of(node).shape)))
    _cat(joined)


def _pad(node: Node) -> None:
    source, pads, value = arguments_of(node).values()
    if all(isinstance(pad, int) and pad >= 0 for pad in pads) and not isinstance(value, Node):
        _surround(node, source, [(-1 - i, before) for i, before in enumerate(pads[::2])], value)


def _slice_backward(node: Node) -> None:
    gradient, _, dim, start, _, step = arguments_of(node).values()
    if step == 1 and isinstance(start, int) and start >= 0 and part_number(node) is None:
        _surround(node, gradient, [(dim, start)], 0)


def _surround(node: Node, source: Node, starts: Sequence[tuple[int, int]], value: Any) -> None:
    if _is_computed(source) and _is_plain(source):
        x = tensor_of(node)
        replace(node, surrounded(node, source, x.shape, x.stride(), starts, value))


def surrounded(
    before: Node,
    source: Node,
    shape: Sequence[Any],
    strides: Sequence[Any],
    starts: Sequence[tuple[int, int]],
    value: Any,
) -> Node:
    """A new tensor with `source` at those places in those dimensions, and `value` around it."""
    options = _options(source)
    whole = middle = insert(before, aten.empty_strided.default, [*shape], [*strides], **options)
    for dim, start in starts:
        size = tensor_of(source).shape[dim]
        for first, count in [(0, start), (start + size, shape[dim] - start - size)]:
            if extent_of(count) != 0:
                filled = insert(before, aten.full.default, [], value, **options)
                insert(before, aten.copy_.default, _part(before, middle, dim, first, count), filled)
        middle = _part(before, middle, dim, start, size)
    insert(before, aten.copy_.default, middle, source)
    return whole


def _copy(node: Node) -> None:
    """Casts have rules of their own."""
    if is_tensor(node.args[1]):
        node.update_arg(1, _cast(node, node.args[1], tensor_of(node).dtype))


def _cast(before: Node, node: Node, dtype: torch.dtype) -> Node:
    is_same = tensor_of(node).dtype == dtype
    return node if is_same else insert(before, aten._to_copy.default, node, dtype=dtype)


def _empty(node: Node) -> Node:
    x = tensor_of(node)
    layout = list(x.shape), list(x.stride())
    return insert(node, aten.empty_strided.default, *layout, **_options(node))


def _options(node: Node) -> dict[str, Any]:
    return {"dtype": tensor_of(node).dtype, "device": tensor_of(node).device}


def _part(before: Node, whole: Node, dim: int, start: Any, size: Any) -> Node:
    """Unlike a slice, this puts no guard on dynamic sizes."""
    x = tensor_of(whole)
    shape = list(x.shape)
    shape[dim] = size
    offset = x.storage_offset() + start * x.stride(dim)
    return insert(before, aten.as_strided.default, whole, shape, list(x.stride()), offset)


_ASSEMBLERS = {
    aten.cat.default: _cat,
    aten.copy.default: _copy,
    aten.copy_.default: _copy,
    aten.stack.default: _stack,
    aten.constant_pad_nd.default: _pad,
    aten.slice_backward.default: _slice_backward,
}


# Values that cost less to compute than to read


def _repeat_what_is_cheap(graph: Graph) -> None:
    """Gives each user its own copy of a mask, a fill or a widening cast, so none is stored."""
    costs: dict[Node, tuple[int, int]] = {}  # for each such value, its ops and the bytes they read
    for node in filter(is_tensor, graph.nodes):
        if node.target in WHOLE_VIEWS and node.args[0] in costs:
            costs[node] = costs[node.args[0]]
        elif _name(node) in _aten.CHEAP and _is_plain(node):
            parts = [costs.get(x) or (0, bytes_of([x])) for x in node.all_input_nodes]
            count, size = 1 + sum(part[0] for part in parts), sum(part[1] for part in parts)
            if count <= _MOST_REPEATED and 2 * size <= bytes_of([node]):
                costs[node] = count, size
    for node in reversed(costs):
        users = [
            x for x in node.users if (_is_only_fused if x.target in WHOLE_VIEWS else is_fusible)(x)
        ]
        for user in users[len(users) == len(node.users) :]:
            with graph.inserting_after(node):
                user.replace_input_with(node, graph.node_copy(node))
