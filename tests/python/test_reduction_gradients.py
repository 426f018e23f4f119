"""Gradients through reductions, and those of broadcast inputs, which the gradient kernel sums."""

import pickle

import numpy as np
import pytest
import torch
from support import assert_same, counted, refused, require_torch_gpu
from torch.autograd import gradcheck, gradgradcheck
from torch.profiler import profile

import pwjit

# Each text is also Python that PyTorch runs. The shapes are those of a, b and c.
CASES = [
    ("sum(a)", (3, 4)),
    ("sum(a * b, -1) + c", (3, 4), (4,), (3,)),
    ("a - sum(a * a, -1)", (3, 3)),
    ("sum(a, 0) * sum(b * b), mean(b, (0, 2), keepdim=True)", (3, 4), (2, 5, 2)),
    ("a * rsqrt(mean(a * a, -1, keepdim=True) + 0.1) * b, amax(a, 0)", (3, 4), (4,)),
    ("softmax(a * b, 0) * c", (3, 4), (), (2, 1, 1)),
    ("sum(b, -1, keepdim=True) * a", (3, 5), (3, 1)),
    ("sum(where(a > 0, a * b, 0.0), -1)", (3, 4), (4,)),
    ("where(sum(a, -1) > 0, sum(a * a, -1), b * b)", (5, 4), (2, 1)),
    ("where(b > 0, softmax(a, -1), a * b)", (3, 4), (2, 3, 4)),
    ("mean(logsumexp(a, -1) - b)", (3, 4), (3,)),
    ("sum(a * 0 + b, -1), sum(a + 1)", (3, 4), (3, 1)),
    ("sum(a * b, 0), sum(a * b, 1)", (1, 4), (1,)),
    ("sum(a * b, 0)", (0, 4), (4,)),
    ("sum(a * a, -1)", ()),
    ("var(a * b, -1), prod(a, 0)", (3, 4), (4,)),
    ("sin(a + b) * c", (3, 4), (4,), (3, 1)),
    ("sin(a + b + c)", (1, 4), (4,), (1, 1, 4)),
    ("a * b, b * b + a * 0", (2, 3, 4), ()),
    ("exp(a + b)", (0, 4), (4,)),
]


