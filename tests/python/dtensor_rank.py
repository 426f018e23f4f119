"""One rank of test_dtensor.py: python dtensor_rank.py RANK RENDEZVOUS_FILE."""

import sys

import torch
import torch.distributed as dist
from support import assert_same, counted, refused
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

import pwjit

RANK = int(sys.argv[1])
dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=RANK, world_size=2)
MESH = init_device_mesh("cpu", (2,))
torch.manual_seed(0)
X, Y, BIAS = torch.randn(5, 7), torch.randn(5, 7), torch.randn(7)  # the shards are uneven


def spread(tensor, *placements, mesh=MESH):
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def check(result, expected, *placements):
    assert (result.placements, result.stride()) == (placements, expected.stride())
    assert_same(result.full_tensor(), expected)


def ranks_share_the_disk_cache():
    kernel = pwjit.kernel("a * 3 - 1")
    for rank in range(2):
        if rank == RANK:
            with counted() as counts:
                kernel(spread(X, Shard(0)))
        dist.barrier()
    assert (counts["compiles"], counts["disk_hits"]) == ((1, 0), (0, 1))[RANK]


def results_are_sharded_as_inputs_are():
    kernel = pwjit.kernel("a * b + c")
    rows, bias = spread(X, Shard(0)), spread(BIAS, Replicate())
    with CommDebugMode() as communication:
        result = kernel(rows, spread(Y, Replicate()), bias)
    assert communication.get_total_counts() == 0
    check(result, X * Y + BIAS, Shard(0))
    check(kernel(rows, spread(Y, Shard(1)), spread(BIAS, Shard(0))), X * Y + BIAS, Shard(0))
    check(kernel(spread(BIAS, Shard(0)), 2, spread(Y, Replicate())), BIAS * 2 + Y, Shard(1))
    check(kernel(spread(X[:1], Shard(0)), rows, torch.tensor(1)), X[:1] * X + 1, Shard(0))
    check(kernel(rows.t(), 2, 1, dtype=torch.float64), (X.t() * 2 + 1).double(), Shard(1))
    halves = DTensor.from_local(X / 2, MESH, [Partial()])
    check(kernel(halves, halves, 0), X * X, Replicate())


def positions_and_draws_are_the_whole_tensors():
    kernel = pwjit.kernel("x + index(0) * size(1) + index(1), dropout(x, 0.5, 7, 100)")
    grid = init_device_mesh("cpu", (1, 2))
    for x, mesh, placements in [
        (X, MESH, [Shard(0)]),
        (X, MESH, [Shard(1)]),
        (X[:1], MESH, [Shard(0)]),  # one rank has nothing
        (X, grid, [Shard(0), Shard(1)]),
    ]:
        results = kernel(spread(x, *placements, mesh=mesh))
        for result, expected in zip(results, kernel(x), strict=True):
            check(result, expected, *placements)
    outsider = kernel(spread(X, Shard(0), mesh=DeviceMesh("cpu", [0])))[0]
    assert outsider.to_local().numel() == (35, 0)[RANK]


def out_is_written_in_place():
    out = spread(X.clone(), Shard(1))
    assert pwjit.kernel("a + b + index(1)")(out, spread(Y, Shard(0)), out=out) is out
    check(out, X + Y + torch.arange(7), Shard(1))
    assert out._version == 1


def gradients_redraw_the_same_mask():
    kernel = pwjit.kernel("dropout(x * b, 0.5, 7, 0)")
    whole = [X.clone().requires_grad_(), BIAS.clone().requires_grad_()]
    parts = [spread(X, Shard(0)).requires_grad_(), spread(BIAS, Replicate()).requires_grad_()]
    expected = torch.autograd.grad(kernel(*whole), whole, Y)
    actual = torch.autograd.grad(kernel(*parts), parts, spread(Y, Shard(0)))
    torch.testing.assert_close([each.full_tensor() for each in actual], list(expected))
    compiled = torch.compile(lambda x, bias: kernel(x + 1, bias), backend="eager")
    torch.testing.assert_close(compiled(*parts).full_tensor(), kernel(X + 1, BIAS))


def modes_and_transforms_change_nothing():
    kernel, rows = pwjit.kernel("dropout(x * x, 0.5, 7, 0)"), spread(X, Shard(0))
    with CommDebugMode():
        results = kernel(rows), kernel(rows, out=spread(Y.clone(), Shard(0)))
    for result in results:
        check(result, kernel(X), Shard(0))
    slope = torch.func.grad(lambda x: kernel(x).sum())
    check(slope(rows), slope(X), Shard(0))
    check(torch.vmap(pwjit.kernel("x * x"))(rows), X * X, Shard(0))


def pytorchs_own_ops_run_as_kernels():
    def function(x, bias):
        return (x * bias + 1).relu()

    inputs = spread(X, Shard(0)), spread(BIAS, Replicate())
    with counted() as counts:
        check(torch.compile(function, backend="pwjit")(*inputs), function(X, BIAS), Shard(0))
    assert counts["launches"] == 1
    with pwjit.torch.enable(), counted() as counts:
        result = function(*inputs)
    check(result, function(X, BIAS), Shard(0))
    assert counts["launches"] == 3, pwjit.torch.report()


