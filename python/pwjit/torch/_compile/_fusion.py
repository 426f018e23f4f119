"""Gathers a graph's ops into groups, and orders the groups among the other nodes.

Each op starts as a group of its own. Two groups merge if one reads a result of the other, or both
read one tensor, provided that one kernel can serve both and that it makes no cycle: a path that
leaves the group and comes back. Merges that save the most bytes are tried first. A set of nodes is
an integer with one bit for each.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from torch.fx import Node

from pwjit._native import MAX_OPERANDS, MAX_REDUCING_RANK
from pwjit.torch._compile._axes import Attempt, Axes, attempt, leaves
from pwjit.torch._compile._nodes import bytes_of, is_view, memory_of, tensor_of, writes
from pwjit.torch._compile._ops import Op, Read
from pwjit.torch._table import _aten

_LONG_WAIT = 8  # of PyTorch's ops
_LIGHT_BYTES = 1024


class Step:
    """A group of ops, or any other node alone."""

    def __init__(self, node: Node, position: int, needs: set[Node], op: Op | None) -> None:
        self.nodes = [node]
        self.space: Axes = op.frame if op else ()  # all that its kernel loops over
        self.needs = needs  # the nodes of other steps that must run first
        self.followers: list[Node] = []  # those that need one of its own
        self.members = 1 << position
        self.ancestors = 0  # all that it depends on, and all that share a step with those


class Flow:
    """Which nodes use which, given that ops read through views. Unused nodes are left out."""

    def __init__(self, nodes: Sequence[Node], ops: Mapping[Node, Op]) -> None:
        self.ops = ops
        self.sources: dict[Node, list[Node]] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in reversed(nodes):
            is_folded = node in ops or is_view(node) or any(user in ops for user in node.users)
            if self.users[node] or writes(node) or not is_folded or _has_effect(node):
                self.sources[node] = _sources(ops[node]) if node in ops else node.all_input_nodes
                for source in self.sources[node]:
                    self.users[source].append(node)
        self.nodes = [node for node in nodes if node in self.sources]

    def results(self, group: Sequence[Node]) -> list[Node]:
        inside = set(group)
        return [x for x in group if self.ops[x].destination or not inside.issuperset(self.users[x])]


def _has_effect(node: Node) -> bool:
    return bool(node.op != "get_attr" and node.is_impure())


def _sources(op: Op) -> list[Node]:
    values = [x.base if isinstance(x, Read) else x for x in (*op.operands, op.destination)]
    return list(dict.fromkeys(x for x in values if isinstance(x, Node)))


def schedule(flow: Flow) -> list[Step]:
    """Steps that cover the nodes, in an order in which they can run."""
    planner = _Planner(flow)
    for node, needs in _dependencies(flow):
        planner.add(node, needs)
    planner.merge()
    return planner.in_order()


def _dependencies(flow: Flow) -> Iterator[tuple[Node, set[Node]]]:
    """Ops with effects, such as random draws, keep their order, and so do a kernel's write and the
    other uses of that memory. Nothing passes a write of PyTorch's."""
    last_effect: list[Node] = []
    since_barrier: list[Node] = []
    last_barrier: list[Node] = []
    stores = [op.destination for op in flow.ops.values() if op.destination]
    uses: dict[int, list[Node]] = {storage: [] for storage in memory_of(stores)}
    for node in flow.nodes:
        op = flow.ops.get(node)
        needs = {*flow.sources[node], *last_barrier}
        if node.op == "output" or (writes(node) and not op):
            needs.update(since_barrier)
            since_barrier, last_barrier = [], [node]
        elif node.op == "call_function" and not op and node.is_impure():
            needs.update(last_effect)
            last_effect = [node]
        if uses and (op or not is_view(node)):
            written = memory_of([op.destination] if op and op.destination else [])
            for storage in memory_of(flow.sources[node]) & uses.keys():
                needs.update(x for x in uses[storage] if storage in written or writes(x))
                uses[storage].append(node)
        since_barrier.append(node)
        yield node, needs


