"""What the backend makes of the parts of real models. test_graphs.py has random programs."""

import copy
import gc
import re

import pytest
import torch
from support import compiled, counted, refused, require_torch_gpu
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import pwjit
from pwjit.torch._compile import _graph, _launch, _products

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def kernels():
    """How many each graph has."""
    return list(map(int, re.findall(r"graph.*: (\d+) kernels", pwjit.torch.report())))


def left():
    return set(re.findall(r"left +\d+ x aten\.(\w+)", pwjit.torch.report()))


def with_gradients(function, inputs):
    result = function(*inputs)
    weights = torch.linspace(-1, 1, result.numel(), device=result.device).view(result.shape)
    return result, *torch.autograd.grad(result, [x for x in inputs if x.requires_grad], weights)


def check(function, *inputs, **options):
    actual = with_gradients(compiled(function, **options), inputs)
    expected = with_gradients(function, inputs)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5, check_stride=True)


def tensors(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_norm_fuses_with_its_neighbours_through_views(device, dynamic):
    def block(x, y, w, b):
        return functional.layer_norm(x + y.view(x.shape), w.shape, w, b).flatten(0, 1).tanh()

    check(block, *tensors(device, (3, 5, 40), (15, 40), 40, 40), dynamic=dynamic)
    assert (kernels(), left()) == ([1, 1], set())


def test_rotary_positions_are_one_kernel(device):
    def turn(q, cos, sin):
        q = q.view(2, 5, 3, 8).transpose(1, 2)
        return q * cos + torch.cat([-q[..., 4:], q[..., :4]], -1) * sin

    check(turn, *tensors(device, (10, 24)), *torch.randn(2, 5, 8, device=device))
    assert (kernels(), left()) == ([1, 1], set())


def test_a_causal_mask_is_never_stored(device):
    def attend(scores):
        places = torch.arange(scores.shape[-1], device=device)
        return scores.masked_fill(places[:, None] < places, -torch.inf).softmax(-1)

    check(attend, *tensors(device, (2, 7, 7)))
    assert (kernels(), left()) == ([1, 1], set())


def test_parts_are_written_where_they_belong(device):
    def function(x, y):
        return functional.pad(torch.cat([x.sin(), x.cos(), y], 1).exp(), (0, 0, 1, 2), value=3.0)

    check(function, *tensors(device, (4, 6), (4, 5)))
    assert left() <= {"constant_pad_nd"}  # Its gradient crops.
    assert "sin cos copy_ copy_" in pwjit.torch.report()


def test_a_dynamic_size_that_broadcasts(device):
    def function(x, y):
        first, second = x.chunk(2)
        return x[2:-1].sin() * y + torch.cat([second.cos(), first]).sum()

    check(function, *tensors(device, 4, 5), dynamic=True)


def test_a_view_of_parts_is_read_after_they_are_written(device):
    def function(x):
        y = x.sin()
        return torch.stack([x, y, x * 2])[1:] + y

    check(function, *tensors(device, 5))


@pytest.mark.parametrize("channels_last", [False, True])
def test_batch_norm_updates_its_statistics(device, channels_last):
    ours = torch.nn.Sequential(torch.nn.BatchNorm2d(3), torch.nn.ReLU()).to(device)
    theirs = copy.deepcopy(ours)
    x = torch.randn(4, 3, 5, 5, device=device)
    x = x.to(memory_format=torch.channels_last) if channels_last else x
    for is_training in (True, True, False):
        actual = with_gradients(compiled(ours.train(is_training)), [x.requires_grad_()])
        expected = with_gradients(theirs.train(is_training), [x])
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5, check_stride=True)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert left() == set()


def test_a_loss_saves_one_narrow_copy_of_the_logits(device):
    def loss(logits, labels):
        return functional.cross_entropy(logits.float(), labels, ignore_index=3)

    logits = torch.randn(6, 50, device=device).bfloat16().requires_grad_()
    labels, saved = torch.arange(6, device=device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda y: saved.append(y) or y, lambda y: y):
        actual = compiled(loss)(logits, labels)
    expected = with_gradients(loss, [logits, labels])
    logits.data.zero_()
    torch.testing.assert_close(with_gradients(lambda _: actual, [logits]), expected)
    assert [y.dtype for y in saved if y.numel() > 6] == [torch.bfloat16]
    assert left() == set()


@pytest.mark.parametrize("label", [-1, 5])
def test_an_index_out_of_range_is_an_error(label):
    x, labels = torch.randn(2, 5), torch.tensor([0, label])
    for function in (functional.cross_entropy, lambda x, i: functional.embedding(i, x.t()) + 1):
        with refused("index is out of range"):
            compiled(function)(x, labels)


