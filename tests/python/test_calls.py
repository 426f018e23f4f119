"""Arguments, options and results of a call, whatever the array library."""

import enum

import numpy as np
import pytest
from support import assert_same, refused, require_torch_gpu

import pwjit

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([10, 20, 30], dtype=np.float32)
axpy = pwjit.kernel("def axpy(x, y, alpha=2.0, beta=1.0):\n    return alpha * x + beta * y")
both = pwjit.kernel("def both(a, b):\n    return a + b, a > b")


def test_inputs_go_by_position_by_name_or_by_default():
    assert_same(axpy(A, B), 2 * A + B)
    assert_same(axpy(A, B, 3), 3 * A + B)
    assert_same(axpy(y=B, x=A), 2 * A + B)
    assert_same(axpy(A, B, beta=-1.0), 2 * A - B)


def test_an_expression_takes_its_names_in_order_of_first_use():
    assert_same(pwjit.kernel("b - a")(B, A), B - A)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((A,), {}, r"'y' is missing.*\(x, y, alpha, beta\)"),
        ((A, B, 1, 2, 3), {}, r"too many arguments \(5\)"),
        ((A, B), {"gamma": 1}, "no input is named 'gamma'"),
        ((A, B), {"x": A}, "'x' is given both"),
        ((A, B), {"casting": "maybe"}, "casting must be"),
        ((A, B), {"casting": 1}, "casting must be"),
        ((A, B), {"dtype": "float128"}, "dtype must be one of"),
        ((A, B), {"dtype": np.floating}, "dtype must be one of"),
        ((A, B), {"dtype": ("float32", "bool")}, "one entry for each"),
        ((A, B), {"dtype": "float32", "out": A.copy()}, "not both"),
        ((A, B), {"out": ()}, "empty tuple"),
        ((A, B), {"out": (A.copy(), A.copy())}, "1 output"),
        ((A, B), {"out": (A.copy(),) * 100}, "limit of 64"),
        ((A, B), {"out": 1.0}, "out: float"),
        ((A, B), {"out": [0.0] * 3}, "out: list"),
        ((A, B), {"out": np.empty(3, np.float32)}, "shape"),
        ((A, A.T), {}, r"\(2, 3\).*\(3, 2\)|\(3, 2\).*\(2, 3\)"),
        ((A, {}), {}, "input 'y': dict"),
        ((A, 2**64), {}, "input 'y'.*neither int64 nor uint64"),
        ((A, -(2**63) - 1), {}, "input 'y'.*neither int64 nor uint64"),
    ],
)
def test_a_bad_call_is_refused(arguments, keywords, message):
    with refused(message):
        axpy(*arguments, **keywords)


@pytest.mark.parametrize("default", ["", "=1.0"])
@pytest.mark.parametrize("name", ["out", "dtype", "casting"])
def test_a_keyword_that_names_an_input_and_an_option_is_refused(name, default):
    kernel = pwjit.kernel(f"def f(x, {name}{default}):\n    return x + {name}")
    array = np.zeros_like(A)
    for value in ({"out": array, "dtype": np.float64, "casting": "safe"}[name], None):
        with refused(f"'{name}' names both.*by position"):
            kernel(A, **{name: value})
    assert not array.any()


def test_once_such_an_input_is_given_by_position_the_keyword_is_the_option():
    kernel = pwjit.kernel("def f(x, out=1.0, dtype=2):\n    return x * dtype + out")
    array = np.zeros_like(A)
    assert kernel(A, 3, out=array) is array
    assert_same(array, A * 2 + 3)
    assert_same(kernel([1, 2], 3, 4, dtype=np.float32), np.float32([7, 11]))


def test_several_outputs_are_a_tuple():
    total, greater = both(A, 2)
    assert_same(total, A + 2)
    assert_same(greater, A > 2)


