"""Kernels under PyTorch's autograd. tests/opinfo/test_gradients.py checks each function's rule."""

import math
import pickle
import sys

import numpy as np
import pytest
import torch
from support import assert_same, refused
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

import pwjit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def interpreted(source, **options):
    return pwjit.kernel(source, backend="interpreter", **options)


def leaf(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(math.prod(shape) + len(shape))
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_()


def slopes(function, *points):
    x = torch.tensor(points, requires_grad=True)
    return torch.autograd.grad(function(x).sum(), x)[0].tolist()


def launches(function):
    before = pwjit.stats()["launches"]
    function()
    return pwjit.stats()["launches"] - before


swiglu = pwjit.kernel("silu(a) * b")
mixed = interpreted(
    """
    def mixed(x, z, scale=2.0, shift=0.5):
        y = x * z + shift if x > 0 else exp(conj(z)) / scale
        return y, x > 0, abs(y) * z.imag
    """
)


def test_the_backward_pass_is_one_kernel_and_only_inputs_are_saved():
    a, b = leaf(4, 33, dtype=torch.float32), leaf(33, dtype=torch.float32)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        y = swiglu(a, b)
    assert [x.data_ptr() for x in saved] == [a.data_ptr(), b.data_ptr()]
    assert launches(lambda: y.backward(a.detach())) == 1
    expected = torch.autograd.grad(torch.nn.functional.silu(a) * b, (a, b), a.detach())
    assert_close((a.grad, b.grad), expected)


def test_broadcasts_several_outputs_and_complex_numbers_to_second_order():
    inputs = leaf(2, 1), leaf(3, dtype=torch.complex128), leaf()
    assert not mixed(*inputs)[1].requires_grad
    for function in (lambda *x: mixed(*x)[::2], lambda x, z, s: mixed(x, shift=s, z=z)[::2]):
        assert gradcheck(function, inputs, check_forward_ad=True)
        assert gradgradcheck(function, inputs)


def test_only_the_gradients_that_are_wanted_are_computed():
    kernel = interpreted("airy_ai(a) * b, airy_ai(b)")
    a, b = leaf(3), leaf(3)
    kernel(a.detach(), b)[0].sum().backward()
    assert_close(b.grad, torch.special.airy_ai(a.detach()))
    with refused(r"<kernel>:1:17: 'airy_ai' has no derivative"):
        kernel(a.detach(), b)[1].sum().backward()


def test_equal_gradients_are_stored_once_and_accumulate_apart():
    kernel = interpreted("tanh(a + b) * c")
    a, b, c = leaf(3), leaf(3), leaf()
    of_a, of_b = torch.autograd.grad(kernel(a, b, c).sum(), (a, b))
    assert of_a.data_ptr() == of_b.data_ptr()
    kernel(a, b, c).sum().backward()
    kernel(a, b.detach(), c).sum().backward()
    assert_close((a.grad, b.grad), (2 * of_a, of_b))
    narrow = a.detach().half().requires_grad_()
    assert_close(torch.autograd.grad(kernel(narrow, b, c).sum(), b)[0], of_b, atol=1e-2, rtol=0)


def test_more_gradients_than_one_kernel_has_operands_for():
    kernel = interpreted(" + ".join(f"{i} * x{i}" for i in range(50)))
    inputs = [leaf(2) for _ in range(50)]
    found = torch.autograd.grad(kernel(*inputs).sum(), inputs)
    assert [x[0].item() for x in found] == list(range(50))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_floats_round_once(dtype):
    a, b = (x.detach().to(dtype).requires_grad_() for x in (leaf(500), leaf(1, 500)))
    wide = [x.detach().float().requires_grad_() for x in (a, b)]
    kernel = interpreted("tanh(a * b + a) * a")
    kernel(a, b).sum().backward()
    kernel(*wide).sum().backward()
    assert_same(a.grad, wide[0].grad.to(dtype))
    assert_same(b.grad, wide[1].grad.to(dtype))


def test_options_and_other_kinds_of_argument():
    x = leaf(3)
    gelu = interpreted("gelu(x * s, approximate)")
    for s in (2, np.float64(2), torch.tensor(2)):
        y = gelu(x, s, "tanh", dtype=torch.float32)
        expected = torch.nn.functional.gelu(2 * x, approximate="tanh").float()
        assert_close(*(torch.autograd.grad(each.sum(), x) for each in (y, expected)))
    assert slopes(lambda x: pwjit.evaluate("x * x"), 3.0) == [6]
    assert slopes(interpreted("x * x + x", math="fast"), 3.0) == [7]
    assert slopes(interpreted("1 / x", math="fast"), 2.0) == pytest.approx([-0.25])
    assert "float64" in gelu.explain(x, 2, "none")


def test_dropout_draws_its_mask_again():
    x = leaf(1000)
    y = interpreted("dropout(x, 0.75, seed, 0)")(x, 7)
    y.sum().backward()
    assert_same(x.grad, 4.0 * (y != 0).double())
    assert 200 < x.grad.count_nonzero() < 300


def test_no_grad_and_out():
    weight = torch.nn.Parameter(torch.ones(3))
    with refused("out= does not support autograd"):
        swiglu(weight, 1.0, out=torch.empty(3))
    with refused("out= does not support autograd"):
        swiglu(1.0, 1.0, out=weight)
    with torch.no_grad():
        assert not swiglu(weight, 1.0).requires_grad
        assert swiglu(weight, 1.0, out=weight) is weight
    y = swiglu(weight, 1.0)
    with torch.no_grad():
        weight += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_torch_func_and_forward_mode():
    kernel, x, w = interpreted("sin(x * w) * x"), leaf(3).detach(), leaf(2, 3).detach()

    def eager(x, w):
        return torch.sin(x * w) * x

    for transform in (
        lambda f: torch.func.hessian(lambda x: f(x, w).sum())(x),
        lambda f: torch.vmap(torch.func.grad(lambda x, w: f(x, w).sum()), (None, 0))(x, w),
        lambda f: torch.vmap(f, (0, 1))(x, w),
        lambda f: torch.func.jvp(f, (x, w), (x, w)),
        lambda f: torch.func.functionalize(f)(x, w),
    ):
        assert_close(transform(kernel), transform(eager))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        assert_close(*(forward_ad.unpack_dual(f(dual, w)).tangent for f in (kernel, eager)))


def test_gradients_that_have_no_memory():
    assert slopes(lambda x: torch.sgn(swiglu(x, x)), 1.0) == [0]
    with refused("use torch.func"):
        torch.autograd.functional.jacobian(lambda x: swiglu(x, x), leaf(2), vectorize=True)


def test_vmap_changes_neither_positions_nor_promotion():
    x = torch.zeros(2, 3)
    assert torch.vmap(interpreted("x + index(0)"))(x).tolist() == [[0, 1, 2]] * 2
    assert torch.vmap(interpreted("a + b"))(x, torch.ones(2).double()).dtype == torch.float32


def test_a_derivative_from_python():
    def rounded(x):
        return round(x)

    @pwjit.derivative(rounded)
    def straight_through(grad, x):
        return grad

    @pwjit.kernel(backend="interpreter")
    def root(x):
        y = x
        while abs(y * y - x) > 1e-6 * x:
            y = (y + x / y) / 2
        return rounded(y)

    def half(x):
        return x / 2

    @pwjit.derivative(root)
    def _(grad, x):
        return half(grad) / root(x)

    assert slopes(root, 4.0, 16.0) == [0.25, 0.125]
    assert slopes(pickle.loads(pickle.dumps(root)), 4.0) == [0.25]
    assert slopes(interpreted(lambda x: root(x) + 3 * rounded(x)), 4.0) == [3.25]

    text = interpreted("def f(x): return floor(x)\n@derivative(f)\ndef g(grad, x): return grad * x")
    assert (text.__name__, slopes(interpreted(lambda x: text(2 * x)), 3.0)) == ("f", [12])


def test_a_derivative_that_would_be_ignored_is_refused():
    def helper(x):
        return x

    def rule(grad, y):
        return grad

    kernel = interpreted(lambda x: helper(x))
    with refused("helper is part of a kernel already"):
        pwjit.derivative(helper)(rule)
    with refused(r"test_autograd.py:\d+:\d+: .* has no parameter 'y'"):
        pwjit.derivative(kernel)(rule)
    assert slopes(kernel, 1.0) == [1]
    with refused("in use already"):
        pwjit.derivative(kernel)(rule)
    with refused("made from text"):
        pwjit.derivative(swiglu)(rule)
    with refused("not a builtin_function_or_method"):
        pwjit.derivative(math.sin)(rule)


def test_a_missing_derivative_is_shown_in_the_users_file():
    @pwjit.kernel(backend="interpreter")
    def doubled(x, n):
        for _ in range(n):
            x = 2 * x
        return x

    with refused(r"(?s)test_autograd.py:\d+:\d+: this loop has no derivative.*in range\(n\)"):
        slopes(lambda x: doubled(x, 3), 1.0)
    assert slopes(interpreted(doubled.__wrapped__, constants={"n": 3}), 1.0) == [8]


@pytest.mark.parametrize("needs_grad", [False, True])
def test_forward_mode_beside_a_subclass_of_parameter(needs_grad):
    class Weight(torch.nn.Parameter):
        pass

    weight = Weight(torch.full((2,), 3.0), requires_grad=needs_grad)
    with forward_ad.dual_level():
        result = pwjit.kernel("a * b")(forward_ad.make_dual(torch.ones(2), torch.ones(2)), weight)
        assert forward_ad.unpack_dual(result).tangent.tolist() == [3, 3]


def test_a_numpy_scalar_array_is_saved_by_value():
    scale, x = np.array(2, np.float32), torch.ones(2, requires_grad=True)
    y = pwjit.kernel("a * b")(x, scale)
    scale += 5
    y.sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_the_profiler_shows_calls_by_name(device):
    @pwjit.kernel
    def gate(x, y):
        return x * y

    x = torch.ones(4, device=device, requires_grad=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        gate(x, 2).sum().backward()
        gate.foreach([x.detach()] * 3, 2)
    names = [event.name for event in profiler.events() if "gate" in event.name]
    assert names == ["gate", "gate_gradient", "gate"]


def test_a_plain_call_with_gradients_runs_no_python():
    kernel, x = pwjit.kernel("x * y"), torch.ones(4, requires_grad=True)
    kernel(x, 2)
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    result = kernel(x, 2)
    sys.setprofile(None)
    assert "call" not in events
    assert torch.autograd.grad(result.sum(), x)[0].tolist() == [2] * 4