class _Pair(NamedTuple):
    """Ops that gain from sharing a kernel."""

    first: Node
    second: Node
    links: tuple[tuple[Axes, Axes], ...] = ()  # the axes by which each reads a tensor of both


class _Planner:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._ops = flow.ops
        self._position = {node: position for position, node in enumerate(flow.nodes)}
        self._step_of: dict[Node, Step] = {}
        self._waits_for: dict[
            Node, set[Node]
        ] = {}  # what must be in memory before each op's kernel
        self._time: dict[Node, int] = {}  # how many of PyTorch's ops come before each node
        self._clock = 0

    def add(self, node: Node, needs: set[Node]) -> None:
        op = self._ops.get(node)
        step = self._step_of[node] = Step(node, self._position[node], needs, op)
        for earlier in map(self._step_of.__getitem__, needs):
            step.ancestors |= earlier.ancestors | earlier.members
            earlier.followers.append(node)
        self._time[node] = self._clock
        if not op:
            self._clock += node.op == "call_function" and not is_view(node)
            return
        stores = [need for need in needs if writes(need)]
        memory = memory_of(each.base for each in op.reads()) if stores else set()
        self._waits_for[node] = {store for store in stores if memory_of([store]) & memory}
        self._waits_for[node].update(read.base for read in op.reads() if read.is_stored)

    def merge(self) -> None:
        """A merge that is refused may be possible after another, so each is tried until none is."""
        edges = self._edges()
        for pairs in (edges, edges + self._siblings()):
            while len(rest := [pair for pair in pairs if not self._unite(*pair)]) < len(pairs):
                pairs = rest

    def _edges(self) -> list[_Pair]:
        """A value with one user need be neither written nor read."""

        def saving(pair: _Pair) -> tuple[int, int]:
            size = bytes_of([pair.first]) * (2 if len(self._flow.users[pair.first]) == 1 else 1)
            return size, self._position[pair.first] - self._position[pair.second]

        nodes = [node for node in self._flow.nodes if node in self._ops]
        pairs = (
            _Pair(x, node) for node in nodes for x in self._flow.sources[node] if x in self._ops
        )
        return sorted(pairs, key=saving, reverse=True)

    def _siblings(self) -> list[_Pair]:
        """Each op that reads all of a tensor, with the last before it that does."""
        pairs, last = [], dict[Node, tuple[Node, Read]]()
        for node in filter(self._ops.__contains__, self._flow.nodes):
            op = self._ops[node]
            for read in op.reads():
                if (
                    read.axes
                    and not read.is_stored
                    and len(leaves(read.axes)) == len(leaves(op.frame))
                ):
                    other, theirs = last.get(read.base, (node, read))
                    pairs.append(_Pair(other, node, ((theirs.axes, read.axes),)))
                    last[read.base] = node, read
        return pairs

    def _unite(self, other: Node, node: Node, links: Sequence[tuple[Axes, Axes]]) -> bool:
        """Whether they are now in one group."""
        first, second = self._step_of[other], self._step_of[node]
        if first is second:
            return True
        if (
            tensor_of(other).device != tensor_of(node).device
            or self._has_indirect_path(first, second)
            or self._has_indirect_path(second, first)
            or self._holds_memory(first, second)
            or self._holds_memory(second, first)
        ):
            return False
        nodes = sorted(first.nodes + second.nodes, key=self._position.__getitem__)
        if any(x in nodes for each in nodes for x in self._waits_for[each]):
            return False
        with attempt() as merging:
            if not self._align(merging, first, second, links):
                return False
            for large, small in [(first, second), (second, first)]:
                if self._may_hold(large, small, nodes) and self._fits(nodes, leaves(large.space)):
                    merging.keep()
                    self._merge(first, second, nodes, leaves(large.space))
                    return True
        return False

    def _holds_memory(self, early: Step, late: Step) -> bool:
        """Whether waiting for the late group would keep more tensors alive, for long. A gradient
        that is added up over all of a model's layers must not wait for the last of them."""
        if self._time[late.nodes[-1]] - self._time[early.nodes[-1]] <= _LONG_WAIT:
            return False
        if any(self._ops[node].destination for node in late.nodes):
            return False  # Tracing puts stores last, wherever they were.
        freed = [x for x in early.needs if x.op != "placeholder"]
        return bytes_of(freed) > bytes_of(self._flow.results(early.nodes))

    def _has_indirect_path(self, start: Step, end: Step) -> bool:
        between = {self._step_of[need] for need in end.needs} - {start}
        return any(step.ancestors & start.members for step in between)

    def _reads_from(self, reader: Step, maker: Step) -> list[Read]:
        reads = (read for node in reader.nodes for read in self._ops[node].reads())
        return [read for read in reads if self._step_of[read.base] is maker]

    def _align(
        self, merging: Attempt, first: Step, second: Step, links: Sequence[tuple[Axes, Axes]]
    ) -> bool:
        """Has each group read the other's values where they are made."""
        reads = self._reads_from(first, second) + self._reads_from(second, first)
        pairs = [*links, *((self._ops[read.base].axes, read.axes) for read in reads)]
        if not all(merging.unify(*pair) for pair in pairs):
            return False
        # A row's total may be used along a row of the same length, which can then be the same loop.
        ours, theirs = leaves(first.space), leaves(second.space)
        rest = tuple(x for x in ours if x not in theirs), tuple(x for x in theirs if x not in ours)
        if all(rest) and not merging.unify(*rest):
            return False
        spaces = leaves(first.space), leaves(second.space)
        return all(len(set(space)) == len(space) for space in spaces)

    def _may_hold(self, large: Step, small: Step, nodes: list[Node]) -> bool:
        """A group with fewer axes is computed once for each row, or else for every element."""
        outer, inner = set(leaves(large.space)), set(leaves(small.space))
        if not inner < outer:
            return inner == outer
        reductions = (self._ops[node].reduced for node in large.nodes)
        is_per_row = any(axes and inner.isdisjoint(leaves(axes)) for axes in reductions)
        if is_per_row and self._reads_from(small, large):
            return True
        ops = [self._ops[node] for node in small.nodes]
        return set(small.nodes).isdisjoint(self._flow.results(nodes)) and all(
            op.reduced is None and (is_per_row or op.name in _aten.CHEAP) for op in ops
        )

    def _fits(self, nodes: list[Node], space: Axes) -> bool:
        """Whether one kernel over that space can compute the nodes, and do it well."""
        ops = {node: self._ops[node] for node in nodes}
        results = self._flow.results(nodes)
        return (
            len(space) <= MAX_REDUCING_RANK // 2
            and all(_keeps_its_order(op, space) for op in ops.values())
            and _reads_inputs_once(ops, space)
            and _counts_fill_the_space(ops, results, space)
            and _operand_count(ops, results, space) <= MAX_OPERANDS
        )

    def _merge(self, kept: Step, absorbed: Step, nodes: list[Node], space: Axes) -> None:
        kept.nodes, kept.space = nodes, space
        kept.needs = (kept.needs | absorbed.needs).difference(nodes)
        kept.members |= absorbed.members
        kept.ancestors = (kept.ancestors | absorbed.ancestors) & ~kept.members
        self._step_of.update(dict.fromkeys(absorbed.nodes, kept))
        followers = kept.followers + absorbed.followers
        kept.followers = [node for node in followers if self._step_of[node] is not kept]
        pending, lineage = list(kept.followers), kept.ancestors | kept.members
        while pending:
            step = self._step_of[pending.pop()]
            if lineage & ~step.ancestors:
                step.ancestors |= lineage
                pending += step.followers

    def in_order(self) -> list[Step]:
        """As near to the graph's own order as may be, with a group where its last node stood.

        Groups that may share a launch, as those of an optimizer's parameters can, stay together.
        """
        steps = {self._position[step.nodes[-1]]: step for step in self._step_of.values()}
        waiting = {step: {self._step_of[need] for need in step.needs} for step in steps.values()}
        ready: list[int] = []
        batches: dict[Hashable, list[Step]] = defaultdict(list)  # of the steps that are ready

        def release(step: Step) -> None:
            batch = batches[self._kind(step)]
            batch.append(step)
            if len(batch) == 1:
                heapq.heappush(ready, self._position[step.nodes[-1]])

        for _, step in sorted(steps.items()):
            if not waiting[step]:
                release(step)
        order = []
        while ready:
            batch = batches.pop(self._kind(steps[heapq.heappop(ready)]))
            for step in sorted(batch, key=lambda step: len(leaves(step.space))):
                order.append(step)
                for follower in dict.fromkeys(self._step_of[node] for node in step.followers):
                    waiting[follower].remove(step)
                    if not waiting[follower]:
                        release(follower)
        return order

    def _kind(self, step: Step) -> Hashable:
        """The same for groups of the same ops, unless running one early would hold memory."""
        if step.nodes[0] not in self._ops:
            return step
        results = self._flow.results(step.nodes)
        temporary = [
            node
            for node in results
            if not self._ops[node].destination
            and all(x.op != "output" for x in self._flow.users[node])
        ]
        is_light = bytes_of(temporary) <= _LIGHT_BYTES
        return tuple(self._ops[node].expression for node in step.nodes) if is_light else step


