"""The benchmarks read their arguments before they time anything."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"


def run(name, *words):
    command = [sys.executable, BENCH / f"{name}.py", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "name", ["backward", "call_cost", "cliffs", "compare", "optimizer", "whole_model", "xla"]
)
def test_help(name):
    done = run(name, "--help")
    assert (done.returncode, done.stdout[:6]) == (0, "usage:")


def test_call_cost_refuses_a_missing_program(tmp_path):
    done = run("call_cost", tmp_path / "absent")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is not a program" in done.stderr
