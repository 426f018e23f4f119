"""All that is known of one kernel's launch before the graph runs."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch.fx import Node

from pwjit import _native
from pwjit._inference import torch_rules
from pwjit._values import dtype_number
from pwjit.torch._compile import _layouts, _text
from pwjit.torch._compile._axes import Extent, leaves
from pwjit.torch._compile._fusion import Flow, Step
from pwjit.torch._compile._nodes import example, shape_of, strides_of, tensor_of
from pwjit.torch._compile._text import Blank, View
from pwjit.torch._table._formula import first_line, shared_kernel


class Launch:
    def __init__(self, step: Step, flow: Flow, options: Mapping[str, Any]) -> None:
        self.ops = {node: flow.ops[node] for node in step.nodes}
        self.space = leaves(step.space)
        self.results = flow.results(step.nodes)
        self.text = _text.write(self.ops, self.space, self.results)
        self.kernel = shared_kernel(self.text.source, **options)
        self.device = tensor_of(step.nodes[0]).device
        self.tensors = list({x.node: None for x in self.text.inputs if isinstance(x, View)})
        self.made = [node for node in self.results if not self.ops[node].destination]
        figures = [shape_of(node) + strides_of(node) for node in (*self.tensors, *self.results)]
        self.is_static = all(isinstance(figure, int) for each in figures for figure in each)
        self.layouts = _layouts.Layouts(self.ops, self.tensors, self.made, self.is_static)
        self.reused: dict[Node, Node] = {}  # for some results, the input whose memory they may take

    def example_operands(self, symbols: Mapping[Extent, int]) -> tuple[Any, ...]:
        """For `_native.compile`, on the guess that tracing was right about the inputs."""
        strides = {node: _example_strides(node) for node in self.tensors}
        key = strides.values() if self.is_static else map(_layouts.ranks, strides.values())
        strides |= zip(self.made, self.layouts[tuple(key)], strict=True)
        memories: dict[object, int] = {}

        def numbers(shape: Iterable[Extent]) -> tuple[int, ...]:
            return tuple(x if isinstance(x, int) else int(x.xreplace(symbols)) for x in shape)

        def describe(operand: Any) -> Any:
            if isinstance(operand, Blank):
                blank = dtype_number(torch.bool), numbers(operand.shape), (0,) * len(operand.shape)
                return blank, str(self.device), 1 << 30
            if not isinstance(operand, View):
                return example(operand)
            node = operand.node
            holder = self.reused.get(node, node)
            tensor = tensor_of(holder)
            is_new = holder in self.made
            memory = holder if is_new else tensor.untyped_storage()._cdata
            address = memories.setdefault(memory, len(memories) + 1) << 40
            address += 0 if is_new else example(tensor.storage_offset()) * tensor.itemsize
            layout = _layouts.example_shape(node), strides.get(node, _example_strides(node))
            view = torch.empty_strided(*layout, device="meta")
            view = view if operand.shape is None else view.view(numbers(operand.shape))
            view = view if operand.order is None else view.permute(operand.order)
            array = dtype_number(tensor.dtype), tuple(view.shape), view.stride()
            return array, str(tensor.device), address

        return tuple(map(describe, (*self.text.inputs, *self.text.outputs)))


def _example_strides(node: Node) -> _layouts.Strides:
    return tuple(map(example, tensor_of(node).stride()))


class Compiler(contextlib.ExitStack):
    """Compiles kernels side by side, while its caller goes on planning. No thread outlives it."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: dict[tuple[Any, ...], Callable[[], str]] = {}
        cpus = len(os.sched_getaffinity(0))
        self._pool = self.enter_context(ThreadPoolExecutor(cpus, "pwjit compile"))

    def start(self, launch: Launch, symbols: Mapping[Extent, int]) -> Callable[[], str]:
        """The function waits, and gives pwjit's reason if it refuses the kernel."""
        if launch.device.type not in ("cpu", "cuda"):
            return str
        kernel, operands = launch.kernel, launch.example_operands(symbols)
        job = kernel, torch_rules().parse(kernel), operands, len(launch.text.inputs)
        if job not in self._jobs:
            # A pool cannot start once the main thread has ended.
            is_pooled = threading.main_thread().is_alive()
            later = functools.cache(functools.partial(_refusal, job))
            self._jobs[job] = self._pool.submit(later).result if is_pooled else later
        return self._jobs[job]


def _refusal(job: tuple[Any, ...]) -> str:
    try:
        _native.compile(*job)
    except _native.Error as error:
        return first_line(error)
    return ""
