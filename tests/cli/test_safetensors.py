"""Reading and writing tensors by name."""

import fcntl
import os
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensor_files import CODES, dump, entry, load, pack, unpack

MODEL = Path("m.safetensors")
BYTE = entry("U8", [1], 0, 1)


def refusal(pwjit, operand=MODEL):
    return pwjit.refuses("run", "x", f"x={operand}", "-o", "y.npy")


def lists(path=MODEL):
    return {name: array.tolist() for name, array in load(Path(path).read_bytes()).items()}


def test_every_dtype_from_unaligned_data(pwjit):
    arrays = {name: (np.arange(35).reshape(5, 7) * 3).astype(code) for name, code in CODES.items()}
    MODEL.write_bytes(dump(arrays))
    words = [word for n in CODES for word in (f"{n}={MODEL}", "-o", f"out.safetensors:{n}")]
    pwjit.succeeds("run", f"def f({', '.join(CODES)}): return {', '.join(CODES)}", *words)
    written = load(Path("out.safetensors").read_bytes())
    assert written.keys() == arrays.keys()
    for name, array in arrays.items():
        assert written[name].dtype == array.dtype
        assert_array_equal(written[name], array)


def test_the_dtypes_that_numpy_lacks(pwjit):
    twos = {
        "BF16": ("bfloat16", b"\x00\x40"),
        "F8_E4M3": ("float8_e4m3fn", b"\x40"),
        "F8_E5M2": ("float8_e5m2", b"\x40"),
        "F8_E4M3FNUZ": ("float8_e4m3fnuz", b"\x48"),
        "F8_E5M2FNUZ": ("float8_e5m2fnuz", b"\x44"),
        "F8_E8M0": ("float8_e8m0fnu", b"\x80"),
    }
    kernel = "def f(x): return " + ", ".join(f"{dtype}(x)" for dtype, _ in twos.values())
    pwjit.succeeds("run", kernel, "x=2.0", *(f"--output={MODEL}:{name}" for name in twos))
    header, data = unpack(MODEL.read_bytes())
    for name, (_, bits) in twos.items():
        assert header[name]["dtype"] == name and data[slice(*header[name]["data_offsets"])] == bits
    total = " + ".join(f"float32({name})" for name in twos)
    assert pwjit.evaluate(total, *(f"{name}={MODEL}" for name in twos)) == 12


@pytest.mark.parametrize(
    ("selector", "value"),
    [("", 1), (":h.0/kernel:0", 2), (":größe", 3), (":float32", 4), (":bits:bfloat16", 1.5)],
)
def test_a_tensor_is_chosen_by_name(pwjit, selector, value):
    names = ["x", "h.0/kernel:0", "größe", "float32"]
    arrays = {name: np.float32([i + 1]) for i, name in enumerate(names)}
    MODEL.write_bytes(dump(arrays | {"bits": np.uint16([0x3FC0])}))
    assert pwjit.evaluate("float32(x)", f"x={MODEL}{selector}").tolist() == [value]


def test_one_tensor_needs_no_name(pwjit):
    np.save("x.npy", np.arange(6).reshape(3, 2).T)
    pwjit.succeeds("run", "x * 2", "x=x.npy", "-o", "./y.safetensors:int8")
    assert lists("y.safetensors") == {"y": [[0, 4, 8], [2, 6, 10]]}
    os.rename("y.safetensors", "blob")
    assert pwjit.evaluate("x", "x=blob").dtype == np.int8


def test_a_wrong_name_lists_the_likely_ones(pwjit):
    MODEL.write_bytes(dump({f"h.{i}.{n}": np.zeros(1) for i in range(10) for n in ("w", "\x1b")}))
    assert refusal(pwjit, f"{MODEL}:h.3").endswith("no tensor 'h.3'; it has h.3.w, h.3.?\n")
    assert f"20 tensors; name one, as in x={MODEL}:NAME" in refusal(pwjit)
    assert refusal(pwjit).endswith("and 12 more\n")
    assert "cannot be read as bfloat16" in refusal(pwjit, f"{MODEL}:h.0.w:bfloat16")


def test_writing_keeps_the_other_tensors_and_the_metadata(pwjit):
    header = {"__metadata__": {"format": "pt", "note": "é\0"}, "nibbles": entry("F4", [6], 0, 3)}
    header |= {"w": entry("I16", [2], 3, 7), "none": entry("F32", [0, 3], 7, 7)}
    MODEL.write_bytes(pack(header, b"abc" + struct.pack("2h", 1, 2)))
    outputs = ["-o", f"{MODEL}:w", "-o", f"{MODEL}:total"]
    pwjit.succeeds("run", "def f(w): return w / 2, sum(w)", f"w={MODEL}", *outputs)
    new, data = unpack(MODEL.read_bytes())
    assert new.pop("__metadata__") == header["__metadata__"]
    assert {
        name: (tensor["dtype"], tensor["shape"], data[slice(*tensor["data_offsets"])])
        for name, tensor in new.items()
    } == {
        "nibbles": ("F4", [6], b"abc"),
        "none": ("F32", [0, 3], b""),
        "w": ("F64", [2], struct.pack("2d", 0.5, 1)),
        "total": ("I64", [], struct.pack("q", 3)),
    }
    assert "'F4', which is not one of pwjit's dtypes" in refusal(pwjit, f"{MODEL}:nibbles")


