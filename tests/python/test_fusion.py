"""The grouping of a graph's nodes, on random graphs: it must be able to run, and be the largest."""

import random

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from pwjit.torch._compile._axes import Axis, attempt, leaves
from pwjit.torch._compile._fusion import Flow, schedule
from pwjit.torch._compile._ops import classify


def random_graph(seed):
    """Kernels have no matrix product. There are few enough of those that no group waits long."""
    draw = random.Random(seed)
    products = draw.sample(range(30), 7)

    def function(*values):
        values = list(values)
        for place in range(30):
            a, b = draw.sample(values[-8:], 2)
            values.append(a @ b if place in products else draw.choice([a + b, a.sin()]))
        return values[3::2]

    graph = make_fx(function, tracing_mode="fake")(*torch.ones(3, 2, 2)).graph
    graph.eliminate_dead_code()
    return list(graph.nodes)


def test_random_graphs():
    for seed in range(40):
        nodes = random_graph(seed)
        ops, _ = classify(nodes, (), {})
        steps = schedule(Flow(nodes, ops))
        assert sorted(node for step in steps for node in step.nodes) == sorted(nodes)
        step_of = {node: step for step in steps for node in step.nodes}
        ancestors = {}
        for step in steps:
            sources = {source for node in step.nodes for source in node.all_input_nodes}
            parents = {step_of[source] for source in sources} - {step}
            ancestors[step] = parents.union(*(ancestors[parent] for parent in parents))
            assert len(step.nodes) == 1 or all(node in ops for node in step.nodes)
            for parent in parents:
                if parent.nodes[0] in ops and step.nodes[0] in ops:
                    assert any(parent in ancestors[other] for other in parents), seed


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [((6, 4), (2, 12), [2, 3, 4]), ((24,), (2, 3, 4), [2, 3, 4]), ((2, 3), (3, 2), None)],
)
def test_axes_are_split_until_they_agree(first, second, common):
    ours, theirs = tuple(map(Axis, first)), tuple(map(Axis, second))
    with attempt() as trying:
        assert trying.unify(ours, theirs) == bool(common)
        if common:
            assert leaves(ours) == leaves(theirs)
            assert [axis.extent for axis in leaves(ours)] == common
    assert (leaves(ours), leaves(theirs)) == (ours, theirs)
