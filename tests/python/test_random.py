"""Draws from PyTorch's generator, through pwjit.torch.draw_seed."""

import re

import pytest
import torch
from support import assert_same, counted, refused, require_torch_gpu, run_python
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils import checkpoint

import pwjit
from pwjit.torch._kernels._custom_op import operator
from pwjit.torch._kernels._seeds import DRAWS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

drop = pwjit.kernel("dropout(x, p, seed, 0)")
SIZE = 128  # two masks of this size are never equal by chance


@pytest.fixture(autouse=True)
def fresh_state():
    torch.compiler.reset()
    torch.manual_seed(0)


def dropped(x):
    return drop(x, 0.5, pwjit.torch.draw_seed(x.device))


def twice(x):
    return torch.stack([dropped(x), dropped(x)])


def step(function, device):
    """The results for an input of ones, once the gradient is seen to have the same masks."""
    x = torch.ones(SIZE, device=device, requires_grad=True)
    y = function(x)
    (y[0] + 4 * y[1]).sum().backward()
    assert_same(x.grad, (y[0] + 4 * y[1]).detach())
    assert set(y.flatten().tolist()) == {0, 2}
    return y.detach().clone()


def assert_all_differ(masks):
    assert len({tuple(mask.tolist()) for mask in masks}) == len(masks)


def test_draws_follow_manual_seed(device):
    first, second = step(twice, device), step(twice, device)
    assert_all_differ([*first, *second])
    torch.manual_seed(0)
    assert_same(step(twice, device), first)
    seed = pwjit.torch.draw_seed(device)
    assert (seed.shape, seed.dtype, seed.device.type) == ((), torch.int64, device)
    assert_same(drop(first, 0.5, seed), drop(first, 0.5, seed.item()))


def selectively(saved):
    def contexts():
        return checkpoint.create_selective_checkpoint_contexts(saved)

    return {"use_reentrant": False, "context_fn": contexts}


