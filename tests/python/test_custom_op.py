"""Kernels as an operator of torch.library: under torch.compile, export and fake tensors."""

import gc
import weakref

import pytest
import torch
from support import assert_same, refused
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels import _custom_op

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

gated = pwjit.kernel(
    """
    def gated(a, b, scale=1.0, approximate="none"):
        y = gelu(a, approximate) * b * scale
        return y, y > 0
    """
)
add = pwjit.kernel("a + b")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(compiled, function, inputs):
    results = [each(*inputs) for each in (compiled, function)]
    assert_close(*results, check_stride=True)
    assert_close(*(torch.autograd.grad(y, inputs, y.detach()) for y in results))


def test_opcheck():
    a, b = leaves((5, 3), (5,))
    inputs = a.detach().T.requires_grad_(), b, 0.5, pwjit._native.ABSENT
    torch.library.opcheck(_custom_op.operator, _custom_op.arguments_for(gated, inputs, {}))


def test_inductor_compiles_a_function_of_kernels_whole():
    def function(x, w):
        return add(gated(x @ w, scale=0.5, b=x, approximate="tanh")[0], x) @ w

    compiled = torch.compile(function, fullgraph=True)
    assert_same_with_gradients(compiled, function, leaves((3, 4), (4, 4)))


def test_inductor_passes_every_kind_of_number():
    kernel = pwjit.kernel("(x * a + b) * c if d and f else x + g")

    def function(x):
        n = x.shape[0]
        y = kernel(x=x, a=n, b=1 / n, c=1 - 2j, d=True, f=True, g=0.5)
        return y, torch.func.grad(lambda x: gated(x, n, 0.5)[0].sum())(x)

    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for x in (torch.randn(3), torch.randn(5)):
        assert_close(compiled(x), function(x))


def test_dynamic_shapes_need_one_graph_and_other_kernels_another():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def function(x, b):
        return add(kernel(x.T, b), x.shape[0])

    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    for text, rows in (("a * b", 3), ("a * b", 6), ("a / b", 6)):
        kernel = pwjit.kernel(text)
        assert_same_with_gradients(compiled, function, leaves((rows, 5), (rows,)))
    assert len(graphs) == 2


def test_options_under_the_compiler():
    def function(x):
        y = add(x, x.shape[0], dtype=torch.float64)
        return add(y, True, out=y), torch.vmap(add, (1, None))(x, x[0, :2])

    x = torch.randn(2, 3)
    assert_close(torch.compile(function, backend="aot_eager", fullgraph=True)(x), function(x))


def test_a_call_that_the_operator_cannot_make_breaks_the_graph():
    def function(x):
        return add(2.0, 1.0, out=x + 1)

    assert torch.compile(function, backend="eager")(torch.ones(2)).tolist() == [3, 3]
    (x,) = leaves((2,))
    torch.compile(lambda x: pwjit.evaluate("x + x", x=x).sum(), backend="eager")(x).backward()
    assert x.grad.tolist() == [2, 2]
    with refused("no input is named 'c'"):
        torch.compile(lambda x: add(x, c=x), backend="eager")(torch.ones(2))


def test_a_keyword_that_names_an_input_and_an_option():
    kernel = pwjit.kernel("def f(x, out=1.0):\n    return x + out")
    x, y = torch.ones(2), torch.zeros(2)
    with refused("'out' names both"):
        torch.compile(lambda: kernel(x, out=y), backend="eager")()
    torch.compile(lambda: kernel(x, 2, out=y), backend="eager", fullgraph=True)()
    assert y.tolist() == [3, 3]


def test_forward_mode_under_the_compiler_keeps_its_tangents():
    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(add(forward_ad.make_dual(x, x * 2), x) + x).tangent

    for backend in ("eager", "aot_eager"):
        compiled = torch.compile(tangent, backend=backend, fullgraph=True)
        assert compiled(torch.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize("backend", ["eager", "pwjit"])
@pytest.mark.parametrize(
    "transform",
    [
        torch.func.grad,
        torch.func.jacrev,
        torch.func.jacfwd,
        torch.func.hessian,
        lambda f: torch.vmap(torch.func.grad(f)),
    ],
    ids=["grad", "jacrev", "jacfwd", "hessian", "vmap of grad"],
)
def test_torch_func_under_the_compiler(transform, backend):
    function = transform(lambda x: gated(x, x, 0.5)[0].sum())
    x = torch.randn(3)
    assert_close(torch.compile(function, backend=backend, fullgraph=True)(x), function(x))


def test_tensors_without_data():
    x = torch.empty(2, 3, 4, 5).to(memory_format=torch.channels_last)
    with FakeTensorMode() as mode:
        fake = gated(mode.from_tensor(x), 1)
    for results in (fake, gated(x.to("meta"), 1)):
        assert [(y.dtype, y.shape, y.stride()) for y in results] == [
            (dtype, x.shape, x.stride()) for dtype in (torch.float32, torch.bool)
        ]
    with refused("several devices"):
        add(x, x.to("meta"))
    with refused("does not broadcast"):
        add(x.to("meta"), torch.empty(2, device="meta"))


def test_a_subclass_sees_the_call():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), keywords=None):
            seen.append(function)
            return super().__torch_function__(function, types, arguments, keywords)

    x = torch.ones(2).as_subclass(Watched)
    assert_same(add(x, 1), x + 1)
    assert _custom_op.operator in seen
    assert add(x, 2, out=x) is x
    assert x.tolist() == [3, 3]


@pytest.mark.parametrize("needs_grad", [False, True])
def test_a_call_keeps_no_input_for_the_garbage_collector(needs_grad):
    """Memory that is freed late breaks the CUDA graphs of mode="reduce-overhead"."""
    kernel = pwjit.kernel("x * s")
    gc.disable()
    try:
        x = torch.ones(3, requires_grad=needs_grad)
        alive = weakref.ref(x)
        _custom_op.call_operator(kernel, (x, 2j), {})
        del x
        assert alive() is None
    finally:
        gc.enable()
