"""The plans of recent calls are cached. No other call may be taken for one of those."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import assert_same, refused, run_python

import pwjit

REPEATS = 40


def repeated(text, *arguments, **keywords):
    kernel = pwjit.kernel(text)
    for _ in range(REPEATS):
        kernel(*arguments, **keywords)
    return kernel


def test_data_and_scalars_are_new_each_time():
    kernel = pwjit.kernel("def f(x, skipped=3, s=0): return x * s + skipped, x > s")
    for s in range(REPEATS):
        x = np.arange(s + 5)[s:]
        scaled, greater = kernel(x, s=s)
        assert_same(scaled, x * s + 3)
        assert_same(greater, x > s)


X = np.arange(9, dtype=np.int32).reshape(3, 3)


@pytest.mark.parametrize(
    ("a", "b"),
    [(X.T, 1), (X[:2], 1), (X[0], 1), (X.view(np.uint32), 1), (X, 1.0), (X, np.int64(1)), (X, X)],
)
def test_another_layout_or_dtype_is_another_call(a, b):
    result = repeated("a + b", X, 1)(a, b)
    assert_same(result, a + b)
    assert result.strides == (a + b).strides


def test_other_options_are_another_call():
    assert repeated("a + b", X, 1)(X, 1, dtype="int8").dtype == np.int8
    assert repeated("a + b", X, 1, dtype="int8")(X, 1, dtype="int16").dtype == np.int16
    out = np.empty_like(X)
    with refused("casting"):
        repeated("a + b", X, 0.5, out=out, casting="unsafe")(X, 0.5, out=out)
    for order in "K" * REPEATS + "F":
        assert pwjit.evaluate("X - 1", order=order).flags.f_contiguous == (order == "F")


def test_other_flags_or_rules_are_another_call():
    z, integers = torch.tensor([1j, 2j]), torch.tensor([1, 2])
    assert_same(repeated("a + b", z, 1)(z.conj(), 1), z.conj() + 1)
    assert_same(repeated("a + b", integers, 0.5)(integers.numpy(), 0.5), integers.numpy() + 0.5)


def test_overlap_and_range_are_checked_again():
    x = np.arange(8, dtype=np.int8)
    kernel = repeated("a + b", x[:-1], 1, out=np.empty(7, np.int8))
    kernel(x[:-1], 10, out=x[1:])
    assert x.tolist() == [0, 10, 11, 12, 13, 14, 15, 16]
    with refused("1000"):
        kernel(x[:-1], 1000, out=x[1:])


def test_each_call_is_counted_once():
    before = pwjit.stats()
    repeated("a + b", X, 1)
    repeated("a + b", X[:0], 1)
    counted = {name: count - before[name] for name, count in pwjit.stats().items()}
    assert counted["launches"] == counted["compiles"] + counted["memory_hits"] == REPEATS


def test_a_call_of_many_dimensions_and_operands():
    x = np.ones((1,) * 60)
    assert_same(repeated("a + b + c", x, x, x)(x, x, x.astype(complex)), x * (3 + 0j))


def test_a_plan_may_be_replaced_while_another_thread_is_in_it():
    kernel = pwjit.kernel("a + b")

    def work(size):
        x = np.arange(size)
        for n in range(20 * REPEATS):
            assert kernel(x, n)[-1] == size - 1 + n

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [200_000, *range(1, 30)]))


def test_a_plan_is_kept_from_its_first_use_and_made_again_for_another_overlap():
    program = """
        import os, numpy as np, pwjit
        os.dup2(1, 2)
        k, x = pwjit.kernel("a + b"), np.arange(9.0)
        for _ in range(5):
            for n in (1, 2):
                k(x[:n], 1.0, out=np.empty(n))
        k(x[:2], 1.0, out=x[1:3])
        assert x[:3].tolist() == [0, 1, 2]
    """
    log = run_python(program, PWJIT_LOG="debug")
    assert log.count("prepared a call") == 2
    assert log.count("planning a prepared call again") == 1


def test_more_plans_than_the_cache_holds_and_kernels_that_go_away():
    x = np.arange(1500)
    for shift in range(3):
        kernel = pwjit.kernel(f"a + {shift}", backend="interpreter")
        for n in [*range(1, 1500, 2), *range(1, 100)]:
            assert kernel(x[:n]).tolist()[-1] == n - 1 + shift
