"""Any kernel's call as the operator `torch.ops.pwjit.call`, for whatever traces or dispatches.

The operator's first argument holds the kernel's whole text. So a graph that names it means the same
in any process, as PyTorch's caches and exported programs need.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from pwjit._adapters import library_of
from pwjit._kernel import RUN, Kernel, described_kernel
from pwjit._native import ABSENT, Error
from pwjit._values import DTYPE_NUMBERS, dtype_number, type_name
from pwjit.torch._autograd import gradients, save_inputs, saved_inputs
from pwjit.torch._batching import call_on_batch
from pwjit.torch._inference import as_results, as_tuple, empty_results

TENSOR, SCALAR, DEFAULT = "t", "s", "-"  # how an input is passed
SCALAR_TYPES = (bool, int, float, complex, torch.SymBool, torch.SymInt, torch.SymFloat)

_NAME = "pwjit::call"
_library = torch.library.Library("pwjit", "FRAGMENT")
_library.define(
    "call(str call, Tensor[] tensors, Scalar[] scalars) -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides],
)
operator = torch.ops.pwjit.call.default


class _Call(NamedTuple):
    kernel: Kernel
    kinds: str  # a letter for each input
    options: dict[str, Any]

    def merge(self, tensors: Sequence[Any], scalars: Sequence[Any], default: Any) -> list[Any]:
        lists = {TENSOR: iter(tensors), SCALAR: iter(scalars)}
        return [default if kind == DEFAULT else next(lists[kind]) for kind in self.kinds]


def encode(kernel: Kernel, kinds: str, options: dict[str, Any]) -> str:
    """The operator's first argument."""
    named = dict(options)
    if "dtype" in named:
        names = [list(DTYPE_NUMBERS)[dtype_number(each) - 1] for each in as_tuple(named["dtype"])]
        named["dtype"] = names if isinstance(named["dtype"], tuple) else names[0]
    return f"{kinds} {json.dumps(named, separators=(',', ':'))} {kernel._description}"


@functools.lru_cache(maxsize=1024)
def _decode(call: str) -> _Call:
    kinds, encoded, description = call.split(" ", 2)
    options = json.loads(encoded)
    if isinstance(options.get("dtype"), list):
        options["dtype"] = tuple(options["dtype"])
    return _Call(described_kernel(description), kinds, options)


def arguments_for(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]
) -> tuple[str, list[Any], list[Any]]:
    kinds, tensors, scalars = "", [], []
    for name, value in zip(kernel._inputs, inputs, strict=True):
        if value is ABSENT:
            kinds += DEFAULT
        elif type(value) in SCALAR_TYPES:
            kinds += SCALAR
            scalars.append(value)
        elif isinstance(value, torch.Tensor) or getattr(value, "ndim", None) == 0:
            kinds += TENSOR
            tensors.append(value if isinstance(value, torch.Tensor) else torch.tensor(value))
        else:
            raise Error(f"input {name!r}: {type_name(value)} cannot be mixed with torch tensors")
    return encode(kernel, kinds, options), tensors, scalars


def call_operator(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    return as_results(operator(*arguments_for(kernel, inputs, options)))


def _run(call: str, tensors: list[torch.Tensor], scalars: list[Any]) -> list[torch.Tensor]:
    decoded = _decode(call)
    # A subclass that gets this far has had its say, through __torch_function__.
    plain = [x if library_of(type(x)) else x.as_subclass(torch.Tensor) for x in tensors]
    inputs = tuple(decoded.merge(plain, scalars, ABSENT))
    return list(as_tuple(decoded.kernel._serve(inputs, decoded.options, "K", RUN)))


def _fake(call: str, tensors: list[torch.Tensor], scalars: list[Any]) -> list[torch.Tensor]:
    decoded = _decode(call)
    inputs = decoded.merge(tensors, scalars, ABSENT)
    return empty_results(decoded.kernel, inputs, decoded.options.get("dtype"))


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.call = _decode(inputs[0])
    save_inputs(ctx, ctx.call.merge(inputs[1], inputs[2], ABSENT))
    ctx.scalar_count = len(inputs[2])


def _backward(ctx: Any, output_gradients: list[torch.Tensor | None]) -> Any:
    call: _Call = ctx.call
    are_wanted = call.merge(ctx.needs_input_grad[1], [False] * ctx.scalar_count, False)
    results = gradients(call.kernel, saved_inputs(ctx), are_wanted, output_gradients)
    of_tensors = [each for each, kind in zip(results, call.kinds, strict=True) if kind == TENSOR]
    return None, of_tensors, None if ctx.scalar_count else []


def _vmap(
    info: Any, dimensions: Any, call: str, tensors: list[torch.Tensor], scalars: list[Any]
) -> Any:
    decoded = _decode(call)
    inputs = decoded.merge(tensors, scalars, ABSENT)
    batched = decoded.merge(dimensions[1], [None] * len(scalars), None)
    run = functools.partial(call_operator, decoded.kernel, options=decoded.options)
    results = call_on_batch(decoded.kernel, inputs, batched, info.batch_size, run)
    return list(results), [0] * len(results)


_library.impl("call", _run, "CompositeExplicitAutograd")
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_autograd(_NAME, _backward, setup_context=_setup_context, lib=_library)
torch.library.register_vmap(_NAME, _vmap, lib=_library)
