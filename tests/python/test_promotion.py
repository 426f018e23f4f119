"""Every pair of dtypes, as arrays, 0-d arrays and Python numbers, against each library's result.

The interpreter runs these, since typing does not depend on the backend and it compiles nothing.
"""

import functools
import itertools

import pytest
import torch
from eager import LIBRARIES, NoRule, PyTorch

import pwjit

NUMBERS = (True, 2, 2.0, 2j)
BINARY = (
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "maximum"),
    *("less", "equal", "bitwise_and", "bitwise_left_shift", "logical_and", "arctan2", "copysign"),
)
UNARY = (
    *("negative", "abs", "invert", "sign", "square", "floor", "round", "sqrt", "exp", "real"),
    *("conj", "angle", "isnan", "logical_not", "reciprocal"),
)

# Where the first operand is bool, as docs/differences.md lists: our dtype, and the library's.
ON_PURPOSE = {
    ("NumPy", "round"): ("bool", "float16"),
    ("NumPy", "angle"): ("float16", "float64"),
    ("PyTorch", "power"): ("torch.int8", "torch.bool"),
}

each_library = pytest.mark.parametrize("library", LIBRARIES, ids=repr)


def operands(library):
    arrays = [library.array(values, dtype) for dtype in library.dtypes for values in ([2], 2)]
    return [*arrays, *NUMBERS]


def pairs(library):
    every = itertools.product(operands(library), repeat=2)
    return [pair for pair in every if any(hasattr(operand, "dtype") for operand in pair)]


def disagreements(expression, cases, expected_dtype, on_purpose=None):
    kernel = pwjit.kernel(expression, backend="interpreter")
    found, compared = [], 0
    for arguments in cases:
        try:
            expected = expected_dtype(*arguments)
        except NoRule:
            continue
        try:
            actual = kernel(*arguments).dtype
        except pwjit.Error as error:
            actual = str(error).partition("\n")[0]
        compared += 1
        is_listed = (str(actual), str(expected)) == on_purpose and "bool" in str(arguments[0].dtype)
        is_listed |= (str(actual), str(expected)) == ("torch.complex64", "torch.bcomplex32")
        if str(actual) != str(expected) and not is_listed:
            names = [f"{x.dtype}{list(x.shape)}" if hasattr(x, "dtype") else x for x in arguments]
            found.append(f"{names}: {actual}, not {expected}")
    assert compared > len(cases) / 10
    return found


def function_disagreements(library, function, parameters, cases):
    def expected(*arguments):
        return library.apply(function, *arguments).dtype

    on_purpose = ON_PURPOSE.get((repr(library), function))
    return disagreements(f"{function}({parameters})", cases, expected, on_purpose)


@each_library
@pytest.mark.parametrize("function", BINARY)
def test_binary_functions(library, function):
    assert not function_disagreements(library, function, "a, b", pairs(library))


@each_library
@pytest.mark.parametrize("function", UNARY)
def test_unary_functions(library, function):
    cases = [(x,) for x in operands(library) if hasattr(x, "dtype")]
    assert not function_disagreements(library, function, "a", cases)


@each_library
def test_where(library):
    condition = library.array([True], "bool")
    cases = [(condition, *pair) for pair in itertools.product(operands(library), repeat=2)]
    assert not function_disagreements(library, "where", "c, a, b", cases)


@pytest.mark.parametrize("default", [torch.float32, torch.float64])
def test_torch_result_type_including_dtypes_that_it_cannot_add(default):
    library = PyTorch()
    torch.set_default_dtype(default)
    try:
        expected = functools.partial(library.apply, "result_type")
        assert not disagreements("a + b", pairs(library), expected)
    finally:
        torch.set_default_dtype(torch.float32)


@each_library
def test_zero_dimensional_results_keep_their_lesser_say(library):
    dtypes = ("int8", "int64", "float16", "float64")
    some = [library.array(values, dtype) for dtype in dtypes for values in ([2], 2)]
    cases = list(itertools.product(some, [*some, 2, 2.0], some))

    def expected(a, b, c):
        return library.apply("add", library.apply("multiply", a, b), c).dtype

    assert not disagreements("a * b + c", cases, expected)
