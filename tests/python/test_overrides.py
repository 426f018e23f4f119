"""pwjit.torch.enable(), on the CPU and on a GPU. tests/opinfo/ has PyTorch's own samples."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import assert_same, counted, refused, run_python
from torch.utils.flop_counter import FlopCounterMode

import pwjit


@pytest.fixture(autouse=True)
def afresh():
    pwjit.torch.report(clear=True)
    yield
    pwjit.torch.disable()


def ran(function):
    """How many of its ops ran as kernels."""
    function()
    with counted() as counts:
        function()
    return counts["launches"]


def test_pwjit_torch_is_loaded_when_it_is_named():
    program = """
        import sys, pwjit
        print("torch" in sys.modules, callable(pwjit.torch.enable), "torch._dynamo" in sys.modules)
    """
    assert run_python(program) == "False True False\n"


def test_every_form_of_an_op_runs_as_a_kernel(device):
    x, out = torch.arange(4.0, device=device), torch.empty(4, device=device)
    with pwjit.torch.enable():
        assert (
            ran(lambda: (x + x, 2 * x, x**2, 2**x, x > 1, x.clamp(0, 1), x * torch.tensor(2))) == 7
        )
        assert ran(lambda: (torch.sub(x, 1, alpha=2, out=out), out.add_(x))) == 2
        assert torch.neg(x, out=out) is out
    assert "2 x aten.sub.out" in pwjit.torch.report()
    assert ran(lambda: x + x) == 0


def test_list_ops_run_as_kernels(device):
    def results():
        xs = [torch.full(shape, 2.0, device=device) for shape in [(2, 3), (4,), ()]]
        ys = torch._foreach_addcmul(xs, xs, [xs[0].t().contiguous().t(), *xs[1:]], [1, 2, 0.5])
        torch._foreach_add_(xs, ys, alpha=3)
        torch._foreach_maximum_(ys, 5)
        return xs, ys, torch._foreach_pow(2, ys), torch._foreach_norm(xs, 1)

    with pwjit.torch.enable():
        actual = results()
    torch.testing.assert_close(actual, results(), check_stride=True)
    assert pwjit.torch.report().count("_foreach_") == 5
    assert "left" not in pwjit.torch.report()


def test_a_list_op_that_fails_is_applied_only_once():
    xs = [torch.ones(2), torch.ones(3)]
    with pwjit.torch.enable(), pytest.raises(RuntimeError, match="must match the size"):
        torch._foreach_add_(xs, [torch.ones(2), torch.ones(2)])
    assert xs[0].tolist() == [2, 2]


def test_a_norm_is_one_launch_under_any_mode(device):
    def normed():
        return torch.nn.functional.layer_norm(x, [8])

    x = torch.randn(3, 8, device=device)
    expected = normed()
    with pwjit.torch.enable(), torch.autocast(device), FlopCounterMode(display=False):
        assert ran(normed) == 1
        torch.testing.assert_close(normed(), expected)


def test_include_exclude_and_nesting():
    x = torch.ones(4)
    pwjit.torch.enable(include=["add", "mul", "exp"], exclude=["mul"])
    assert [ran(lambda: x + x), ran(lambda: x.add_(1)), ran(lambda: x * x)] == [1, 1, 0]
    with pwjit.torch.enable(include=["mul"]):
        assert [ran(lambda: x + x), ran(lambda: x * x)] == [0, 1]
    assert [ran(lambda: x + x), ran(lambda: x * x)] == [1, 0]
    with refused("'sigmiod' is not an op that pwjit has; did you mean 'sigmoid'"):
        pwjit.torch.enable(exclude=["sigmiod"])
    with refused("include must be a list of names"):
        pwjit.torch.enable(include="add")
    assert ran(lambda: x + x) == 1
    pwjit.torch.disable()
    assert ran(lambda: x + x) == 0


class Subclass(torch.Tensor):
    pass


def test_what_is_left_to_pytorch_keeps_its_promotion(device):
    integers = torch.arange(1, 4, device=device).as_subclass(Subclass)
    half = torch.tensor(3, dtype=torch.float16, device=device).as_subclass(Subclass)
    small = torch.arange(3, dtype=torch.int8, device=device)

    def results():
        return [
            integers * 2.5,
            half * 1e-8 * 1,
            half / 1e5,
            small + 1000,
            small & 257,
            small == 256,
        ]

    expected = results()
    with pwjit.torch.enable(), torch.device(device), counted() as counts:
        actual = results()
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same(ours, theirs)
    assert counts["launches"] == 0
    assert "aten.mul.Tensor: an operand is a tensor subclass" in pwjit.torch.report()


def test_errors_are_pytorchs():
    x, integers = torch.arange(6.0), torch.arange(3)
    calls = [
        lambda: x + x[:2],
        lambda: x[:1].add_(x),
        lambda: x[1:].add_(x[:-1]),
        lambda: x[:1].expand(6).add_(1),
        lambda: integers.add_(0.5),
        lambda: integers // integers,
        lambda: integers % 0,
        lambda: integers**-1,
        lambda: x.half().masked_fill_(x > 1, 65600.0),
        lambda: (x > 1) - (x > 2),
    ]

    def messages():
        x.half().masked_fill_(x > 1, 65504.0)
        for call in calls:
            with pytest.raises(RuntimeError) as raised:
                call()
            yield str(raised.value)

    expected = list(messages())
    with pwjit.torch.enable():
        assert list(messages()) == expected
    assert x.tolist() == [0, 1, 2, 3, 4, 5]


def test_an_out_of_another_shape_is_resized():
    x = torch.ones(3)
    with pwjit.torch.enable(), pytest.warns(UserWarning, match="was resized"):
        assert torch.add(x, x, out=torch.empty(2, 3)).tolist() == [2, 2, 2]


def test_autograd_sees_no_difference(device):
    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    with pwjit.torch.enable():
        y = (x * x).relu_()
        assert y._version == 1
        (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
        assert torch.autograd.grad(slope.sum(), x)[0].tolist() == [2, 2]
        assert torch.func.jvp(lambda a: a * a, (x,), (x,))[1].tolist() == [2, 8]
        assert torch.vmap(lambda a: a * a)(x).tolist() == [1, 4]
        with torch.inference_mode():
            assert (x + 1).mul_(2).tolist() == [4, 6]
    assert "left" not in pwjit.torch.report()


def test_the_default_dtype_is_followed():
    with pwjit.torch.enable():
        assert (torch.arange(3) / 2).dtype == torch.float32
        torch.set_default_dtype(torch.float64)
        try:
            assert (torch.arange(3) / 2).dtype == torch.float64
        finally:
            torch.set_default_dtype(torch.float32)


def test_it_holds_on_every_thread():
    x = torch.ones(4)
    with pwjit.torch.enable(), ThreadPoolExecutor(1) as pool:
        assert ran(lambda: pool.submit(torch.add, x, x).result()) == 1


def test_a_wider_0d_integer_is_compared_as_pytorch_does():
    x, n = torch.tensor([44, 1], dtype=torch.uint8), torch.tensor(300)
    expected = [x == n, x < n, x.clamp(max=n)]
    pwjit.torch.enable()
    for found, right in zip([x == n, x < n, x.clamp(max=n)], expected, strict=True):
        assert_same(found, right)


def test_switching_while_other_threads_run_ops():
    program = """
        import sys, threading, torch, pwjit

        def work():
            x = torch.ones(8, requires_grad=True)
            while not done.is_set():
                (slope,) = torch.autograd.grad((torch.ops.aten.mul(x, x) + x * 2).sum(), x)
                slopes.update(slope.tolist())
                progress.set()

        sys.setswitchinterval(1e-5)
        done, progress, slopes = threading.Event(), threading.Event(), set()
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for _ in range(200):
            with pwjit.torch.enable(include=["add", "mul"]):
                progress.clear()
                assert progress.wait(60)
        done.set()
        for thread in threads:
            thread.join()
        print(slopes)
    """
    assert run_python(program) == "{4.0}\n"


def test_pytorchs_kernels_are_back_in_its_table_once_no_other_thread_can_be_reading_it():
    def table():
        return torch._C._dispatch_dump("aten::add.Tensor")

    x, original = torch.ones(4), table()
    with ThreadPoolExecutor(1) as pool:
        with pwjit.torch.enable():
            assert table() != original
            pool.submit(torch.add, x, x).result()
        assert ran(lambda: (x + 2.5, pool.submit(torch.add, x, x).result())) == 0
        with pwjit.torch.enable():
            assert ran(lambda: x + x) == 1
    assert (x + 2.5).tolist() == [3.5] * 4
    assert table() == original
    with pwjit.torch.enable():
        assert ran(lambda: x + x) == 1
    assert table() == original
