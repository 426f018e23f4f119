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
from pwjit._adapters.torch import ignoring_modes
from pwjit._kernel import Kernel, check_format, described_kernel
from pwjit._native import ABSENT, CALL_OPTIONS, RUN, KernelTypeError
from pwjit._values import DTYPE_NUMBERS, dtype_number, type_name
from pwjit.torch._kernels._autograd import is_recorded, may_record, record_operator, refuse_out
from pwjit.torch._kernels._batching import call_on_batch, check_randomness
from pwjit.torch._kernels._fake import empty_outs, empty_results
from pwjit.torch._kernels._inference import as_results, as_tuple, is_sharded

_FORMAT = 2  # which adds the kind OUT, and the options "numbers", "order" and "shard"

# The kinds of operand, by the letters that stand for them. The operator changes no tensor: those of
# the kind OUT follow the inputs, and it returns a new tensor like each, for the caller to copy.
TENSOR, OUT, DEFAULT, _COMPLEX, _FLOAT = "t", "o", "-", "c", "f"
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


class Call(NamedTuple):
    kernel: Kernel
    kinds: str  # a letter for each operand
    options: dict[str, Any]
    numbers: Operands  # if there are any, they take the place of the operator's own lists


def encode(kernel: Kernel, kinds: str, options: dict[str, Any]) -> str:
    """The operator's first argument."""
    named = dict(options)
    if "dtype" in named:
        names = [list(DTYPE_NUMBERS)[dtype_number(each) - 1] for each in as_tuple(named["dtype"])]
        named["dtype"] = names if isinstance(named["dtype"], tuple) else names[0]
    return f"{_FORMAT} {kinds} {json.dumps(named, separators=(',', ':'))} {kernel._description}"


@functools.lru_cache(maxsize=1024)
def decode(call: str) -> Call:
    version, rest = call.split(" ", 1)
    check_format(int(version), _FORMAT)
    kinds, encoded, description = rest.split(" ", 2)
    options = json.loads(encoded)
    if isinstance(options.get("dtype"), list):
        options["dtype"] = tuple(options["dtype"])
    if "shard" in options:
        options["shard"] = tuple(map(tuple, options["shard"]))
    numbers = tuple(options.pop("numbers", ()))
    return Call(described_kernel(description), kinds, options, numbers)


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
            lists[TENSOR if kind == OUT else kind].append(value)
    return tuple([values or None for values in lists.values()])


def _unpack(call: Call, tensors: list[Any] | None, *numbers: list[Any] | None) -> list[Any]:
    pairs = zip(_LISTS, (tensors, *(call.numbers or numbers)), strict=True)
    lists = {kind: iter(values or ()) for kind, values in pairs}

    def take(kind: str) -> Any:
        if kind == _COMPLEX:
            return complex(next(lists[_FLOAT]), next(lists[_FLOAT]))
        return ABSENT if kind == DEFAULT else next(lists[TENSOR if kind == OUT else kind])

    return [take(kind) for kind in call.kinds]


