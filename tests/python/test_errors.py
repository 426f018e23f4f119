"""Each failure is a pwjit.Error, and of the class that Python would raise for its like."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pwjit

add, look_up = pwjit.kernel("a + b"), pwjit.kernel("t[i]")
X = np.ones(3)


def run(text, *inputs, **options):
    return lambda: pwjit.kernel(text, **options)(*inputs)


FAILURES = {
    TypeError: [
        lambda: add(X),
        lambda: add(X, X, X),
        lambda: add(X, c=X),
        lambda: add(X, object()),
        lambda: add(X, np.array(["a"])),
        lambda: add(X, 1, dtype="int8"),
        lambda: add(X, 1, dtype="text"),
        lambda: add(X, 1, out=[0, 0, 0]),
        lambda: add.foreach([X, None], {}),
        lambda: pwjit.kernel(3),
        lambda: pwjit.evaluate(3),
        lambda: pwjit.set_num_threads("2"),
        run("x << 1", X),
        run("x", X, mth="fast"),
    ],
    ValueError: [
        lambda: add(X, X[:2]),
        lambda: add(X, 1, out=np.broadcast_to(X, 3)),
        lambda: add(X, 1, out=(X, X.copy())),
        lambda: add(X, 1, casting="any"),
        lambda: add(X, 2**70),
        lambda: add(np.int8([1]), 1000),
        lambda: add(pd.Series([1]), pd.Series([1], index=[5])),
        lambda: add.foreach([X, X], [X, X[:2]]),
        lambda: add.foreach([X, X], [X, pd.Series(X[:2])]),
        lambda: add.foreach([X, X], [X]),
        run("amax(x)", X[:0]),
        run("x ** y", np.array([2]), np.array([-1])),
        run("x", X, math="slow"),
    ],
    IndexError: [
        lambda: look_up(X, np.array([3])),
        lambda: look_up.foreach(X, [np.array([0]), np.array([3])]),
        run("sum(x, 1)", X),
        run("x[0, 0]", X),
        run("x + (1, 2)[2]", X),
    ],
    None: [
        run("x +", X),
        run("nothing(x)", X),
        run("def f(x):\n  while x: x += 1\n  return x", X, max_iterations=9),
    ],
}


@pytest.mark.parametrize(
    ("kind", "call"), [(kind, call) for kind, calls in FAILURES.items() for call in calls]
)
def test_the_class_of_a_failure(kind, call):
    with pytest.raises(pwjit.Error) as caught:
        call()
    error = pickle.loads(pickle.dumps(caught.value))  # as from a worker
    assert [each for each in FAILURES if each and isinstance(error, each)] == [kind] * bool(kind)
    assert str(error) == str(caught.value)
