"""Takes the mask off attention where it is known to hide nothing, or only later positions.

A model that runs eagerly often looks at its mask, and passes `is_causal` in place of it. While it
is traced it cannot look, so it builds the mask from `arange`, and PyTorch's quickest kernels take
no mask. But a mask that depends on no input can be computed during tracing, where functionalization
has already made plain what it depends on.
"""

import math
import operator
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.nn.functional import scaled_dot_product_attention

from pwjit.torch._compile._layouts import Shape, Strides, in_order_of
from pwjit.torch._compile._nodes import node_in_trace
from pwjit.torch._table._formula import undisturbed

_PARAMETERS = "query", "key", "value", "attn_mask", "dropout_p", "is_causal"
_IS_CAUSAL = "pwjit_is_causal"  # in a mask's `meta`, what `_is_causal` gave


def mark(module: GraphModule, keeps_draws: bool) -> None:
    """Changes Dynamo's graph. Each of PyTorch's kernels has its own way to draw for dropout."""
    for node in module.graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
        named = dict(zip(_PARAMETERS, node.args, strict=False)) | dict(node.kwargs)
        result = node.meta.get("example_value")
        if named.get("attn_mask") is None or named.get("is_causal") or result is None:
            continue
        if result._has_symbolic_sizes_strides or (keeps_draws and named.get("dropout_p")):
            continue
        is_unsaved = (
            result.requires_grad and "ScaledDotProduct" not in type(result.grad_fn).__name__
        )
        node.target, node.kwargs = _attend, named
        node.args = tuple(result.shape), result.stride(), is_unsaved


def _attend(shape: Shape, strides: Strides, is_unsaved: bool, /, **named: Any) -> torch.Tensor:
    """The rest of the graph counts on that layout, and may change a result that was not saved."""
    query, key = named["query"], named["key"]
    is_plain = type(query) is FunctionalTensor and not key._has_symbolic_sizes_strides
    mask = (
        node_in_trace(named["attn_mask"]) if is_plain and query.shape[:-1] == shape[:-1] else None
    )
    if mask and _IS_CAUSAL not in mask.meta:
        mask.meta[_IS_CAUSAL] = _is_causal(mask)
    is_causal = mask.meta[_IS_CAUSAL] if mask else None
    if is_causal is None or (is_causal and query.size(-2) != key.size(-2)):
        return scaled_dot_product_attention(**named)
    result = scaled_dot_product_attention(**named | {"attn_mask": None, "is_causal": is_causal})
    if result.stride() == strides and not is_unsaved:
        return result
    order = in_order_of(shape, strides)
    copy = result.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute([order.index(d) for d in range(len(order))])


def _is_causal(node: Node) -> bool | None:
    """False for a mask that hides nothing, and None for one that is needed."""
    with undisturbed():
        mask = _constant_value(node)
        if mask is None or mask.dim() < 2:
            return None
        shown = mask if mask.dtype == torch.bool else mask == 0
        if shown.all():
            return False
        if shown is not mask and not (shown | (mask == -math.inf)).all():
            return None
        rows, columns = mask.shape[-2:]
        is_lower = rows == columns and (shown == shown.new_ones(rows, rows).tril()).all()
        return True if is_lower else None


def _constant_value(node: Node) -> Any:
    """None unless it is the same in every call."""
    ancestors, pending = {node}, [node]
    while pending:
        if not _is_repeatable(each := pending.pop()):
            return None
        pending += set(each.all_input_nodes) - ancestors
        ancestors.update(each.all_input_nodes)
    values: dict[Node, Any] = {}
    for each in sorted(ancestors):
        arguments, keywords = map_arg((each.args, each.kwargs), values.__getitem__)
        values[each] = each.target(*arguments, **keywords)
    return values[node]


def _is_repeatable(node: Node) -> bool:
    op, value = node.target, node.meta.get("val")
    if torch.is_tensor(value) and value.device.type not in ("cpu", "cuda"):
        return False
    is_aten = isinstance(op, torch._ops.OpOverload) and op.namespace == "aten"
    return op is operator.getitem or (is_aten and torch.Tag.nondeterministic_seeded not in op.tags)
