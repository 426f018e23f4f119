"""The reductions as a user writes them: hard values, spellings, names, and what is refused."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.linalg import norm
from support import assert_same, refused, run_python
from torch.linalg import norm as linalg_norm

import pwjit

INF, NAN = math.inf, math.nan
X = torch.tensor([[3.0, -1.0, 4.0, 4.0], [-5.0, 9.0, 2.0, 6.0], [0.0, 8.0, -7.0, 1.0]])


def run(text, *inputs, **options):
    return pwjit.kernel(text)(*inputs, **options)


def assert_close(actual, expected):
    expected = tuple(expected) if isinstance(expected, tuple) else expected
    torch.testing.assert_close(actual, expected, equal_nan=True)


# ---- Values --------------------------------------------------------------------------------------


def test_variance_is_taken_about_the_mean(device):
    x = torch.tensor([10000.0, 10001, 10002, 10003], device=device)
    assert run("var(x, correction=0)", x).item() == 1.25


def test_softmax_is_taken_about_the_maximum(device):
    x = torch.full((2, 5000), -INF, device=device)
    x[0, -2:] = 0
    y, total, logarithm = run("softmax(x, -1), logsumexp(x, -1), log_softmax(x, -1)", x)
    assert y[0].tolist() == [0] * 4998 + [0.5, 0.5]
    assert total.tolist() == [pytest.approx(math.log(2)), -INF]
    assert logarithm[0].tolist() == [-INF] * 4998 + [pytest.approx(-math.log(2))] * 2
    assert y[1].isnan().all() and logarithm[1].isnan().all()


def test_exponentials_pass_on_nan_and_infinity(device):
    x = torch.tensor([[1, NAN], [1, -NAN], [1, INF], [1e30, 1e30], [-1e30, -1e30]], device=device)
    x = torch.cat([x, torch.tensor([[INF, -NAN], [-INF, -NAN]], device=device)])
    for name in ("softmax", "log_softmax", "logsumexp"):
        assert_close(run(f"{name}(x, -1)", x), getattr(torch, name)(x, -1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_keeps_its_digits_down_to_zero(dtype):
    lowest = np.log(np.finfo(dtype).smallest_subnormal)
    x = np.stack([np.linspace(1.2 * lowest, 0, 20001), np.zeros(20001)], 1).astype(dtype)
    e = np.exp(x.astype(np.longdouble))
    exact = e / e.sum(1, keepdims=True)
    assert (abs(run("softmax(x, 1)", x) - exact) <= 3 * np.spacing(exact.astype(dtype))).all()


def test_extremes_take_nan_and_then_the_first(device):
    x = torch.tensor([1, NAN, 9, NAN], device=device)
    first, last, largest = run("argmax(x), argmin(x), amax(x)", x)
    assert (first.item(), last.item()) == (1, 1) and largest.isnan()
    assert run("argmax(x)", torch.tensor([2, 7, 7], device=device)).item() == 1
    assert run("argmax(x)", torch.tensor([-1, -0.0, 0.0], device=device)).item() == 1


def test_signed_zeros(device):
    x = torch.tensor([[-0.0, -0.0], [-0.0, 0.0]], device=device)
    signs = [y.signbit().tolist() for y in run("sum(x, 1), amax(x, 1), amin(x, 1)", x)]
    assert signs == [[False, False], [True, False], [True, True]]


def test_empty_dimensions(device):
    x = torch.zeros(0, 4, device=device)
    assert run("sum(x, 1)", x).shape == (0,)
    assert run("sum(x, 0)", x).tolist() == [0] * 4
    assert run("mean(x)", x).isnan()
    assert run("logsumexp(x, 0)", x).tolist() == [-INF] * 4
    assert run("amax(x, 1)", x).shape == (0,)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float8_e5m2])
def test_narrow_floats_accumulate_in_float32(device, dtype):
    total = run("sum(x)", torch.ones(1024, device=device).to(dtype))
    assert (total.dtype, total.item()) == (dtype, 1024)


def test_argmax_sees_a_narrow_value_rounded(device):
    x = torch.tensor([0, 2**-10], dtype=torch.bfloat16, device=device)
    assert run("argmax(x + 1)", x).item() == torch.argmax(x + 1).item() == 0


def test_a_row_has_the_same_bits_in_any_batch_and_layout(device):
    x = torch.randn(1000, 777, generator=torch.Generator().manual_seed(0))
    kernel = pwjit.kernel("sum(x, -1), var(x, -1), logsumexp(x, -1)")
    alone, there = [y.item() for y in kernel(x[617])], x.to(device)
    assert [y.item() for y in kernel(there[617])] == alone
    for batch in (there, there.T.contiguous().T):
        assert [y[617].item() for y in kernel(batch)] == alone


def test_a_sum_has_the_same_bits_on_any_number_of_threads():
    program = """
        import numpy as np, pwjit
        x = np.random.default_rng(0).standard_normal((1000, 777), np.float32)
        print([y.tobytes() for y in pwjit.kernel("sum(x, -1), sum(x, 0), sum(x)")(x)])
    """
    assert run_python(program, PWJIT_NUM_THREADS="1") == run_python(program, PWJIT_NUM_THREADS="2")


def test_an_operand_that_is_only_broadcast_counts_once(device):
    w, x = X[:, :1].to(device), torch.rand(3, 5, device=device)
    assert torch.equal(run("sum(w, -1, keepdim=True) * x", w, x), w * x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_no_tail_is_counted_twice(device, dtype):
    x = torch.arange(37, dtype=dtype, device=device)
    assert run("sum(x * 0 + 1)", x).item() == 37
    run("x * 0 + sum(x * 0 + 1)", x, out=x)
    assert x.tolist() == [37] * 37


def test_a_norm_overflows_as_the_libraries_do():
    x = torch.tensor([3e30, 4e30])
    assert run("vector_norm(x)", x) == torch.linalg.vector_norm(x) == INF
    assert run("vector_norm(x, dtype=float64)", x).item() == pytest.approx(5e30)
    assert run("vector_norm(x)", torch.tensor([3e3, 4e3]).half()).item() == 5e3


def test_the_correction_follows_the_rules_or_the_prefix():
    text = "var(x), np.var(x), torch.var(x), x.var(), var(x, unbiased=False), var(x, ddof=n)"
    assert [y.item() for y in run(text, torch.tensor([1.0, 3.0]), 1.5)] == [2, 1, 2, 2, 1, 4]
    assert [y.item() for y in run(text, np.array([1.0, 3.0]), 1.5)] == [1, 1, 2, 1, 1, 4]


# ---- Gradients -----------------------------------------------------------------------------------


def gradient(function, x, **options):
    y = function(x)
    y = y[0] if isinstance(y, tuple) else y
    return torch.autograd.grad(y, x, torch.full_like(y, 0.75), **options)[0]


@pytest.mark.parametrize(
    "call",
    [
        *("amax(-1)", "amin(-1)", "max()", "min()", "max(-1)", "min(-1)", "prod(-1)", "std(-1)"),
        *("logsumexp(-1)", "nansum(-1)", "nanmean(-1)", "softmax(-1)", "log_softmax(-1)"),
        *(f"norm({order}, -1)" for order in (0.5, 1, 1.5, 2, 3, "math.inf", "-math.inf")),
    ],
)
def test_gradients_at_ties_and_zeros_are_pytorchs(call):
    ours = pwjit.kernel(f"x.{call}", backend="interpreter")
    rows = [[2.0, 7, 7, 2], [0, 3, 4, -4], [0, 3, 0, 5], [0, 0, 0, 0], [3, 3, 3, 3]]
    if "norm" not in call and "prod" not in call:
        rows += [[1, NAN, 9, NAN], [-INF, 0, 0, -INF], [1, INF, 2, 3]]
    for row in rows:
        x = torch.tensor(row, dtype=torch.float32, requires_grad=True)
        assert_close(gradient(ours, x), gradient(eval(f"lambda x: x.{call}"), x))


def test_nanmax_shares_its_gradient_among_ties():
    x = torch.tensor([[NAN, 7, 7, 2], [NAN] * 4], requires_grad=True)
    assert gradient(pwjit.kernel("nanmax(x, 1)"), x).tolist() == [[0, 0.375, 0.375, 0], [0] * 4]


def test_prod_has_two_derivatives_at_any_number_of_zeros_and_refuses_a_third():
    x = torch.tensor([[2.0, 3, 5, 7]]).double() * (1 - torch.ones(5, 4).tril(-1))
    prod = pwjit.kernel("prod(x, 1)", backend="interpreter")
    assert torch.autograd.gradgradcheck(prod, x.requires_grad_())
    second = gradient(lambda x: gradient(prod, x, create_graph=True), x, create_graph=True)
    with refused("no derivative"):
        torch.autograd.grad(second.sum(), x)


# ---- Spellings -----------------------------------------------------------------------------------


def in_pytorch(x):
    values, places = torch.max(x, 1)
    y = values, places, torch.min(x, dim=0, keepdim=True).indices, torch.max(x), x.max(x.mean())
    y += x.max(-1).values, x.aminmax(dim=0).min, x.sum(-1), x.mean(dim=(0, 1)), (x * 2).std(0)
    y += x.softmax(-1), F.log_softmax(x, dim=0), torch.special.logsumexp(x, 1), x.var(False)
    y += x.norm(), x.norm(1), torch.norm(x, p=3, dim=0), torch.linalg.vector_norm(x, 1, (0, 1))
    y += linalg_norm(x, 1, -1), (x > 8).any(1), x.argmin()
    return y


def in_numpy(x):
    y = np.max(x), np.min(x, 0), x.max(-1), x.sum(axis=0, keepdims=True), x.std(ddof=1)
    y += np.linalg.norm(x), norm(x, 1, axis=0), np.nansum(x, 1), x.argmax(1), np.allclose(x, x)
    return y


def test_a_function_means_what_pytorch_makes_of_it():
    assert_close(pwjit.kernel(in_pytorch)(X), in_pytorch(X))


def test_a_function_means_what_numpy_makes_of_it():
    x = X.numpy()
    for actual, expected in zip(pwjit.kernel(in_numpy)(x), in_numpy(x), strict=True):
        np.testing.assert_allclose(actual, np.asarray(expected), 1e-6, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "torch.linalg.norm(x, 1)",
        "np.linalg.norm(x, 1)",
        "from torch.linalg import norm\nnorm(x, 1)",
        "from torch import linalg\nlinalg.norm(x, 1)",
        "import torch.linalg as LA\nLA.norm(x, 1)",
    ],
)
def test_a_matrix_norm_is_not_taken_for_a_vector_norm(text):
    assert run(text, X[0]) == run("import torch.linalg\ntorch.norm(x, 1)", X[0]) == 12
    with refused("of the matrix norms there is only 'fro'"):
        run(text, X)


def test_bare_max_and_min_stay_per_element():
    assert_close(run("max(x, 0), min(x, 1)", X), (X.clamp(min=0), X.clamp(max=1)))
    with refused(r"to reduce, write amax\(x\)"):
        run("max(x)", X)


def test_pythons_sum_any_and_all_of_a_tuple_stay_pythons():
    def f(a, b):
        return sum((a, b, 1)), sum([a, b], 10), any((a > 3, b)), all((a, b > 0)), sum(()), all(())

    pairs = [(4.0, 0.0), (0.0, 2.0), (1.0, 2.0), (1.0, 0.0)]
    results = pwjit.kernel(f)(*np.array(pairs).T)
    assert list(zip(*(y.tolist() for y in results), strict=True)) == [f(*pair) for pair in pairs]
    with refused("needs a number"):
        run("np.sum((x, x))", X)


def test_bare_sum_of_an_array_is_the_languages():
    assert_close(pwjit.kernel(lambda x: (sum(x), sum(x, 1)))(X), (X.sum(), X.sum(1)))


def test_an_input_a_local_or_a_function_may_have_a_reductions_name():
    assert_close(pwjit.kernel("(x - mean) / std + sum")(x=X, mean=1, std=2, sum=3), (X - 1) / 2 + 3)
    assert_close(run("def mean(a, b): return (a + b) / 2\nmean(x, 1)", X), (X + 1) / 2)

    def var(a):
        return a * 2

    def f(x):
        mean = x.mean(0)
        return var(x - mean)

    assert_close(pwjit.kernel(f)(X), f(X))


def test_evaluate_takes_numexprs_forms():
    a, mean, max = X.numpy(), 2, 3
    for name in ("sum", "prod", "min", "max"):
        for rest in ("", ", 0", ", axis=1", ", axis=None"):
            assert_same(pwjit.evaluate(f"{name} (a - mean{rest})"), eval(f"np.{name}(a - 2{rest})"))
    assert_same(pwjit.evaluate("a * max"), a * max + 0 * mean)
    out = np.zeros(4)
    assert pwjit.evaluate("sum(a * a, axis=0)", out=out) is out
    assert out.tolist() == (a * a).sum(0).tolist()


# ---- Refusals ------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sum(x, 2)", r"dimension 2 of 'sum' is out of range for a value of shape \(3, 0\)"),
        ("x.softmax(-3)", "dimension -3 of 'softmax' is out of range"),
        ("mean(x, (1, -1))", "'mean' is given dimension -1 twice"),
        ("sum(x, 0.5)", "the dimension of 'sum' must be an integer"),
        ("np.max(x, x)", "the dimension of 'max' must be an integer"),
        ("sum(x, 1, axis=1)", "is given 'dim' twice"),
        ("np.sum(x, 1, np.float64)", "give a dtype as dtype="),
        ("mean(x, 1, dtype=int32)", "must be a float or a complex one"),
        ("var(x, 1, correction=x)", "the correction must be a scalar"),
        ("vector_norm(x, 1j, 1)", "must be a real number"),
        ("var(x, 1, True, correction=1)", "not both"),
        *(
            (f"{name}(x, 1)", f"'{name}' of no elements has no value")
            for name in ("amax", "amin", "argmax", "argmin", "nanmax", "nanmin")
        ),
        ("vector_norm(x, inf, 1)", "'vector_norm' of no elements has no value"),
    ],
)
def test_a_bad_reduction_writes_nothing(device, text, message):
    out = torch.full((3,), 7.0, device=device), torch.full((3,), 7.0, device=device)
    with refused(message):
        run(f"sum(x, 1), {text}", torch.zeros(3, 0, device=device), out=out)
    assert [y.tolist() for y in out] == [[7] * 3] * 2


def test_a_dimension_must_be_a_constant():
    with refused("bound with constants="):
        run("sum(x, d)", X, 1)
    assert_close(pwjit.kernel("sum(x, d)", constants={"d": (1,)})(X), X.sum(1))


@pytest.mark.parametrize(
    "body",
    [
        "return sum(x, 1, True) if x > 0 else x",
        "return x > 0 and x.any()",
        "if x > 0:\n        return x\n    return softmax(x, 1)",
    ],
)
def test_a_reduction_cannot_stand_under_a_condition_that_varies(body):
    with refused(r"sum\(where\(condition, x, 0\), dim\)"):
        run(f"def f(x):\n    {body}", X)


def test_a_reduction_cannot_stand_in_a_loop_that_varies():
    with refused("a loop with a reduction in it, .* is unrolled"):
        run("def f(x):\n    while x < 100:\n        x = x + 10 + amax(x)\n    return x", X)


FLAGGED = "def f(x, w, flag):\n "


@pytest.mark.parametrize(
    "body",
    [
        "if flag: w = w * (x > 1)\n return sum(x * w) / sum(w)",
        "if flag: x = mean(x, 0)\n return sum(x)",
        "if flag: x = mean(x, 0)\n return x",
        "return mean(x) if flag else x",
        "if flag: return mean(x)\n return x",
        "return sum(x, 1) if flag else sum(x, 0)",
        "return sum((x if flag else w) * 0 + 1)",
        "return sum(exp(x if flag else w))",
        "s = 1.0\n for i in range(int64(flag)): s = s * x\n return sum(s)",
        "s, t = w, x\n for i in range(3 + int64(flag)): s, t = t, s\n return sum(s)",
        "s = sum(x)\n if s > 100: s = s * x\n return sum(s)",
    ],
)
def test_a_shape_that_depends_on_a_run_time_scalar_is_refused(body):
    x, w = np.arange(6.0).reshape(2, 3), np.ones(3)
    with pytest.raises(pwjit.Error, match="constants="):
        pwjit.kernel(FLAGGED + body, backend="interpreter")(x, w, True)


@pytest.mark.parametrize("flag", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "return sum(x * (w if flag else 1.0), 1)",
        "y = x\n if flag: y = y * w\n return sum(y)",
        "return sum(x) if flag else sum(w)",
        "s = 0.0\n for i in range(3): s = s + x * i\n return sum(s)",
        "s = 1.0\n for i in range(2 * int64(flag)): s = s * w\n return sum(s * x)",
        "return sum(where(flag, x, w))",
        "return sum(x * (1.0 if flag else 2.0 if sum(w) > 0 else w), 0)",
    ],
)
def test_such_a_branch_is_fine_if_the_shape_is_settled_in_time(body, flag):
    x, w = np.arange(6.0).reshape(2, 3), np.arange(3.0) + 2
    names = {"sum": np.sum, "where": np.where, "int64": int}
    exec(FLAGGED + body, names)
    actual = pwjit.kernel(FLAGGED + body, backend="interpreter")(x, w, flag)
    np.testing.assert_array_equal(actual, names["f"](x, w, flag), strict=True)