def _keeps_its_order(op: Op, space: Axes) -> bool:
    """So that a sum has the same bits, and a draw the same value, whatever it is fused with."""
    if op.draws:
        return leaves(op.frame) == space
    row = leaves(op.reduced or ())
    return row == tuple(x for x in space if x in row) and (op.name != "gather" or len(row) < 2)


def _reads_inputs_once(ops: Mapping[Node, Op], space: Axes) -> bool:
    """Sums along rows and along columns go in one pass, unless the terms of one need the other's
    totals. For any other mixture, a kernel would compute everything again from its inputs."""
    rows = {leaves(op.reduced) for op in ops.values() if op.reduced}
    if len(rows) != 2:
        return len(rows) < 2
    behind: dict[Node, set[Axes]] = {}  # the reductions that each node depends on
    for node, op in ops.items():
        behind[node] = set().union(*(behind.get(read.base, ()) for read in op.reads()))
        if op.reduced:
            if behind[node] - {leaves(op.reduced)} and len(leaves(op.frame)) == len(space):
                return False
            behind[node].add(leaves(op.reduced))
    first, second = rows
    return set(first).isdisjoint(second)


def _counts_fill_the_space(ops: Mapping[Node, Op], results: list[Node], space: Axes) -> bool:
    """In a kernel that reduces or looks up, `index` has the shape of the whole space, and so has
    all that is computed from it. That must be right wherever it is reduced or returned."""
    if not any(op.needs_shapes() for op in ops.values()):
        return True
    spread = set()
    for node, op in ops.items():
        if op.counts or any(read.base in spread for read in op.reads()):
            if (op.reduced is not None or node in results) and len(leaves(op.frame)) < len(space):
                return False
            if op.reduced is None:
                spread.add(node)
    return True


def _operand_count(ops: Mapping[Node, Op], results: list[Node], space: Axes) -> int:
    """At most; a result stops being one if all that read it join the group later."""
    operands = [operand for op in ops.values() for operand in op.operands]
    numbers = sum(not isinstance(operand, Read) for operand in operands)
    reads = {
        (x.base, leaves(x.axes)) for x in operands if isinstance(x, Read) and x.base not in ops
    }
    count = numbers + len(reads) + len(results)
    if any(op.counts or op.draws for op in ops.values()):
        count += len(space)
    reductions = [op for op in ops.values() if op.reduced is not None]
    if any(op.helper or op.needs_shapes() for op in ops.values()):  # Blanks give values shapes.
        frames = [op.frame for op in ops.values() if op.helper or op.needs_shapes()]
        shapes = [(), space, *frames, *(ops[x].axes for x in results)]
        count += len({frozenset(leaves(axes)) for axes in shapes})
    return count + sum(3 if op.name in ("sum", "mean", "amax") else 6 for op in reductions)
