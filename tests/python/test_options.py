"""A kernel's options: their one list, and when a call waits."""

import pickle
import shutil
import subprocess
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import numpy as np
import pytest
import torch
from support import refused, run_python

import pwjit
from pwjit import _native
from pwjit._options import GivenOptions
from pwjit.torch._custom_op import decode, operator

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


@pytest.mark.skipif(not shutil.which("cc"), reason="the mock driver is built from C")
def test_which_calls_wait_for_the_mock_driver(tmp_path):
    driver = tmp_path / "libcuda.so.1"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/include", "-xc", "-", f"-o{driver}"],
        input=b'#include "tests/cuda/mock/cuda.c"\nint waits(void) { return mock_cuda.waits; }',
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