def reductions_keep_the_shards_that_they_do_not_split():
    norm = pwjit.kernel("x * rsqrt(mean(x * x, -1, keepdim=True)) * w, sum(x, -1), sum(w)")
    inputs = spread(X, Shard(0)), spread(BIAS, Replicate())
    with CommDebugMode() as communication:
        results = norm(*inputs)
    assert communication.get_total_counts() == 0
    placements = Shard(0), Shard(0), Replicate()
    for result, expected, placement in zip(results, norm(X, BIAS), placements, strict=True):
        check(result, expected, placement)

    square, cube = X[:, :5].contiguous(), torch.randn(3, 4, 5)
    for text, wholes, dimensions, placement in [
        ("softmax(x, 0)", [X], [0], Replicate()),
        ("softmax(x, 0)", [X], [1], Shard(1)),
        ("amax(x, 1)", [X[:1]], [0], Replicate()),
        ("var(x, 1)", [cube], [2], Shard(1)),
        ("sum(x * w, -1) + b", [square, BIAS[:5], BIAS[2:]], [0, 0, 0], Shard(0)),
        ("sum(x * w, -1) + b", [square, BIAS[:5], BIAS[2:]], [1, 0, 0], Shard(0)),
        ("sum(x, 0) + sum(y, 1)", [X, Y.t()], [1, 1], Shard(0)),
        ("x - sum(x, -1)", [square], [0], Replicate()),
        ("sum(x, -1) * sum(x, -1, keepdim=True)", [X], [0], Replicate()),
        ("x * len(x)", [X], [0], Replicate()),
        ("roll(x, 1, 0) + shift(x, 1, 0)", [X], [0], Replicate()),
        ("roll(x, 1, 0) + shift(x, 1, 0)", [X], [1], Shard(1)),
        ("x[i]", [square, torch.tensor([4, 0, 3, 3, 1])], [0, 0], Shard(0)),
        ("x[i] + x", [square, torch.tensor([4, 0, 3, 3, 1])], [0, 0], Replicate()),
        ("x[-1]", [square], [1], Shard(0)),
        ("searchsorted(t, x)", [torch.arange(5.0), square], [0, 1], Shard(1)),
        ("sum(dropout(x, 0.5, 7, 0) + index(0) * size(0), 1)", [X[:3]], [0], Shard(0)),
    ]:
        kernel = pwjit.kernel(text)
        parts = [spread(x, Shard(d)) for x, d in zip(wholes, dimensions, strict=True)]
        check(kernel(*parts), kernel(*wholes), placement)

    check(torch.vmap(pwjit.kernel("amax(x)"))(spread(X, Shard(0))), X.amax(1), Shard(0))
    check(torch.vmap(pwjit.kernel("amax(x)"))(spread(X, Shard(1))), X.amax(1), Replicate())

    kernel = pwjit.kernel("amax(x, 1)")
    grid = init_device_mesh("cpu", (2, 1))
    check(kernel(spread(X, Shard(0), Shard(1), mesh=grid)), X.amax(1), Shard(0), Replicate())
    outsider = kernel(spread(X, Shard(0), mesh=DeviceMesh("cpu", [0])))
    assert (outsider.shape, outsider.to_local().numel()) == ((5,), (5, 0)[RANK])
    out = spread(torch.zeros(5, dtype=torch.float64), Replicate())
    assert kernel(spread(X, Shard(0)), out=out) is out
    check(out, X.amax(1).double(), Replicate())
    with refused("but its result has shape"):
        kernel(spread(X, Shard(0)), out=spread(X, Shard(0)))


def gradients_of_replicated_inputs_are_partial_sums():
    def two_orders(kernel, inputs):
        results = kernel(*inputs)
        loss = sum((y * y).sum() for y in (results if isinstance(results, tuple) else [results]))
        first = torch.autograd.grad(loss, inputs, create_graph=True)
        return *first, *torch.autograd.grad(sum((g * g).sum() for g in first), inputs)

    for text, dimension, placements in [
        ("sin(x + w)", 0, (Shard(0), Partial())),
        ("sin(x + w)", 1, (Shard(1), Shard(0))),
        ("x * rsqrt(mean(x * x, -1, keepdim=True)) * w", 0, (Shard(0), Partial())),
        ("sum(dropout(x * w, 0.5, 7, 0), 1)", 0, (Shard(0), Partial())),
        ("softmax(x * w, 1)", 1, (Replicate(), Replicate())),
        ("sum(x * w, 1), sum(w * w)", 0, (Replicate(), Replicate())),
    ]:
        kernel = pwjit.kernel(text)
        wholes = [x.double().requires_grad_() for x in (X, BIAS)]
        parts = [spread(X.double(), Shard(dimension)), spread(BIAS.double(), Replicate())]
        actual = two_orders(kernel, [x.requires_grad_() for x in parts])
        assert tuple(g.placements[0] for g in actual[:2]) == placements, text
        torch.testing.assert_close([g.full_tensor() for g in actual], two_orders(kernel, wholes))


def refusals():
    kernel, rows = pwjit.kernel("a + b"), spread(X, Shard(0))
    with refused("cannot be mixed with plain tensors"):
        kernel(rows, Y)
    with refused("different device meshes"):
        kernel(rows, spread(X, Shard(0), Replicate(), mesh=init_device_mesh("cpu", (2, 1))))
    with refused("does not broadcast"):
        kernel(rows, spread(X[:4], Shard(0)))
    with refused("does not fit"):
        kernel(rows, 1, out=spread(X[:4], Shard(0)))
    with refused("cannot write to a DTensor placed as Partial"):
        kernel(rows, 1, out=DTensor.from_local(X.clone(), MESH, [Partial()]))


ranks_share_the_disk_cache()
results_are_sharded_as_inputs_are()
positions_and_draws_are_the_whole_tensors()
out_is_written_in_place()
gradients_redraw_the_same_mask()
modes_and_transforms_change_nothing()
pytorchs_own_ops_run_as_kernels()
reductions_keep_the_shards_that_they_do_not_split()
gradients_of_replicated_inputs_are_partial_sums()
refusals()
dist.barrier()
dist.destroy_process_group()
