"""`scipy.special` under its own names, and SciPy's own tables of values."""

import copy
import itertools

import numpy as np
import pytest
import scipy
from scipy import special
from scipy.special import erfcinv as inverse
from scipy.special.tests import test_data as tables
from support import assert_same, load, refused

import pwjit

SHARED = [name for name in pwjit.ops() if hasattr(special, name)]
REDUCTIONS = {"softmax", "log_softmax", "logsumexp"}
ARITIES = {"polygamma": 2, "zeta": 2}


def kernel(name, arity, backend="interpreter"):
    return pwjit.kernel(f"scipy.special.{name}({', '.join('xyz'[:arity])})", backend=backend)


def shared_function_of(table):
    """Some tables go through a wrapper, as ellipk_(k) does to square its argument."""
    names = [table.func.__name__.removesuffix("_")]
    names += [name for name in SHARED if getattr(special, name) is table.func]
    is_real = not np.iscomplexobj(table.param_columns)
    return next((name for name in names if name in SHARED and is_real), None)


TABLES = [
    table
    for table in (*tables.BOOST_TESTS, *tables.GSL_TESTS, *tables.LOCAL_TESTS)
    if shared_function_of(table)
]


def test_there_are_tables():
    assert len(TABLES) > 50


@pytest.mark.parametrize(
    "table", TABLES, ids=lambda table: f"{table.func.__name__}-{table.dataname[1]}"
)
def test_scipys_table_passes_at_its_own_tolerance(table, monkeypatch):
    name, table, calls = shared_function_of(table), copy.copy(table), []

    def ours(*inputs):
        calls.append(name)
        return kernel(name, len(inputs))(*inputs)

    if table.func is getattr(special, name):
        table.func = ours
    else:
        monkeypatch.setattr(tables, name, ours)
    table.check(dtype=np.float64)
    assert calls


EDGES = [
    -np.inf,
    -7,
    -2.5,
    -2,
    -1,
    -0.3,
    -0.0,
    0,
    0.3,
    0.5,
    1,
    1.5,
    2,
    3,
    9.5,
    25,
    150,
    np.inf,
    np.nan,
]


def is_pole(x):
    return (x <= 0) & (x % 1 == 0)


# docs/differences.md lists these.
DIFFERS = {
    "gammaln": lambda x: x == -np.inf,
    "beta": lambda a, b: ~np.isfinite(a + b) | (is_pole(a) & is_pole(b)),
    "betaln": lambda a, b: ~np.isfinite(a + b),
    "zeta": lambda x, q: (x == np.inf) | ((x == 25) & (q == -2.5)),  # whose terms cancel
    "binom": lambda n, k: n == np.inf,
    "gammaincinv": lambda a, p: (a == 0) | (a == np.inf),
}


@pytest.mark.parametrize("name", sorted(set(SHARED) - REDUCTIONS))
@np.errstate(all="ignore")
def test_edges_match_scipy(name):
    theirs = getattr(special, name)
    arity = ARITIES.get(name, getattr(theirs, "nin", 1))
    inputs = list(np.array(list(itertools.product(EDGES, repeat=arity))).T)
    if name == "polygamma":
        inputs[0] = np.resize(np.arange(4), len(inputs[0]))
    wrong = ~np.isclose(kernel(name, arity)(*inputs), theirs(*inputs), 1e-12, 1e-15, True)
    wrong &= ~DIFFERS.get(name, lambda *_: np.False_)(*inputs)
    assert not np.transpose(inputs)[wrong].tolist()


X = np.array([[0.25, 0.5, 1.5], [0.75, 30.0, 1.25]])


@pytest.mark.parametrize(
    "call",
    [
        "softmax(x)",
        "softmax(x, axis=1)",
        "log_softmax(x)",
        "logsumexp(x, 1, None, True)",
        "logsumexp(a=x, axis=0, keepdims=True)",
        "zeta(x)",
        "zeta(-x)",
        "zeta(x + 1, q=2)",
        "softplus(x - 9)",
        "round(3 * x)",
    ],
)
def test_a_function_takes_scipys_arguments(call):
    ours = pwjit.kernel(f"def f(x): return scipy.special.{call}", backend="interpreter")(X)
    np.testing.assert_allclose(ours, eval(call, vars(special), {"x": X}), 1e-13, strict=True)


def test_a_decorated_function_may_use_any_import():
    def formula(x):
        return scipy.special.j0(x) + special.gamma(x) * inverse(x / 31) + special.logsumexp(x)

    np.testing.assert_allclose(pwjit.kernel(formula, backend="interpreter")(X), formula(X), 1e-13)


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("import scipy", "scipy.special.softplus"),
        ("import scipy.special", "scipy.special.softplus"),
        ("import scipy.special as sp", "sp.softplus"),
        ("from scipy import special", "special.softplus"),
        ("from scipy.special import softplus as f", "f"),
    ],
)
def test_a_text_may_use_any_import(imports, call):
    inner = pwjit.kernel(f"{imports}\ndef g(x): return {call}(x)", backend="interpreter")
    outer = pwjit.kernel(lambda x: inner(x), backend="interpreter")
    for k in (inner, outer):
        np.testing.assert_allclose(k(X - 9), special.softplus(X - 9), 1e-15)


def test_evaluate_sees_an_imported_function():
    assert_same(pwjit.evaluate("inverse(X)"), kernel("erfcinv", 1)(X))


def test_the_rest_of_scipy_is_not_mistaken_for_it(tmp_path):
    with refused("unknown name 'stats'"):
        pwjit.kernel("scipy.stats.gamma(x)")(X)
    with refused("unknown name 'law'"):
        pwjit.kernel("from scipy.stats import gamma as law\ndef f(x): return law(x)")(X)
    text = "import scipy.constants\ndef f(x): return x * scipy.constants.c"
    assert_same(pwjit.kernel(load(tmp_path, text).f)(X), X * 299792458.0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("jv(x, x)", "unknown name 'jv'"),
        ("logsumexp(x, b=x)", "log\\(b\\)"),
        ("logit(x, x)", "too many"),
    ],
)
def test_what_is_lacking_is_refused(call, cause):
    with refused(cause):
        pwjit.kernel(f"def f(x): return scipy.special.{call}")(X)
