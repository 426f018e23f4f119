"""Small functions that NumPy and PyTorch users expect, and names that 0.1 left to its users."""

import math

import numpy as np
import pytest
import torch
from support import assert_same, load, refused

import pwjit

X = np.array([-2.5, -0.5, 0, 0.25, 3], np.float32)


def run(call, *inputs):
    return pwjit.kernel(f"def f(x): return {call}", backend="interpreter")(*inputs)


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32", "complex64"])
@pytest.mark.parametrize(
    "call",
    [
        "np.select([x.real < 0, x.real < 1], [-x, x * x])",
        "np.select([x.real < 0, x.real < 1], [1, x], default=7)",
        "np.select([x.real < 0, x.real < 1], [x, 0.5], 2)",
        "np.select((x.real < 0, x.real < 1), (1, 2))",
        "np.select((x.real < 0, x.real < 1), (0.5, 2))",
        "np.polyval([2, 0, -1], x)",
        "np.polyval((0.5, 1), x)",
        "np.polyval([3], x)",
        "np.polyval([x, x], x)",
        "np.full_like(x, 2.5)",
        "np.full_like(x, 3, dtype=np.uint8)",
        "np.isreal(x * (x.real > 0) * 1j)",
        "np.around(x, 1)",
        "np.bitwise_invert(np.int16(x.real))",
    ],
)
def test_matches_numpy(call, dtype):
    x = X.astype(dtype)
    assert_same(run(call, x), eval(call))


def test_polyval_keeps_a_tensors_dtype_and_has_a_gradient():
    x = torch.tensor([0.5, 2.0], requires_grad=True)
    y = run("polyval((2, 0.5, -1), x) + select((x < 1,), (x * x,), 3 * x)", x)
    assert y.dtype == torch.float32 and y.tolist() == [0, 14]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [3.5, 11.5]


@pytest.mark.parametrize("name", ["detach", "stop_gradient", "torch.detach"])
def test_detach_stops_a_gradient(name):
    x = torch.tensor([0.3, 1.6], requires_grad=True)
    bits = "bitcast(bitcast(x, int32) & -0x400000, float32)"  # which has no derivative
    for call, value, slope in [
        (f"x + {name}(round(x) - x)", [0, 2], [1, 1]),
        (f"x * {name}({bits})", (x * torch.tensor([0.25, 1.5])).tolist(), [0.25, 1.5]),
        (f"x - {name}(amax(x))", (x - x[1]).tolist(), [1, 1]),
    ]:
        y = run(call, x)
        assert y.tolist() == value
        assert torch.autograd.grad(y.sum(), x)[0].tolist() == slope


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("torch.select(x, 0, 1)", "slice"),
        ("torch.nn.functional.kl_div(x, x, reduction='sum')", "log-probabilities"),
        ("select((x,), (x,))", "must be bool"),
        ("select((x < 0,), (x, x))", "as many"),
        ("polyval(x, x)", "tuple of coefficients"),
        ("full_like(int8(x), 300)", "300"),
    ],
)
def test_another_meaning_is_refused(call, cause):
    with refused(cause):
        run(call, X)


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 13), (np.float64, 22)])
def test_factorials_and_binomial_coefficients_are_exact(dtype, last):
    n = np.arange(last + 1, dtype=dtype)
    assert run("math.gamma(x + 1)", n).tolist() == [math.factorial(i) for i in range(last + 1)]
    rows = range(2 * last + 1)
    n = np.array(rows, dtype)
    found = pwjit.kernel("binom(n, k)", backend="interpreter")(n[:, None], n)
    assert found.tolist() == [[math.comb(i, k) for k in rows] for i in rows]


@pytest.mark.parametrize("name", ["gamma", "beta", "psi", "y0", "k1", "select", "detach"])
def test_a_program_may_still_use_the_name_for_its_own(name, tmp_path):
    def check(source, *more, **options):
        assert_same(pwjit.kernel(source, backend="interpreter", **options)(X, *more), 2 * X)

    check(f"x * {name}", 2)
    check(f"def f(x, {name}): return x * {name}", 2)
    check(f"def f(x):\n {name} = 2\n return x * {name}")
    check(f"{name} = 2\ndef f(x): return x * {name}")
    check(f"def {name}(x): return 2 * x\n{name}(x)")
    check(f"def f(x): return x * {name}", constants={name: 2})
    assert_same(pwjit.kernel(f"x * {name}")(X, **{name: 2}), 2 * X)
    assert_same(pwjit.evaluate(f"x * {name}", local_dict={"x": X, name: 2}), 2 * X)

    kernel = "import pwjit\n@pwjit.kernel(backend='interpreter')\ndef f(x): return {}\n"
    for i, (use, definition) in enumerate(
        [(f"x * {name}", f"{name} = 2\n"), (f"{name}(x)", f"def {name}(x): return 2 * x\n")]
    ):
        for j, text in enumerate(
            [definition + kernel.format(use), kernel.format(use) + definition]
        ):
            (folder := tmp_path / f"{i}{j}").mkdir()
            assert_same(load(folder, text).f(X), 2 * X)


def test_a_users_name_does_not_reach_into_the_library():
    text = "def digamma(x): return 0\ndef gamma(x): return 0\npwjit.gamma(x) + gamma(x)"
    x = torch.tensor([1.0], requires_grad=True)
    y = pwjit.kernel(text, backend="interpreter")(x)
    assert y == 1 and torch.autograd.grad(y, x)[0].item() == pytest.approx(-np.euler_gamma)


@pytest.mark.parametrize(
    ("call", "dtype", "inputs", "expected"),
    [
        ("binom(x, y)", np.float32, (-3.25127149, 5275974), 533031959121550.0),
        ("beta(x, y)", np.float32, (-0.212943479, -7772176.5), -127.39332882795679),
        ("kl_div(x, y)", np.float32, (3.40282347e38, 1.59570874e38), 7.69801051913882e37),
        (
            "gammaincinv(x, y)",
            np.float64,
            (0.0086075204767283066, 0.97737951585729521),
            0.04126090637094144,
        ),
    ],
)
def test_a_rare_hard_case(call, dtype, inputs, expected):
    found = pwjit.kernel(call, backend="interpreter")(*dtype(inputs))
    assert abs(float(found) / expected - 1) < 2 * np.finfo(dtype).eps
