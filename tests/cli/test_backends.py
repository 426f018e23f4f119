"""Which compiler runs, in installations and on systems that lack something."""

import os
from pathlib import Path

import numpy as np
import pytest
from conftest import GCCJIT, LIB, LLVM, Prefix

RUN = ["run", "x * x + 1", "x=x.npy", "-o", "y.npy"]
EMIT = ["emit", "a * b", "a=float32", "b=float32", "--backend", "gccjit"]

needs_gccjit = pytest.mark.skipif(not (LIB / GCCJIT[0]).exists(), reason="built without libgccjit")


class Squaring(Prefix):
    def __init__(self):
        super().__init__()
        np.save("x.npy", np.arange(100.0))

    def start(self, *words, **variables):
        return self.call(*RUN, *words, **variables)

    def log(self, *words, **variables):
        result = self.start(*words, **variables)
        assert result.returncode == 0 and not result.stdout, result.stderr
        assert np.load("y.npy").tolist() == [i * i + 1 for i in range(100)]
        os.remove("y.npy")
        return result.stderr

    def refusal(self, *words, **variables):
        result = self.start(*words, **variables)
        assert result.returncode == 1 and not Path("y.npy").exists(), result.stderr
        return result.stderr


@pytest.fixture
def prefix(pwjit):
    return Squaring()


def folder(name, **scripts):
    Path(name).mkdir()
    for file, text in scripts.items():
        Path(name, file).write_text(text)
        Path(name, file).chmod(0o755)
    return str(Path(name).resolve())


@needs_gccjit
def test_the_option_comes_before_the_variable_and_llvm_before_gccjit(prefix):
    prefix.keep(LLVM + GCCJIT)
    assert "(llvm)" in prefix.log()
    assert "(gccjit)" in prefix.log(PWJIT_BACKEND="gccjit")
    assert "(gccjit)" in prefix.log("--backend", "gccjit", PWJIT_BACKEND="llvm")
    prefix.keep(GCCJIT)
    assert "(gccjit)" in prefix.log()
    assert "libpwjit_llvm.so is not in" in prefix.refusal("--backend", "llvm")


def test_the_interpreter_is_the_last_resort_and_says_so(prefix):
    assert "interpreting" in prefix.log()
    assert "libpwjit_gccjit.so is not in" in prefix.refusal("--backend", "gccjit")


def test_a_missing_compiler_is_warned_of_once_with_no_log_asked_for(prefix):
    warning = prefix.log(PWJIT_LOG="")
    assert warning.startswith("pwjit: warning: no compiler") and warning.count("pwjit: ") == 1
    assert LLVM[0] in warning and GCCJIT[0] in warning


def test_no_warning_comes_unless_the_interpreter_ran_unasked(prefix):
    quiet = {"PWJIT_LOG": "", "PWJIT_CACHE_DIR": str(Path("cache").resolve())}
    assert not prefix.log("--backend", "interpreter", **quiet)
    assert not prefix.log(PWJIT_BACKEND="interpreter", **quiet)
    prefix.keep(LLVM)
    assert not prefix.log(**quiet)
    prefix.keep([])
    assert not prefix.log(**quiet)  # since the code is in the cache


def test_a_damaged_module_is_not_passed_over(prefix):
    (prefix.lib / LLVM[0]).write_text("damaged")
    assert "cannot load the compiler module" in prefix.refusal()


@pytest.mark.parametrize("modules", [LLVM, pytest.param(GCCJIT, marks=needs_gccjit)])
def test_cached_code_outlives_its_compiler(prefix, modules):
    cache = str(Path("cache").resolve())
    prefix.keep(modules)
    assert "compiled" in prefix.log(PWJIT_CACHE_DIR=cache)
    prefix.keep([])
    assert "loaded from disk" in prefix.log(PWJIT_CACHE_DIR=cache, PATH="")


@needs_gccjit
@pytest.mark.parametrize("missing", ["binutils", "libgccjit 12 or later", "pwjit-gccjit"])
def test_what_gccjit_lacks_is_named(prefix, missing):
    prefix.keep(GCCJIT[:1] if missing == "pwjit-gccjit" else GCCJIT)
    variables = {
        "binutils": {"PATH": folder("empty")},
        "libgccjit 12 or later": {"LD_LIBRARY_PATH": folder("libs", **{"libgccjit.so.0": ""})},
    }.get(missing, {})
    assert missing in prefix.refusal("--backend", "gccjit", **variables)
    log = prefix.log(**variables)
    assert "interpreting" in log and missing in log


@needs_gccjit
def test_no_temporary_file_is_left_however_a_compile_ends(prefix):
    prefix.keep(GCCJIT)
    temporary = folder("temporary")
    prefix.log(TMPDIR=temporary)
    tools = folder("tools", **{"as": '#!/bin/sh\necho "choked on $3" >&2\nkill -KILL $$\n'})
    message = prefix.refusal("--backend", "gccjit", TMPDIR=temporary, PATH=tools)
    assert f"choked on {temporary}/" in message and "signal" in message
    assert not os.listdir(temporary)
    prefix.log("--backend", "gccjit", TMPDIR=f"{temporary}/absent")


@needs_gccjit
def test_emit_gives_gccs_assembly_and_objects(pwjit):
    assert "GCC: (" in pwjit.succeeds(*EMIT)
    pwjit.succeeds(*EMIT, "--format", "object", "-o", "kernel.o")
    code = Path("kernel.o").read_bytes()
    assert code.startswith(b"\x7fELF") and b"GCC: (" in code
    assert "LLVM IR" in pwjit.refuses(*EMIT, "--format", "llvm")
    assert "riscv64" in pwjit.refuses(*EMIT, "--target", "riscv64")


def test_a_gpus_code_is_llvms_whatever_the_backend(pwjit):
    assert ".target sm_90" in pwjit.succeeds(*EMIT, "--target", "sm_90")


def test_a_texts_backend_comes_between_the_option_and_the_variable(pwjit, monkeypatch):
    monkeypatch.setenv("PWJIT_LOG", "info")
    monkeypatch.setenv("PWJIT_BACKEND", "llvm")
    np.save("x.npy", np.arange(3.0))
    run = ["run", "@pwjit.kernel(backend='interpreter')\ndef f(x): return x + 1", *RUN[2:]]
    pwjit.succeeds(*run)  # which logs no compile
    assert "(llvm)" in pwjit(*run, "--backend", "llvm").stderr


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["", "0", "off", "False", "no", "NONE"], set()),
        (["warn", "Warning"], {"warning"}),
        (["1", "on", "TRUE", "yes", "info", "Debug"], {"warning", "info"}),
    ],
)
def test_the_variable_names_a_log_level(prefix, values, levels):
    for value in values:
        prefix.keep([])
        log = prefix.log(PWJIT_LOG=value)
        prefix.keep(LLVM)
        log += prefix.log(PWJIT_LOG=value)
        assert ("pwjit: warning: interpreting " in log) == ("warning" in levels)
        assert ("pwjit: info: " in log) == ("info" in levels)


def test_an_unknown_log_level_is_refused(prefix):
    assert "PWJIT_LOG is 'loud'; it must be" in prefix.refusal(PWJIT_LOG="loud")
