"""A kernel's options: their one list, what they mean for a helper, and when a call waits."""

import pickle
import re
import shutil
import subprocess
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest
import torch
from support import assert_same, refused, run_python
from torch.utils.flop_counter import FlopCounterMode

import pwjit
from pwjit import _native
from pwjit._options import GivenOptions
from pwjit.torch._kernels._custom_op import decode, operator

ROOT = Path(__file__).parents[2]
HALVE = "def halve(x):\n    while x > 1:\n        x /= 2\n    return x"


def choices_in(hint):
    return (
        get_args(hint) if get_origin(hint) is Literal else sum(map(choices_in, get_args(hint)), ())
    )


def test_the_annotations_have_the_librarys_choices():
    annotated = {name: choices_in(hint) for name, hint in get_type_hints(GivenOptions).items()}
    assert {name: each for name, each in annotated.items() if each} == _native.ENUM_OPTIONS
    assert (
        *choices_in(get_type_hints(pwjit.Kernel.explain)["format"]),
        "object",
    ) == _native.FORMATS
    with refused("casting must be one of") as refusal:
        pwjit.evaluate("1", casting="")
    levels = choices_in(get_type_hints(pwjit.evaluate)["casting"])
    assert set(re.findall(r"'(\w+)'", str(refusal.value))) == set(levels)


def third(x, n=3):
    return x / n * n - x + x / 7


def through_a_plain_function(**options):
    inner = pwjit.kernel(third, **options)
    return lambda x: inner(x)


def with_options_in_its_text(**options):
    keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return pwjit.kernel(f"@pwjit.kernel({keywords})\ndef third(x): return x / 3 * 3 - x + x / 7")


HELPERS = {
    "function": lambda **options: pwjit.kernel(third, **options),
    "constants": lambda **options: pwjit.kernel(third, constants={"n": 3}, **options),
    "expression": lambda **options: pwjit.kernel("x / 3 * 3 - x + x / 7", **options),
    "text": with_options_in_its_text,
    "indirect": through_a_plain_function,
    "pickled": lambda **options: pickle.loads(
        pickle.dumps(pwjit.kernel(through_a_plain_function(**options), **options))
    ),
}


@pytest.mark.parametrize("kind", HELPERS)
@pytest.mark.parametrize(
    ("option", "own", "callers", "dtype"),
    [
        ("promotion", "torch", None, np.int32),
        ("promotion", "numpy", "torch", np.int32),
        ("rounding", "each_op", None, np.float16),
        ("rounding", "on_store", "each_op", np.float16),
        ("math", "precise", "fast", np.float32),
    ],
)
def test_a_helper_keeps_its_options_or_is_refused(kind, option, own, callers, dtype):
    helper, x = HELPERS[kind](**{option: own}), np.arange(40).astype(dtype)
    with refused(f'(?s)write {option}="{own}" on the calling kernel'):
        pwjit.kernel(lambda x: helper(x), **{option: callers})
    expected = pwjit.kernel(third, backend="interpreter", **{option: own})(x)
    caller = pwjit.kernel(lambda x: helper(x), backend="interpreter", **{option: own})
    assert_same(caller(x), expected)


def test_a_helpers_promotion_must_be_that_of_the_calls_arrays():
    helper = pwjit.kernel("x / 2", promotion="numpy")
    caller = pwjit.kernel(lambda x: helper(x))
    assert_same(caller(np.arange(3)), np.arange(3) / 2)
    with refused(r'test_options.py:\d+:\d+: this helper has promotion="numpy".*\n.*helper\(x\)'):
        caller(torch.arange(3))


def test_a_helper_may_ask_for_less_than_its_caller_gives():
    helper = pwjit.kernel(HALVE, math="fast", rounding="on_store", max_iterations=1, check="async")
    assert pwjit.kernel(lambda x: helper(x))(np.array([3.0])).tolist() == [0.75]


@pytest.mark.parametrize(
    "use",
    [
        "other(x)",
        "alias = other\nalias(x)",
        "def f(x, g=other): return g(x)",
        "def f(x):\n    while x > 9:\n        if x > 99: x = other(x)\n    return x",
        "def f(x): return x\n@derivative(f)\ndef slope(grad, x): return other(grad)",
    ],
)
def test_a_text_may_hold_kernels_of_other_options_but_not_use_them(use):
    text = '@pwjit.kernel(rounding="each_op")\ndef other(x): return x / 2\n'
    assert pwjit.kernel(text + "def f(other): return other + 1")(1) == 2
    with refused('rounding="each_op"'):
        pwjit.kernel(text + use)


