"""Keeps 16-bit matrix products on a GPU aligned.

cuBLAS's quick kernels need every row of each matrix to start at a multiple of 16 bytes. With
GPT-2's 50,257 logits in a row, a product takes seven times as long as with 50,264.
"""

import torch
from torch.fx import Graph, Node

from pwjit.torch._compile._nodes import insert, is_tensor, shape_of, strides_of, tensor_of

aten = torch.ops.aten

SUBSTITUTE = "pwjit_substitute"  # in a node's `meta`, a function to call in place of its op

_STEP = 8  # elements
_LEAST_SIZE = 256  # of each of a product's three sizes, for which a copy is worth making


def align(graph: Graph) -> None:
    copies: dict[Node, Node] = {}
    for node in [node for node in graph.nodes if _is_large_product(node)]:
        *bias, left, right = node.args
        left, right = (_aligned(node, operand, copies) for operand in (left, right))
        node.args = *bias, left, right
        width, (down, across) = shape_of(node)[1], strides_of(right)
        has_plain_bias = all(shape_of(each) == (width,) for each in bias) and not node.kwargs
        if width % _STEP and down == 1 and across % _STEP == 0 and has_plain_bias:
            node.meta[SUBSTITUTE] = product_in_phases


def _is_large_product(node: Node) -> bool:
    if node.target not in (aten.mm.default, aten.addmm.default) or not all(
        map(is_tensor, node.args)
    ):
        return False
    left, right = node.args[-2:]
    figures = [x for each in (left, right) for x in shape_of(each) + strides_of(each)]
    return (
        tensor_of(node).is_cuda
        and tensor_of(node).dtype in (torch.float16, torch.bfloat16)
        and all(tensor_of(each).layout == torch.strided for each in node.args)
        and all(isinstance(figure, int) for figure in figures)
        and min(shape_of(left) + shape_of(right)) >= _LEAST_SIZE
    )


def _aligned(before: Node, node: Node, copies: dict[Node, Node]) -> Node:
    """A kernel that makes the matrix writes it straight into the copy."""
    if node.target is aten.t.default:
        source = _aligned(before, node.args[0], copies)
        return node if source is node.args[0] else insert(before, aten.t.default, source)
    (rows, columns), (down, across) = shape_of(node), strides_of(node)
    if across != 1 or down % _STEP == 0:
        return node
    if node not in copies:
        tensor, strides = tensor_of(node), [columns + -columns % _STEP, 1]
        options = {"dtype": tensor.dtype, "device": tensor.device}
        copies[node] = insert(
            before, aten.empty_strided.default, [rows, columns], strides, **options
        )
        insert(before, aten.copy_.default, copies[node], node)
    return copies[node]


def product_in_phases(*arguments: torch.Tensor) -> torch.Tensor:
    """A dense result whose rows are not aligned. Every eighth row of it has the same offset, so
    those rows are an aligned matrix, once a few columns at each end are set aside."""
    *bias, left, right = arguments
    width = right.size(1)
    result = left.new_empty(left.size(0), width)

    def fill(rows: slice, columns: slice) -> None:
        operands = *(each[columns] for each in bias), left[rows], right[:, columns]
        (torch.addmm if bias else torch.mm)(*operands, out=result[rows, columns])

    fill(slice(None), slice(_STEP))
    fill(slice(None), slice(-_STEP, None))
    for row in range(_STEP):
        first = -row * width % _STEP
        fill(slice(row, None, _STEP), slice(first, width - (width - first) % _STEP))
    return result
