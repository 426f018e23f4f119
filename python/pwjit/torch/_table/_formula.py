"""Decides whether a kernel can stand in for one call of an aten op, and with what expression.

PyTorch's rules about dtypes and scalars differ from op to op, device to device and release to
release, so none is written down here. The op is tried on tiny tensors like the real ones, and is
taken only if PyTorch accepts them and the kernel gives the same dtype.
"""

import bisect
import contextlib
import functools
import string
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.utils._python_dispatch import _disable_current_modes

import pwjit
from pwjit._values import DTYPE_NUMBERS, literal
from pwjit.torch._kernels._inference import as_tuple, infer, tensors_in
from pwjit.torch._table import _aten, _rounding

_NUMBERS = (bool, int, float, complex)
_COMMON_NUMBERS = frozenset(half / 2 for half in range(-6, 11))

_Key = torch._C.DispatchKey
_USUAL_KEYS = torch._C.DispatchKeySet(_Key.BackendSelect)
_SKIPPED_KEYS = (
    torch._C.DispatchKeySet(_Key.AutocastCPU).add(_Key.AutocastCUDA).add(_Key.AutocastPrivateUse1)
)


class UncoveredError(Exception):
    """The call is left to PyTorch, for the reason given."""


class _Trial(threading.local):
    """While one is running, as in `with trial`, all of the thread's ops are PyTorch's own."""

    is_running = 0

    def __enter__(self) -> None:
        self.is_running += 1

    def __exit__(self, *exception: object) -> None:
        self.is_running -= 1


