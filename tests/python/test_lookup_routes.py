"""Kernels that look up and shift, under PyTorch's gradients, tracers and vmap, and elsewhere."""

import numpy as np
import pytest
import torch
from support import assert_same, refused, require_torch_gpu
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels._custom_op import arguments_for, operator

# Each is PyTorch's too, for t of shape (5, 4) and i of shape (5, 1) or, in the first, any other.
TEXTS = [
    "sin(t[i])",
    "t[i, i // 2] * t[:, 0]",
    "take_along_dim(log_softmax(t, -1), i, -1)",
    "take(t, i * 3) * t",
    "t * roll(sin(t), 1, 0) + roll(t, 3) * i",
]


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()


def both(text):
    kernel = pwjit.kernel(f"def f(t, i):\n    return {text}")
    return lambda t, i: kernel(t, i), eval(f"lambda t, i: {text}", dict(vars(torch)))


def inputs(*batch, device="cpu"):
    t = torch.randn(*batch, 5, 4, dtype=torch.float64, device=device)
    return t.requires_grad_(), torch.randint(4, (*batch, 5, 1), device=device)


def with_gradient(function, t, i):
    y = function(t, i)
    return y, torch.autograd.grad(y.sin().sum(), t)


@pytest.mark.parametrize("text", TEXTS)
def test_derivatives_of_both_orders_and_modes(text, device):
    ours, theirs = both(text)
    t, i = inputs(device=device)
    assert_close(with_gradient(ours, t, i), with_gradient(theirs, t, i))
    assert gradcheck(ours, (t, i), check_forward_ad=True, nondet_tol=1e-12, fast_mode=True)
    assert gradgradcheck(ours, (t, i), nondet_tol=1e-12, fast_mode=True)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize("k", [-9, -2, 0, 1, 4])
def test_a_shift_has_a_gradient_at_its_borders(mode, k):
    kernel = pwjit.kernel(f"shift(x * x, k, 0, fill, '{mode}')")
    x, fill = inputs()[0], torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda x, fill: kernel(x, k, fill), (x, fill))


def test_interp_has_a_gradient_for_each_argument():
    given = [-3, 0.2, 1.7, 9], [0, 1, 2.5], [4, -1, 3]
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in given]
    assert gradcheck(pwjit.kernel("interp(x, xp, fp)"), leaves)


def test_a_narrow_tables_gradient_is_summed_in_float32(device):
    table = torch.ones(2, 3, dtype=torch.bfloat16, device=device, requires_grad=True)
    pwjit.kernel("t[i]")(
        table, torch.zeros(1024, dtype=torch.int32, device=device)
    ).sum().backward()
    assert table.grad.tolist() == [[1024] * 3, [0] * 3]


def test_a_computed_table_that_many_indices_read_has_no_gradient():
    with refused("gradient"):
        with_gradient(both("sin(t)[i]")[0], *inputs())


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("transform", [jacrev, jacfwd, hessian])
def test_jacobians(transform, text):
    t, i = inputs()
    assert_close(*(transform(f)(t.detach(), i) for f in both(text)))


@pytest.mark.parametrize("text", TEXTS)
def test_vmap_over_tables_and_over_indices(text):
    functions = both(text)
    slopes = [grad(lambda t, i, f=f: f(t, i).sin().sum()) for f in functions]
    (t, i), (ts, js) = inputs(), inputs(3)
    for dims, given in ((0, 0), (ts, js)), ((0, None), (ts, i)), ((None, 0), (t, js)):
        for ours, theirs in functions, slopes:
            assert_close(vmap(ours, dims)(*given), vmap(theirs, dims)(*given))
        if dims[0] == 0 or "softmax" not in text:  # or else many indices read a computed table
            assert_close(*(with_gradient(vmap(f, dims), *given) for f in functions))


@pytest.mark.parametrize("text", TEXTS)
def test_opcheck(text):
    kernel = pwjit.kernel(f"def f(t, i):\n    return {text}")
    torch.library.opcheck(operator, arguments_for(kernel, inputs(), {}))


@pytest.mark.parametrize("backend", ["aot_eager", "pwjit"])
def test_one_graph_serves_all_sizes(backend, device):
    ours, theirs = both("roll(t[i], 1, -1) * 2")
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(ours, backend=counter, dynamic=True, fullgraph=True)
    for rows, columns, count in (3, 5, 7), (9, 2, 4), (6, 6, 6):
        t = torch.randn(rows, columns, device=device, requires_grad=True)
        i = torch.randint(rows, (count,), device=device)
        assert_close(with_gradient(compiled, t, i), with_gradient(theirs, t, i))
    assert counter.frame_count == 1


def test_a_look_up_that_cannot_fail_is_captured_in_a_cuda_graph():
    require_torch_gpu()
    kernel, table = pwjit.kernel("t[i]"), torch.randn(256, device="cuda")
    i = torch.zeros(1000, dtype=torch.uint8, device="cuda")
    kernel(table, i)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = kernel(table, i)
    i.random_()
    graph.replay()
    assert torch.equal(y, table[i.long()])


def test_lists_of_tables():
    tables, i = [np.arange(n) * 2.0 for n in (3, 5, 9)], np.array([-1, 0])
    results = pwjit.kernel("t[i] + roll(t, 1)[i]").foreach(tables, i)
    for actual, t in zip(results, tables, strict=True):
        assert_same(actual, t[i] + np.roll(t, 1)[i])


def test_evaluate_and_other_libraries():
    jnp = pytest.importorskip("jax.numpy")
    t, i = np.float32([1, 2, 4]), np.int32([[2, 0], [1, 1]])
    assert_same(pwjit.evaluate("t[i] * 2"), t[i] * 2)
    assert pwjit.kernel("t[i]")(jnp.asarray(t), jnp.asarray(i)).tolist() == t[i].tolist()


def test_labels_are_not_given_to_elements_that_were_looked_up():
    pandas = pytest.importorskip("pandas")
    table = pandas.Series([10, 20, 30], index=list("abc"))
    result = pwjit.kernel("take(t, i)")(table, np.array([2, 1, 0]))
    assert_same(result, np.array([30, 20, 10]))
    codes = pandas.Series([2, 0], index=list("yz"))
    assert pwjit.kernel("t[i]")(table.to_numpy(), codes).to_dict() == {"y": 30, "z": 10}
    assert_same(pwjit.kernel("sum(t) + x")(table, np.arange(3)), 60 + np.arange(3))