def make(shapes, dtype=torch.float64, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    values = [torch.randn(shape, dtype=dtype, generator=generator) for shape in shapes]
    return [x.to(device).requires_grad_() for x in values]


def in_pytorch(text):
    return eval(f"lambda a, b=None, c=None: ({text})", dict(vars(torch)))


def kernel_of(text, count):
    return pwjit.kernel(f"def f({', '.join('abc'[:count])}):\n    return {text}")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_gradients_of_both_orders_and_modes(case):
    text, *shapes = case
    kernel, inputs = kernel_of(text, len(shapes)), make(shapes)
    torch.testing.assert_close(kernel(*inputs), in_pytorch(text)(*inputs))
    assert gradcheck(kernel, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(kernel, inputs, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("text", ["sum(a * b, -1) * mean(a)", "sum(abs(a) * b, 0)", "exp(a * b)"])
def test_complex_gradients(text):
    kernel, inputs = kernel_of(text, 2), make([(3, 4), (4,)], torch.complex128)
    assert gradcheck(kernel, inputs, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(kernel, inputs, fast_mode=True)


def test_outputs_that_are_unused_or_have_no_gradient():
    a, b = make([(3, 4), (5,)])
    total, _, place = pwjit.kernel("sum(a * a, 0), amax(b), argmax(a, 1)")(a, b)
    assert not place.requires_grad
    of_a, of_b = torch.autograd.grad(total.sum(), (a, b))
    assert_same(of_a, 2 * a.detach())
    assert_same(of_b, torch.zeros(5, dtype=torch.float64))


def test_a_row_that_is_passed_over_gives_no_nan():
    x = torch.tensor([[0.0, 0.0], [3.0, 4.0]], requires_grad=True)
    text = "def f(x):\n    s = sum(x * x, -1)\n    return where(s > 0, sqrt(s), 0.0)"
    pwjit.kernel(text)(x).sum().backward()
    torch.testing.assert_close(x.grad, torch.tensor([[0, 0], [0.6, 0.8]]))


def test_a_rule_of_ones_own_may_reduce():
    kernel = pwjit.kernel("""
        def centred(x, w):
            return (x - mean(x, -1, keepdim=True)) * w

        @derivative(centred)
        def _(grad, x, w):
            u = grad * w
            return u - mean(u, -1, keepdim=True), grad * (x - mean(x, -1, keepdim=True))

        def f(x, w):
            return sin(centred(x, w))
    """)
    assert gradcheck(kernel, make([(3, 4), (4,)]))


def test_a_bias_is_summed_in_the_order_of_sum_with_no_temporary():
    x, grad = torch.randn(2, 1000, 64)
    bias = torch.randn(64, requires_grad=True)
    y = pwjit.kernel("(x + b) * 3")(x, bias)
    with profile(profile_memory=True) as recorded:
        y.backward(grad)
    assert_same(bias.grad, pwjit.kernel("sum(g * 3, 0)")(grad))
    assert 0 < max(event.cpu_memory_usage for event in recorded.events()) <= bias.nbytes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("text", ["gelu(a + b)", "a * rsqrt(mean(a * a, -1, keepdim=True)) * b"])
def test_gradients_have_the_same_bits_on_a_gpu(text, dtype):
    require_torch_gpu()
    gradients = []
    for device in "cpu", "cuda":
        *inputs, grad = make([(1000, 512), (512,), (1000, 512)], dtype, device)
        gradients.append(torch.autograd.grad(kernel_of(text, 2)(*inputs), inputs, grad))
    for on_cpu, on_gpu in zip(*gradients, strict=True):
        assert torch.equal(on_cpu, on_gpu.cpu())


def test_a_scale_on_the_cpu_beside_tensors_on_any_device(device):
    x, scale = torch.arange(6.0, device=device).reshape(2, 3), torch.tensor(2.0, requires_grad=True)
    for text in "x * s", "sum(x * s, 0)":
        kernel = pwjit.kernel(text)
        assert_same(*torch.autograd.grad(kernel(x, scale).sum(), scale), torch.tensor(15.0))
        assert torch.func.jacrev(kernel, 1)(x, scale).tolist() == kernel(x, 1.0).tolist()


def test_many_broadcast_inputs():
    names = [f"x{i}" for i in range(45)]
    text = " + ".join(map("{} * {}".format, names, names[1:]))
    inputs = make([(30, 4)] + [(4,), (), (30, 1), (1, 4)] * 11)
    results = (
        pwjit.kernel(text, backend="interpreter")(*inputs),
        eval(text, dict(zip(names, inputs, strict=True))),
    )
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in results))


def test_equal_gradients_are_shared_only_between_equal_shapes():
    kernel = pwjit.kernel("sin(a + b + c)")
    for shapes in [(3, 4)] * 3, [(3, 4), (4,), (4,)], [(3, 1), (4,), (3, 4)]:
        inputs = make(shapes)
        actual = torch.autograd.grad(kernel(*inputs).sum(), inputs)
        torch.testing.assert_close(actual, torch.autograd.grad(sum(inputs).sin().sum(), inputs))
        assert len({x.data_ptr() for x in actual}) == len(set(shapes))


def test_inputs_of_one_shape_need_one_launch():
    inputs = make([(3, 4)] * 2)
    y = pwjit.kernel("silu(a) * b")(*inputs)
    with counted() as counts:
        y.backward(torch.ones_like(y))
    assert counts["launches"] == 1


def test_more_dimensions_than_a_reduction_takes():
    a, b = make([(3,) + (1,) * 16 + (2,), (2,)])
    pwjit.kernel("a * b")(a, b).sum().backward()
    torch.testing.assert_close(b.grad, a.detach().reshape(3, 2).sum(0))


def test_a_gradient_kernel_on_numpy_arrays():
    x, w, g = np.arange(12.0).reshape(3, 4), np.arange(4.0), np.arange(3.0)
    kernel = pwjit.kernel("def f(x, w, scale=2.0):\n    return x * w, sum(x * w, -1) * scale")
    backward = kernel.gradient(["w", "x"], given=1)
    for each in backward, pickle.loads(pickle.dumps(backward)):
        of_w, of_x = each(x, w, grad_1=g)
        assert_same(of_w, 2 * g @ x)
        assert_same(of_x, 2 * np.outer(g, w))
    assert_same(backward.gradient("x")(x, w, 2.0, g, np.ones(4)), 2 * np.outer(g, np.ones(4)))
    assert_same(pwjit.kernel("x * w").gradient("w")(x, w, x), (x * x).sum(0))
    assert_same(pwjit.kernel("x * w").gradient("w")(x, 3.0, x), (x * x).sum())
    with refused(r"input 'grad_1' has shape \(4,\)|do not broadcast"):
        backward(x, w, grad_1=w)


def test_a_gradient_kernel_takes_constants_as_its_kernel_does():
    kernel = pwjit.kernel("def f(dim, x):\n    return sum(x * x, dim)")
    assert_same(kernel.gradient("x")(None, np.arange(3.0), 1.0), np.arange(3.0) * 2)
    with refused("'dim' is None, which has no gradient"):
        kernel.gradient("dim")(None, np.arange(3.0), 1.0)


def test_bad_requests_for_a_gradient():
    kernel = pwjit.kernel("a * b")
    with refused("no input is named 'c'"):
        kernel.gradient("c")
    with refused("no output -1"):
        kernel.gradient("a", -1)
    with refused("listed twice"):
        kernel.gradient(["a", "a"])
    backward = kernel.gradient("a")
    with refused("is a gradient kernel"):
        pwjit.kernel(lambda a: backward(a, a, a))
