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


def test_reductions_in_two_jobs_count_each_operand_at_its_own_shape(tmp_path):
    words = ["bias_grad", "log_likelihood", "row_quant", "--sizes", "2^14", "--samples", "1"]
    words += ["--jobs", "2", "--peers", "jax", "numexpr", "--json", tmp_path / "out.json"]
    subprocess.run([sys.executable, BENCH / "compare.py", *words], check=True)
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    moved = [3 * 2 * 2**14 + 4 * 4096, 3 * 4 * 2**14 + 4, 3 * 2**14 + 4 * 4]
    assert [row["bytes"] for row in rows] == moved
    for row in rows:
        timed = [name for name, timing in row["timings"].items() if timing["seconds"]]
        assert timed == ["pwjit", "pwjit fast", "JAX"]


@pytest.mark.parametrize(
    "group", ["standard", "further", "reducing", "shapes", "lookups", "awkward"]
)
def test_every_workload_passes_the_check_and_misplaced_results_do_not(monkeypatch, group):
    monkeypatch.syspath_prepend(BENCH)
    from peers import contenders, measure, workloads

    for workload in workloads.groups(1 << 14)[group].values():
        job = measure.make_job(workload, "cpu")
        outputs = pwjit.kernel(contenders.kernel_text(workload))(*job.inputs, out=job.allocate())
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        reference = measure.Reference(job)
        reference.check(outputs)
        for i, y in enumerate(outputs):
            # Moving changes nothing in a single sum, nor in row_quant's scales, which are equal.
            wrong = y * 1.001 if y.equal(y.roll(1)) else y.roll(1)
            with pytest.raises(ValueError, match=r"got .*, not "):
                reference.check([*outputs[:i], wrong, *outputs[i + 1 :]])
