"""torch.compile(backend="pwjit"), on the CPU and on a GPU."""

import re

import pytest
import torch
from support import compiled, counted, refused
from torch.nn import functional

import pwjit

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def groups():
    return re.findall(r"fused +\d+ x \[.*\]: (.*)", pwjit.torch.report())


def check(function, *inputs, **options):
    actual, expected = compiled(function, **options)(*inputs), function(*inputs)
    torch.testing.assert_close(actual, expected, check_stride=True, equal_nan=True)


def test_forward_and_backward_are_one_kernel_each(device):
    def gated(a, b):
        return functional.silu(a) * functional.gelu(b) + functional.gelu(a, approximate="tanh")

    a, b, weights = (torch.randn(5, 40, device=device, requires_grad=True) for _ in range(3))
    with counted() as counts:
        actual = torch.autograd.grad(compiled(gated)(a, b), (a, b), weights)
    torch.testing.assert_close(actual, torch.autograd.grad(gated(a, b), (a, b), weights))
    assert counts["launches"] == 2
    assert "left" not in pwjit.torch.report()


def test_a_group_stops_at_a_cycle_and_at_another_shape(device):
    def function(x, bias):
        y = x.sin() * 2
        return (y @ y).cos() + y + bias.exp()

    check(function, torch.randn(6, 6, device=device), torch.randn(6, device=device))
    assert sorted(groups()) == ["cos add add", "exp", "sin mul"]
    assert "1 x aten.mm.default: pwjit does not have it (0.000 MB)" in pwjit.torch.report()


def test_a_group_is_split_at_the_operand_limit():
    with counted() as counts:
        check(lambda xs: sum(xs[1:], xs[0]), list(torch.randn(70, 3).clone().unbind()))
    assert counts["launches"] == 2


def test_results_have_eagers_dtypes_and_strides(device):
    def function(last, row_major, counts):
        first = row_major.relu()
        mixed = (last.half() * 2.5 + first).permute(0, 2, 3, 1).view(-1)  # needs channels last
        return first, mixed, counts * 2.5, counts // 2 > 1, last.contiguous(), *first.frexp()

    row_major = torch.randint(-8, 8, (2, 3, 4, 5), device=device).float()
    check(function, row_major.to(memory_format=torch.channels_last), row_major, row_major.char())
    assert sorted(groups()) == ["mul floor_divide gt", "relu _to_copy mul add clone frexp frexp"]


def test_a_new_shape_or_number_compiles_no_kernel(device):
    def function(x, y):
        return (x.t() * y / x.shape[0]).tanh() + y

    run = compiled(function)
    run(torch.randn(40, 48, device=device).t(), torch.randn(48, device=device))
    with counted() as counts:
        for rows, columns in [(56, 64), (64, 80), (128, 96)]:
            x, y = (
                torch.randn(rows, columns, device=device).t(),
                torch.randn(columns, device=device),
            )
            torch.testing.assert_close(run(x, y), function(x, y), check_stride=True)
    assert (counts["compiles"], counts["launches"]) == (0, 3)


def test_dynamic_results_that_no_operand_has_the_shape_of(device):
    x, y = torch.randn(3, 1, 5, device=device), torch.randn(4, 1, device=device)
    check(lambda x, y: (x * y, (x + y).permute(2, 0, 1).exp()), x, y, dynamic=True)


def test_inputs_are_written_after_they_are_read(device):
    def update(x, y):
        before = x * 2
        x.add_(y).mul_(3)
        return before + 1

    x, y = torch.arange(4.0, device=device), torch.ones(4, device=device)
    assert compiled(update)(x, y).tolist() == [1, 3, 5, 7]
    assert x.tolist() == [3, 6, 9, 12]


def test_random_ops_draw_what_they_do_in_eager(device):
    def function(x):
        return functional.dropout(x * 2, 0.5) + torch.rand_like(x) * torch.randn_like(x)

    results = []
    for run in (compiled(function, options={"dropout": "eager"}), function):
        torch.manual_seed(1)
        results.append(run(torch.ones(64, device=device)))
    torch.testing.assert_close(*results)


def test_what_may_raise_is_left_to_pytorch():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda a, b: (a + 1) // b)(torch.arange(3), torch.arange(3))
    assert "aten.floor_divide.default: an integer divisor may be zero" in pwjit.torch.report()


