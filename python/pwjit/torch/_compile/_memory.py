"""Lets a kernel write a result over an input that nothing needs afterwards."""

import operator
from collections.abc import Collection, Iterator, Mapping, Sequence

import torch
from torch.fx import Node

from pwjit.torch._compile._axes import leaves
from pwjit.torch._compile._fusion import Flow, Step
from pwjit.torch._compile._launch import Launch
from pwjit.torch._compile._nodes import is_view, storages_of, tensor_of, writes
from pwjit.torch._compile._text import View


def reuse(
    steps: Sequence[Step], launches: Mapping[Step, Launch], flow: Flow, donated: Collection[Node]
) -> None:
    """`donated` are the graph's inputs that its caller has no more use for."""
    time = {node: number for number, step in enumerate(steps) for node in step.nodes}
    for step, launch in launches.items():
        views = [each for each in launch.text.inputs if isinstance(each, View)]
        spare = []
        for view in views:
            users = list(_users_of_memory(view.node, flow))
            is_last = all(_lets_go(x, flow) and time[x] <= time[step.nodes[0]] for x in users)
            is_read_once = sum(each.node in (view.node, *users) for each in views) == 1
            if is_last and is_read_once and _is_ours(view.node, flow, donated):
                spare.append(view)
        for output in launch.text.outputs:
            alike = [view for view in spare if _is_alike(view, output)]
            if alike and output.node in launch.made:
                spare.remove(alike[0])
                launch.reused[output.node] = alike[0].node


def _is_alike(first: View, second: View) -> bool:
    dtypes = tensor_of(first.node).dtype, tensor_of(second.node).dtype
    return bool(first.axes) and leaves(first.axes) == leaves(second.axes) and operator.eq(*dtypes)


def _is_aten(node: Node) -> bool:
    """Any other op may keep its operands and results, as a collective in progress does."""
    return isinstance(node.target, torch._ops.OpOverload) and node.target.namespace == "aten"


def _shares_memory(node: Node) -> bool:
    """With an operand."""
    shared = storages_of([node]) & storages_of(node.all_input_nodes)
    return bool(is_view(node) or writes(node) or shared)


def _is_ours(node: Node, flow: Flow, donated: Collection[Node]) -> bool:
    """Whether only the node and its users can reach its memory."""
    if tensor_of(node).is_conj() or tensor_of(node).is_neg():
        return False
    if node in flow.ops:
        return not flow.ops[node].destination
    return node in donated or (_is_aten(node) and not _shares_memory(node))


def _users_of_memory(node: Node, flow: Flow) -> Iterator[Node]:
    for user in flow.users[node]:
        yield user
        if writes(user) or (user not in flow.ops and _shares_memory(user)):
            yield from _users_of_memory(user, flow)


def _lets_go(user: Node, flow: Flow) -> bool:
    return not writes(user) and (user in flow.ops or _is_aten(user) or is_view(user))
