"""`Kernel.foreach`. PWJIT_TEST_LISTS=0:200 runs that range of seeds in place of the usual few."""

import gc
import os
import random
import sys

import numpy as np
import pytest
import torch
from support import assert_same, counted, load_examples, refused, require_torch_gpu
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import pwjit

SEEDS = range(*map(int, os.environ.get("PWJIT_TEST_LISTS", "0:8").split(":")))

identity = pwjit.kernel("x")
axpy = pwjit.kernel("def axpy(x, y, a=2):\n    return a * x + y")
both = pwjit.kernel("def both(x, y):\n    return x * y, x - y")
sum_of_squares = pwjit.kernel("sum(x * x)")


def ranges(*lengths, **options):
    return [torch.arange(float(length), **options) for length in lengths]


def values(arrays):
    return [array.tolist() for array in arrays]


def bits(tensor):
    return tensor.contiguous().flatten().view(torch.uint8).cpu()


# ---- Arguments and results -----------------------------------------------------------------------


def test_lists_and_tuples_have_an_item_for_each_entry_and_the_rest_is_shared(device):
    xs = ranges(2, 0, 3, device=device)
    one = torch.ones(1, device=device)
    assert values(axpy.foreach(xs, one)) == [[1, 3], [], [1, 3, 5]]
    assert values(axpy.foreach(a=(1, 2, 0.5), y=tuple(xs), x=one)) == [[1, 2], [], [0.5, 1.5, 2.5]]


def test_several_outputs_are_a_tuple_of_lists():
    products, differences = both.foreach([np.arange(2), np.arange(3)], 3)
    assert (type(products), type(differences)) == (list, list)
    assert (values(products), values(differences)) == (
        [[0, 3], [0, 3, 6]],
        [[-3, -2], [-3, -2, -1]],
    )


def test_out_has_the_form_of_the_results(device):
    xs, ys = ranges(2, 3, device=device), ranges(2, 3, device=device)
    out = xs, tuple(ys)
    assert both.foreach(xs, [2, 3], out=out) is out
    assert (values(xs), values(ys)) == ([[0, 2], [0, 3, 6]], [[-2, -1], [-3, -2, -1]])
    assert identity.foreach(7, out=out[1]) is out[1]
    assert values(ys) == [[7, 7], [7, 7, 7]]


def test_no_entries():
    assert axpy.foreach([], 1) == []
    assert both.foreach([], (), out=([], [])) == ([], [])


def test_entries_may_be_of_different_libraries_and_kinds():
    results = axpy.foreach([np.ones(1, np.int8), torch.ones(2), [1.5], range(2), 4], 1)
    assert_same(results[0], np.array([3], np.int8))
    assert_same(results[1], torch.tensor([3.0, 3.0]))
    assert values(results[2:]) == [[4.0], [1, 3], 9]
    assert type(results[4]) is np.int64


def test_entries_may_be_on_different_devices():
    require_torch_gpu()
    xs = [torch.ones(2, device=name) for name in ("cuda", "cpu", "cuda", "cuda")]
    results = axpy.foreach(xs, 1)
    assert [y.device for y in results] == [x.device for x in xs]
    assert values(results) == [[3, 3]] * 4


def test_jax_arrays():
    jnp = pytest.importorskip("jax.numpy")
    assert values(axpy.foreach([jnp.ones(1), jnp.arange(2)], 1)) == [[3], [1, 3]]


def test_each_series_keeps_its_labels():
    pd = pytest.importorskip("pandas")
    xs = [pd.Series([1.0], index=["a"]), pd.Series([2.0, 3.0], index=["b", "c"])]
    assert [y.to_dict() for y in axpy.foreach(xs, 1)] == [{"a": 3}, {"b": 5, "c": 7}]
    assert values(axpy.foreach(xs, 1, out=[np.empty(1), np.empty(2)])) == [[3], [5, 7]]


def test_an_output_that_is_its_own_input_must_still_be_writable():
    with torch.inference_mode():
        xs = ranges(2)
    with refused("entry 0: out: an inference tensor cannot be written"):
        axpy.foreach(xs, 1, out=xs)


def test_compile_time_arguments_may_differ_by_entry():
    k = pwjit.kernel("def f(x, b, to):\n    return cast(x if b is None else x + b, to)")
    results = k.foreach(ranges(2, 2), [None, torch.ones(2)], [torch.int8, torch.float64])
    assert_same(results[0], torch.tensor([0, 1], dtype=torch.int8))
    assert_same(results[1], torch.tensor([1, 2], dtype=torch.float64))


