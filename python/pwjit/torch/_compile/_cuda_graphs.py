"""mode="reduce-overhead": replays a compiled function as a CUDA graph.

PyTorch's trees of graphs do the capturing, as they do for Inductor, so the rules are the same: a
call overwrites the results of the one before.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import cudagraph_trees
from torch._inductor.cudagraph_utils import get_placeholder_info
from torch._inductor.utils import count_tangents, get_first_incompatible_cudagraph_node
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from pwjit.torch._compile._nodes import storages_of, writes

Function = Callable[[list[Any]], Any]


class Capturer:
    """For the forward and backward graphs of one model."""

    def __init__(self) -> None:
        self._device: torch.device | None = None  # that of the forward graph, if it is captured

    def capture(self, function: Function, module: GraphModule, role: str) -> tuple[Function, str]:
        """The function to run instead, and why it is not a CUDA graph, if it is not."""
        values = tree_leaves([node.meta.get("val") for node in module.graph.nodes])
        devices = {value.device for value in values if torch.is_tensor(value)}
        if role == "backward" and not self._device:
            return function, "the forward graph is not one"
        if len(devices) != 1 or (device := devices.pop()).type != "cuda":
            return self._uncaptured(function, role), "its tensors are not all on one GPU"
        if node := get_first_incompatible_cudagraph_node(module):
            return self._uncaptured(function, role), f"{node.target} cannot be captured"
        self._device = device
        placeholders = module.graph.find_nodes(op="placeholder")
        written = storages_of(filter(writes, module.graph.nodes))
        metadata = torch._guards.TracingContext.get().fw_metadata
        make = functools.partial(
            cudagraph_trees.cudagraphify_impl,
            function,
            static_input_idxs=range(count_tangents(module))
            if role == "backward"
            else metadata.static_input_indices,
            device_index=device.index,
            is_backward=role == "backward",
            is_inference=role == "inference",
            stack_traces=[
                getattr(x, "stack_trace", None) for x in module.graph.output_node().args[0]
            ],
            placeholders=tuple(get_placeholder_info(module.graph)),
            mutated_input_idxs=tuple(
                i for i, x in enumerate(placeholders) if storages_of([x]) & written
            ),
        )
        captured: Function | None = None

        def replay(inputs: list[Any]) -> Any:
            nonlocal captured
            if not captured:  # Only real inputs show which are the numbers that it must key on.
                captured = make(inputs)
            return captured(inputs)

        return replay, ""

    def _uncaptured(self, function: Function, role: str) -> Function:
        """The forward graph's memory is held until the backward pass is known to have run."""
        if role != "backward" or not self._device:
            return function
        index = self._device.index

        def backward(inputs: list[Any]) -> Any:
            cudagraph_trees.get_manager(index).set_to_running_backward()
            return function(inputs)

        return backward
