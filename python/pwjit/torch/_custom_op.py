"""Any kernel's call as the operator `torch.ops.pwjit.call`, for whatever traces or dispatches.

The operator's first argument holds the kernel's whole text. So a graph that names it means the same
in any process, as PyTorch's caches and exported programs need.

Saved programs hold the operator's schema and that argument. So the schema never changes, a change
to the argument takes a new format number, and the old formats stay readable.
"""

import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from pwjit._adapters import library_of
from pwjit._kernel import RUN, Kernel, check_format, described_kernel
from pwjit._native import ABSENT, Error
from pwjit._values import DTYPE_NUMBERS, dtype_number, type_name
from pwjit.torch._autograd import TransformedCall, gradients, save_inputs, saved_inputs
from pwjit.torch._batching import call_on_batch
from pwjit.torch._inference import as_results, as_tuple, empty_results

_FORMAT = 1

# The kinds of input, by the letters that stand for them.
TENSOR, DEFAULT, _COMPLEX, _FLOAT = "t", "-", "c", "f"
SYMBOLIC = {"b": "B", _FLOAT: "F"}
_TYPES = (
    (TENSOR, (torch.Tensor,)),
    ("b", (bool,)),
    ("i", (int, torch.SymInt)),
    (_FLOAT, (float,)),
    ("B", (torch.SymBool,)),
    ("F", (torch.SymFloat,)),
    (_COMPLEX, (complex,)),
)

# torch.export saves no list of numbers that is empty, has complex ones or mixes these kinds. So
# each kind has a list or None, and a complex number is two floats. They are Scalars since `int`
# holds no uint64, and `float` and `bool` no symbol.
_LISTS = "tbifBF"
Operands = tuple[list[Any] | None, ...]

_NAME = "pwjit::call"
_library = torch.library.Library("pwjit", "FRAGMENT")
_library.define(
    "call(str call, Tensor[] tensors, Scalar[]? bools, Scalar[]? ints, Scalar[]? floats, "
    "Scalar[]? symbolic_bools, Scalar[]? symbolic_floats) -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides],
)
operator = torch.ops.pwjit.call.default


class _Call(NamedTuple):
    kernel: Kernel
    kinds: str  # a letter for each input
    options: dict[str, Any]


def encode(kernel: Kernel, kinds: str, options: dict[str, Any]) -> str:
    """The operator's first argument."""
    named = dict(options)
    if "dtype" in named:
        names = [list(DTYPE_NUMBERS)[dtype_number(each) - 1] for each in as_tuple(named["dtype"])]
        named["dtype"] = names if isinstance(named["dtype"], tuple) else names[0]
    return f"{_FORMAT} {kinds} {json.dumps(named, separators=(',', ':'))} {kernel._description}"


@functools.lru_cache(maxsize=1024)
def _decode(call: str) -> _Call:
    version, rest = call.split(" ", 1)
    check_format(int(version), _FORMAT)
    kinds, encoded, description = rest.split(" ", 2)
    options = json.loads(encoded)
    if isinstance(options.get("dtype"), list):
        options["dtype"] = tuple(options["dtype"])
    return _Call(described_kernel(description), kinds, options)


def kind_of(value: object) -> str | None:
    """How a tensor or a number is passed."""
    for kind, types in _TYPES:
        if isinstance(value, types):
            return kind
    return None


def pack(kinds: str, inputs: Sequence[Any]) -> Operands:
    lists: dict[str, list[Any]] = {kind: [] for kind in _LISTS}
    for kind, value in zip(kinds, inputs, strict=True):
        if kind == _COMPLEX:
            lists[_FLOAT] += [value.real, value.imag]
        elif kind != DEFAULT:
            lists[kind].append(value)
    return tuple([values or None for values in lists.values()])


def _unpack(kinds: str, operands: Operands) -> list[Any]:
    lists = {kind: iter(values or ()) for kind, values in zip(_LISTS, operands, strict=True)}

    def take(kind: str) -> Any:
        if kind == _COMPLEX:
            return complex(next(lists[_FLOAT]), next(lists[_FLOAT]))
        return ABSENT if kind == DEFAULT else next(lists[kind])

    return [take(kind) for kind in kinds]


def _by_input(kinds: str, of_tensors: Sequence[Any], otherwise: Any) -> list[Any]:
    rest = iter(of_tensors)
    return [next(rest) if kind == TENSOR else otherwise for kind in kinds]


def arguments_for(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]
) -> tuple[Any, ...]:
    kinds, values = "", []
    for name, value in zip(kernel._inputs, inputs, strict=True):
        if not isinstance(value, torch.Tensor) and getattr(value, "ndim", None) == 0:
            value = torch.tensor(value)
        kind = DEFAULT if value is ABSENT else kind_of(value)
        if kind is None:
            raise Error(f"input {name!r}: {type_name(value)} cannot be mixed with torch tensors")
        kinds += kind
        values.append(value)
    if TENSOR not in kinds:
        raise Error("a call that PyTorch traces or dispatches needs a tensor among its inputs")
    return encode(kernel, kinds, options), *pack(kinds, values)


def call_operator(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    return as_results(operator(*arguments_for(kernel, inputs, options)))


def call_transformed(call: str, *operands: Any) -> list[torch.Tensor]:
    """In place of the operator, whose autograd rule fails under torch.func and drops tangents."""
    kernel, kinds, options = _decode(call)
    return list(as_tuple(TransformedCall.apply((kernel, options, "K"), *_unpack(kinds, operands))))


def _run(call: str, tensors: list[torch.Tensor], *numbers: Any) -> list[torch.Tensor]:
    kernel, kinds, options = _decode(call)
    # A subclass that gets this far has had its say, through __torch_function__.
    plain = [x if library_of(type(x)) else x.as_subclass(torch.Tensor) for x in tensors]
    inputs = tuple(_unpack(kinds, (plain, *numbers)))
    return list(as_tuple(kernel._serve(inputs, options, "K", RUN)))


def _fake(call: str, *operands: Any) -> list[torch.Tensor]:
    kernel, kinds, options = _decode(call)
    return empty_results(kernel, _unpack(kinds, operands), options.get("dtype"))


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.call = _decode(inputs[0])
    save_inputs(ctx, _unpack(ctx.call.kinds, inputs[1:]))


def _backward(ctx: Any, output_gradients: list[torch.Tensor | None]) -> Any:
    kernel, kinds, _ = ctx.call
    are_wanted = _by_input(kinds, ctx.needs_input_grad[1], False)
    results = gradients(kernel, saved_inputs(ctx), are_wanted, output_gradients)
    of_tensors = [each for each, kind in zip(results, kinds, strict=True) if kind == TENSOR]
    return None, of_tensors, *[None] * (len(_LISTS) - 1)


def _vmap(info: Any, dimensions: Any, call: str, *operands: Any) -> Any:
    kernel, kinds, options = _decode(call)
    batched = _by_input(kinds, dimensions[1], None)
    run = functools.partial(call_operator, kernel, options=options)
    results = call_on_batch(kernel, _unpack(kinds, operands), batched, info.batch_size, run)
    return list(results), [0] * len(results)


_library.impl("call", _run, "CompositeExplicitAutograd")
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_autograd(_NAME, _backward, setup_context=_setup_context, lib=_library)
torch.library.register_vmap(_NAME, _vmap, lib=_library)
