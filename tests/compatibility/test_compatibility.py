"""What one release offers or saves, every later one must keep."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
import surface

import pwjit

os.environ["PWJIT_CACHE_DIR"] = ""  # read at first use, and inherited

HERE = Path(__file__).parent
X = np.arange(-2, 4, dtype=np.float32)
TARGETS = [
    *("host", "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "riscv64"),
    *("sm_75", "sm_90", "sm_121", "gfx900", "gfx90a", "gfx942", "gfx1201", "spirv64", "portable"),
]


@pytest.fixture(scope="module")
def facts():
    return surface.current_facts()


def test_nothing_public_is_removed_or_changed(facts):
    assert sorted(surface.recorded_facts() - facts) == []


def test_all_that_is_public_is_recorded(facts):
    new = sorted(facts - surface.recorded_facts())
    assert new == [], "if these are to stay for good, run tests/compatibility/surface.py"


def test_a_kernel_file_of_0_1_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    command = [surface.PROGRAM, "run", HERE / "kernel-0.1.pw", "x=x.npy", "n=3"]
    subprocess.run([*command, "-o", "y.npy", "-o", "steps.npy"], check=True)
    assert np.load("y.npy").dtype == np.float32
    assert np.load("y.npy").tolist() == [-1, -0.5, 0, 3.5, 8, 13.5]
    assert np.load("steps.npy").tolist() == [0, 0, 0, 0, 1, 7]


def test_a_pickle_of_0_1_runs():
    """It holds `(x * 3 + offset) / 2` on a helper and a constant, under the torch rules."""
    kernel = pickle.loads((HERE / "kernel-0.1.pickle").read_bytes())
    result = kernel(X.astype(np.int32))
    assert result.dtype == np.float32
    assert result.tolist() == [-2.5, -1, 0.5, 2, 3.5, 5]


def test_the_builtins_and_decorators_of_0_1_hold():
    kernel = pwjit.kernel((HERE / "builtins-0.1.pw").read_text())
    assert kernel(X).tolist() == [2, 1, 0, 1, 2, 3]


def test_a_call_takes_the_keywords_of_0_1():
    halve = pwjit.kernel("x / 2")
    assert halve(x=X, dtype=np.float64).dtype == np.float64
    assert halve(X, out=None, dtype=None).dtype == np.float32
    allowed = {"no": "f", "equiv": "f", "safe": "fd", "same_kind": "fde", "unsafe": "fdei"}
    for casting, codes in allowed.items():
        for code in "fdei":
            out = np.zeros(X.shape, code)
            if code in codes:
                assert halve(X, out=out, casting=casting) is out and out[0] == -1
            else:
                with pytest.raises(pwjit.Error):
                    halve(X, out=out, casting=casting)


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_of_0_1_keeps_its_name(target):
    surface.output_of(surface.PROGRAM, "emit", "x", "x=int8", "--format=plan", "--target", target)