CHECKPOINTS = {
    "reentrant": {"use_reentrant": True},
    "not reentrant": {"use_reentrant": False},
    "nothing saved": selectively([]),
    "kernels saved": selectively([operator]),
    "seeds saved": selectively([torch.ops.aten.randint.default]),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_draws_the_same_again(name, device):
    def function(x):
        return checkpoint.checkpoint(twice, x, **CHECKPOINTS[name])

    expected = [step(twice, device) for _ in range(2)]
    torch.manual_seed(0)
    for each in expected:
        assert_same(step(function, device), each)


@pytest.mark.parametrize("backend", ["inductor", "pwjit"])
@pytest.mark.parametrize("name", [None, "not reentrant", "kernels saved"])
def test_a_compiled_step_draws_anew_and_compiles_once(name, backend, device):
    options = CHECKPOINTS.get(name)

    def function(x):
        return checkpoint.checkpoint(twice, x, **options) if options else twice(x)

    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(function, backend=counter, fullgraph=True)
    first = step(compiled, device)
    with counted() as counts:
        assert_all_differ([*first, *step(compiled, device), *step(compiled, device)])
    assert (counter.frame_count, counts["compiles"]) == (1, 0)
    torch.manual_seed(0)
    assert_same(step(compiled, device), first)


@pytest.mark.parametrize("backend", ["inductor", "pwjit"])
def test_compiled_inference_merges_no_draws(backend, device):
    def function(x):
        return *twice(x), *torch.vmap(dropped, randomness="different")(x.expand(2, SIZE))

    compiled = torch.compile(function, backend=backend, fullgraph=True)
    x = torch.ones(SIZE, device=device)
    assert_all_differ([*compiled(x), *compiled(x)])


@pytest.mark.parametrize("in_dims", [0, None])
def test_vmap_follows_its_randomness(in_dims, device):
    batch = torch.ones(3, SIZE, device=device)

    def mapped(function, randomness):
        vectorised = torch.vmap(lambda x, _: function(x), (in_dims, 0), randomness=randomness)
        return vectorised(batch if in_dims == 0 else batch[0], batch)

    assert_all_differ(mapped(dropped, "different"))
    same = mapped(dropped, "same")
    assert_same(same, same[0].expand(3, SIZE))
    with pytest.raises(RuntimeError, match="randomness"):
        mapped(dropped, "error")
    slopes, y = mapped(
        torch.func.grad(lambda x: ((y := dropped(x)).sum(), y), has_aux=True), "different"
    )
    assert_all_differ(slopes)
    assert_same(slopes, y)
    for seed in (7, pwjit.torch.draw_seed(device)):
        with refused('randomness="different", but the kernel draws from one seed'):
            mapped(lambda x, seed=seed: drop(x, 0.5, seed), "different")


def test_each_level_of_vmap_has_its_own_randomness():
    def nested(function, outer, inner):
        mapped = torch.vmap(torch.vmap(function, randomness=inner), randomness=outer)
        return mapped(torch.ones(2, 2, SIZE))

    assert_all_differ(nested(dropped, "different", "different").flatten(0, 1))
    y = nested(dropped, "different", "same")
    assert_all_differ(y[:, 0])
    assert_same(y[:, 0], y[:, 1])
    for levels in (("different", "same"), ("same", "different")):
        with refused("one seed"):
            nested(lambda x: drop(x, 0.5, 7), *levels)


@pytest.mark.parametrize(
    "text",
    [
        "def f(x, n, s):\n    return x * rand(s, 0) + n",
        "def f(x, n, s):\n    return dropout(x + n, 0.5, 1, 0, stream=s)",
        "def f(x, n, s):\n    y, t = x + n, s + 1\n    return y + pwjit.randn(3, t)",
        "def g(y, t):\n    return y + randbits(t, 0)\ndef f(x, n, s):\n    return g(x + n, t=s)",
        "def g(x):\n    return rand(x, 0)\ndef f(x, n, s):\n    return x + n + g(s)",
        "def f(x, n, s):\n    y = x + n\n    x = s\n    return y + rand(x, 0)",
        "def f(x, n, s):\n    return x + n + rand(s, x.dtype.itemsize)",
        "def g(a, b):\n    return a, b\ndef f(x, n, s):\n    t, y = g(s, x + n)\n"
        "    return y + rand(t, g(0, y)[0])",
        "from pwjit import rand as draw\nx + n + draw(s, 0)",
        "def f(x, n, s):\n    t = s, x + n\n    return t[-1] + rand(t[-2], 0)",
        "draw = rand\ndef f(x, n, s):\n    return x + n + draw(s, 0)",
        "def g(draw, t):\n    return draw(t, 0)\ndef f(x, n, s):\n    return x + n + g(rand, s)",
        "def g(t, draw=rand):\n    return draw(t, 0)\ndef f(x, n, s):\n    return x + n + g(s)",
        "def f(x, n, s):\n    for draw in (rand, randn):\n        x += draw(s, 0)\n"
        "    return x + n",
        "def f(x, n, s):\n    a = b = 0\n    for _ in range(2):\n        a, b = b, s\n"
        "    return x + n + rand(a, 0)",
        "def f(x, n, s):\n    t = 0\n    if x > 0:\n        t += s\n    return x + n + rand(t, 0)",
        "def f(x, n, s):\n    return x * rand(s, 0) + n\n"
        "@derivative(f)\ndef _(grad, s):\n    return 0",
        "\ufeffx + n + rand(s, 0)",
    ],
)
def test_vmap_knows_which_input_is_the_seed(text):
    kernel, x, n = pwjit.kernel(text), torch.ones(2, SIZE), torch.arange(2)
    assert_all_differ(torch.vmap(kernel, (0, None, 0), randomness="different")(x, 1, n))
    with refused("one seed"):
        torch.vmap(kernel, (0, 0, None), randomness="different")(x, n, 1)


def test_vmap_follows_the_seed_through_a_decorated_functions_helpers():
    def noise(x):
        return pwjit.randn(x, 0)

    @pwjit.kernel
    def noisy(x, s, t):
        return x + noise(s) + noise(t)

    x, n = torch.ones(2, SIZE), torch.arange(2)
    assert_all_differ(torch.vmap(noisy, randomness="different")(x, n, n + 2))
    with refused("one seed"):
        torch.vmap(noisy, (0, 0, None), randomness="different")(x, n, 1)


def test_vmap_knows_every_function_that_draws():
    listed = run_python(
        "import sys; sys.argv[1:] = ['ops']; from pwjit.__main__ import main; main()"
    )
    before_seed = re.findall(r"^(\w+)\(([^)]*)\bseed\b", listed, re.MULTILINE)
    assert {name: others.count(",") for name, others in before_seed} == DRAWS


def test_vmap_refuses_no_call_that_makes_no_new_draw():
    x = torch.ones(2, SIZE)
    ramps = torch.vmap(pwjit.kernel("x * index(0)"), randomness="different")(x)
    assert_same(ramps, x * torch.arange(SIZE))
    y, pullback = torch.func.vjp(dropped, x[0])
    assert_same(torch.vmap(pullback, randomness="different")(x)[0], x * y)


def test_each_replay_of_a_cuda_graph_draws_anew():
    require_torch_gpu()
    x = torch.ones(SIZE, device="cuda", requires_grad=True)
    graphed = torch.cuda.make_graphed_callables(twice, (x,))
    torch.manual_seed(0)
    first = step(graphed, "cuda")
    assert_all_differ([*first, *step(graphed, "cuda"), *step(graphed, "cuda")])
    torch.manual_seed(0)
    assert_same(step(graphed, "cuda"), first)


def test_inductors_cuda_graphs_draw_anew():
    require_torch_gpu()
    compiled = torch.compile(twice, mode="reduce-overhead", fullgraph=True)
    assert_all_differ([mask for _ in range(5) for mask in step(compiled, "cuda")])
