"""Runs the program that $PWJIT names, or build/bin/pwjit, in a folder of its own."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PWJIT", ROOT / "build/bin/pwjit")).resolve()
LIB = PROGRAM.parents[1] / "lib"
LLVM = ["libpwjit_llvm.so"]
GCCJIT = ["libpwjit_gccjit.so", "pwjit-gccjit"]


class CommandLine:
    program = PROGRAM
    examples = ROOT / "examples"

    def __call__(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.run([PROGRAM, *words], timeout=120, check=False, **options)

    def succeeds(self, *words, **options):
        result = self(*words, **options)
        assert result.returncode == 0 and not result.stderr, result.stderr
        return result.stdout

    def evaluate(self, kernel, *words, **arrays):
        """Saves the arrays with NumPy, runs the kernel, and loads its one output."""
        for name, array in arrays.items():
            np.save(f"{name}.npy", array)
        bindings = [f"{name}={name}.npy" for name in arrays]
        self.succeeds("run", kernel, *bindings, *words, "-o", "result.npy")
        return np.load("result.npy")

    def refuses(self, *words, status=1, **options):
        """Returns the one message, having checked that no file was made or changed."""
        before = self.files()
        result = self(*words, **options)
        assert result.returncode == status, result.stderr
        assert not result.stdout
        assert result.stderr.startswith("pwjit: ") and "\npwjit: " not in result.stderr
        assert self.files() == before
        return result.stderr

    @staticmethod
    def files():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def pwjit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PWJIT_CACHE_DIR", "")
    for name in ("PWJIT_LOG", "PWJIT_BACKEND"):
        monkeypatch.delenv(name, raising=False)
    return CommandLine()


class Prefix:
    """A copy of the installation with only some of its modules."""

    def __init__(self):
        self.lib = Path("prefix/lib").resolve()
        self.lib.mkdir(parents=True)
        Path("prefix/bin").mkdir()
        shutil.copy(PROGRAM, "prefix/bin")
        shutil.copy(LIB / "libpwjit.so.0", self.lib)
        for bundled in LIB.glob("lib[!p]*.so.*"):  # only the portable wheel has any
            (self.lib / bundled.name).symlink_to(bundled)

    def keep(self, modules):
        for name in LLVM + GCCJIT:
            (self.lib / name).unlink(missing_ok=True)
        for name in modules:
            (self.lib / name).symlink_to(LIB / name)

    def call(self, *words, **variables):
        environment = os.environ | {"LD_LIBRARY_PATH": "", "PWJIT_LOG": "info"} | variables
        command = ["prefix/bin/pwjit", *words]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture
def prefix(pwjit):
    return Prefix()


@pytest.fixture
def pocl(pwjit, monkeypatch):
    """The name of PoCL's device."""
    drivers = os.environ.get("PWJIT_TEST_POCL", "")
    if not os.path.isdir(drivers):
        pytest.skip("needs PoCL, which scripts/test installs")
    monkeypatch.setenv("OCL_ICD_VENDORS", drivers)
    monkeypatch.setenv("POCL_CACHE_DIR", os.path.abspath("pocl"))
    return "opencl:0"


@pytest.fixture(scope="session")
def gpu():
    """The GPU's name. A test that takes this has `on_gpu` in its own name."""
    devices = CommandLine()("devices").stdout
    if "\ncuda:0 " not in devices:
        assert os.environ.get("PWJIT_TEST_REQUIRE_GPU") != "1", devices
        pytest.skip("needs a GPU")
    return "cuda:0"