trial = _Trial()


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """By the caller's modes, transforms and autocast, and by our own kernels."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._ForceDispatchKeyGuard(_USUAL_KEYS, _SKIPPED_KEYS),
        _disable_current_modes(),
        trial,
    ):
        yield


class Formula(NamedTuple):
    expression: str  # with "{0}" for the first operand, and so on
    unrounded: str  # the same, but a narrow float is rounded only when it is stored
    operands: tuple[int, ...]  # their places among the call's arguments and then its keywords
    is_row_major: bool  # PyTorch's result is, whatever the operands' layouts

    def kernel(self) -> pwjit.Kernel:
        return _kernel(self.expression, len(self.operands))


def _kernel(expression: str, operand_count: int) -> pwjit.Kernel:
    names = [f"x{i}" for i in range(operand_count)]
    return shared_kernel(f"def op({', '.join(names)}):\n    return {expression.format(*names)}\n")


@functools.lru_cache(maxsize=1024)
def shared_kernel(text: str, **options: Any) -> pwjit.Kernel:
    """A kernel that takes the place of PyTorch's own, and so never waits for a GPU.

    A model's layers have the same text, and so share their code.
    """
    return pwjit.kernel(text, check="async", **options)


def _range_limits() -> list[float]:
    dtypes = [getattr(torch, name) for name in DTYPE_NUMBERS if name != "bool"]
    ranges = [
        torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        for dtype in dtypes
        if not dtype.is_complex
    ]
    return sorted({abs(end) for info in ranges for end in (info.min, info.max)})


_RANGE_LIMITS = _range_limits()


def kind_of(value: Any) -> object:
    """A key that holds all that `formula_of` depends on in an argument."""
    kind = type(value)
    if kind is torch.Tensor or kind is torch.nn.Parameter:
        return value.dtype, value.device, value.dim() == 0
    if kind is complex:
        return kind_of(value.real), kind_of(value.imag)
    if kind is int or kind is float:
        if value in _COMMON_NUMBERS:
            return repr(value)  # Python takes 0, 0.0 and -0.0 for one key.
        # PyTorch refuses some numbers for their sign, and some for overflowing a dtype.
        return kind, value < 0, bisect.bisect_left(_RANGE_LIMITS, abs(value))
    return kind if isinstance(value, torch.Tensor) else value


_formulas: dict[Hashable, Formula] = {}


def formula_of(
    op: torch._ops.OpOverload,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    reference: Callable[..., Any],
) -> Formula:
    """`reference` is PyTorch's own kernel. No tensor's elements are read."""
    kinds = map(kind_of, (*arguments, *keywords.values()))
    key = (op, torch.get_default_dtype(), *keywords, *kinds)
    if key not in _formulas:
        with trial:
            _formulas[key] = _formula_of(op, arguments, keywords, reference)
    return _formulas[key]


def _formula_of(
    op: torch._ops.OpOverload,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
    reference: Callable[..., Any],
) -> Formula:
    schema = {argument.name: argument for argument in op._schema.arguments}
    given = dict(zip(schema, arguments, strict=False)) | dict(keywords)
    expression, names = _bind(_aten.expression_of(op), schema, given)
    operands = [given[name] for name in names]
    _check_operands(operands)

    def attempt(values: Mapping[str, Any]) -> tuple[torch.Tensor, ...]:
        """PyTorch's results for those values, and samples of the other arguments."""
        samples = {name: _sample(value, schema[name].is_out) for name, value in given.items()}
        samples |= values
        positional = list(samples.values())[: len(arguments)]
        try:
            return as_tuple(reference(*positional, **{name: samples[name] for name in keywords}))
        except Exception as error:
            raise UncoveredError(f"PyTorch refuses it: {first_line(error)}") from None

    theirs = attempt({})
    samples = {name: _sample(given[name], is_out=False) for name in names}
    try:
        dtypes = infer(_kernel(expression, len(names)), list(samples.values())).dtypes
    except pwjit.Error as error:
        raise UncoveredError(f"the kernel refuses it: {first_line(error)}") from None
    if not op._schema.is_mutable and dtypes != tuple(result.dtype for result in theirs):
        raise UncoveredError(f"PyTorch gives {theirs[0].dtype} and the kernel {dtypes[0]}")
    is_recast = dtypes[0] != theirs[0].dtype and _is_integer(dtypes[0])
    if is_recast and theirs[0].is_cuda and _is_integer(theirs[0].dtype):
        raise UncoveredError("some of PyTorch's CUDA kernels compute in the output's integer dtype")
    if any(result.dim() != theirs[0].dim() for result in theirs):
        raise UncoveredError("its results differ in shape")
    _check_value_errors(_aten.row_of(op), given, dtypes[0])
    if dtypes[0] == torch.bool or "clamp" in expression:
        _check_comparison(tensors_in(operands))

    unrounded = expression.format(*_promoted(list(samples.values()), dtypes[0]))
    narrow = _rounding.narrow_dtype(list(samples.values()), dtypes[0])
    _check_rounding(_aten.row_of(op), given, dtypes[0], is_narrow=bool(narrow))
    if narrow and _aten.row_of(op) not in _aten.FORMAT_BOUND:
        numeric = {name: samples[name] for name in names if str(schema[name].type) != "int"}
        texts = dict(zip(numeric, _rounding.operand_texts(numeric, narrow, attempt), strict=True))
        fields = [texts.get(name, "{}").format(f"{{{i}}}") for i, name in enumerate(names)]
        expression = _rounding.rounded(expression.format(*fields), dtypes)
    else:
        expression = unrounded
    return Formula(
        expression,
        unrounded if _aten.THRESHOLDS.isdisjoint(names) else expression,
        tuple(list(given).index(name) for name in names),
        theirs[0].is_contiguous(),
    )


def _promoted(operands: Sequence[Any], result: torch.dtype) -> list[str]:
    """Each operand's field, with a cast where promotion depends on which tensors are 0-d.

    A group's kernel may see a tensor with other dimensions than the op would have.
    """
    fields = [f"{{{i}}}" for i in range(len(operands))]
    tensors = {i: x for i, x in enumerate(operands) if torch.is_tensor(x)}
    rivals = {i: x for i, x in tensors.items() if x.is_floating_point() or x.is_complex()}
    if not rivals and (_is_integer(result) or result == torch.bool):
        rivals = {i: x for i, x in tensors.items() if _is_integer(x.dtype)}
    if len({x.dtype for x in rivals.values()}) > 1:
        kind = ELEMENTWISE_TYPE_PROMOTION_KIND.NO_OPMATH
        common = elementwise_dtypes(*rivals.values(), type_promotion_kind=kind)[1]
        for i, x in rivals.items():
            fields[i] = (
                f"cast({fields[i]}, {literal(common if x.is_complex() else common.to_real())})"
            )
    return fields


