"""pwjit.evaluate."""

import numpy as np
import pytest
from numpy import float64, sqrt
from support import assert_same, refused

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


@pytest.mark.parametrize("order", "KCFA")
@pytest.mark.parametrize("x", [a, np.asfortranarray(a)], ids=["C", "F"])
@pytest.mark.parametrize("y", [a, np.asfortranarray(a), 2.0], ids=["C", "F", "scalar"])
def test_order_is_numpys(order, x, y):
    result, expected = pwjit.evaluate("x + y", order=order), np.add(x, y, order=order)
    assert_same(result, expected)
    assert result.strides == expected.strides


@pytest.mark.parametrize("call", ["sum(a)", "prod(a, axis=0)", "min(a, 0)", "max (a)"])
def test_reductions_are_refused_by_name(call):
    with refused(rf"^{call[:3]}\w?\(\) is a reduction"):
        pwjit.evaluate(f"1 + {call}")


def test_bad_arguments_are_refused():
    with refused("order must be"):
        pwjit.evaluate("a", order="Z")
    with refused("must be mappings"):
        pwjit.evaluate("a", a)
    with refused("must be a string"):
        pwjit.evaluate(a)
    with refused("<kernel>:1"):
        pwjit.evaluate("__import__('os').getpid()")