def test_dropout_follows_the_generator(device):
    def function(x):
        return functional.dropout(x, 0.25), functional.dropout(x, 0.25)

    run, x = compiled(function), torch.ones(4000, device=device, requires_grad=True)
    torch.manual_seed(1)
    (first, second), (third, _) = run(x), run(x)
    torch.manual_seed(1)
    assert run(x)[0].equal(first)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)
    for other in (second, third):
        assert ((first == 0) & (other == 0)).float().mean().item() == pytest.approx(
            1 / 16, abs=0.02
        )
    assert torch.autograd.grad(first.sum(), x)[0].equal(first)
    assert left() == {"randint"}


def test_a_checkpoint_draws_its_dropout_again(device):
    def function(x):
        return checkpoint(lambda x: functional.dropout(x.t() * 2).t(), x, use_reentrant=False)

    x = torch.ones(8, 16, device=device, requires_grad=True)
    y = compiled(function)(x)
    assert torch.autograd.grad(y.sum(), x)[0].equal(y)


def test_an_optimizer_is_a_few_launches(device):
    def descend(wrap):
        torch.manual_seed(0)
        weights = tensors(device, *[(8, 4), 4] * 6)
        step = wrap(torch.optim.AdamW(weights, lr=0.1, foreach=True).step)
        for _ in range(2):
            for each in weights:
                each.grad = torch.randn_like(each)
            with counted() as counts:
                step()
        return weights, counts["launches"]

    actual, launches = descend(lambda step: torch.compile(step, backend="pwjit"))
    torch.testing.assert_close(actual, descend(lambda step: step)[0])
    assert 0 < launches <= 3


def test_part_of_a_cache_is_updated_in_place(device):
    def step(keys, values, new, place):
        before = keys.sum()
        keys.index_copy_(0, place, new * 2)
        values[2:3] = new.exp()
        return keys[1:] @ new.t() + before

    def run(step):
        keys, values = torch.arange(40.0, device=device).view(2, 5, 4).unbind()
        keys, values, new = keys.clone(), values.clone(), torch.ones(1, 4, device=device)
        return step(keys, values, new, torch.tensor([3], device=device)), keys, values

    torch.testing.assert_close(run(compiled(step)), run(step))
    assert left() == {"index_copy_", "mm"}
    assert "[4]: exp copy copy_" in pwjit.torch.report()


def test_a_users_kernel_joins_its_neighbours(device):
    own = pwjit.kernel("def silu(x): return 2 * x\ndef t0(a, b, c=2.0): return silu(a) * b * c")

    def function(x, y):
        return own(x + 1, functional.silu(y)).sum(-1, True) + own(x, y, 3)

    x, y = torch.randn(2, 4, 5, device=device)
    torch.testing.assert_close(compiled(function)(x, y), function(x, y))
    assert kernels() == [1]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a * b * float64(1 / 3)", {}),
        ("def f(a, b):\n    y = a * a * b\n    return y, y * 3", {}),
        ("a * a * b + a", {"rounding": "each_op"}),
        ("a * index(0) + b", {}),
        ("a - sum(a * b, 0)", {}),
    ],
)
def test_a_users_kernel_keeps_its_bits(device, text, options):
    own = pwjit.kernel(text, **options)

    def function(x):
        total = x.float().amax()
        return (
            own(-x.t(), total),
            own(torch.full_like(x, 0.7), total / 4),
            own(x[0, 0].expand(3), x[0]),
        )

    x = torch.randn(5, 3, device=device).bfloat16()
    torch.testing.assert_close(compiled(function)(x), function(x), rtol=0, atol=0)


def test_a_result_takes_the_memory_of_a_dead_tensor(device):
    addresses = []

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
            result = op(*arguments, **(keywords or {}))
            addresses.extend([result.data_ptr()] if op is torch.ops.aten.mm.default else [])
            return result

    from pwjit.torch._compile._backend import backend

    x = torch.randn(4, 4, device=device)
    run = backend(torch.fx.symbolic_trace(lambda x: ((x @ x).sin(), x.cos())), [x])
    with Watch():
        first, second = run(x)
    assert [first.data_ptr()] == addresses
    assert second.data_ptr() != x.data_ptr()


def test_a_backward_pass_may_run_twice_if_it_says_so(device):
    (x,) = tensors(device, (4, 4))
    y = compiled(lambda x: (x @ x).sin())(x).sum()
    first, second = (torch.autograd.grad(y, x, retain_graph=True) for _ in range(2))
    torch.testing.assert_close(first, second)


