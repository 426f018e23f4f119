"""A kernel's file, as editors save it."""

from pathlib import Path

import numpy as np
import pytest

TEXT = "# Doubles \N{ROCKET}\r\ndef f(x):\r\n    \u03b1 = 2\r\n    return \u03b1 * x\r\n"
MARK = "\ufeff"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_with_a_byte_order_mark_opens(pwjit, encoding):
    Path("f.pw").write_bytes((MARK + TEXT).encode(encoding))
    assert pwjit.evaluate("f.pw", x=np.arange(3)).tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16-le"), "UTF-16 that has no byte-order mark"),
        (TEXT.encode("utf-16-be"), "UTF-16 that has no byte-order mark"),
        (TEXT.encode("utf-32"), "UTF-32"),
        (TEXT.encode("utf-16")[:-1], "f.pw starts as UTF-16, but"),
        ("x + \ud800 1".encode("utf-16", "surrogatepass"), "from byte 10 on"),
    ],
    ids=["unmarked LE", "unmarked BE", "UTF-32", "cut short", "half a pair"],
)
def test_another_is_refused_with_the_cause(pwjit, content, cause):
    Path("f.pw").write_bytes(content)
    message = pwjit.refuses("emit", "f.pw", "x=float32")
    assert cause in message
    assert "save it as UTF-8" in message
