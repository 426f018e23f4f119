"""Random expressions over random layouts, against NumPy and PyTorch run one operation at a time.

There is no tolerance. The operations are those that are exact or correctly rounded, narrow floats
are rounded after each as eager code rounds them, and an example is discarded only where the library
refuses it or where `differs_on_purpose` names a difference that docs/differences.md lists.
"""

import math
from typing import NamedTuple

import numpy as np
import pytest
import torch
from eager import LIBRARIES, NoRule
from hypothesis import given, reject
from hypothesis import strategies as st
from support import assert_same

import pwjit

BINARY = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "floor_divide": "({} // {})",
    "remainder": "({} % {})",
    "less": "({} < {})",
    "greater_equal": "({} >= {})",
    "equal": "({} == {})",
    "bitwise_and": "({} & {})",
    "bitwise_xor": "({} ^ {})",
    "maximum": "maximum({}, {})",
    "minimum": "minimum({}, {})",
}
UNARY = {"negative": "(-{})", "invert": "(~{})"} | {
    name: name + "({})" for name in ("abs", "floor", "sqrt", "conj", "square")
}
FORMS = BINARY | UNARY | {"where": "where({}, {}, {})"}
# Each is exact in every float dtype, since kernels do not round a number to a narrow one.
NUMBERS = st.sampled_from([True, 1, 2, 7, -3, 0.5, -1.25, 2j])

each_library = pytest.mark.parametrize("library", LIBRARIES, ids=repr)


class Layout(NamedTuple):
    shape: tuple[int, ...]
    order: list[int]  # the dimensions, slowest first
    steps: list[int]  # 0 repeats one element

    def make(self, library, dtype, seed=0):
        extents = [self.shape[d] * abs(self.steps[d]) if self.steps[d] else 1 for d in self.order]
        real, imaginary = np.random.default_rng(seed).integers(-12, 13, (2, *extents))
        values = {"c": (real + 1j * imaginary) / 2, "f": real / 2}.get(dtype[0], real)
        array = library.array(real > 0 if dtype == "bool" else values, dtype)
        array = library.permute(array, [self.order.index(d) for d in range(len(self.shape))])
        array = array[(*(slice(None, None, step or 1) for step in self.steps), ...)]
        return library.apply("broadcast_to", array, self.shape) if 0 in self.steps else array


@st.composite
def layouts(draw, library, count):
    """Layouts of `count` operands that broadcast together."""
    shape = draw(st.lists(st.sampled_from([2, 3, 5, 1, 19, 2, 3, 4, 0]), max_size=4))
    if math.prod(shape) > 2000:
        reject()
    steps = st.sampled_from([1, 1, 1, 1, 2, 3, 0] + [-1, -2] * library.has_negative_strides)
    made = []
    for _ in range(count):
        kept = shape[draw(st.sampled_from([0, 0, 0, 1, 2, 4])) :]
        own = tuple(draw(st.sampled_from([extent, extent, extent, 1])) for extent in kept)
        order = draw(st.permutations(range(len(own))))
        made.append(Layout(own, order, [draw(steps) for _ in own]))
    return made


def expressions(names):
    def grow(trees):
        binary = st.sampled_from(list(BINARY))
        return st.one_of(
            st.tuples(binary, trees, trees),
            st.tuples(binary, trees, NUMBERS),
            st.tuples(binary, NUMBERS, trees),
            st.tuples(st.sampled_from(list(UNARY)), trees),
            st.tuples(st.just("where"), st.tuples(st.just("less"), trees, trees), trees, trees),
        )

    return grow(st.recursive(st.sampled_from(names), grow, max_leaves=3))


def text_of(tree, used):
    if isinstance(tree, tuple):
        return FORMS[tree[0]].format(*(text_of(operand, used) for operand in tree[1:]))
    if isinstance(tree, str):
        used.setdefault(tree)
        return tree
    return f"({tree!r})"


def differs_on_purpose(function, array):
    """Complex functions are accurate to a bound, and not rounded as either library's are. Real
    square roots are correctly rounded, and those of PyTorch with MKL are not. NumPy's conj turns
    bool into int8."""
    if str(array.dtype) == "bool" and function == "conj":
        return True
    if "complex" in str(array.dtype):
        return function in ("divide", "sqrt", "abs")
    return function == "sqrt" and isinstance(array, torch.Tensor)


def eagerly(library, tree, arrays):
    if not isinstance(tree, tuple):
        return arrays[tree] if isinstance(tree, str) else tree
    function, *operands = tree
    operands = [eagerly(library, operand, arrays) for operand in operands]
    result = library.apply(function, *operands)
    if any(differs_on_purpose(function, x) for x in [result, *operands] if hasattr(x, "dtype")):
        reject()
    return result


@each_library
@given(data=st.data())
def test_values_dtype_shape_and_strides(library, data):
    tree, used = data.draw(expressions("abc")), {}
    text = text_of(tree, used)
    shapes = data.draw(layouts(library, len(used)))
    dtypes = [data.draw(st.sampled_from(library.dtypes)) for _ in used]
    arrays = [shapes[i].make(library, dtypes[i], seed=i) for i in range(len(used))]
    try:
        expected = eagerly(library, tree, dict(zip(used, arrays, strict=True)))
    except NoRule:
        reject()
    actual = pwjit.kernel(text, rounding="each_op")(*arrays)
    assert_same(actual, expected if actual.ndim else expected[()])
    assert_strides_of_one_operation(library, actual, shapes)


def assert_strides_of_one_operation(library, actual, shapes):
    """A chain of eager operations picks a layout at each step, and a kernel picks once."""
    if math.prod(actual.shape) > 0:
        expected = library.combine([shape.make(library, "float64") for shape in shapes])
        assert library.element_strides(actual) == library.element_strides(expected)


@each_library
@pytest.mark.parametrize("count", [1, 2, 3])
@given(data=st.data())
def test_strides_over_many_more_layouts(library, count, data):
    shapes = data.draw(layouts(library, count))
    arrays = [shape.make(library, "float64", seed) for seed, shape in enumerate(shapes)]
    actual = pwjit.kernel(" + ".join("abc"[:count]), backend="interpreter")(*arrays)
    assert_same(actual, sum(arrays))
    assert_strides_of_one_operation(library, actual, shapes)
