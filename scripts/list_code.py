"""Writes the code that one build of libpwjit emits, a file for each kernel and target.

Usage: list_code.py LIBRARY FOLDER. scripts/diff-code runs it on two builds, so it uses only the
public C interface, which every commit has.
"""

import ast
import ctypes
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "bench"))
from peers import workloads

PLAN, LLVM, ASSEMBLY, OBJECT = 0, 2, 3, 4  # pwj_format
TARGETS = [
    *[("llvm", f"x86-64{level}", ASSEMBLY) for level in ("", "-v2", "-v3", "-v4")],
    *[("llvm", name, ASSEMBLY) for name in ("aarch64", "riscv64", "sm_75", "sm_90")],
    *[("llvm", name, ASSEMBLY) for name in ("gfx90a", "gfx1100")],
    ("llvm", "spirv64", OBJECT),
    ("llvm", "portable", LLVM),
    ("gccjit", "x86-64-v3", ASSEMBLY),
]
ELEMENTS = 2**20

# Between them these have routines, loops, positions, a prologue, rare branches and each expansion.
FUNCTIONS = {
    "float32": "exp(a), log(a), tan(a), erf(a), a ** b, a % b, lgamma(a), gelu(a), int32(a)",
    "float64": "sin(a), tanh(a), atan2(a, b), digamma(a), igamma(a, b)",
    "float16": "silu(a), maximum(a, b), float8_e5m2(a)",
    "bfloat16": "a / b, softplus(a), dropout(a, 0.1, 1, 2)",
    "complex64": "a / b, exp(a), sqrt(a)",
    "int64": "a // b, a ** b, gcd(a, b), a + index(-1)",
    "uint8": "a << b, bitwise_count(a)",
}


class View(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("device", ctypes.c_int32 * 2),
        ("flags", ctypes.c_uint32),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("function", ctypes.c_char_p),
        ("file_name", ctypes.c_char_p),
        ("backend", ctypes.c_char_p),
    )


class Outputs(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("count", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("positional", ctypes.c_bool),
        ("dtypes", ctypes.c_int * 64),
        ("shape", ctypes.c_int64 * 64),
    )


class Case(NamedTuple):
    name: str
    text: str
    function: str | None
    inputs: Sequence[View]


Writer = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
library = ctypes.CDLL(sys.argv[1])
library.pwj_error_message.restype = ctypes.c_char_p


def check(status: int) -> None:
    if status:
        raise RuntimeError(library.pwj_error_message().decode())


def words(values: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(values))(*values)


def views_of(workload: workloads.Workload) -> list[View]:
    """Each buffer is given an aligned address of its own, since a GPU's plan depends on those."""
    dtypes = [library.pwj_dtype_from_name(buffer.dtype.encode()) for buffer in workload.buffers]
    arrays = [
        np.empty(buffer.shape, f"V{library.pwj_dtype_size(dtype)}")
        for buffer, dtype in zip(workload.buffers, dtypes, strict=True)
    ]
    views = []
    for view in workload.views(*arrays):
        i = next(i for i, array in enumerate(arrays) if np.may_share_memory(view, array))
        address = ((i + 1) << 32) + view.ctypes.data - arrays[i].ctypes.data
        views.append(View(address, dtypes[i], view.ndim, words(view.shape), words(view.strides)))
    return views


def cases() -> Iterator[Case]:
    for name, workload in (workloads.standard(ELEMENTS) | workloads.further(ELEMENTS)).items():
        yield Case(name, workload.source, name, views_of(workload))
    for dtype, calls in FUNCTIONS.items():
        inputs = views_of(workloads.Workload("", "", [workloads.Buffer(dtype, (ELEMENTS,))] * 2))
        for i, call in enumerate(ast.parse(calls, mode="eval").body.elts):
            text = f"def f(a, b):\n    return {ast.unparse(call)}"
            yield Case(f"{dtype}-{i}", text, None, inputs)


def list_case(context: ctypes.c_void_p, case: Case, backend: str, target: str, form: int) -> bytes:
    text, kernel = case.text.encode(), ctypes.c_void_p()
    function = case.function.encode() if case.function else None
    options = Options(ctypes.sizeof(Options), function, None, backend.encode())
    length = ctypes.c_size_t(len(text))
    check(library.pwj_kernel_create(context, text, length, byref(options), byref(kernel)))

    inputs = (View * len(case.inputs))(*case.inputs), ctypes.c_size_t(len(case.inputs))
    inferred = Outputs(ctypes.sizeof(Outputs))
    check(library.pwj_kernel_infer(kernel, *inputs, byref(inferred)))
    row_major = [
        View(i << 48, dtype, inferred.rank, inferred.shape)
        for i, dtype in enumerate(inferred.dtypes[: inferred.count], 1)
    ]
    outputs = (View * len(row_major))(*row_major), ctypes.c_size_t(len(row_major))

    pieces = [b"" if case.function else text + b"\n"]
    write = Writer(lambda _, start, count: pieces.append(ctypes.string_at(start, count)))
    for each in (PLAN, form):
        check(
            library.pwj_kernel_emit(kernel, *inputs, *outputs, target.encode(), each, write, None)
        )
    library.pwj_kernel_destroy(kernel)
    # GCC names its temporary file in the assembly.
    return re.sub(rb"\t\.file\t.*\n", b"", b"".join(pieces))


def main() -> None:
    os.environ["PWJIT_CACHE_DIR"] = ""
    context = ctypes.c_void_p()
    check(library.pwj_context_create(None, byref(context)))

    def write(job: tuple[Case, tuple[str, str, int]]) -> None:
        case, (backend, target, form) = job
        path = Path(sys.argv[2], f"{backend}-{target}", case.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(list_case(context, case, backend, target, form))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, itertools.product(cases(), TARGETS)))


if __name__ == "__main__":
    main()
