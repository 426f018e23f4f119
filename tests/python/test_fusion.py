"""The grouping of a graph's nodes, on random graphs: it must be able to run, and be the largest."""

import random

import pytest
from torch.fx import Graph

from pwjit.torch._compile._fusion import Pointwise, schedule


def random_graph(seed):
    """Nodes are pointwise in one of two shapes, or not at all."""
    draw = random.Random(seed)
    graph, pointwise = Graph(), {}
    nodes = [graph.placeholder(f"x{i}") for i in range(3)]
    for _ in range(40):
        operands = tuple(draw.sample(nodes[-8:], draw.randint(1, 3)))
        nodes.append(graph.call_function(max, operands))
        nodes[-1].meta["val"] = None
        if space := draw.choice([None, "a", "a", "a", "a", "b"]):
            pointwise[nodes[-1]] = Pointwise("", operands, space, operands)
    graph.output([node for node in nodes if not node.users])
    return list(graph.nodes), pointwise


@pytest.mark.parametrize("first_seed", [0, 100])
def test_random_graphs(first_seed):
    for seed in range(first_seed, first_seed + 100):
        nodes, pointwise = random_graph(seed)
        steps = schedule(nodes, pointwise)
        order = [node for step in steps for node in step.nodes]
        assert sorted(order) == sorted(nodes)
        step_of = {node: step for step in steps for node in step.nodes}
        ancestors = {}
        for step in steps:
            sources = {source for node in step.nodes for source in node.all_input_nodes}
            parents = {step_of[source] for source in sources} - {step}
            ancestors[step] = parents.union(*(ancestors[parent] for parent in parents))
            spaces = [pointwise[node].space if node in pointwise else None for node in step.nodes]
            assert len(spaces) == 1 or set(spaces) in ({"a"}, {"b"})
            for parent in parents:
                if parent.nodes[0] in pointwise and pointwise[parent.nodes[0]].space == spaces[0]:
                    assert any(parent in ancestors[other] for other in parents), seed
