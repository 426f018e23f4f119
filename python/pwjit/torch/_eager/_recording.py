"""Records one call of an op as a graph of the ops that it decomposes into.

PyTorch's `make_fx` would do that too, but it patches modules for all threads while it runs.
"""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Graph, Node
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pwjit.torch._table._decompositions import EAGER_DECOMPOSITIONS
from pwjit.torch._table._formula import UncoveredError, first_line


def record(
    op: torch._ops.OpOverload, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Graph:
    """Its inputs are the call's tensors, in order. It returns a list that holds the op's result."""
    recorder = _Recorder()
    with FakeTensorMode():
        fakes, named = tree_map_only(torch.Tensor, recorder.take, (arguments, keywords))
        try:
            expected = op(*fakes, **named)
            with recorder:
                results = op(*fakes, **named)
        except Exception as error:
            raise UncoveredError(f"PyTorch refuses it: {first_line(error)}") from None
    if _kinds(results) != _kinds(expected):
        raise UncoveredError("its decomposition gives results of another dtype or shape")
    recorder.graph.output([recorder.nodes_of(results)])
    return recorder.graph


def _kinds(results: Any) -> Any:
    return [None if x is None else (x.dtype, x.shape) for x in tree_leaves(results)]


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        self._nodes: dict[int, Node] = {}  # by the identity of the tensor, which the node keeps

    def take(self, real: torch.Tensor) -> torch.Tensor:
        fake = torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device=real.device)
        self._note(self.graph.placeholder(f"x{len(self._nodes)}"), fake)
        return fake

    def nodes_of(self, values: Any) -> Any:
        return tree_map_only(torch.Tensor, lambda tensor: self._nodes[id(tensor)], values)

    def __torch_dispatch__(
        self, op: Any, types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        named = named or {}
        if op.namespace == "prim":  # a question about a tensor
            return op(*arguments, **named)
        with self:
            result = EAGER_DECOMPOSITIONS.get(op, op.decompose)(*arguments, **named)
        if result is NotImplemented:
            node = self.graph.call_function(op, *self.nodes_of((tuple(arguments), named)))
            result = op(*arguments, **named)
            self._note(node, result)
        return result

    def _note(self, node: Node, value: Any) -> None:
        node.meta["val"] = value
        self._nodes[id(value)] = node
        for place, item in enumerate(value if isinstance(value, tuple | list) else ()):
            self._note(self.graph.call_function(operator.getitem, (node, place)), item)
