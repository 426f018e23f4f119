"""A draw is found wherever the language lets one stand."""

import pytest

from pwjit.torch._kernels._seeds import is_seeded_from


@pytest.mark.parametrize(
    "body",
    [
        "with np.errstate():\n  return x + rand({}, 0)",
        "return x + sum(rand(each, 0) for each in ({},))",
        "return x + (lambda: rand({}, 0))()",
        "return x + sum(map(noise, ({},)))",
        "return x + sum(map(rand, ({},), (0,)))",
    ],
)
def test_a_draw_from_a_constant_is_found(body):
    text = f"def noise(t): return rand(t, 0)\ndef f(x, s):\n {body}"
    assert is_seeded_from(text.format("s"), frozenset("s"))
    assert not is_seeded_from(text.format("7"), frozenset("s"))
