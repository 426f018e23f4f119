"""PyTorch's PrivateUse1 device on the example plugin. vendor_checks.py has the checks."""

import subprocess
from pathlib import Path

from support import run_python

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def test_the_simulated_device(tmp_path):
    plugin = tmp_path / "sim.so"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{ROOT}/include"]
    subprocess.run(["cc", *flags, ROOT / "examples/plugin/sim.c", "-o", plugin, "-lm"], check=True)
    run_python("import vendor_checks", cwd=HERE, PWJIT_PLUGINS=str(plugin))
