"""pwjit.evaluate."""

import array
import functools
import math
import weakref

import numpy as np
import pytest
from numpy import float64, sqrt
from support import assert_same, counted, refused

import pwjit

a = np.arange(6, dtype=np.float32).reshape(2, 3)
b = np.array([1, 2, 3], dtype=np.int8)


def test_names_come_from_keywords_then_locals_then_globals():
    b = 10
    assert_same(pwjit.evaluate("a + b"), a + 10)
    assert_same(pwjit.evaluate("a + b", b=20), a + 20)
    assert_same(pwjit.evaluate("a + b", {"b": 30}), a + 30)
    assert_same(pwjit.evaluate("a + b", global_dict={"a": -a}), b - a)
    assert_same(pwjit.evaluate("a + b", local_dict={}), a + globals()["b"])
    with refused("'b', which is not defined"):
        pwjit.evaluate("a + b", {"a": a}, {})


def test_a_variable_hides_a_name_of_the_language():
    assert_same(pwjit.evaluate("a * e"), a * np.e)
    assert_same(pwjit.evaluate("a * e + size", e=2, size=b), a * 2 + b)
    assert_same(pwjit.evaluate("a * 1e2 + a.real", e2=0, real=0), a * 100 + a)


def test_imported_functions_and_dtypes_hide_nothing():
    assert_same(pwjit.evaluate("cast(sqrt(a), float64) + np.abs(a)"), sqrt(a).astype(float64) + a)


def test_a_function_of_the_callers_never_gives_way_to_the_languages():
    def gelu(x):
        return -x

    with refused("gelu is the caller's own function.*pwjit.gelu"):
        pwjit.evaluate("gelu(x)", x=a)
    assert_same(pwjit.evaluate("pwjit.gelu(a)"), pwjit.kernel("gelu(x)")(a))
    for function in (gelu, pwjit.kernel(gelu), functools.partial(gelu)):
        for scope in ({"global_dict": {"relu": function}}, {"local_dict": {"relu": function}}):
            with refused("relu is the caller's own function"):
                pwjit.evaluate("1 + relu (x)", x=a, **scope)
    with refused("e is the caller's own function"):
        pwjit.evaluate("a * e", e=gelu)
    with refused("abs is the caller's own function"):
        exec("pwjit.evaluate('abs(1)')", {"pwjit": pwjit}, {"abs": gelu})


def test_a_librarys_function_or_dtype_keeps_its_meaning_under_any_name():
    names = {"log": np.log2, "root": np.sqrt, "float32": np.float64, "min": np.min, "x": 4.0}
    assert pwjit.evaluate("log(x) + root(x)", names) == 4
    assert pwjit.evaluate("cast(x, float32)", names).dtype == np.float64
    assert pwjit.evaluate("clamp(x, min=5)", names) == 5
    assert_same(pwjit.evaluate("floor(a)", {"floor": math.floor}), a)
    with refused("remainder"):
        pwjit.evaluate("remainder(5.0, 3.0)", {"remainder": math.remainder})


@pytest.mark.parametrize(
    "keywords",
    [
        *({name: a > 2} for name in ("where", "mask", "wher")),
        *({name: a.copy()} for name in ("output", "Out", "outs", "ouput", "out_array", "dest")),
        *({name: 0} for name in ("axis", "initial", "max_iteration", "threads")),
        *({name: True} for name in ("keepdims", "truediv", "inplace", "fastmath")),
    ],
    ids=lambda keywords: next(iter(keywords)),
)
def test_a_keyword_that_looks_like_an_option_is_never_dropped(keywords):
    out = np.zeros_like(a)
    with refused(f"does not use '{next(iter(keywords))}'"):
        pwjit.evaluate("where(a > 0, a + a, 1)", out=out, **keywords)
    assert not out.any()
    assert_same(pwjit.evaluate("a + a", keywords), a + a)


def test_a_keyword_is_not_dropped_for_a_constant():
    with refused("'b' is given both"):
        pwjit.evaluate("a + b", b=1, constants={"b": 5})