def test_dtype_and_casting_are_shared():
    assert [y.dtype for y in axpy.foreach(ranges(1, 2), 1, dtype=torch.half)] == [torch.half] * 2
    ys = [torch.zeros(2, dtype=torch.int32)]
    with refused("entry 0: .*casting 'same_kind'"):
        axpy.foreach(ranges(2), 0.5, out=ys)
    assert values(axpy.foreach(ranges(2), 0.5, out=ys, casting="unsafe")) == [[0, 2]]


def test_the_operand_limit_is_that_of_one_entry(device):
    k = pwjit.kernel(" + ".join(f"x{i}" for i in range(63)))
    xs = ranges(*range(1, 20), device=device)
    assert values(k.foreach(*[xs] * 63)) == values([63 * x for x in xs])


def test_a_rebound_capture_is_noticed():
    scale = 2

    @pwjit.kernel
    def scaled(x):
        return scale * x

    assert values(scaled.foreach(ranges(2))) == [[0, 2]]
    scale = 3
    with refused("scale"):
        scaled.foreach(ranges(2))


def test_no_reference_is_kept():
    x, y = np.ones(3), np.ones(2)
    before = sys.getrefcount(x), sys.getrefcount(y), sys.getrefcount(axpy)
    axpy.foreach([x, y], [x, [1, 2]], out=[x, y])
    with refused("entry 1"):
        axpy.foreach([x, x], [x, y])
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(y), sys.getrefcount(axpy)) == before


# ---- Values --------------------------------------------------------------------------------------


def test_a_step_over_a_list_whose_last_tensor_is_empty_updates_every_other(device):
    for count in (1, 2, 36, 110, 111, 700):
        ps = [*torch.zeros(count, 70, device=device), torch.zeros(0, device=device)]
        axpy.foreach(1, ps, out=ps)
        assert torch.cat(ps).eq(2).all()


def test_each_output_rounds_to_its_own_dtype(device):
    dtypes = torch.float32, torch.bfloat16, torch.float64
    ys = [torch.empty(1, dtype=dtype, device=device) for dtype in dtypes]
    identity.foreach(torch.tensor([1.00390625], device=device), out=ys)
    assert values(ys) == [[1.00390625], [1.0], [1.00390625]]


def test_entries_that_overlap_run_in_order(device):
    a, b, c = (torch.ones(3, device=device) for _ in range(3))
    axpy.foreach([a, b, c, a], [a, a, b, c], out=[b, c, a, a])
    assert values([a, b, c]) == [[41] * 3, [3] * 3, [7] * 3]
    total = torch.zeros((), device=device)
    pwjit.kernel("t + sum(x)").foreach(total, ranges(3, 100, 4, device=device), out=total)
    assert total == 3 + 4950 + 6


def test_an_offset_that_an_earlier_entry_writes_is_the_one_used():
    rolled = pwjit.kernel("roll(x, n, 0)")
    offsets, x, ys = np.array([0]), np.arange(4), [np.empty(4, int) for _ in range(2)]
    n = offsets.reshape(())
    rolled.foreach([np.array([1]), x, x], [0, n, n], out=[offsets, *ys])
    assert values(ys) == [[3, 0, 1, 2]] * 2


def test_an_entry_that_reads_the_outputs_of_several_waits_for_all(device):
    x, y = torch.zeros(4, device=device), torch.zeros(4, device=device)
    axpy.foreach(1, [x[:2], x[2:], x, x[:2]], out=[x[:2], x[2:], y, x[:2]])
    assert values([x, y]) == [[4, 4, 2, 2], [4, 4, 4, 4]]


KERNELS = [
    pwjit.kernel(f"def f(a, b, s):\n    return {results}", math=math)
    for results, math in [
        ("a * b + s, tanh(a) - s**3", "precise"),
        ("a * b + s, exp(a) * b + a", "fast"),
        ("a + rand(7, 3) * s, b + index(-1) + size(0)", "precise"),
        ("a * s, sum(a * b)", "precise"),
        ("softmax(a * s + b, -1), var(a + b, 0, correction=0)", "precise"),
        ("(1.0, 2.0)[int32(a > s)] * a, a + b", "precise"),
        ("roll(a, int(8 * s), -1) + b, shift(a * b, 1, 0, mode='edge')", "precise"),
        ("take_along_dim(a + b, int32(a > s) * 3, -1), a * s", "precise"),
    ]
]