def _bind(
    row: str, schema: Mapping[str, Any], given: Mapping[str, Any]
) -> tuple[str, tuple[str, ...]]:
    """The row with its constants written in, and the names of the arguments that are left."""
    fields: dict[str, str] = {}
    operands: list[str] = []
    for _, name, _, _ in string.Formatter().parse(row):
        if name is None or name in fields:
            continue
        value = given.get(name, schema[name].default_value)
        is_constant = (
            name not in given
            or not isinstance(value, (torch.Tensor, *_NUMBERS))
            or isinstance(schema[name].type, torch.BoolType)
            or (name in _aten.EXPONENTS and type(value) in _NUMBERS and value in _COMMON_NUMBERS)
        )
        if not is_constant:
            fields[name] = f"{{{len(operands)}}}"
            operands.append(name)
        elif (text := literal(value)) is not None:
            fields[name] = text
        else:
            raise UncoveredError(f"kernels have no {value}")
    return row.format(**fields), tuple(operands)


def _check_operands(operands: Sequence[Any]) -> None:
    tensors = tensors_in(operands)
    if not tensors:
        raise UncoveredError("no operand is a tensor")
    if any(type(tensor) not in (torch.Tensor, torch.nn.Parameter) for tensor in tensors):
        raise UncoveredError("an operand is a tensor subclass")
    # Kernels compare such a number exactly, and PyTorch wraps it first or refuses it.
    ranges = integer_ranges(tensors)
    integers = [operand for operand in operands if type(operand) is int]
    if any(not info.min <= number <= info.max for info in ranges for number in integers):
        raise UncoveredError("a number is outside the range of the tensor's dtype")


def integer_ranges(tensors: Sequence[torch.Tensor]) -> list[torch.iinfo]:
    return [torch.iinfo(tensor.dtype) for tensor in tensors if _is_integer(tensor.dtype)]


def _check_comparison(tensors: Sequence[torch.Tensor]) -> None:
    """A 0-d tensor may hold a number that PyTorch would wrap, too."""
    scalars = integer_ranges([tensor for tensor in tensors if not tensor.dim()])
    others = integer_ranges([tensor for tensor in tensors if tensor.dim()])
    if any(scalar.min < each.min or scalar.max > each.max for scalar in scalars for each in others):
        raise UncoveredError("a 0-d operand may be outside the range of the tensor's dtype")


def _check_value_errors(row: str | None, given: Mapping[str, Any], dtype: torch.dtype) -> None:
    """Leaves the calls in which PyTorch may raise because of what a tensor holds."""
    is_division = row in ("div", "floor_divide", "remainder", "fmod") and _is_integer(dtype)
    is_cpu = all(value.is_cpu for value in given.values() if torch.is_tensor(value))
    if is_division and is_cpu and torch.is_tensor(given["other"]):
        raise UncoveredError("an integer divisor may be zero, for which PyTorch raises")
    if row == "masked_fill" and torch.is_tensor(given["value"]) and given["value"].dtype != dtype:
        raise UncoveredError("the value may overflow the dtype, for which PyTorch raises")


def _check_rounding(
    row: str | None, given: Mapping[str, Any], dtype: torch.dtype, *, is_narrow: bool
) -> None:
    """Leaves the calls in which PyTorch rounds midway, and a jump in the function magnifies that.

    Its bfloat16 `3 / 0.1367` is 22, for instance, before it is truncated.
    """
    mode = "floor" if row == "floor_divide" else given.get("rounding_mode")
    has_jump = mode or given.get("decimals") or row in ("logit", "logit_backward")
    # A GPU multiplies by the reciprocal of a scalar, in any precision.
    is_by_reciprocal = mode == "trunc" and getattr(given["self"], "is_cuda", False)
    if (is_narrow and has_jump) or (is_by_reciprocal and dtype.is_floating_point):
        raise UncoveredError("PyTorch rounds it midway")


def _sample(value: Any, is_out: bool) -> Any:
    """Tensors are transposed, to show whether the result follows their layout.

    A vendor's device need not have a kernel to try, so it follows the rules of the CPU.
    """
    if not isinstance(value, torch.Tensor):
        return value
    shape = (0,) if is_out else (2, 2) if value.dim() else ()
    return torch.ones(shape, dtype=value.dtype, device=value.device if value.is_cuda else "cpu").t()


def _is_integer(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
