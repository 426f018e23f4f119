"""Keeps 16-bit matrix products on a GPU aligned.

cuBLAS's quick kernels need the rows of each matrix to be a multiple of 16 bytes long. With
GPT-2's 50,257 logits in a row, a product takes seven times as long as with 50,264.
"""

import math

import torch
from torch.fx import Graph, Node

from pwjit.torch._compile._layouts import dense
from pwjit.torch._compile._nodes import insert, is_tensor, replace, shape_of, strides_of, tensor_of
from pwjit.torch._compile._rewrite import surrounded

aten = torch.ops.aten

SUBSTITUTE = "pwjit_substitute"  # in a node's `meta`, a function to call in place of its op

_STEP = 8  # elements
_LEAST_SIZE = 256  # of each of a product's three sizes, for which a copy is worth making


def align(graph: Graph) -> None:
    copies: dict[tuple[Node, int], Node] = {}
    for node in [node for node in graph.nodes if _is_large_product(node)]:
        *bias, left, right = node.args
        (rows, depth), width = shape_of(left), shape_of(right)[1]
        # Only the dimension that lies along memory matters.
        is_left_turned, is_right_turned = (strides_of(x)[0] == 1 for x in (left, right))
        has_plain_bias = not node.kwargs and all(shape_of(each) == (width,) for each in bias)
        if depth % _STEP and (is_right_turned or not is_left_turned):
            left, right = _padded(node, left, 1, copies), _padded(node, right, 0, copies)
            node.args = *bias, left, right
        if rows % _STEP and is_left_turned and not bias:
            product = insert(node, aten.mm.default, _padded(node, left, 0, copies), right)
            replace(node, insert(node, aten.slice.Tensor, product, 0, 0, rows))
        elif width % _STEP and is_right_turned and has_plain_bias:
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


def _padded(before: Node, node: Node, dim: int, copies: dict[tuple[Node, int], Node]) -> Node:
    """With zeros. A kernel that makes the matrix writes it straight into the copy."""
    if node.target is aten.t.default:
        return insert(before, aten.t.default, _padded(before, node.args[0], 1 - dim, copies))
    if (node, dim) not in copies:
        shape = list(shape_of(node))
        shape[dim] += -shape[dim] % _STEP
        order = [1, 0] if strides_of(node)[0] == 1 else [0, 1]
        copies[node, dim] = surrounded(before, node, shape, dense(shape, order), [(dim, 0)], 0)
    return copies[node, dim]


def product_in_phases(*arguments: torch.Tensor) -> torch.Tensor:
    """A dense result whose rows are not aligned, from two batched products.

    With 50,257 columns, row 0 is aligned from column 0, row 1 from column 7, row 2 from column 14,
    and row 8 as row 0 is. So there are eight aligned matrices at equal steps, which leave out only
    a few columns at each end.
    """
    *bias, left, right = arguments
    if bias:  # As one more term of each sum. PyTorch would first copy it into every row.
        left = _with_column(left, left.new_ones(len(left)))
        right = _with_column(right.t(), *bias).t()
    rows, (depth, width) = len(left), right.shape
    result = left.new_empty(rows, width)

    def fill(lefts: torch.Tensor, columns: int, shift: int, strides: tuple[int, int]) -> None:
        """Each product starts `shift` columns after the one before."""
        count, height, _ = lefts.shape
        rights = right.as_strided(
            (count, depth, columns), (shift * right.stride(1), *right.stride())
        )
        torch.bmm(lefts, rights, out=result.as_strided((count, height, columns), (*strides, 1)))

    phases, shift = _STEP // math.gcd(width, _STEP), -width % _STEP
    middle, whole = (width - (phases - 1) * shift) // _STEP * _STEP, rows - rows % phases
    fill(left.expand(2, -1, -1), width - middle, middle, (middle, width))
    in_phases = left[:whole].view(-1, phases, depth).transpose(0, 1)
    fill(in_phases, middle, shift, (width + shift, phases * width))
    if whole < rows:
        torch.mm(left[whole:], right, out=result[whole:])
    return result


def _with_column(matrix: torch.Tensor, column: torch.Tensor) -> torch.Tensor:
    return torch.cat([matrix, torch.constant_pad_nd(column[:, None], (0, _STEP - 1))], 1)
