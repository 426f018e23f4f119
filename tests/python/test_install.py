"""The installed package, away from the checkout."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from support import assert_same, run_python

import pwjit

ROOT = Path(__file__).parents[2]


def python_examples(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [block for block in blocks if "import pwjit" in block]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_first_example_runs_with_no_tools_and_no_checkout(tmp_path, page):
    shutil.copytree(Path(pwjit.__file__).parent, tmp_path / "pwjit")
    (tmp_path / "example.py").write_text(python_examples(page)[0])
    program = (
        "import example, pwjit; print(pwjit.stats()['launches'], open('/proc/self/maps').read())"
    )
    output = run_python(program, cwd=tmp_path, PATH="")
    assert re.search(r"^[1-9]\d* [0-9a-f]+-", output, re.MULTILINE)
    loaded = set(re.findall(r"/\S*(?:libpwjit|libLLVM|_native)\S*\.so\S*", output))
    expected = ("_native.abi3.so", "lib/libpwjit.so.0", "lib/libpwjit_llvm.so")
    assert loaded == {str(tmp_path / "pwjit" / name) for name in expected}


def test_the_wheels_gccjit_compiles_without_loading_gcc():
    if not (Path(pwjit.__file__).parent / "lib/libpwjit_gccjit.so").exists():
        pytest.skip("built without libgccjit")
    kernel = pwjit.kernel("x * 3 + 1", backend="gccjit")
    assert_same(kernel(np.arange(5)), np.arange(5) * 3 + 1)
    maps = Path("/proc/self/maps").read_text()
    assert "libpwjit_gccjit.so" in maps and "/libgccjit.so" not in maps


def test_without_a_compiler_there_is_one_warning(tmp_path):
    modules = shutil.ignore_patterns("libpwjit_*.so")
    shutil.copytree(Path(pwjit.__file__).parent, tmp_path / "pwjit", ignore=modules)
    program = """
        import warnings, pwjit
        with warnings.catch_warnings(record=True, action="always") as caught:
            print(pwjit.kernel("a + 1", backend="interpreter")(1), len(caught))
            print([pwjit.evaluate(f"2 * {n}").item() for n in (1, 2, 2)], len(caught))
        print(caught[0].category.__name__, caught[0].message)
        """
    output = run_python(program, cwd=tmp_path)
    assert re.match(r"2 0\n\[2, 4, 4\] 1\nRuntimeWarning .*interpret", output)


def test_numpy_1_gives_every_dtype_without_a_warning():
    folder = os.environ.get("PWJIT_TEST_NUMPY_1")
    if not folder:
        pytest.skip("scripts/test-python installs NumPy 1.26, and sets PWJIT_TEST_NUMPY_1")
    program = f"""
        import sys
        sys.path.insert(0, {folder!r})
        import numpy as np, pwjit
        x = np.arange(3)
        print(np.__version__, pwjit.evaluate("x > 0").tolist())
        for code in "?bBhHiIlLefdFD":
            result = pwjit.evaluate("cast(x, to)", to=np.dtype(code))
            assert result.dtype == code and (result == x.astype(code)).all()
        """
    output = run_python(program, PYTHONWARNINGS="error")
    assert re.fullmatch(r"1\.26\.\d+ \[False, True, True\]\n", output)


def test_importing_and_parsing_import_no_array_library():
    output = run_python(
        """
        import sys, pwjit
        pwjit.kernel("a + b", constants={"b": 1}), pwjit.ops(), pwjit.stats()
        print({"numpy", "torch", "cupy", "jax", "pandas", "ml_dtypes"} & set(sys.modules))
        sys.modules["numpy"] = None
        try:
            pwjit.evaluate("1 + 2")
        except pwjit.Error as error:
            print(error)
        """
    )
    assert output.startswith("set()\na call on scalars alone gives a NumPy scalar")


def test_the_wheel_is_typed_and_on_the_stable_abi():
    distribution = importlib.metadata.distribution("pwjit")
    assert distribution.version == pwjit.__version__
    assert "Tag: cp311-abi3-" in distribution.read_text("WHEEL")
    assert not distribution.requires
    assert (Path(pwjit.__file__).parent / "py.typed").exists()


def test_the_command(tmp_path):
    command = shutil.which("pwjit", path=sysconfig.get_path("scripts"))
    (tmp_path / "libc.so.6").write_text("no library is to be looked for in the current folder")
    np.save(tmp_path / "x.npy", np.arange(3))
    subprocess.run([command, "run", "x * 2", "x=x.npy", "-o", "y.npy"], cwd=tmp_path, check=True)
    assert_same(np.load(tmp_path / "y.npy"), np.arange(3) * 2)
    assert subprocess.run([command, "frobnicate"], capture_output=True, check=False).returncode == 2