def test_writers_at_once_lose_no_tensor(pwjit):
    MODEL.touch()
    with MODEL.open("wb") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        commands = [[pwjit.program, "run", "x", f"x={i}", "-o", f"{MODEL}:{i}"] for i in range(4)]
        writers = [subprocess.Popen(command) for command in commands]
    assert [writer.wait(120) for writer in writers] == [0] * 4
    assert lists() == {str(i): i for i in range(4)}


def test_a_file_that_appears_meanwhile_is_kept(pwjit):
    np.save("x.npy", np.zeros(1 << 16))  # more than a pipe holds, so the writer waits for us
    words = ["run", "def f(x): return x, x", "x=x.npy", "-o", MODEL, "-o", "-"]
    with subprocess.Popen(
        [pwjit.program, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as writer:
        while writer.poll() is None and not list(Path().glob(".pwjit-*")):
            time.sleep(0.01)
        MODEL.write_bytes(dump({"theirs": np.int8([1])}))
        assert b"another process has created" in writer.communicate(timeout=120)[1]
    assert writer.returncode == 1 and lists() == {"theirs": [1]}


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["m.safetensors", "m.safetensors"], "two outputs are the tensor 'm'"),
        (["m.safetensors:a", "./m.safetensors:b"], "two outputs are the same file"),
        (["m.safetensors:__metadata__", "y.npy"], "cannot be named"),
        (["m.safetensors:", "y.npy"], "cannot be named"),
        (["m.safetensors:a:complex128", "y.npy"], ".safetensors has no complex128"),
        (["y.npy", "text.safetensors:a"], "text.safetensors is damaged or not a .safetensors"),
    ],
)
def test_refused_outputs(pwjit, outputs, cause):
    MODEL.write_bytes(dump({"w": np.zeros(2)}))
    Path("text.safetensors").write_text("someone's notes")
    words = [f"--output={output}" for output in outputs]
    assert cause in pwjit.refuses("run", "def f(x): return x, -x", "x=1.0", *words)


DAMAGED = {
    "is empty": b"",
    "truncated in its header": pack({"x": BYTE})[:20],
    "its header claims 100000001 bytes": struct.pack("<Q", 100_000_001) + b"{}",
    "Git LFS pointer": b"version https://example.com/spec/v1\noid sha256:0\nsize 1\n",
    "at byte 14": pack(b'{"x":]'),
    "maximum parsing depth": pack(b'{"x":' + b"[" * 100_000),
    "duplicate object key": pack(b'{"x":{},"x":{}}'),
    "unable to decode byte 0xff": pack(b'{"\xff":{}}'),
    "not a JSON object": pack([]),
    "holds no tensors": pack({}),
    "'x' has no dtype": pack({"x": 1}),
    "has no shape": pack({"x": BYTE | {"shape": None}}, b"a"),
    "not an integer of 0 or more": pack({"x": entry("U8", [-1, -1], 0, 1)}, b"a"),
    "too large to address": pack({"x": entry("U8", [2**32, 2**32], 0, 0)}),
    "more than 64 dimensions": pack({"x": entry("U8", [1] * 65, 0, 1)}, b"a"),
    "no start and end": pack({"x": entry("U8", [1], 1, 0)}, b"a"),
    "do not fit its shape": pack({"x": entry("F32", [2], 0, 4)}, bytes(4)),
    "overlaps another": pack({"x": BYTE, "y": BYTE}, b"a"),
    "follows a gap": pack({"x": entry("U8", [1], 1, 2)}, b"ab"),
    "need 8 bytes of data, and it has 7": pack({"x": entry("F32", [2], 0, 8)}, bytes(7)),
    "data after its last tensor": pack({"x": BYTE}, b"ab"),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file(pwjit, cause):
    MODEL.write_bytes(DAMAGED[cause])
    message = refusal(pwjit)
    assert cause in message and str(MODEL) in message


def test_only_values_count_toward_the_size_of_a_header(pwjit):
    many = "0," * 4_000_000
    MODEL.write_bytes(pack(f'{{"x":[{many}0]}}'.encode()))
    assert "oversized header" in refusal(pwjit)
    MODEL.write_bytes(pack({"__metadata__": {"list": '"' + many}, "x": BYTE}, b"a"))
    assert pwjit.evaluate("x", f"x={MODEL}").tolist() == [ord("a")]
