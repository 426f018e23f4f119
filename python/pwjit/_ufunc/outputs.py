"""The option `where`, and None among `out`."""

import ast
import importlib
from collections.abc import Sequence
from typing import Any

from pwjit._adapters import library_of
from pwjit._foreign import convert, outermost_container, outs_in
from pwjit._frontend import rewrite
from pwjit._frontend.listing import Listing
from pwjit._inference import Outputs, Shape, check_casts, infer_call
from pwjit._kernel import Kernel
from pwjit._native import ABSENT, RUN, KernelTypeError, KernelValueError
from pwjit._values import dtype_name, is_instance


def _check_count(outs: Sequence[Any], count: int) -> None:
    if len(outs) != count:
        raise KernelValueError(f"out must have one entry for each of the kernel's {count} outputs")


def _infer(kernel: Kernel, inputs: Sequence[Any], outs: Sequence[Any]) -> Outputs:
    outputs = infer_call(kernel, inputs, outs)
    _check_count(outs, len(outputs.dtypes))
    return outputs


def _empty_beside(like: Any, shape: Shape, dtype: str) -> Any:
    if is_instance(like, "torch", "Tensor"):
        torch = importlib.import_module("torch")
        if like.shape == shape:
            return torch.empty_like(like, dtype=getattr(torch, dtype))
        return like.new_empty(shape, dtype=getattr(torch, dtype))
    library = library_of(type(like))
    if library not in ("numpy", "cupy"):
        raise KernelTypeError("out: JAX arrays are immutable")
    descriptor = importlib.import_module("pwjit._adapters.numpy").dtype_named(dtype)
    if library == "numpy":
        return importlib.import_module(library).empty_like(
            like, descriptor, subok=False, shape=shape
        )
    with like.device:
        return importlib.import_module(library).empty_like(like, descriptor, shape=shape)


def serve_incomplete(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], order: str, format: int
) -> Any:
    """A call with None among `out`, which stands for a new array."""
    outs = options["out"]
    like = next((out for out in outs if out is not None), None)
    if like is None:
        results = kernel._serve(tuple(inputs), options | {"out": None}, order, format)
        if format == RUN:
            _check_count(outs, len(outs_in(results)))
        return results
    if outermost_container(inputs):
        raise KernelTypeError(
            "out may hold None only in a call on plain arrays; pass np.asarray(x)"
        )
    inputs = tuple(map(convert, kernel._inputs, inputs))
    outputs = _infer(kernel, inputs, outs)
    have_own_shapes = outputs.reduces or kernel._sums
    outs = tuple(
        _empty_beside(like, layout.shape if have_own_shapes else like.shape, dtype)
        if out is None
        else out
        for out, layout, dtype in zip(outs, outputs.layouts, outputs.dtypes, strict=True)
    )
    return kernel._serve(inputs, options | {"out": outs}, order, format)


def masked_call(
    kernel: Kernel, inputs: Sequence[Any], mask: Any, options: dict[str, Any]
) -> tuple[Kernel, tuple[Any, ...]]:
    """A kernel and its inputs, for a call that leaves `out` as it is where the mask is false."""
    outs = outs_in(options.get("out"))
    if not outs or any(out is None for out in outs):
        raise KernelTypeError(
            "where= needs an out for every output, to keep its other elements; or write "
            "`... if mask else fill` in the kernel"
        )
    if type(mask) is not bool and dtype_name(getattr(mask, "dtype", None)) != "bool":
        raise KernelTypeError("where must be a bool or an array of bools; pass mask != 0")
    outputs = _infer(kernel, inputs, outs)
    if outputs.reduces or kernel._derivations:
        raise KernelTypeError(
            "where= is not for a gradient, or a kernel that reduces, looks up or shifts; pass the "
            "mask as an input, and write where(mask, ...) in the kernel"
        )
    stored = [dtype_name(out.dtype) for out in outs]
    if all(stored):  # if not, the call refuses them
        check_casts(outputs.dtypes, [*map(str, stored)], options.get("casting"))
    given = {name: x for name, x in zip(kernel._inputs, inputs, strict=True) if x is not ABSENT}
    key = "masked", tuple(given), outputs.dtypes
    if key not in kernel._memo:
        kernel._memo[key] = _masked(kernel, tuple(given), outputs.dtypes)
    return kernel._memo[key], (*given.values(), mask, *outs)


def _masked(kernel: Kernel, inputs: tuple[str, ...], dtypes: tuple[str, ...]) -> Kernel:
    """Takes those inputs, the mask, and the old value of each output.

    The kernel's own code stands in a branch, so that an element that is left out cannot fail.
    """
    listing, own = kernel._listing(), kernel._unused_prefix("masked_")
    statements = ast.parse(listing.text).body
    expressions = [
        node
        for node in statements
        if isinstance(node, ast.Expr) and not isinstance(getattr(node.value, "value", None), str)
    ]
    if expressions:
        returned: list[ast.expr | None] = [expressions[-1].value]
        callee, parameters, decorators = f"{own}expression", list(inputs), []
        spans = listing.cut(0, rewrite.start(listing, expressions[-1]))
        spans += rewrite.expression(listing, expressions[-1], callee, parameters, lambda *_: None)
    else:
        entry = [
            node
            for node in statements
            if isinstance(node, ast.FunctionDef)
            and not any("derivative(" in ast.unparse(each) for each in node.decorator_list)
        ][-1]
        returned = [node.value for node in ast.walk(entry) if isinstance(node, ast.Return)]
        bound = dict(kernel._options.constants)
        callee, spans = entry.name, list(listing.spans)
        parameters = [x for x in rewrite.parameter_names(entry) if x in inputs or x in bound]
        decorators = [text for x in entry.decorator_list if "kernel(" in (text := ast.unparse(x))]

    olds, news = ([f"{own}{kind}{i}" for i in range(len(dtypes))] for kind in ("old", "new"))
    # A result is rounded to its own dtype first, but a Python float must reach a float64 whole.
    results = [
        new if dtype in ("float32", "complex64") else f"pwjit.{dtype}({new})"
        for new, dtype in zip(news, dtypes, strict=True)
    ]
    stored = (f"pwjit.cast({x}, {old}.dtype)" for x, old in zip(results, olds, strict=True))
    targets = ", ".join(news) + "," * any(isinstance(x, ast.Tuple) for x in returned)
    lines = [
        *(f"@{each}" for each in decorators),
        f"def {own}kernel({', '.join([*parameters, f'{own}mask', *olds])}):",
        f"    if {own}mask:",
        f"        {targets} = {callee}({', '.join(f'{x}={x}' for x in parameters)})",
        f"        return {', '.join(stored)}",
        f"    return {', '.join(olds)}",
    ]
    spans.append(listing.new_span(0, "\n"))
    spans += [listing.new_span(0, f"{line}\n") for line in lines]
    return Kernel(Listing(spans), kernel._options)
