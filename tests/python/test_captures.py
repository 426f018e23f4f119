"""A decorated function is the one that Python would run, with its helpers and what it captures."""

import copy
import functools
import gc
import importlib
import pickle
import types
import weakref

import numpy as np
import pytest
import torch
from support import assert_same, counted, load, refused, run_python

import pwjit

X = np.array([0.25, 1.0, 4.0, 9.0], np.float32)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("def act(x):\n    return x * 2\n", "def act(x):\n    return x * 1000\n"),
        ("def act(x):\n    return x * 2\n", "def act(x):\n    return x + 2 \n"),
        ("def act(x):\n    return x * 2\n", "def act(x):\n    return x * 2.\n"),
        ("def act(x):\n    return x * 2\n", "\ndef act(x):\n    return x * 3\n"),
        ("act = lambda x: x * 2\n", "act = lambda x: x * 3 \n"),
        ("act, b = lambda x: x*2, lambda x: x*3\n", "b, act = lambda x: x*3, lambda x: x*2 \n"),
        (
            "def f(x): return x*2\nact = lambda x: f(x)",
            "def f(x): return x*30\nact = lambda x: f(x)",
        ),
    ],
)
def test_a_file_that_was_edited_after_import_is_refused(tmp_path, before, after):
    module = load(tmp_path, before)
    (tmp_path / "user.py").write_text(after)
    with refused("file has changed"):
        pwjit.kernel(module.act)(X)


def test_an_edit_elsewhere_or_after_decoration_is_harmless(tmp_path):
    module = load(tmp_path, "import numpy as np\ndef act(x): return np.abs(x) * 2\nN = 1\n")
    (tmp_path / "user.py").write_text("import numpy as np\ndef act(x): return np.abs(x) * 2\n")
    act = pwjit.kernel(module.act)
    (tmp_path / "user.py").write_text("")
    assert_same(act(X), 2 * X)
    assert_same(pwjit.kernel(lambda x: act(x) + 1)(X), 2 * X + 1)


def test_code_that_no_source_gives_is_refused():
    def act(x):
        return x * 2

    act.__code__ = act.__code__.replace(co_consts=(None, 3))
    with refused("not the code that Python runs"):
        pwjit.kernel(act)


def test_future_imports_and_pytests_assertions_are_no_edits(tmp_path):
    module = load(tmp_path, "from __future__ import annotations\ndef act(x: Any): return x * 2\n")

    @pwjit.kernel
    def f(x):
        assert x.dtype.is_floating_point, "floats only"
        return module.act(x)

    assert_same(f(X), 2 * X)


