"""torch.compile(model, backend="pwjit"). PyTorch finds `backend` through an entry point.

AOTAutograd traces the forward and backward graphs in aten ops, and each then goes through:

    _views.py     drops views that change nothing
    _nodes.py     finds the expression of each pointwise node
    _fusion.py    groups those nodes
    _program.py   writes the graph as a Python function, with one kernel for each group
"""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule

from pwjit._native import Error
from pwjit._options import check_options
from pwjit.torch import _fusion, _nodes, _program, _report, _views

_OPTIONS = ("math", "rounding")


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    options = dict(options or {})
    if mode is not None:
        raise Error(f"the pwjit backend has no modes, such as {mode!r}")
    if unknown := [name for name in options if name not in _OPTIONS]:
        raise Error(f"the pwjit backend's options are {' and '.join(_OPTIONS)}, not {unknown[0]!r}")
    check_options(options)
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=functools.partial(_compile, "forward", options),
        bw_compiler=functools.partial(_compile, "backward", options),
        inference_compiler=functools.partial(_compile, "inference", options),
        # The backward graph recomputes pointwise results, which then need never be stored.
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return compiled


def _compile(
    role: str, options: Mapping[str, Any], module: GraphModule, example_inputs: Sequence[Any]
) -> Callable[[list[Any]], Any]:
    nodes = _views.simplified(module.graph)
    pointwise, reasons = _nodes.classify(nodes)
    steps = _fusion.schedule(nodes, pointwise)
    groups = [step.nodes for step in steps if step.nodes[0] in pointwise]
    _report.graphs.append(
        _report.GraphRecord(
            f"{role} graph",
            Counter(_nodes.describe(group) for group in groups),
            Counter((str(node.target), reason) for node, reason in reasons.items()),
        )
    )
    return _program.write(module, steps, pointwise, options)
