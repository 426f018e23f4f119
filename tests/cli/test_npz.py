"""Reading what np.savez and np.savez_compressed write."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tensor_files import saved

X = np.arange(100_000.0)


def refusal(pwjit, operand="x.npz"):
    return pwjit.refuses("run", "x", f"x={operand}", "-o", "y.npy")


def write_zip(members):
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_chosen_by_name(pwjit, save):
    a, b = X.reshape(400, 250), X.astype(">i4").reshape(250, 400).T
    save("x.npz", np.uint16(0x3FC0), a=a, **{"layer/größe": b, "unread": np.array([None])})
    words = ["a=x.npz", "b=x.npz:layer/größe", "c=x.npz:arr_0:bfloat16"]
    assert_array_equal(pwjit.evaluate("a - b * float64(c)", *words), a - b * 1.5)


def test_one_array_needs_no_name(pwjit):
    write_zip({"notes.txt": "not an array", "arr_0.npy": saved(np.save, np.zeros((0, 3)))})
    assert pwjit.evaluate("x", "x=x.npz").shape == (0, 3)


def test_a_wrong_name_lists_the_arrays(pwjit):
    np.savez("x.npz", a=1, b=2, objects=np.array([None]))
    assert "x.npz has no tensor 'z'; it has a, b, objects" in refusal(pwjit, "x.npz:z")
    assert "x.npz:objects holds Python objects" in refusal(pwjit, "x.npz:objects")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_byte_is_found(pwjit, save):
    file = bytearray(saved(save, x=X))
    file[len(file) // 2] ^= 1
    Path("x.npz").write_bytes(file)
    assert "x.npz:x is " in refusal(pwjit)


def test_a_truncated_archive(pwjit):
    Path("x.npz").write_bytes(saved(np.savez, x=X)[:-30])
    assert "x.npz is truncated, damaged or not a .npz file" in refusal(pwjit)


MEMBERS = {
    "holds no tensors": {},
    "no .npy file in it": {"archive/data.pkl": b"."},
    "x.npz:x is not a .npy file": {"x.npy": bytes(100)},
    "its header claims 4294967295 bytes": {"x.npy": b"\x93NUMPY\x02\x00\xff\xff\xff\xff"},
    "needs 16 bytes of data, and it has 15": {"x.npy": saved(np.save, X[:2])[:-1]},
    "more data than its shape needs": {"x.npy": saved(np.save, X[:2]) + bytes(1 << 20)},
    "not enough memory": {
        "x.npy": saved(np.save, X[:2]).replace(b"(2,), }" + b" " * 15, b"(%d,), }" % 10**15)
    },
}


@pytest.mark.parametrize("cause", MEMBERS)
def test_unusable_members(pwjit, cause):
    write_zip(MEMBERS[cause])
    assert cause in refusal(pwjit)