def _split(kinds: str, values: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The inputs and the outs."""
    count = len(kinds.rstrip(OUT))
    return tuple(values[:count]), tuple(values[count:])


def as_operand(value: Any) -> Any:
    """A NumPy scalar keeps its dtype by becoming a 0-d tensor."""
    is_numpy_scalar = library_of(type(value)) == "numpy" and not value.ndim
    return torch.tensor(value, device="cpu") if is_numpy_scalar else value


def arguments_for(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], outs: Sequence[Any] = ()
) -> tuple[Any, ...]:
    kinds, values = "", [*map(as_operand, inputs), *outs]
    for name, value in zip(kernel._inputs, values, strict=False):
        kind = DEFAULT if value is ABSENT else kind_of(value)
        if kind is None:
            raise KernelTypeError(
                f"input {name!r}: {type_name(value)} cannot be mixed with torch tensors"
            )
        kinds += kind
    for out in outs:
        if not isinstance(out, torch.Tensor):
            raise KernelTypeError(f"out: {type_name(out)} cannot be mixed with torch tensors")
        kinds += OUT
    if TENSOR not in kinds and not outs:
        raise KernelTypeError(
            "a call that PyTorch traces or dispatches needs a tensor as an input or as out"
        )
    tensors, *numbers = pack(kinds, values)
    if any(numbers) and torch.jit.is_tracing():  # TorchScript cannot trace a list of Scalars
        options, numbers = options | {"numbers": numbers}, [None] * len(numbers)
    return encode(kernel, kinds, options), tensors, *numbers


def copy_into(outs: Sequence[torch.Tensor], results: Sequence[torch.Tensor]) -> Any:
    return as_results([out.copy_(results[i]) for i, out in enumerate(outs)])


def call_operator(
    kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any], outs: Sequence[Any] = ()
) -> Any:
    results = operator(*arguments_for(kernel, inputs, options, outs))
    return copy_into(outs, results) if outs else as_results(results)


def _serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> list[torch.Tensor]:
    """An ordinary call, under the operator's options."""
    keywords = {name: options[name] for name in CALL_OPTIONS if name in options}
    shard = [options["shard"]] if "shard" in options else []
    results = kernel._serve(tuple(inputs), keywords, options.get("order", "K"), RUN, *shard)
    return list(as_tuple(results))


def _run(call: str, tensors: list[torch.Tensor], *numbers: Any) -> list[torch.Tensor]:
    kernel, kinds, options, _ = decoded = decode(call)
    # A subclass that gets this far has had its say, through __torch_function__.
    plain = [x if library_of(type(x)) else x.as_subclass(torch.Tensor) for x in tensors]
    inputs, outs = _split(kinds, _unpack(decoded, plain, *numbers))
    if not options and not outs:
        return list(as_tuple(kernel._launch(inputs)))
    with ignoring_modes(), torch.no_grad():
        return _serve(kernel, inputs, options | {"out": tuple(map(torch.empty_like, outs)) or None})


def _fake(call: str, *operands: Any) -> list[torch.Tensor]:
    kernel, kinds, options, _ = decoded = decode(call)
    inputs, outs = _split(kinds, _unpack(decoded, *operands))
    if outs:
        return empty_outs(kernel, inputs, outs)
    return empty_results(kernel, inputs, options.get("dtype"), options.get("order", "K"))


def _autograd(keys: torch.DispatchKeySet, call: str, *operands: Any) -> list[torch.Tensor]:
    def redispatch() -> list[torch.Tensor]:
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            results: list[torch.Tensor] = operator.redispatch(below, call, *operands)
        return results

    if not may_record(operands[0]):
        return redispatch()
    kernel, kinds, options, _ = decoded = decode(call)
    if OUT in kinds or "shard" in options:
        # The gradient's kernel would not know the shape that this call covered.
        return refuse_out() if is_recorded(operands[0]) else redispatch()
    inputs = _unpack(decoded, *operands)
    if any(map(is_sharded, inputs)):  # torch.func has unwrapped a DTensor, which has no rule for us
        return _serve(kernel, inputs, options)
    return record_operator(kernel, inputs, redispatch)


def _vmap_mode(keys: torch.DispatchKeySet, call: str, *operands: Any) -> Any:
    """Unlike `_vmap`, this sees a call that has no batched tensor too."""
    kernel, kinds, _, _ = decoded = decode(call)
    check_randomness(kernel, _split(kinds, _unpack(decoded, *operands))[0])
    return operator.redispatch(keys.remove(torch.DispatchKey.FuncTorchVmapMode), call, *operands)


def _vmap(info: Any, in_dims: Any, call: str, *operands: Any) -> Any:
    kernel, kinds, options, _ = decoded = decode(call)
    of_tensors = iter(in_dims[1])
    dimensions = [next(of_tensors) if kind in (TENSOR, OUT) else None for kind in kinds]

    def run(variant: Kernel, values: Sequence[Any]) -> Any:
        return operator(
            call if variant is kernel else encode(variant, kinds, options), *pack(kinds, values)
        )

    return call_on_batch(kernel, _unpack(decoded, *operands), dimensions, info.batch_size, run)


_library.impl("call", _run, "CompositeExplicitAutograd")
_library.impl("call", _autograd, "Autograd", with_keyset=True)
_library.impl("call", _vmap_mode, "FuncTorchVmapMode", with_keyset=True)
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_vmap(_NAME, _vmap, lib=_library)
