"""torch.compile(model, backend="pwjit"). PyTorch finds `backend` through an entry point.

AOTAutograd traces the model and its gradients in aten ops, with the decompositions of
_table/_decompositions.py. _partition.py splits that into the forward and backward graphs, and
_graph.py compiles each.
"""

import contextlib
import functools
import gc
import importlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import Graph, GraphModule
from torch.fx._lazy_graph_module import _use_lazy_graph_module

from pwjit._adapters import library_of
from pwjit._native import Error
from pwjit._options import check_choice, check_options
from pwjit.torch import _report
from pwjit.torch._compile import _attention, _contiguous, _graph, _partition, _program
from pwjit.torch._compile._launch import Compiler
from pwjit.torch._compile._nodes import bytes_of, storages_of
from pwjit.torch._table._decompositions import DECOMPOSITIONS, LIST_DECOMPOSITIONS

_OPTIONS = ("math", "rounding", "dropout")


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    options = dict(options or {})
    capturer = None
    if check_choice("mode", mode or "default", ("default", "reduce-overhead")):
        capturer = importlib.import_module("pwjit.torch._compile._cuda_graphs").Capturer()
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise Error(f"the pwjit backend's options are {', '.join(_OPTIONS)}; not {unknown[0]!r}")
    decompositions = DECOMPOSITIONS | LIST_DECOMPOSITIONS
    keeps_draws = bool(check_choice("dropout", options.pop("dropout", "fused"), ("fused", "eager")))
    if keeps_draws:
        del decompositions[torch.ops.aten.native_dropout.default]
    check_options(options)
    # AOTAutograd takes wrapper subclasses apart, and passes the other kind on.
    has_subclasses = any(
        torch.is_tensor(x) and not library_of(type(x)) and not hasattr(x, "__tensor_flatten__")
        for x in example_inputs
    )
    _contiguous.mark(module)
    for part in (x for x in module.modules() if isinstance(x, GraphModule)):  # checkpoints too
        _attention.mark(part, keeps_draws)
        part.recompile()
    stages = _Stages(options, has_subclasses, capturer)
    # Nothing runs the Python code of AOTAutograd's graphs, so it need not be written.
    with _use_lazy_graph_module(True), _without_garbage_collection():
        compiled: Callable[..., Any] = aot_autograd(
            fw_compiler=functools.partial(stages.compile, "forward"),
            bw_compiler=functools.partial(stages.compile, "backward"),
            inference_compiler=functools.partial(stages.compile, "inference"),
            partition_fn=stages.partition,
            decompositions=decompositions,
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    return compiled


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Tracing keeps most of what it makes, and each full collection walks all of PyTorch."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Stages:
    """What AOTAutograd calls for one of Dynamo's graphs.

    It asks for the backward graph only in the first backward pass. That graph is planned while the
    forward graph's kernels compile, and the plan is used if the request is as foreseen.
    """

    def __init__(self, options: Mapping[str, Any], has_subclasses: bool, capturer: Any) -> None:
        self._options = options
        self._has_subclasses = has_subclasses
        self._capturer = capturer
        self._backward: GraphModule | None = None
        self._foreseen: dict[Hashable, _graph.Plan] = {}

    def partition(self, joint: GraphModule, inputs: Any, **options: Any) -> tuple[Any, Any]:
        forward, self._backward = _partition.partition(joint, inputs, **options)
        return forward, self._backward

    def compile(
        self, role: str, module: GraphModule, example_inputs: Sequence[Any]
    ) -> Callable[[list[Any]], Any]:
        plan = (self._plan_backward if role == "backward" else self._plan_forward)(module.graph)
        function, title = _program.write(plan, module, self._has_subclasses), f"{role} graph"
        if self._capturer:
            function, reason = self._capturer.capture(function, module, role)
            title += f" (no CUDA graph, since {reason})" if reason else " (a CUDA graph)"
        _report.graphs.append(_record(title, plan))
        function._boxed_call = True  # type: ignore[attr-defined]
        return function

    def _plan_forward(self, graph: Graph) -> _graph.Plan:
        backward, self._backward = self._backward, None
        with Compiler() as compiler:
            draft = _graph.Draft(graph, self._options, (), compiler)
            if backward is not None:
                donated = _donated(backward.graph)
                later = _graph.Draft(backward.graph, self._options, donated, compiler)
                self._foreseen = {(_outline(backward.graph), donated): later.finish()}
            return draft.finish()

    def _plan_backward(self, graph: Graph) -> _graph.Plan:
        foreseen, self._foreseen, donated = self._foreseen, {}, _donated(graph)
        plan = foreseen.get((_outline(graph), donated))
        return plan or _graph.plan(graph, self._options, donated)


def _outline(graph: Graph) -> Hashable:
    return tuple((node.name, node.target) for node in graph.nodes)


def _donated(graph: Graph) -> tuple[int, ...]:
    """The saved tensors that only this backward pass can reach. Autograd then runs it only once."""
    metadata = getattr(torch._guards.TracingContext.try_get(), "fw_metadata", None)
    inputs = graph.find_nodes(op="placeholder")
    counts = Counter(storage for node in inputs for storage in storages_of([node]))
    places = getattr(metadata, "bw_donated_idxs", None) or ()
    return tuple(i for i in places if all(counts[x] == 1 for x in storages_of([inputs[i]])))


def _record(title: str, plan: _graph.Plan) -> _report.GraphRecord:
    record = _report.GraphRecord(title, Counter(), Counter(), Counter())
    for launch in plan.launches.values():
        names = " ".join(op.name for op in launch.ops.values())
        record.fused[f"{[axis.extent for axis in launch.space]}: {names}"] += 1
    for node, reason in plan.left.items():
        record.left[str(node.target), reason] += 1
        record.traffic[str(node.target), reason] += bytes_of([node, *node.all_input_nodes])
    return record