def test_out_is_filled_and_returned():
    out = np.empty((2, 3), np.float64)
    assert axpy(A, B, out=out) is out
    assert axpy(A, B, out=(out,)) is out
    assert_same(out, (2 * A + B).astype(np.float64))
    outs = np.empty_like(A), np.empty(A.shape, bool)
    assert both(A, 2, out=outs) is outs
    assert_same(outs[1], A > 2)


def test_out_may_be_larger_than_the_inputs_or_overlap_them():
    assert_same(axpy(B, 1, out=np.empty_like(A)), np.tile(2 * B + 1, (2, 1)))
    x = np.array([[0, 1], [2, 3]])
    assert_same(pwjit.kernel("a + b")(x, x.T, out=x), np.array([[0, 3], [3, 6]]))


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64", "complex64"])
def test_casting_is_numpys(casting, dtype):
    out = np.zeros(A.shape, dtype)
    if np.can_cast(np.float32, dtype, casting):
        assert_same(axpy(A, B, out=out, casting=casting), (2 * A + B).astype(dtype))
        assert_same(axpy(A, B, dtype=dtype, casting=casting), out)
    else:
        with refused("casting"):
            axpy(A, B, out=out, casting=casting)
        with refused("casting"):
            axpy(A, B, dtype=dtype, casting=casting)
        assert not out.any()


@pytest.mark.parametrize("dtype", ["float64", np.float64, np.dtype("float64"), float])
def test_a_dtype_has_many_spellings(dtype):
    assert axpy(A, B, dtype=dtype).dtype == np.float64


def test_each_output_may_have_its_own_dtype():
    assert [y.dtype for y in both(A, B, dtype=("float16", "uint8"))] == ["float16", "uint8"]


def test_python_numbers_are_weak_and_exact():
    add = pwjit.kernel("a + b")
    assert_same(add(A, 0.5), A + 0.5)
    assert_same(add(A, 1j), A + 1j)
    assert_same(add(A, True), A + True)
    assert_same(add(np.zeros(1), 0.1), np.array([0.1]))
    assert_same(add(np.zeros(1, np.uint64), 2**64 - 1), np.array([2**64 - 1], np.uint64))
    assert_same(add(A, enum.IntEnum("Level", "low high").high), A + 2)
    with refused("1000.*int8"):
        add(np.zeros(3, np.int8), 1000)


def test_scalars_alone_give_a_numpy_scalar():
    assert_same(axpy(1, 2), np.float64(4))
    assert_same(both(np.float32(1), 2)[0], np.float32(3))


def test_none_strings_and_dtypes_are_bound_at_compile_time():
    scale = pwjit.kernel(
        """
        def scale(x, bias=1.0, how="double", to=float32):
            y = 2 * x if how == "double" else x / 2
            return cast(y if bias is None else y + bias, to)
        """
    )
    assert_same(scale(A, None), 2 * A)
    assert_same(scale(A, B, "halve"), A / 2 + B)
    assert_same(scale(A, to=np.int16, bias=None), (2 * A).astype(np.int16))
    assert_same(scale(A), 2 * A + 1)


def test_constants_leave_the_inputs():
    text = "def f(x, coefficients, y):\n    return coefficients[0] * x + coefficients[1] * y"
    assert_same(pwjit.kernel(text, constants={"coefficients": (2, -0.5)})(A, B), 2 * A - 0.5 * B)


