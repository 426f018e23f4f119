"""Gathers a graph's pointwise ops into groups, and orders the groups among the other ops.

Nodes are visited in order. Each joins the groups of its shape that make its operands, and then
those that read them, unless that would pass the operand limit or make a cycle: a path that leaves
the group and comes back. A set of nodes is an integer with one bit for each.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from pwjit._native import MAX_OPERANDS


class Pointwise(NamedTuple):
    """A node that a kernel can compute."""

    expression: str  # with "{0}" for the first operand, and so on
    operands: tuple[Any, ...]  # nodes and numbers
    space: Hashable  # its device and shape
    whole_operands: tuple[Node, ...]  # those that are not broadcast
    memory_format: torch.memory_format | None = None  # of its result, if not by the usual rule


class Step:
    """A group of pointwise nodes, or any other node alone."""

    def __init__(self, node: Node, position: int, needs: set[Node]) -> None:
        self.nodes = [node]
        self.needs = needs  # the nodes of other steps that must run first
        self.members = 1 << position
        self.ancestors = 0  # all that it depends on, and all that share a step with those

    def results(self) -> list[Node]:
        return _results(self.nodes)


def schedule(nodes: list[Node], pointwise: Mapping[Node, Pointwise]) -> list[Step]:
    """Steps that cover `nodes`, in an order in which they can run."""
    planner = _Planner(nodes, pointwise)
    for node, needs in _dependencies(nodes, pointwise):
        planner.add(node, needs)
    return planner.in_order()


def _results(nodes: list[Node]) -> list[Node]:
    inside = set(nodes)
    return [node for node in nodes if not inside.issuperset(node.users)]


def _dependencies(
    nodes: list[Node], pointwise: Mapping[Node, Pointwise]
) -> Iterator[tuple[Node, set[Node]]]:
    """Ops with effects, such as random draws, keep their order. Nothing passes one that writes."""
    last_effect: list[Node] = []
    since_write: list[Node] = []
    last_write: list[Node] = []
    for node in nodes:
        needs = {*node.all_input_nodes, *last_write}
        if node.op == "output" or writes(node):
            needs.update(since_write)
            since_write, last_write = [], [node]
        elif node.op == "call_function" and node not in pointwise and node.is_impure():
            needs.update(last_effect)
            last_effect = [node]
        since_write.append(node)
        yield node, needs


def writes(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def _is_tuple(node: Node) -> bool:
    return isinstance(node.meta["val"], tuple | list)


class _Planner:
    def __init__(self, nodes: list[Node], pointwise: Mapping[Node, Pointwise]) -> None:
        self._position = {node: position for position, node in enumerate(nodes)}
        self._pointwise = pointwise
        self._step_of: dict[Node, Step] = {}  # for the nodes visited so far, in their order
        self._readers: dict[Node, list[Node]] = defaultdict(list)

    def add(self, node: Node, needs: set[Node]) -> None:
        step = self._step_of[node] = Step(node, self._position[node], needs)
        for earlier in map(self._step_of.__getitem__, needs):
            step.ancestors |= earlier.ancestors | earlier.members
        if node not in self._pointwise:
            return
        operands = self._pointwise[node].whole_operands
        producers = sorted(operands, key=self._position.__getitem__, reverse=True)
        readers = [reader for operand in operands for reader in self._readers[operand][-1:]]
        for other in [*producers, *readers]:
            if self._can_merge(node, other):
                self._merge(self._step_of[other], self._step_of[node])
        for operand in operands:
            self._readers[operand].append(node)

    def _can_merge(self, node: Node, other: Node) -> bool:
        first, second = self._step_of[node], self._step_of[other]
        return (
            first is not second
            and other in self._pointwise
            and self._pointwise[other].space == self._pointwise[node].space
            and not self._has_indirect_path(first, second)
            and not self._has_indirect_path(second, first)
            and self._operand_count(first.nodes + second.nodes) <= MAX_OPERANDS
        )

    def _has_indirect_path(self, start: Step, end: Step) -> bool:
        between = {self._step_of[need] for need in end.needs} - {start}
        return any(step.ancestors & start.members for step in between)

    def _operand_count(self, nodes: list[Node]) -> int:
        """At most; a result stops being one if all that read it join the group later."""
        operands = [operand for node in nodes for operand in self._pointwise[node].operands]
        numbers = sum(not isinstance(operand, Node) for operand in operands)
        inputs = {operand for operand in operands if isinstance(operand, Node)}.difference(nodes)
        # Room is kept for the items of a tuple, since they must join the op that makes it.
        results = sum(
            len(set(node.users).difference(nodes)) if _is_tuple(node) else 1
            for node in _results(nodes)
        )
        return numbers + len(inputs) + results

    def _merge(self, kept: Step, absorbed: Step) -> None:
        kept.nodes = sorted(kept.nodes + absorbed.nodes, key=self._position.__getitem__)
        kept.needs = (kept.needs | absorbed.needs).difference(kept.nodes)
        kept.members |= absorbed.members
        kept.ancestors = (kept.ancestors | absorbed.ancestors) & ~kept.members
        self._step_of.update(dict.fromkeys(absorbed.nodes, kept))
        for node, step in reversed(self._step_of.items()):
            if node is kept.nodes[0]:
                break
            if step.ancestors & kept.members:
                step.ancestors |= kept.ancestors | kept.members

    def in_order(self) -> list[Step]:
        """As near to the graph's own order as may be, with a group where its last node stood."""
        steps = {self._position[step.nodes[-1]]: step for step in self._step_of.values()}
        waiting = {step: {self._step_of[need] for need in step.needs} for step in steps.values()}
        followers = defaultdict(list)
        for place, step in steps.items():
            for earlier in waiting[step]:
                followers[earlier].append(place)
        ready = sorted(place for place, step in steps.items() if not waiting[step])
        order = []
        while ready:
            order.append(steps[heapq.heappop(ready)])
            for place in followers[order[-1]]:
                waiting[steps[place]].remove(order[-1])
                if not waiting[steps[place]]:
                    heapq.heappush(ready, place)
        return order
