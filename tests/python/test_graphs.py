"""The backend and `enable` against eager PyTorch, on the random programs of graphs.py.

The values of sums and norms are those that `enable` gives, one op at a time. tests/opinfo/ compares
those with eager's.

PWJIT_TEST_GRAPHS=1000:3000 runs that range of seeds in place of the usual few.
"""

import functools
import os

import pytest
import torch
from graphs import generate, observe
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.debugging import boxed_nop
from torch._functorch.partitioners import default_partition

import pwjit
from pwjit.torch._compile import _launch
from pwjit.torch._compile._backend import backend
from pwjit.torch._eager._composite import OVERLOADS
from pwjit.torch._table import _formula

SEEDS = range(*map(int, os.environ.get("PWJIT_TEST_GRAPHS", "0:100").split(":")))

# PyTorch's tracing and nothing more. Unlike "aot_eager", it saves what eager saves.
tracing_alone = aot_autograd(
    fw_compiler=boxed_nop, partition_fn=default_partition, keep_inference_input_mutations=True
)

EXACT = """
    amax amin aminmax max min argmax argmin any all arange tril triu fill zero repeat cat flip roll
    embedding index index_select gather
"""
SUMMING = OVERLOADS.keys() - EXACT.split() | {"exp"}  # The gradient of logsumexp calls that.


@pytest.fixture(autouse=True)
def quick_kernels(monkeypatch, device):
    if device == "cpu":
        interpreted = functools.partial(_formula.shared_kernel, backend="interpreter")
        monkeypatch.setattr(_formula, "shared_kernel", interpreted)
        monkeypatch.setattr(_launch, "shared_kernel", interpreted)


def compiled_with(compiler, program):
    """Dynamo is slow, so most programs go round it. Half of the others get dynamic shapes."""

    def wrap(function, inputs):
        if program.seed % 10:
            return compiler(torch.fx.symbolic_trace(function), inputs)
        torch.compiler.reset()
        return torch.compile(function, backend=compiler, dynamic=program.seed % 20 == 0)

    try:
        return observe(program, wrap)
    except Exception as error:
        return {"error": repr(error)}


def differences(actual, expected):
    """The names of what differs. Where eager refuses a backward pass, any outcome will do."""
    names = [name for name in expected if name != "backward" or expected[name] == "ran"]
    return [name for name in names if actual.get(name) != expected[name]]


def fault(program, names, actual, expected):
    found = actual.get(names[0], actual.get("error"))
    return f"seed {program.seed}, {names}: {found} is not {expected[names[0]]}, in\n{program}"


def expectations(programs):
    with pwjit.torch.enable(include=SUMMING):
        outcomes = list(map(observe, programs))
    return [
        outcome | {name: value for name, value in eager.items() if name.startswith("strides")}
        for outcome, eager in zip(outcomes, map(observe, programs), strict=True)
    ]


@pytest.mark.filterwarnings("ignore")
def test_the_backend(device):
    programs = [generate(seed, device) for seed in SEEDS]
    faults, mistraced = [], 0
    for program, expected in zip(programs, expectations(programs), strict=True):
        actual = compiled_with(backend, program)
        if "refuses its group" in (report := pwjit.torch.report(clear=True)):
            faults.append(f"seed {program.seed}: {report}")
        if wrong := differences(actual, expected):
            with pwjit.torch.enable(include=SUMMING):
                excused = differences(compiled_with(tracing_alone, program), expected)
            mistraced += any(not name.startswith("strides") for name in excused)
            if ours := [name for name in wrong if name not in excused]:
                faults.append(fault(program, ours, actual, expected))
    assert not faults, "\n".join(faults)
    assert mistraced < len(SEEDS) / 5


@pytest.mark.filterwarnings("ignore")
def test_enable(device):
    programs = [generate(seed, device) for seed in SEEDS]
    with pwjit.torch.enable():
        outcomes = [observe(program) for program in programs]
    faults = [
        fault(program, wrong, actual, expected)
        for program, actual, expected in zip(
            programs, outcomes, expectations(programs), strict=True
        )
        if (wrong := differences(actual, expected))
    ]
    assert not faults, "\n".join(faults)
