"""torch.compile(model, backend="pwjit"). PyTorch finds `backend` through an entry point.

AOTAutograd traces the model and its gradients in aten ops, and _partition.py splits that into the
forward and backward graphs. Each then goes through:

    _simplify.py  drops views and copies that change nothing
    _nodes.py     finds the expression of each pointwise node
    _fusion.py    groups those nodes
    _program.py   writes the graph as a Python function, with one kernel for each group
    _layouts.py   gives the results of those kernels the strides that they have in eager
"""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from pwjit._adapters import library_of
from pwjit._native import Error
from pwjit._options import check_options
from pwjit.torch import _report
from pwjit.torch._compile import _contiguous, _fusion, _nodes, _partition, _program, _simplify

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
    # AOTAutograd takes wrapper subclasses apart, and passes the other kind on.
    has_subclasses = any(
        torch.is_tensor(x) and not library_of(type(x)) and not hasattr(x, "__tensor_flatten__")
        for x in example_inputs
    )
    _contiguous.mark(module)
    compile_as = functools.partial(_compile, options, has_subclasses)
    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=functools.partial(compile_as, "forward"),
        bw_compiler=functools.partial(compile_as, "backward"),
        inference_compiler=functools.partial(compile_as, "inference"),
        partition_fn=_partition.partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return compiled


def _compile(
    options: Mapping[str, Any],
    has_subclasses: bool,
    role: str,
    module: GraphModule,
    example_inputs: Sequence[Any],
) -> Callable[[list[Any]], Any]:
    options = dict(options)
    rounding = options.pop("rounding", None)  # Each op's expression says where it rounds.
    nodes = _simplify.simplified(module.graph)
    pointwise, reasons = _nodes.classify(nodes, rounding or "each_op")
    steps = _fusion.schedule(nodes, pointwise)
    groups = [step.nodes for step in steps if step.nodes[0] in pointwise]
    _report.graphs.append(
        _report.GraphRecord(
            f"{role} graph",
            Counter(_nodes.describe(group) for group in groups),
            Counter((str(node.target), reason) for node, reason in reasons.items()),
        )
    )
    return _program.write(module, steps, pointwise, options, has_subclasses)
