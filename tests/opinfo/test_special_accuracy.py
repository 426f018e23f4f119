"""Checks that no special function is less accurate than PyTorch's.

Both libraries get the same samples from the accuracy table, whose references then measure them.
PWJIT_OPINFO=all takes more samples, and `pytest -s` shows the figures.
"""

import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import pwjit

BUILD = Path(__file__).parents[2] / os.environ.get("PWJIT_BUILD_DIR", "build")
JUDGE = BUILD / "bin/accuracy_judge"
THOROUGH = os.environ.get("PWJIT_OPINFO") == "all"
SAMPLES = 2**15 if THOROUGH else 2**11

NAMES = ["erfcx", "ndtr", "ndtri", "log_ndtr", "entr", "xlogy", "xlog1py", "airy_ai"]
NAMES += ["lgamma", "digamma", "polygamma", "zeta", "igamma", "igammac", "i0", "i0e", "i1", "i1e"]
NAMES += [name for name in pwjit.ops() if re.search("polynomial|bessel_[jyk]", name)]

pytestmark = pytest.mark.skipif(not JUDGE.exists(), reason="scripts/test builds accuracy_judge")


def in_pytorch(name, *inputs):
    if name != "polygamma":
        return (getattr(torch.special, name, None) or getattr(torch, name))(*inputs)
    orders, x = inputs
    result = torch.empty_like(x)
    for n in orders.unique().tolist():
        result[orders == n] = torch.polygamma(n, x[orders == n])
    return result


def in_pwjit(name, *inputs):
    text = f"{name}({', '.join('xy'[: len(inputs)])})"
    return pwjit.kernel(text, backend="llvm" if THOROUGH else "interpreter")(*inputs)


def measure(name, dtype, domain, libraries):
    """The function's stated bound, and each library's worst error."""
    command = [JUDGE, name, dtype, str(SAMPLES), domain]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as judge:
        bound, *dtypes = judge.stdout.readline().decode().split()
        inputs = [torch.from_numpy(np.empty(SAMPLES, argument)) for argument in dtypes]
        for x in inputs:
            judge.stdout.readinto(x.numpy())
        lines, _ = judge.communicate(b"".join(f(name, *inputs).numpy().data for f in libraries))
    return float(bound), *(float(line.split()[0]) for line in lines.splitlines())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_is_no_worse_than_pytorch(name, dtype):
    _, ours, theirs = measure(name, dtype, "ordinary", [in_pwjit, in_pytorch])
    bound, their_worst = measure(name, dtype, "finite", [in_pytorch])
    print(f"{name} {dtype}: {ours:.3g} to {theirs:.3g}; bound {bound:g} to {their_worst:.3g}")
    assert ours <= theirs
    assert math.isinf(their_worst) or bound <= math.ceil(max(theirs, their_worst))