def random_entries(seed, memory):
    """Views of `memory`, which has a row for each dtype. Some overlap, and some are empty."""
    choose = random.Random(seed)
    used, places = [0] * len(memory), []

    def view(kind, shape, layout, may_overlap):
        earlier = [start for other, start in places if other == kind]
        start = used[kind] + choose.choice([0] * 7 + [1])
        if may_overlap and earlier and choose.random() < overlap:
            start = choose.choice(earlier) + choose.choice([0, 0, 1])
        places.append((kind, start))
        count = int(np.prod(shape))
        used[kind] = max(used[kind], (start + 2 * count + 31) // 16 * 16)
        if layout == "transposed":
            return memory[kind][start : start + count].view(shape[::-1]).T
        if layout == "stepped":
            return memory[kind][start : start + 2 * count : 2].view(shape)
        return memory[kind][start : start + count].view(shape)

    kernel = KERNELS[seed % len(KERNELS)]
    overlap = choose.choice([0, 0.1])
    shapes = [(choose.choice([1, 7, 64]), choose.choice([5, 256, 1000])) for _ in range(2)]
    for _ in range(choose.choice([3, 30, 150])):
        kind = choose.choice([0, 0, 0, 1])
        shape = choose.choice([*shapes * 12, (0, 4), (3, 90001)])
        layout = choose.choice(["dense"] * 6 + ["transposed", "stepped", "row"])
        a = view(kind, shape, "dense", True)
        b = view(kind, shape[1:] if layout == "row" else shape, layout, True)
        s = choose.choice([0.5, 0.5, 0.25])
        first, second = kernel(a.to("meta"), b.to("meta"), s)
        y = view(kind, first.shape, "dense", True) if choose.random() < 0.7 else a
        yield a, b, s, y, view(kind, second.shape, "dense", False)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_lists_have_the_bits_of_a_loop(device, seed):
    kernel = KERNELS[seed % len(KERNELS)]
    torch.manual_seed(seed)
    views = sum(random_entries(seed, [torch.empty(1 << 30, device="meta")] * 2), ())
    size = max(x.storage_offset() + 2 * x.numel() for x in views if torch.is_tensor(x))
    start = torch.randn(size, device=device)
    looped, listed = ([start.clone(), start.bfloat16()] for _ in range(2))
    for a, b, s, *out in random_entries(seed, looped):
        kernel(a, b, s, out=tuple(out))
    *inputs, ys, zs = zip(*random_entries(seed, listed), strict=True)
    kernel.foreach(*inputs, out=(ys, zs))
    for ours, theirs in zip(listed, looped, strict=True):
        assert torch.equal(ours.view(torch.int16), theirs.view(torch.int16))

    for *entry, y, z in zip(*inputs, *kernel.foreach(*inputs), strict=True):
        for ours, theirs in zip((y, z), kernel(*entry), strict=True):
            assert ours.stride() == theirs.stride()
            assert torch.equal(bits(ours), bits(theirs))


# ---- Launches ------------------------------------------------------------------------------------


def test_entries_share_launches(device):
    xs = ranges(*range(1, 300), device=device)
    axpy.foreach(xs, 1)
    with counted() as counts:
        axpy.foreach(xs, xs, list(range(1, 300)), out=xs)
    assert counts["launches"] <= (1 if device == "cpu" else 4)
    assert values(xs) == [[i * (n + 1) for i in range(n)] for n in range(1, 300)]


def test_sums_share_launches(device):
    xs = [torch.ones(n, device=device) for n in [768, 600_000] * 20]
    with counted() as counts:
        sums = sum_of_squares.foreach(xs)
    assert counts["launches"] <= (3 if device == "cuda" else 22)
    assert values(sums) == [768, 600_000] * 20


def test_a_graph_captures_it():
    require_torch_gpu()
    xs = [torch.zeros(n, device="cuda") for n in [3, 1000, 300_000] * 200]
    sums = torch.zeros(len(xs), device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        axpy.foreach(1, xs, 1, out=xs)
        sum_of_squares.foreach(xs, out=sums.unbind())
    for count in (1, 2):
        graph.replay()
        assert sums.tolist() == [count**2 * len(x) for x in xs]


def test_it_runs_on_the_current_stream():
    require_torch_gpu()
    xs = ranges(2, 3, device="cuda")
    axpy.foreach(xs, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        torch._foreach_add_(xs, 1)
        assert values(axpy.foreach(xs, 1)) == [[3, 5], [3, 5, 7]]


# ---- Errors --------------------------------------------------------------------------------------


def test_a_plain_call_on_a_list_of_tensors_points_here():
    with refused("foreach"):
        axpy(ranges(2, 2), 1)


def test_there_must_be_a_list():
    with refused("needs a list"):
        axpy.foreach(torch.ones(2), 1)
    with refused("no input is named 'b'"):
        axpy.foreach([], b=1)
    with refused("pass a tuple of one list for each"):
        both.foreach(ranges(1), 1, out=[ranges(1), ranges(1)])


class Seen(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.names.append(function.namespace)
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize("mode", [torch.enable_grad, Seen])
@pytest.mark.parametrize(
    ("ys", "message"),
    [
        ([1, 1], "entry 2 is incomplete: input 'x' has length 3, but input 'y' has length 2"),
        ([1, 1, torch.ones(5)], r"entry 2: .*shape \(5,\)"),
        ([1, {}, 1], "entry 1: input 'y': dict is not supported"),
        ([1, 1, np.ones(1)], "entry 2: .*cannot be mixed"),
        ([1, 1, 1j], "entry 2: .*casting"),
        ([1, 1, torch.ones(1, requires_grad=True)], "entry 2: out= does not support autograd"),
    ],
)
def test_a_refused_entry_is_named_and_nothing_is_written(mode, ys, message):
    xs = ranges(1, 2, 3)
    with refused(message), mode():
        axpy.foreach(xs, ys, out=xs)
    assert values(xs) == values(ranges(1, 2, 3))


def test_so_is_one_whose_scalar_is_out_of_range():
    xs = [np.zeros(2, np.int8) for _ in range(3)]
    with refused("entry 2: the scalar 'y' = 300 does not fit int8"):
        axpy.foreach(xs, [1, 1, 300], out=xs)
    assert values(xs) == [[0, 0]] * 3


def test_an_error_in_the_text_keeps_its_place():
    @pwjit.kernel
    def low_bit(x):
        return x & 1

    with refused(r"entry 1: .*test_lists.py:\d+:\d+: .*\n.*return x & 1"):
        low_bit.foreach([np.arange(2), np.ones(2)])


def test_an_element_that_fails_names_its_entry(device):
    pick = pwjit.kernel("(1, 2)[i]")
    indices = [torch.zeros(300, dtype=torch.int64, device=device) for _ in range(900)]
    indices[777][299] = 2
    with refused("entry 777: an index is out of range"):
        pick.foreach(indices, out=indices)
    assert indices[0]._version == 1
    assert values(pick.foreach([indices[0][:2]] * 2)) == [[2, 2]] * 2


# ---- PyTorch -------------------------------------------------------------------------------------


def test_version_counters_are_bumped():
    xs, w = ranges(2, 3), torch.ones(3, requires_grad=True)
    loss = (w * xs[1]).sum()
    axpy.foreach(xs, 1, out=xs)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_gradients_are_those_of_a_loop(device):
    xs = [torch.randn(n, 3, dtype=torch.float64, device=device) for n in (2, 0, 1)]
    w = torch.randn(3, dtype=torch.float64, device=device)

    def listed(w, *xs):
        products, differences = both.foreach(xs, w)
        return (*sum_of_squares.foreach(products), *differences)

    inputs = [x.requires_grad_() for x in (w, *xs)]
    assert torch.autograd.gradcheck(listed, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(listed, inputs)


def test_each_entry_has_its_own_node_though_they_share_a_launch():
    xs = [*ranges(2, 3, requires_grad=True), torch.ones(2)]
    with counted() as counts:
        ys = axpy.foreach(xs, xs, [1, 2, 3])
    assert counts["launches"] == 1
    assert [y.requires_grad for y in ys] == [True, True, False]
    ys[1].sum().backward()
    assert xs[0].grad is None
    ys[0].add_(1).sum().backward()
    assert values([x.grad for x in xs[:2]]) == [[2, 2], [3, 3, 3]]


def test_a_dispatch_mode_sees_each_entry():
    xs = ranges(2, 3)
    with Seen() as seen:
        ys = axpy.foreach(xs, 1)
    assert seen.names.count("pwjit") == 2
    assert values(ys) == [[1, 3], [1, 3, 5]]


def step(ps, gs, ms):
    both.foreach(ps, y=gs, out=(ps, ms))
    return sum_of_squares.foreach(ps)


@pytest.mark.parametrize(
    "trace",
    [
        lambda: make_fx(step)(*[ranges(2, 3) for _ in range(3)]),
        lambda: make_fx(step, tracing_mode="fake")(*[ranges(2, 3) for _ in range(3)]),
        lambda: torch.compile(step, backend="aot_eager", fullgraph=True),
    ],
    ids=["make_fx", "fake", "compile"],
)
def test_tracers_see_it(trace):
    ps, ms = ranges(2, 3), ranges(2, 3)
    assert values(trace()(ps, [torch.full((2,), 2.0), torch.full((3,), 3.0)], ms)) == [4, 45]
    assert (values(ps), values(ms)) == ([[0, 2], [0, 3, 6]], [[-2, -1], [-3, -2, -1]])


def test_torch_func():
    def loss(x):
        return sum(sum_of_squares.foreach([x, 2 * x]))

    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert torch.equal(torch.vmap(torch.func.grad(loss))(x), 10 * x)


def test_the_examples_in_the_docs(tmp_path):
    examples = load_examples(tmp_path, "lists.md")
    assert values(examples.ys) == [[3, 3], [], [4, 4, 4]]
    assert values(examples.velocities) == [[1, 1], [1, 1, 1]]
    assert examples.norm == pytest.approx(5**0.5)
