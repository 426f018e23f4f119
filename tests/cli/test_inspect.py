"""emit, devices, ops, --help and --version."""

import re
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("target", "form", "pattern"),
    [
        ("host", "plan", "dense"),
        ("host", "ir", "mul"),
        ("x86-64-v3", "llvm", r"fmul <\d+ x float>"),
        ("x86-64", "asm", r"\tmulps.*xmm"),
        ("x86-64-v3", "asm", r"vmulps.*ymm"),
        ("x86-64-v4", "asm", r"vmulps.*zmm"),
        ("sm_90", "asm", r"\.target sm_90"),
    ],
)
def test_formats_and_targets(pwjit, target, form, pattern):
    words = ["a=float32", "b=float32", "s=0.5", "--target", target, "--format", form]
    assert re.search(pattern, pwjit.succeeds("emit", "a * s + b", *words))


def test_an_object_goes_to_a_file(pwjit):
    assert not pwjit.succeeds("emit", "a + 1", "a=int8", "--format", "object", "-o", "kernel.o")
    assert Path("kernel.o").read_bytes().startswith(b"\x7fELF")


def test_a_file_and_a_shape_give_the_same_plan(pwjit):
    np.save("b.npy", np.zeros((300, 1), np.float32))
    words = ["emit", "a + b + c", "--format", "plan", "a=float32", "c=float32[4096]"]
    plan = pwjit.succeeds(*words, "b=b.npy")
    assert "rows" in plan
    assert plan == pwjit.succeeds(*words, "b=float32[300,1]")


def test_devices(pwjit):
    assert re.match(r"cpu +\S+ +\S.*\ncuda", pwjit.succeeds("devices"))


def test_ops(pwjit):
    lines = pwjit.succeeds("ops").splitlines()
    names = [line.partition("(")[0] for line in lines]
    assert names == sorted(set(names))
    assert {"add", "exp", "where"} <= set(names)
    assert lines[names.index("absolute")].endswith("Another name for abs.")


def test_version(pwjit):
    assert re.fullmatch(r"pwjit \d+\.\d+\.\d+\n", pwjit.succeeds("--version"))


def test_help_and_the_manual_have_the_same_options(pwjit):
    def options(text):
        return set(re.findall(r"--[a-z][a-z-]*", text))

    text = pwjit.succeeds("--help")
    assert text == pwjit.succeeds("run", "-h")
    assert options(text) == options((pwjit.examples.parent / "docs/cli.md").read_text())