def test_options_take_effect():
    integers = np.arange(3, dtype=np.int32)
    assert pwjit.kernel("x / 2")(integers).dtype == np.float64
    assert pwjit.kernel("x / 2", promotion="torch")(integers).dtype == np.float32

    half = np.array([2048], np.float16)
    assert pwjit.kernel("x + 1 + 1")(half) == 2050
    assert pwjit.kernel("x + 1 + 1", rounding="each_op")(half) == 2048

    mode = "x + (1 if math_mode == 'fast' else 0)"
    assert_same(pwjit.kernel(mode, math="fast")(A), A + 1)
    assert_same(pwjit.kernel(mode)(A), A)

    countdown = "def f(x):\n    while x > 0:\n        x -= 1\n    return x"
    assert not pwjit.kernel(countdown)(B).any()
    with refused("max_iterations"):
        pwjit.kernel(countdown, max_iterations=5)(B)

    assert_same(pwjit.kernel("x + 1", backend="interpreter")(A), A + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maths": "fast"}, "no option is named 'maths'"),
        ({"math": "sloppy"}, "'precise', 'fast'"),
        ({"promotion": "cupy"}, "'torch', 'numpy'"),
        ({"rounding": 1}, "'on_store', 'each_op'"),
        ({"backend": "fortran"}, "fortran"),
        ({"backend": 3}, "backend"),
        ({"max_iterations": 0}, "max_iterations"),
        ({"max_iterations": 2**64}, "max_iterations"),
        ({"constants": [1]}, "constants"),
        ({"constants": {"b": A}}, "constant 'b' is a numpy.ndarray"),
        ({"constants": {1: 2}}, "constants"),
        ({"constants": {"nowhere": 2}}, "nowhere"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with refused(message):
        pwjit.kernel("a + b", **options)


@pytest.mark.parametrize("source", ["", "a +", "a\0b", "\ud800", b"a + b", 3, np.add, len])
def test_a_bad_source_is_refused(source):
    with refused(r"\w"):
        pwjit.kernel(source)


def test_an_error_in_text_shows_its_place():
    with refused(r"^<kernel>:1:5: .*sigmod.*sigmoid.*\n    a \+ sigmod\(b\)\n        \^$"):
        pwjit.kernel("a + sigmod(b)")(A, B)


def test_explain_shows_each_format_and_runs_nothing():
    out = np.zeros_like(A)
    launches = pwjit.stats()["launches"]
    assert "float32, bool" in both.explain(A, A)
    assert "dense" in both.explain(A, A)
    assert "rows" in both.explain(np.ones((50, 100)), b=np.ones(100))
    assert "stored as float16" in axpy.explain(A, [1, 2, 3], dtype="float16")
    assert "mul" in axpy.explain(A, B, out=out, format="ir")
    assert "fmul" in axpy.explain(A, B, format="llvm")
    assert "ret" in axpy.explain(A, B, format="asm")
    assert pwjit.stats()["launches"] == launches
    assert not out.any()
    with refused("format must be one of"):
        axpy.explain(A, B, format="pdf")


def test_the_modules_functions():
    assert {"add", "subtract", "gelu", "where"} <= set(pwjit.ops())
    assert pwjit.ops() == sorted(pwjit.ops())
    assert pwjit.devices()[0] == "cpu"
    assert set(pwjit.stats()) == {"compiles", "memory_hits", "disk_hits", "launches", "fallbacks"}
    assert repr(both) == "<pwjit.Kernel both(a, b)>"
    for count in (-1, 2**40, "two", None):
        with refused("threads"):
            pwjit.set_num_threads(count)


def test_a_list_of_gpu_arrays_is_not_stacked():
    require_torch_gpu()
    import torch

    cupy = pytest.importorskip("cupy")
    for item in (torch.ones(2, device="cuda"), cupy.ones(2)):
        with refused("call the kernel on each with its method foreach"):
            pwjit.kernel("x * 2")([item, item])


def test_a_list_of_tensors_or_labelled_arrays_is_not_stacked():
    import pandas as pd
    import torch

    double = pwjit.kernel("x * 2")
    for item in (torch.ones(2), torch.tensor(1.0), np.ma.masked_array([1], [True]), pd.Series([1])):
        for items in ([item, item], (item,), [[item], [item]], [np.asarray(item), item]):
            with refused(
                "input 'x': .*holds a .*; call the kernel on each with its method foreach"
            ):
                double(items)
    assert_same(double([np.ones(2), (np.float64(1), 1)]), np.full((2, 2), 2.0))