def test_kernels_are_compiled_before_the_first_launch(device, monkeypatch):
    def function(x):
        return (x @ x.t()).atan().softmax(0).mm(x)[:, 1:].erf().sum(1)

    compiles, finish = [], _graph.Draft.finish

    def counting(draft):
        plan = finish(draft)
        compiles.append(pwjit.stats()["compiles"])
        return plan

    monkeypatch.setattr(_graph.Draft, "finish", counting)
    before = pwjit.stats()["compiles"]
    result = compiled(function)(*tensors(device, (40, 48)))
    assert len(compiles) == 2 and gc.isenabled()
    result.backward(torch.ones_like(result))
    assert len(compiles) == 2
    assert before < compiles[-1] == pwjit.stats()["compiles"]


def test_a_group_that_pwjit_refuses_is_left_to_pytorch(monkeypatch):
    monkeypatch.setattr(_launch, "_refusal", lambda job: "no" * ("sin" in job[0].__name__))
    x = torch.randn(4, 4)
    torch.testing.assert_close(compiled(lambda x: (x.sin() @ x).cos())(x), (x.sin() @ x).cos())
    assert "aten.sin.default: pwjit refuses its group: no" in pwjit.torch.report()
    assert kernels() == [1]


def test_the_report_has_bytes_and_no_views():
    compiled(lambda x: (x.t()[:500] @ x).view(-1))(torch.ones(1000, 1000))
    expected = "  left      1 x aten.mm.default: pwjit does not have it (8.000 MB)"
    assert pwjit.torch.report().splitlines()[1:] == [expected]


def test_the_profiler_shows_kernels_by_name(device):
    run, x = compiled(lambda x: x.sin().sum(0)), torch.randn(4, 4, device=device)
    run(x)
    with torch.profiler.profile() as profiler:
        run(x)
    assert "fused_sin_sum" in [event.name for event in profiler.events()]


@pytest.mark.parametrize("width", [257, 258, 260, 263])
def test_a_product_in_phases(device, width):
    left, right, bias = (
        torch.randint(-3, 4, s, device=device).bfloat16() for s in [(19, 8), (width, 8), (width,)]
    )
    # Only GPUs take this route. On a CPU with bfloat16 products, oneDNN warns about its strides.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        assert _products.product_in_phases(left, right.t()).equal(left @ right.t())
        assert _products.product_in_phases(bias, left, right.t()).equal(left @ right.t() + bias)


def test_products_with_odd_rows_are_aligned():
    require_torch_gpu()
    shapes = [(300, 256), (259, 256), (259,)]
    inputs = [torch.randint(-1, 2, s, device="cuda").half().requires_grad_() for s in shapes]

    def function(x, w, b):
        return functional.linear(x, w, b).relu()

    actual, expected = with_gradients(compiled(function), inputs), with_gradients(function, inputs)
    torch.testing.assert_close(actual, expected, rtol=2e-3, atol=2e-3, check_stride=True)
    assert "threshold_backward copy_" in pwjit.torch.report()


def test_reducing_overhead_changes_nothing_on_a_cpu():
    check(lambda x: x.softmax(0), *tensors("cpu", (4, 4)), mode="reduce-overhead")
    assert "no CUDA graph, since its tensors are not all on one GPU" in pwjit.torch.report()


@pytest.mark.parametrize("dynamic", [False, True])
def test_training_steps_replay_as_cuda_graphs(dynamic):
    require_torch_gpu()
    layers = [torch.nn.Linear(64, 64), torch.nn.BatchNorm1d(64), torch.nn.LayerNorm(64)]
    ours = torch.nn.Sequential(*layers, torch.nn.GELU()).cuda()
    theirs, run = copy.deepcopy(ours), compiled(ours, mode="reduce-overhead", dynamic=dynamic)
    for rows in [3000, 70] * 4 if dynamic else [3000] * 5:
        (x,) = tensors("cuda", (rows, 64))
        with counted() as counts:
            actual = [y.clone() for y in with_gradients(run, [x])]
        torch.testing.assert_close(actual, list(with_gradients(theirs, [x])), rtol=1e-3, atol=1e-4)
    assert counts["launches"] == 0
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_each_replay_has_new_dropout():
    require_torch_gpu()
    run = compiled(functional.dropout, mode="reduce-overhead")
    masks = {tuple(run(torch.ones(64, device="cuda")).tolist()) for _ in range(5)}
    assert len(masks) == 5
    assert "(a CUDA graph)" in pwjit.torch.report()
