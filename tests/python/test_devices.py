"""Listing the devices, in a process that has imported nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import sys
import pwjit
print(pwjit.devices()[0], "torch" in sys.modules)
"""


@pytest.mark.parametrize(
    ("library", "source", "is_imported"),
    [
        ("libtorch_hip.so", "", True),
        ("libtorch_hip.so", "raise OSError('a library is missing')", False),
        ("libtorch_cuda.so", "", False),
    ],
)
def test_only_pytorch_for_rocm_is_imported_first(
    tmp_path: Path, library: str, source: str, is_imported: bool
) -> None:
    (tmp_path / "torch/lib").mkdir(parents=True)
    (tmp_path / "torch/lib" / library).touch()
    (tmp_path / "torch/__init__.py").write_text(source)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert printed == f"cpu {is_imported}\n"
