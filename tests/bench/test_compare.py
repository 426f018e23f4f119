"""bench/compare.py runs, and its check tells right results from wrong ones."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import pwjit

BENCH = Path(__file__).resolve().parents[2] / "bench"


def test_a_users_own_kernel(tmp_path):
    words = ["--kernel", "a * exp(b)", "a=float16[8,100]", "b=float16[100]", "--samples", "1"]
    words += ["--peers", "eager", "jax", "--json", tmp_path / "out.json"]
    subprocess.run([sys.executable, BENCH / "compare.py", *words], check=True)
    (row,) = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert row["bytes"] == 2 * (800 + 100 + 800)
    timed = [name for name, timing in row["timings"].items() if timing["seconds"]]
    assert timed == ["pwjit", "pwjit fast", "eager", "JAX"]


def test_every_workload_passes_the_check_and_misplaced_results_do_not(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from peers import contenders, measure, workloads

    for workload in (workloads.standard(1 << 14) | workloads.further(1 << 14)).values():
        job = measure.make_job(workload, "cpu")
        outputs = pwjit.kernel(contenders.kernel_text(workload))(*job.inputs, out=job.allocate())
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        reference = measure.Reference(job)
        reference.check(outputs)
        with pytest.raises(ValueError, match=r"got .*, not "):
            reference.check([y.roll(1) for y in outputs])
