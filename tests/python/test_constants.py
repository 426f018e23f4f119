"""A constant argument decides a library function's branches while it is typed, which must not
change what the function takes or gives."""

import itertools

import numpy as np
import pytest

import pwjit

REALS = ["0.0", "1.0", "2.0", "0.5", "-1.0", "-3.25", "1e30", "inf", "-inf", "nan"]
COMPLEXES = ["1j", "1+1j", "-2-0.5j"]
CHECK_CONSTANTS = {"celu", "hardtanh", "softshrink"}  # for values that PyTorch refuses
SAMPLES = np.array([0.0, 0.3, 1.0, -0.7, 2.5, -4.0, 3000.0])


def outcome(text, *operands):
    try:
        results = pwjit.kernel(text, backend="interpreter")(*operands)
    except pwjit.Error as error:
        return str(error)
    return results if isinstance(results, tuple) else (results,)


def check(name, arity, place, constant, x):
    def call(argument):
        if arity == 1:
            argument = f"cast({argument}, x.dtype)"
        return f"{name}({', '.join(argument if i == place else 'x' for i in range(arity))})"

    value = complex(constant) if "j" in constant else float(constant)
    expected = outcome(f"def f(x, c): return {call('c')}", x, value)
    if isinstance(expected, str):
        return 0
    found = outcome(f"def f(x): return {call(f'({constant})')}", x)
    if name in CHECK_CONSTANTS and isinstance(found, str) and "must not be" in found:
        return 0
    assert not isinstance(found, str), f"{call(constant)}: {found}"
    for ours, right in zip(found, expected, strict=True):
        assert ours.dtype == right.dtype, call(constant)
        # Constant powers take shorter ways, which round differently.
        np.testing.assert_allclose(ours, right, 16 * np.finfo(x.dtype).eps, err_msg=call(constant))
    return 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_a_constant_acts_as_the_same_scalar_does(dtype):
    is_complex = np.dtype(dtype).kind == "c"
    x = (SAMPLES + 1j * SAMPLES[::-1] if is_complex else SAMPLES).astype(dtype)
    checked = 0
    for name, arity in itertools.product(pwjit.ops(), (1, 2, 3)):
        if isinstance(outcome(f"{name}({', '.join('x' * arity)})", x), str):
            continue
        for place, constant in itertools.product(range(arity), REALS + COMPLEXES * is_complex):
            checked += check(name, arity, place, constant, x)
    assert checked > 500
