"""A reduction on the CPU reads no byte outside its input, whichever way it goes through it."""

import numpy as np
import pytest
from support import between_guards

import pwjit

SHAPES = [(2, 129), (64, 4099), (64, 300), (19, 1025), (8, 16), (16, 1), (300, 3), (3, 5000)]
SHAPES += [(9, 4097), (512, 129), (2, 70001), (5, 3, 131), (1000, 64)]


def softmax(x, dim):
    powers = np.exp(x - x.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "complex128"])
@pytest.mark.parametrize("function", [np.sum, np.prod, np.amax, np.argmax, softmax])
def test_an_input_between_unreadable_pages(function, dtype):
    kind = np.dtype(dtype).kind
    if (kind == "c" and function not in (np.sum, np.prod)) or (kind != "f" and function is softmax):
        pytest.skip("no such function of this dtype")
    random = np.random.default_rng(0)
    for dim in 0, 1, -1:
        kernel = pwjit.kernel(f"{function.__name__}(x, {dim})")
        for shape in SHAPES:
            values = random.choice([-1, 1], shape).astype(dtype)
            expected = function(values.astype("float64" if kind == "f" else dtype), dim)
            for is_at_end in False, True:
                actual = kernel(between_guards(values, is_at_end))
                np.testing.assert_allclose(actual, expected, rtol=1e-5)