def test_cells_of_a_notebook_that_are_run_again(tmp_path):
    pytest.importorskip("IPython")
    output = run_python(
        r"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell()
        helper = "import numpy as np\ndef helper(x): return np.abs(x) * %d"
        call = "try: print('result', f(2))\nexcept pwjit.Error as error: print(error)"
        for cell in [
            "from __future__ import annotations\nimport asyncio, pwjit",
            helper % 3,
            "await asyncio.sleep(0)\n@pwjit.kernel\ndef f(x): return helper(x) + 1",
            *(call, helper % 3, call, helper % 4, call),
        ]:
            shell.run_cell(cell, store_history=True).raise_error()
        """,
        IPYTHONDIR=str(tmp_path),
    )
    assert output.count("result 7") == 2
    assert "helper has changed" in output


def test_a_name_that_a_closure_binds_later_wins():
    @pwjit.kernel
    def f(x):
        return gelu(x, 2) + e

    with refused("gelu is not defined yet"):
        f(X)
    e = 1e-5

    def gelu(x, n):
        return x * n

    assert_same(f(X), X * 2 + e)


@pytest.mark.parametrize(
    "binding", ["for e in [3]: pass", "if True:\n    e = 3", "globals().update(e=3)"]
)
def test_a_name_that_a_module_binds_later_wins(tmp_path, binding):
    module = load(tmp_path, f"import pwjit\nf = pwjit.kernel(lambda x: x * e)\n{binding}\n")
    assert_same(module.f(X), X * 3)


def test_a_name_that_is_bound_after_a_call_is_an_error(tmp_path):
    module = load(tmp_path, "import pwjit\nf = pwjit.kernel(lambda x: relu(x))\n")
    assert_same(module.f(X), X)
    module.relu = lambda x: -x
    with refused("relu has been defined since"):
        module.f(X)


def test_a_kernel_that_names_itself_does_not_get_the_languages_function(tmp_path):
    text = "import pwjit\n@pwjit.kernel\ndef gcd(a, b): return a if b == 0 else gcd(b, a % b)\n"
    with refused("(?i)recurs|itself"):
        load(tmp_path, text).gcd(4, 6)


def test_an_undefined_name_does_not_find_a_helper_that_was_named_so(tmp_path):
    text = "def old(x): return x\nnew = old\ndel old\ndef f(x): return new(x) + old(x)\n"
    with refused("old is not defined"):
        pwjit.kernel(load(tmp_path, text).f)(X)


MODULE = """\
import types, numpy as np, pwjit
RATE, TABLE, cfg = 2.0, [1, (2, [3])], types.SimpleNamespace(rate=0.0, other=1)
def helper(x, by=1, *, and_by=[0]): return x + by + and_by[0]
def same(x, by=1, *, and_by=[0]): return x + by + and_by[0]
def other(x, by=1, *, and_by=[0]): return x - by
inner = pwjit.kernel(lambda x: x * INNER)
INNER = 1
@pwjit.kernel
def f(x, y=0): return np.abs(x) * RATE + TABLE[1][1][0] + cfg.rate + helper(x) + inner(x) + y
"""
EXPECTED = 4 * X + 4


@pytest.mark.parametrize("is_called", [False, True])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("RATE = 5.0", "RATE has changed to 5.0"),
        ("RATE = 2", "RATE"),
        ("RATE = np.float32(2)", "RATE"),
        ("RATE = np.ones(4)", "RATE"),
        ("del RATE", "RATE"),
        ("cfg.rate = -0.0", "cfg.rate"),
        ("del cfg.rate", "cfg.rate"),
        ("cfg = types.SimpleNamespace(rate=1.0)", "cfg.rate"),
        ("TABLE.append(0)", "TABLE"),
        ("TABLE[1][1][0] = 4", "TABLE"),
        ("helper = other", "helper"),
        ("helper = np.ones(4)", "helper"),
        ("helper.__code__ = other.__code__", "helper.__code__"),
        ("helper.__defaults__ = (2,)", "helper.__defaults__"),
        ("helper.__kwdefaults__['and_by'] = [1]", "helper.__kwdefaults__"),
        ("helper.__kwdefaults__['and_by'][0] = 1", "helper.__kwdefaults__"),
        ("f.__wrapped__.__defaults__ = (1,)", "f.__defaults__"),
        ("inner = pwjit.kernel('-x')", "inner"),
        ("INNER = 2", "INNER"),
        ("import math as np", "np.abs"),
    ],
)
def test_a_change_to_what_is_captured_is_an_error(tmp_path, change, name, is_called):
    module = load(tmp_path, MODULE)
    for _ in range(10 if is_called else 0):
        assert_same(module.f(X), EXPECTED)
    exec(change, vars(module))
    for _ in range(2):
        with refused(rf"user.py:\d+:\d+: {name}.*as an argument, bind it with constants="):
            module.f(X)


def test_an_equal_value_is_no_change_and_is_guarded_in_turn(tmp_path):
    module = load(tmp_path, MODULE)
    module.f(X)
    with counted() as counts:
        for change in [
            "RATE = float('2')",
            "TABLE = [1, (2, [3])]",
            "cfg = types.SimpleNamespace(rate=0.0, other=2)",
            "same.__name__ = 'helper'; helper = same",
        ]:
            exec(change, vars(module))
            assert_same(module.f(X), EXPECTED)
    assert counts["compiles"] == 0
    module.TABLE[0] = 0
    with refused("TABLE"):
        module.f(X)
    module.TABLE[0] = 1
    assert_same(module.f(X), EXPECTED)


def test_a_function_that_is_assigned_over_a_librarys_is_the_one_that_runs(monkeypatch):
    earlier = pwjit.kernel(lambda x: torch.nn.functional.relu(x))
    assert_same(earlier(X), X)
    monkeypatch.setattr(torch.nn.functional, "relu", lambda x: -x)
    assert_same(pwjit.kernel(lambda x: torch.nn.functional.relu(x))(X), -X)
    with refused("torch.nn.functional.relu has changed"):
        earlier(X)


def test_cells_properties_and_loop_variables_are_guarded():
    class Schedule:
        step = 1

        @property
        def rate(self):
            return self.step / 2

    schedule = Schedule()
    scaled = pwjit.kernel(lambda x: x * schedule.rate)
    assert_same(scaled(X), X / 2)
    Schedule.step = 2
    with refused("schedule.rate has changed to 1.0"):
        scaled(X)
    first, last = [pwjit.kernel(lambda x: x * n) for n in (2, 3)]  # noqa: B023
    assert_same(last(X), X * 3)
    with refused("n has changed to 3"):
        first(X)
    with refused("n has changed to 3"):
        pwjit.kernel(lambda x: first(x))


@pytest.mark.parametrize(
    "use",
    [
        lambda f: f.explain(X),
        lambda f: f(X, out=X.copy()),
        lambda f: f(X.tolist()),
        lambda f: f(torch.ones(2, requires_grad=True)),
        lambda f: f(torch.ones(2, device="meta")),
        lambda f: torch.vmap(f)(torch.ones(2)),
        pickle.dumps,
    ],
)
def test_every_use_checks(tmp_path, use):
    module = load(tmp_path, MODULE)
    use(module.f)
    module.RATE = 5
    for kernel in (module.f, copy.copy(module.f), copy.deepcopy(module.f)):
        with refused("RATE"):
            use(kernel)


def test_a_backward_pass_belongs_to_its_forward_pass():
    rate, x = 2, torch.ones(1, requires_grad=True)
    y = pwjit.kernel(lambda x: x * rate)(x)
    rate = 5
    y.backward()
    assert x.grad.item() == 2


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    "change", ["RATE = 5.0", "cfg.rate = 1.0", "TABLE.pop()", "helper = other"]
)
def test_a_compiled_graph_checks(tmp_path, change, fullgraph):
    module = load(tmp_path, MODULE)

    class Layer(torch.nn.Module):
        def forward(self, x):
            return self.f(x) + 1

    layer = Layer()
    layer.f = module.f
    torch.compiler.reset()
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=fullgraph)
    for _ in range(2):
        assert_same(compiled(torch.tensor(X)).numpy(), EXPECTED + 1)
        module.RATE = float("2")
    exec(change, vars(module))
    with pytest.raises(Exception, match=r"(RATE|cfg.rate|TABLE|helper) has changed"):
        compiled(torch.tensor(X))


TRACED = """\
import sys, torch, pwjit
class Layer(torch.nn.Module):
    gain = step = 1
    half = property(lambda self: self.step / 2)
class Config:
    rate = 1
RATE, TABLE, layer, other, cfg, me = 2, [1], Layer(), Layer(), Config(), sys.modules[__name__]
def make():
    cell = 1
    f = pwjit.kernel(lambda x: x * RATE * TABLE[0] * layer.gain * other.half * cfg.rate * cell)
    def step(x):
        global RATE
        nonlocal cell
        y = f(x)
        {}
        return y + f(x)
    return step
"""


@pytest.mark.parametrize("is_inlined", [False, True])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("RATE = 7", "RATE"),
        ("me.RATE = 7", "RATE"),
        ("cell += 1", "cell"),
        ("TABLE[0] = 2", "TABLE"),
        ("layer.gain = 2", "layer.gain"),
        ("other.step += 1", "other.half"),
        ("cfg.rate = 2", "cfg.rate"),
        ("Config.rate = 2", "cfg.rate"),
        ("RATE = 2; cell = 1; layer.step += 1", None),
    ],
)
def test_a_change_within_a_compiled_function_is_seen(
    tmp_path, monkeypatch, change, name, is_inlined
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{tmp_path.name}.py").write_text(TRACED.format(change))
    step = importlib.import_module(tmp_path.name).make()
    torch.compiler.reset()
    function = (lambda x: step(x)) if is_inlined else step
    compiled = torch.compile(function, backend="eager", fullgraph=name is None)
    if name:
        with pytest.raises(Exception, match=f"{name} (is|has) changed"):
            compiled(torch.ones(1))
    else:
        assert compiled(torch.ones(1)).item() == 2


def test_constants_take_the_place_of_a_captured_value():
    rate, cfg = 2, types.SimpleNamespace(rate=7)

    def helper(x):
        return x * rate

    f = pwjit.kernel(constants={"rate": rate})(lambda x: helper(x) + rate)
    g = pwjit.kernel(constants={"rate": 3})(lambda x, rate: helper(x) + rate)
    assert_same(g(X), 2 * X + 3)
    outer = pwjit.kernel(lambda x: f(x) + cfg.rate)
    rate = 5
    assert_same(f(X), 2 * X + 2)
    assert_same(outer(X), 2 * X + 9)


@pytest.mark.parametrize(
    ("text", "constants"),
    [
        ("def inner(x): return x * e\ndef f(x): return inner(x)", {"e": 5}),
        ("def inner(x): return x * e\ndef f(e, x): return inner(x) + e", {"e": 5}),
        ("def inner(x, by=e): return x * by\ndef f(x): return inner(x)", {"e": 5}),
        ("def inner(x): return x * e\ninner(x) + 1", {"e": 5}),
        ("N = 1\nM = N + 1\ndef f(x): return x * N + M", {"N": 5}),
        ("def f(x): return x * pi", {}),
        ("x * pi", {}),
        ("from numpy import log2 as log\nimport numpy as xp\nlog(xp.abs(x))", {}),
        ("from scipy.special import erf\nerf(x)", {}),
        ("from math import *\nfloor(x)", {}),
        ("@promote('float')\ndef f(x): return x.dtype.itemsize + x // 1\nf(int8(x))", {}),
    ],
)
def test_a_text_kernel_means_the_same_as_a_helper(text, constants):
    helper = pwjit.kernel(text, constants=constants)
    outer = pwjit.kernel(constants={"pi": 3})(lambda x: (helper(x), log(x) + floor(x) * e + pi))
    assert_same(outer(X)[0], helper(X))
    assert_same(outer(X)[1], pwjit.evaluate("log(X) + floor(X) * e + 3"))


def test_a_decorated_kernel_means_the_same_as_a_helper():
    def inner(x):
        return x * e

    @pwjit.kernel(constants={"e": 5, "n": 2})
    def helper(n, x, y=1):
        return inner(x) * n + y + pi

    outer = pwjit.kernel(constants={"pi": 3})(lambda x: (helper(x, 4), inner(x) + pi))
    assert_same(outer(X)[0], X * 5 * 2 + 4 + np.pi)
    assert_same(outer(X)[1], X * np.e + 3)


def test_a_wrapper_does_not_take_over_a_derivative():
    def f(x):
        return x * 2

    @pwjit.derivative(f)
    def rule(gradient, x):
        return gradient * 7

    @functools.wraps(f)
    def wrapper(x):
        return f(x) * 10

    x = torch.ones(1, requires_grad=True)
    pwjit.kernel(wrapper)(x).backward()
    assert x.grad.item() == 70


def test_a_kernel_is_collected_with_the_module_that_it_guards(tmp_path):
    kernel = weakref.ref(load(tmp_path, MODULE).f)
    gc.collect()
    assert kernel() is None
