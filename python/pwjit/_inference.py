"""What a call would give, for arrays that are only described."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from pwjit import _native
from pwjit._foreign import has_jax
from pwjit._kernel import Kernel, text_kernel
from pwjit._native import KernelTypeError
from pwjit._options import PROMOTIONS, Options
from pwjit._values import DTYPE_NUMBERS, dtype_name, is_instance, output_dtype_numbers

Shape = tuple[int, ...]


class Rules(NamedTuple):
    """Those that an array library asks for. A kernel's option `promotion` overrides them."""

    promotion: str
    default_float: str = "float32"

    def parse(self, kernel: Kernel) -> object:
        numbers = PROMOTIONS.index(self.promotion), DTYPE_NUMBERS[self.default_float]
        return kernel._parsed_for_call(*numbers)


class Described(NamedTuple):
    dtype: int
    shape: Shape
    strides: tuple[int, ...]  # in elements
    flags: int = 0

    @staticmethod
    def of(dtype: int, shape: Shape, flags: int = 0) -> "Described":
        """An array whose layout does not matter."""
        return Described(dtype, tuple(shape), (0,) * len(shape), flags)


class Layout(NamedTuple):
    """Of one output."""

    shape: Shape
    strides: tuple[int, ...]
    reduced_extents: int  # bit d is set if the kernel reduces a dimension as long as shape[d]


class Outputs(NamedTuple):
    dtypes: tuple[Any, ...]  # their names, unless a library has put its own in their place
    layouts: tuple[Layout, ...]
    originals: tuple[int, ...]  # for each, the first output that is known to equal it
    is_positional: bool  # they depend on where an element is, as `index` and `rand` do
    reduces: bool  # or looks up, or shifts


def infer(kernel: Kernel, rules: Rules, inputs: Sequence[object]) -> Outputs:
    """Each input is a `Described`, a Python number or ABSENT."""
    numbers, layouts, originals, is_positional, reduces = _native.infer(
        kernel, rules.parse(kernel), tuple(inputs)
    )
    return Outputs(
        tuple([_native.DTYPES[number - 1] for number in numbers]),
        tuple(map(Layout._make, layouts)),
        tuple(originals),
        is_positional,
        reduces,
    )


def torch_rules() -> Rules:
    return Rules("torch", str(dtype_name(sys.modules["torch"].get_default_dtype())))


def rules_for(operands: Sequence[object]) -> Rules:
    if has_jax(operands):
        return Rules("jax", "float64" if sys.modules["jax"].enable_x64.value else "float32")
    if any(is_instance(x, "torch", "Tensor") for x in operands):
        return torch_rules()
    return Rules("numpy")


def infer_call(kernel: Kernel, inputs: Sequence[Any], outs: Sequence[Any] = ()) -> Outputs:
    """For anything that has a dtype and a shape, and for numbers."""
    return infer_with_shapes(kernel, inputs, [getattr(x, "shape", ()) for x in inputs], outs)


def infer_with_shapes(
    kernel: Kernel, inputs: Sequence[Any], shapes: Sequence[Shape], outs: Sequence[Any] = ()
) -> Outputs:
    """The same for the first inputs, if they had these shapes."""

    def describe(name: str, value: Any, shape: Shape) -> object:
        if not hasattr(value, "dtype"):
            return value
        is_swapped = not getattr(value.dtype, "isnative", True)
        dtype = dtype_name(value.dtype.newbyteorder() if is_swapped else value.dtype)
        if not dtype:
            raise KernelTypeError(f"input {name!r}: dtype {value.dtype} is not supported")
        return Described.of(DTYPE_NUMBERS[dtype], shape)

    described = list(map(describe, kernel._inputs, inputs, shapes))
    return infer(kernel, rules_for((*inputs, *outs)), described)


def stored_dtypes(outputs: Outputs, dtype: object, casting: str | None = None) -> tuple[str, ...]:
    """The results' dtypes, under a call's options of those names."""
    if dtype is None:
        return outputs.dtypes
    numbers = output_dtype_numbers(dtype, len(outputs.dtypes))
    names = tuple(_native.DTYPES[number - 1] for number in numbers)
    check_casts(outputs.dtypes, names, casting)
    return names


def check_casts(results: Sequence[str], stored: Sequence[str], casting: str | None) -> None:
    """The library judges them, in a copy of no elements."""
    if tuple(results) == tuple(stored) and casting in (None, "same_kind"):
        return
    copy = _copier(len(results))
    empty = [(Described.of(DTYPE_NUMBERS[name], (0,)), "cpu", 0) for name in (*results, *stored)]
    _native.compile(
        copy, Rules("numpy").parse(copy), tuple(empty), len(results), casting or "same_kind"
    )


@functools.cache
def _copier(count: int) -> Kernel:
    return text_kernel(", ".join(f"x{i}" for i in range(count)), Options())