def test_the_result_is_numpys():
    assert_same(pwjit.evaluate("b * b * 20"), b * b * 20)
    assert_same(
        pwjit.evaluate("  where((a > 1) & (b < 3), a, -b)\n"), np.where((a > 1) & (b < 3), a, -b)
    )
    assert_same(pwjit.evaluate("x + 1", x=[1, 2]), np.array([2, 3]))
    assert_same(pwjit.evaluate("3 / 2"), np.float64(1.5))


def test_out_and_casting():
    out = np.zeros((2, 3), np.int16)
    with refused("casting"):
        pwjit.evaluate("a * 1.5", out=out)
    assert pwjit.evaluate("a * 1.5", None, None, out, "K", "unsafe") is out
    assert_same(out, (a * 1.5).astype(np.int16))


def test_unused_keywords_are_options():
    assert_same(pwjit.evaluate("a * 2", dtype=np.float64), (a * 2).astype(np.float64))
    assert_same(pwjit.evaluate("b / 2", promotion="torch"), (b / 2).astype(np.float32))
    assert_same(pwjit.evaluate("b / 2"), b / 2)
    assert_same(pwjit.evaluate("a + b", constants={"b": 5}), a + 5)
    assert_same(pwjit.evaluate("math.fabs(-a)", math="fast"), a)
    assert_same(pwjit.evaluate("a * math.pi"), a * math.pi)
    with refused("out or dtype"):
        pwjit.evaluate("a", out=a.copy(), dtype=np.float64)


@pytest.mark.parametrize("name", [*pwjit._options.OPTION_NAMES, "dtype"])
def test_an_options_value_is_checked(name):
    with refused(name):
        pwjit.evaluate("a * 2", **{name: "nonsense"})


def test_options_compile_once():
    with counted() as counts:
        for _ in range(3):
            pwjit.evaluate("a * 41", math="fast", constants={})
    assert counts["compiles"] == 1


def test_a_keyword_that_the_expression_uses_is_a_variable():
    assert_same(pwjit.evaluate("a + rounding", rounding=b, math="fast"), a + b)
    assert_same(pwjit.evaluate("a * dtype", dtype=2), a * 2)
    out = np.ones_like(a)
    assert_same(pwjit.evaluate("a + out", out=out), a + 1)


def test_only_arrays_and_numbers_may_go_unused():
    for unused in (b, 1, 2j, np.True_, [1], range(2), array.array("f")):
        assert_same(pwjit.evaluate("a * 2", unused=unused), a * 2)
    for keywords, advice in [
        ({"promotoin": "torch"}, "did you mean 'promotion'"),
        ({"dtpye": np.float64}, "did you mean 'dtype'"),
        ({"dtyp": np.dtype("f8")}, "did you mean 'dtype'"),
        ({"locals_dict": {}}, "did you mean 'local_dict'"),
        ({"zzz": None}, "the options are math, "),
    ]:
        with refused(f"does not use '{next(iter(keywords))}'.*{advice}"):
            pwjit.evaluate("a * 2", **keywords)


@pytest.mark.parametrize("order", "KCFA")
@pytest.mark.parametrize("x", [a, np.asfortranarray(a)], ids=["C", "F"])
@pytest.mark.parametrize("y", [a, np.asfortranarray(a), 2.0], ids=["C", "F", "scalar"])
def test_order_is_numpys(order, x, y):
    result, expected = pwjit.evaluate("x + y", order=order), np.add(x, y, order=order)
    assert_same(result, expected)
    assert result.strides == expected.strides


def test_bad_arguments_are_refused():
    with refused("order must be"):
        pwjit.evaluate("a", order="Z")
    with refused("must be mappings"):
        pwjit.evaluate("a", a)
    with refused("must be a string"):
        pwjit.evaluate(a)
    with refused("<kernel>:1"):
        pwjit.evaluate("__import__('os').getpid()")


def test_keywords_alone_keep_no_variable_of_the_caller_alive():
    other = np.ones(3)
    alive = weakref.ref(other)
    pwjit.evaluate("sqrt(x) + 1", x=a)
    del other
    assert alive() is None
