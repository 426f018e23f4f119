"""Gradients and the operator on an NVIDIA GPU. PWJIT_TEST_REQUIRE_GPU=1 makes a skip a failure."""

import pytest
import torch
from support import assert_same, require_torch_gpu
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels import _custom_op

mixed = pwjit.kernel("gelu(a + b) * s if a > -1 else sqrt(-a) * silu(b), tanh(a * b)")


@pytest.fixture(autouse=True)
def gpu():
    require_torch_gpu()


def leaves(dtype, device="cuda", rows=33):
    torch.manual_seed(0)
    a, b = torch.randn(rows, 1025).to(dtype), torch.randn(rows, 1025).to(dtype)
    return [x.to(device).requires_grad_() for x in (a, b)]


def gradients(function, inputs):
    outputs = function(*inputs)
    return torch.autograd.grad(outputs, inputs, [x.detach() for x in inputs[:2]])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_gradients_have_the_cpus_bits(dtype):
    found = [gradients(lambda a, b: mixed(a, b, 0.5), leaves(dtype, on)) for on in ("cuda", "cpu")]
    for on_gpu, on_cpu in zip(*found, strict=True):
        assert_same(on_gpu.cpu(), on_cpu)


def test_second_derivatives_with_a_broadcast_and_a_scalar_on_the_cpu():
    z = torch.randn(2, 3, dtype=torch.complex128, device="cuda", requires_grad=True)
    x = torch.randn(3, dtype=torch.float64, device="cuda", requires_grad=True)
    scale = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    kernel = pwjit.kernel("exp(z * x) * scale")
    assert gradcheck(lambda z, x: kernel(z, x, 0.5), (z, x))
    assert gradgradcheck(lambda z, x: kernel(z, x, 0.5), (z, x))
    kernel(z, x, scale).real.sum().backward()
    assert_close(scale.grad, torch.exp(z * x).real.sum().cpu())


def test_the_backward_pass_runs_on_the_forward_stream():
    stream, x = torch.cuda.Stream(), torch.ones(1000, device="cuda", requires_grad=True)
    kernel = pwjit.kernel("x * x")
    torch.autograd.grad(kernel(x), x, x.detach())  # compiles
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        y, weight = kernel(x), torch.zeros_like(x)
        torch.cuda._sleep(200_000_000)
        (found,) = torch.autograd.grad(y, x, weight.fill_(3))
    torch.cuda.synchronize()
    assert found.unique().tolist() == [6]


def test_opcheck():
    inputs = *leaves(torch.float32, rows=2), 0.5
    torch.library.opcheck(_custom_op.operator, _custom_op.arguments_for(mixed, inputs, {}))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor(mode):
    def function(a, b):
        first, second = mixed(a * 2, b[0], 0.5)
        return first + 1, second

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, mode=mode)
    for _ in range(4):  # the third captures a CUDA graph
        inputs = leaves(torch.float32)
        assert_close(gradients(compiled, inputs), gradients(function, inputs), rtol=1e-4, atol=1e-3)
