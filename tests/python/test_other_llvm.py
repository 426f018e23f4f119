"""pwjit in one process with another library that holds an LLVM of its own."""

import importlib.util

import pytest
from support import require_torch_gpu, run_python

# Each step compiles new code, and runs all the code that its library has compiled so far.
PWJIT = """
kernels = []

def ours():
    import pwjit

    before = pwjit.stats()["compiles"]
    kernels.append(pwjit.kernel(f"x * {len(kernels) + 2} + 1", backend="llvm"))
    for factor, kernel in enumerate(kernels, start=2):
        assert kernel(x).tolist() == (x * factor + 1).tolist()
    assert pwjit.stats()["compiles"] == before + 1
"""

LLVMLITE = """
import ctypes
import numpy as np

x = np.arange(100, dtype=np.float32)
engines = []

def theirs():
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    body = f"%y = mul i64 %x, {len(engines) + 2}\\n ret i64 %y"
    module = llvm.parse_assembly("define i64 @scale(i64 %x) {" + body + "}")
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    engines.append(llvm.create_mcjit_compiler(module, machine))
    engines[-1].finalize_object()
    for factor, engine in enumerate(engines, start=2):
        address = engine.get_function_address("scale")
        assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(7) == 7 * factor
"""

TRITON = """
import torch

x = torch.arange(128.0, device="cuda")
factors = []

def theirs():
    from triton_scale import scale

    factors.append(len(factors) + 2)
    for factor in factors:
        y = torch.empty_like(x)
        scale[(1,)](x, y, factor)
        assert y.tolist() == (x * factor).tolist()
"""

TRITON_SCALE = """
import triton
import triton.language as tl

@triton.jit
def scale(x, y, factor: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(y + i, tl.load(x + i) * factor)
"""

in_either_order = pytest.mark.parametrize("steps", ["theirs(); ours()", "ours(); theirs()"])


@in_either_order
def test_llvmlite(steps):
    pytest.importorskip("llvmlite")
    run_python(f"{PWJIT}{LLVMLITE}\n{steps}\n{steps}")


@in_either_order
def test_triton(steps, tmp_path):
    require_torch_gpu()
    if not importlib.util.find_spec("triton"):
        pytest.skip("Triton is not installed")
    (tmp_path / "triton_scale.py").write_text(TRITON_SCALE)  # Triton reads a kernel's file
    program = f"{PWJIT}{TRITON}\n{steps}\n{steps}"
    run_python(program, cwd=tmp_path, TRITON_CACHE_DIR=str(tmp_path / "cache"))