@pytest.mark.parametrize("check", ["sync", "async"])
def test_a_failure_on_the_cpu_is_always_an_error(check):
    kernel = pwjit.kernel(HALVE, max_iterations=9, check=check)
    with refused("max_iterations"):
        kernel(np.array([1, np.inf]))
    assert kernel(np.array([1.0, 3])).tolist() == [1, 0.75]


def test_check_is_one_of_two_words():
    with refused("check must be one of 'sync', 'async', not False"):
        pwjit.kernel("x", check=False)


def test_calls_that_torch_compile_traces_do_not_wait():
    kernel, calls = pwjit.kernel(HALVE), []

    def backend(graph, _):
        calls.extend(node.args[0] for node in graph.graph.nodes if node.target is operator)
        return graph

    def function(x):
        return kernel(x), kernel(x, dtype=torch.float64), kernel(x, out=torch.empty_like(x))

    results = torch.compile(function, backend=backend, fullgraph=True)(torch.tensor([3.0]))
    assert [result.item() for result in results] == [0.75] * 3
    assert [decode(call).kernel._options["check"] for call in calls] == ["async"] * 3
    assert "check" not in kernel._options


@pytest.fixture
def checks(monkeypatch):
    """The `check` of each kernel that is launched from below autograd, as by the operator."""
    seen = []

    def launch(kernel, *arguments):
        seen.append(kernel._options.get("check", "sync"))
        return _native.Dispatcher._launch(kernel, *arguments)

    monkeypatch.setattr(pwjit.Kernel, "_launch", launch, raising=False)
    return seen


def pick_and_differentiate(wrap):
    scale = pwjit.kernel("w * (1.0, 2.0)[i]")
    w, i = torch.ones(2, requires_grad=True), torch.tensor([1, 0])
    y = wrap(lambda w, i: scale(w, i) * 3)(w, i)
    assert torch.autograd.grad(y.sum(), w)[0].tolist() == [6, 3]


@pytest.mark.parametrize(("backend", "launches"), [("aot_eager", 2), ("pwjit", 3)])
def test_neither_pass_of_a_compiled_graph_waits(backend, launches, checks):
    pick_and_differentiate(torch.compile(backend=backend, fullgraph=True))
    assert checks == ["async"] * launches


def test_both_passes_wait_under_a_dispatch_mode(checks):
    with FlopCounterMode(display=False):
        pick_and_differentiate(lambda function: function)
    assert checks == ["sync"] * 2


def test_the_ops_that_enable_takes_over_do_not_wait(checks):
    x = torch.tensor([2, 3])
    with pwjit.torch.enable(include=["pow"]):
        assert (x**x).tolist() == [4, 27]
    assert checks == ["async"]


@pytest.mark.skipif(not shutil.which("cc"), reason="the mock driver is built from C")
def test_which_calls_wait_for_the_mock_driver(tmp_path):
    driver = tmp_path / "libcuda.so.1"
    source = b"""
        #include "tests/backends/devices/cuda/mock/cuda.c"
        int waits(void) { return mock_cuda.waits; }
        """
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/include", "-xc", "-", f"-o{driver}"],
        input=source,
        check=True,
    )
    pickled = pickle.dumps(pwjit.kernel(HALVE, check="async"))
    program = f"""
        import ctypes, pickle, sys, types, numpy, pwjit

        class ndarray:
            data = types.SimpleNamespace(ptr=1 << 40, device_id=0)
            dtype, shape, strides = numpy.dtype("float32"), (4,), (4,)

        cuda = types.SimpleNamespace(
            runtime=types.SimpleNamespace(is_hip=False),
            get_current_stream=lambda index: types.SimpleNamespace(ptr=0),
        )
        sys.modules["cupy"] = types.SimpleNamespace(ndarray=ndarray, cuda=cuda)
        driver, text, x = ctypes.CDLL({str(driver)!r}), {HALVE!r}, ndarray()

        def show(name, call):
            call(x=x, out=x)
            before = driver.waits()
            call(x=x, out=x)
            print(name, driver.waits() > before)

        expression = text + "\\nhalve(x)"
        show("default", pwjit.kernel(text))
        show("sync", pwjit.kernel(text, check="sync"))
        show("async", pwjit.kernel(text, check="async"))
        show("pickled", pickle.loads({pickled!r}))
        show("sound", pwjit.kernel("exp(x)"))
        show("evaluate", lambda **given: pwjit.evaluate(expression, **given))
        show("evaluate-async", lambda **given: pwjit.evaluate(expression, check="async", **given))
        """
    lines = run_python(program, LD_LIBRARY_PATH=str(tmp_path)).splitlines()
    assert len(lines) == 7
    assert [line.split()[0] for line in lines if "True" in line] == ["default", "sync", "evaluate"]
