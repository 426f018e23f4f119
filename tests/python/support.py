import contextlib
import ctypes
import importlib.util
import mmap
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import pwjit


def refused(pattern):
    return pytest.raises(pwjit.Error, match=pattern)


def between_guards(values, is_at_end):
    """A copy with an unreadable page right after it, or right before it."""
    page = mmap.PAGESIZE
    size = -(-values.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in 0, page + size:
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), page, 0)
    start = page + (size - values.nbytes) * is_at_end
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def require(condition, reason):
    """For what a GPU test needs. PWJIT_TEST_REQUIRE_GPU=1 makes a skip a failure."""
    if not condition:
        (pytest.fail if os.environ.get("PWJIT_TEST_REQUIRE_GPU") == "1" else pytest.skip)(reason)


def require_torch_gpu():
    import torch

    require("cuda:0" in pwjit.devices(), "there is no NVIDIA GPU")
    require(torch.cuda.is_available(), "PyTorch was built without CUDA")


def compiled(function, **options):
    import torch

    return torch.compile(function, backend="pwjit", fullgraph=True, **options)


@contextlib.contextmanager
def counted():
    """A dict that is filled, at the end of the block, with how far each counter moved."""
    before, counts = pwjit.stats(), {}
    yield counts
    counts.update((name, count - before[name]) for name, count in pwjit.stats().items())


def assert_same(actual, expected):
    """Equal in type, dtype, shape and every value, NaN being equal to NaN."""
    assert type(actual) is type(expected)
    assert actual.dtype == expected.dtype
    assert actual.shape == expected.shape
    np.testing.assert_array_equal(np.array(actual.tolist()), np.array(expected.tolist()))


def load(folder, text):
    """The module that `text` makes, as the file user.py in `folder`."""
    path = folder / "user.py"
    path.write_text(text)
    specification = importlib.util.spec_from_file_location("user", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def load_examples(folder, page):
    """The module that the Python blocks of that page of the docs make."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return load(folder, "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))


def run_python(program, *, cwd=None, **environment):
    """The output of a new interpreter that is given `program` with -c."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
