"""The language's names can be imported, and the stubs declare them."""

import ast
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from stubs import stubs
from support import assert_same, load, refused

import pwjit

STUBS = Path(pwjit.__file__).with_suffix(".pyi")
USER = """\
import pwjit
from pwjit import cast, finfo, float32, index, math_mode, pi, where
from pwjit import sigmoid as logistic
from pwjit import sum as total


@pwjit.kernel
def imported(x):
    y = cast(logistic(x) * pi, float32) + finfo(float32).eps + index(0)
    return where(math_mode == "precise", y, 0), total(x, axis=0), pwjit.max(x, 1)
"""
BARE = (
    "def f(x): return cast(sigmoid(x) * pi, float32) + finfo(float32).eps + index(0), "
    "sum(x, 0), max(x, 1)"
)


def test_an_imported_name_means_what_the_bare_one_does(tmp_path):
    x = np.arange(3.0)
    for ours, bare in zip(load(tmp_path, USER).imported(x), pwjit.kernel(BARE)(x), strict=True):
        assert_same(ours, bare)
    assert pwjit.evaluate("f(x)", {"f": pwjit.relu, "x": x - 1}).tolist() == [0, 0, 1]


def test_a_name_outside_a_kernel():
    with refused("pwjit.sigmoid can be called only in a kernel"):
        pwjit.sigmoid(1.0)
    assert pwjit.sigmoid.__doc__.startswith("sigmoid(x)\n\n1 / (1 + exp(-x))")
    assert pickle.loads(pickle.dumps(pwjit.sigmoid)) is pwjit.sigmoid
    assert not hasattr(pwjit, "sigmoidal")
    assert "sum" in dir(pwjit) and "sum" not in pwjit.__all__


def test_the_stubs_declare_every_public_name_and_no_other():
    declared = set()
    for node in ast.parse(STUBS.read_text()).body:
        names = [each.asname for each in getattr(node, "names", ())]
        declared.update(names or [node.name if hasattr(node, "name") else node.target.id])
    public = {name for name in (*dir(pwjit), "jax", "torch") if name[0] != "_"}
    assert {name for name in declared if name[0] != "_"} == public, (
        "tests/python/stubs.py prints the new ones"
    )


def test_the_stubs_are_current():
    assert STUBS.read_text() == stubs(), "tests/python/stubs.py prints the new ones"


def test_checkers_accept_a_kernel_and_find_a_wrong_call(tmp_path):
    (tmp_path / "user.py").write_text(f"{USER}\n\ndef wrong(x):\n    return logistic(x, 2)\n")
    # Following the package's own imports would check all of NumPy's stubs.
    (tmp_path / "pwjit").mkdir()
    (tmp_path / "pwjit/__init__.pyi").write_text(STUBS.read_text())

    def check(*words):
        command = [sys.executable, "-m", *words, "user.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert check("ruff", "check", "--isolated", "--select=E,F") == "All checks passed!\n"
    options = "--check-untyped-defs", "--no-implicit-reexport", "--no-site-packages"
    problems = check("mypy", *options, "--follow-imports=silent").splitlines()
    assert [line.partition(" error: ")[2] for line in problems if line.startswith("user.py")] == [
        'Too many arguments for "sigmoid"  [call-arg]'
    ]