def test_control_flow_and_constants_pass_through():
    def function(x):
        y = x * torch.tensor([1.0, 2.0]) + 1
        return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,)).exp()

    check(function, torch.ones(2))


def test_rounding_after_each_op_gives_eagers_bits(device):
    def function(x, y):
        return (x * y + x) * y - x

    x, y = torch.randn(2, 1000, dtype=torch.bfloat16, device=device)
    assert torch.equal(compiled(function)(x, y), function(x, y))
    assert torch.equal(compiled(function, options={"rounding": "each_op"})(x, y), function(x, y))
    rounded_once = function(x.float(), y.float()).bfloat16()
    assert torch.equal(compiled(function, options={"rounding": "on_store"})(x, y), rounded_once)


def test_options_are_checked():
    from pwjit.torch._compile._backend import backend

    with refused("options are math, rounding, dropout; not 'speed'"):
        backend(None, [], options={"speed": 1})
    with refused("math must be one of"):
        backend(None, [], options={"math": "quick"})
    with refused("mode must be one of 'default', 'reduce-overhead'"):
        backend(None, [], mode="max-autotune")


def test_eager_ops_between_graphs_run_under_enable():
    def function(x):
        return torch.compiler.disable(torch.exp, recursive=False)(x.sin()) * torch.isnan(x)

    x = torch.randn(8)
    expected = function(x)
    with pwjit.torch.enable():
        torch.testing.assert_close(torch.compile(function, backend="pwjit")(x), expected)


def test_a_subclass_that_only_watches_its_ops():
    class Tagged(torch.Tensor):
        pass

    x = torch.randn(4).as_subclass(Tagged).requires_grad_()
    result = compiled(lambda x: x * x + 1)(x)
    assert type(result) is Tagged
    torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], 2 * x)


def test_gradients_that_pytorch_knows_to_be_zero():
    x = torch.randn(4, requires_grad=True)
    (slope,) = torch.autograd.grad(compiled(lambda x: x.exp().sgn() * x)(x).sum(), x)
    assert slope.tolist() == [1, 1, 1, 1]


def test_an_optimizers_step(device):
    def descend(wrap):
        weights = torch.nn.Parameter(torch.ones(3, device=device))
        step = wrap(torch.optim.AdamW([weights], lr=0.1, foreach=False).step)
        for gradient in ([1.0, 2, 3], [-3.0, 0, 1]):
            weights.grad = torch.tensor(gradient, device=device)
            step()
        return weights

    actual = descend(lambda step: torch.compile(step, backend="pwjit"))
    torch.testing.assert_close(actual, descend(lambda step: step))
    assert "does not have" not in pwjit.torch.report()


def test_a_copy_is_dropped_only_if_nothing_could_tell():
    def idle(x):
        return functional.dropout(x.cumsum(0), training=False).t() @ x

    check(idle, torch.randn(4, 4))
    assert groups() == []

    def visible(x, y):
        product, before = x @ x, x.clone()
        x.copy_(y.clone())
        y.copy_(before)
        return product, product.clone().t()

    x, y = torch.eye(2), torch.zeros(2, 2)
    first, second = compiled(visible)(x, y)
    assert (x.sum(), y.sum(), first.zero_().sum(), second.sum()) == (0, 2, 0, 2)


def test_a_dynamic_integer_is_compared_and_refused_as_pytorch_does():
    x = torch.tensor([44, 2], dtype=torch.uint8)
    equal = compiled(lambda x, n: x == n, dynamic=True)
    for n in (5, 300):
        assert equal(x, n).tolist() == (x == n).tolist()
    divide = compiled(lambda x, n: x // n, dynamic=True)
    assert divide(x.long(), 5).tolist() == [8, 0]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        divide(x.long(), 0)


def test_a_dynamic_size_still_fuses_with_int64():
    check(lambda x: x // x.shape[0] + x.shape[0], torch.arange(9), dynamic=True)
    assert "left" not in pwjit.torch.report()


def test_evaluate_never_reads_a_stale_variable():
    def implicit(x):
        x = x + 1
        return pwjit.evaluate("x * 2")

    def explicit(x):
        x = x + 1
        return pwjit.evaluate("x * pi", x=x)

    with refused("torch.compile hides the value of 'x'"):
        torch.compile(implicit, backend="pwjit")(torch.ones(2))
    found = torch.compile(explicit, backend="pwjit")(torch.ones(2))
    torch.testing.assert_close(found, torch.full((2,), 2 * torch.pi))
