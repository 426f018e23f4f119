"""The backend and `enable` stand in for eager code. test_graphs.py has random programs."""

import functools
import itertools

import pytest
import torch
from support import compiled
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import pwjit
from pwjit.torch._table import _aten, _formula

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def enabled(function):
    def run(*arguments):
        with pwjit.torch.enable():
            return function(*arguments)

    return run


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_stride=True)


# Rounding


def test_compensated_summation(device):
    def step(p, c, u):
        c += u
        n = p + c
        c += p - n
        return n

    def total(step):
        p, c, u = (torch.full((4,), x, dtype=torch.bfloat16, device=device) for x in (1, 0, 0.001))
        for _ in range(200):
            p = step(p, c, u)
        return p.tolist()

    assert total(compiled(step)) == total(step) == [1.203125] * 4


def test_an_overflow_in_the_middle_of_a_group(device):
    x = torch.tensor([300, 2], dtype=torch.float16, device=device)
    assert compiled(lambda x: x * x / x)(x).tolist() == [torch.inf, 2]


def test_a_cast_from_float64_rounds_as_often_as_eagers(device):
    x = torch.tensor([1 + 2**-8 + 2**-40], dtype=torch.float64, device=device)
    assert_identical(compiled(lambda x: x.bfloat16())(x), x.bfloat16())


def test_a_quotient_is_rounded_before_it_is_truncated(device):
    x, y = torch.tensor([[3.0], [0.1367]], dtype=torch.bfloat16, device=device)
    divide = functools.partial(torch.div, rounding_mode="trunc")
    assert compiled(divide)(x, y).item() == enabled(divide)(x, y).item() == divide(x, y).item()


# Scalars


@pytest.mark.parametrize(
    "wrap", [compiled, enabled, functools.partial(compiled, options={"rounding": "on_store"})]
)
def test_the_gradient_of_hardtanh_at_its_bound(device, wrap):
    def slope(function):
        x = torch.tensor([0.7], dtype=torch.bfloat16, device=device, requires_grad=True)
        return torch.autograd.grad(function(x), x)[0].item()

    def clip(x):
        return functional.hardtanh(x, -0.7, 0.7)

    assert (wrap(slope)(clip) if wrap is enabled else slope(wrap(clip))) == slope(clip) == 1


def calls_with_scalars(dtype, device):
    """Of each op that takes a number or a 0-d tensor, on tensors that lie at and beside it."""
    for numbers in [(0.7, 0.9, 1.3), (0.1, 0.3, 2.7), (3, 257, 2049)]:
        marks = torch.tensor([*numbers, 1 - numbers[0], 0.01, 2, 5, 40], device=device).to(dtype)
        marks = torch.cat([marks, marks.nextafter(marks + 1), marks.nextafter(marks - 1), marks])
        marks = torch.cat([marks, -marks])
        for name in sorted(_aten.NAMES - {"log_sigmoid_backward"}):
            for op in _aten.overloads(name):
                if not any(argument.is_out for argument in op._schema.arguments):
                    yield from calls_of(op, numbers, marks)


def calls_of(op, numbers, marks):
    schema = op._schema.arguments
    others = [each.name for each in schema if each.name in ("other", "min", "max", "weight")]
    for zero_d in [None, *others]:
        unused, values = list(numbers), {}
        for place, argument in enumerate(schema):
            kind = str(argument.type)
            if argument.name in ("mask", "condition"):
                values[argument.name] = marks > 0.5
            elif "Tensor" in kind and argument.name == zero_d:
                values[zero_d] = torch.tensor(unused.pop(0), device=marks.device)
            elif "Tensor" in kind:
                values[argument.name] = marks.roll(5 * place)
            elif "number" in kind or "float" in kind:
                values[argument.name] = unused.pop(0)
            elif not argument.has_default_value():
                values[argument.name] = {"int": 1, "bool": False}.get(kind, "floor")
        if len(unused) < len(numbers):
            yield op, values


def outcome(op, values):
    try:
        return op(**{key: x.clone() if torch.is_tensor(x) else x for key, x in values.items()})
    except RuntimeError:
        return None


# Their results have one right answer, given how the scalar is rounded.
EXACT = """
    eq ne lt le gt ge mul clamp clamp_min clamp_max maximum minimum fmod remainder floor_divide
    copysign masked_fill threshold hardtanh hardshrink leaky_relu
    threshold_backward hardtanh_backward hardshrink_backward softshrink_backward leaky_relu_backward
"""


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_every_op_rounds_its_scalars_as_eager_does(device, dtype, monkeypatch):
    if device == "cpu":
        interpreted = functools.partial(_formula.shared_kernel, backend="interpreter")
        monkeypatch.setattr(_formula, "shared_kernel", interpreted)
    calls = list(calls_with_scalars(dtype, device))
    with pwjit.torch.enable():
        outcomes = list(itertools.starmap(outcome, calls))
    wrong = set()
    for (op, values), actual in zip(calls, outcomes, strict=True):
        expected = outcome(op, values)
        assert (actual is None) == (expected is None), op
        if torch.is_tensor(expected):
            ulps = 0 if _aten.row_of(op) in EXACT.split() else 2
            tolerance = ulps * torch.finfo(dtype).eps
            actual, expected = actual.double(), expected.double()
            is_right = actual.isclose(expected, tolerance, tolerance / 100, equal_nan=True)
            # Where its exponential overflows, PyTorch's softplus is not finite.
            is_right |= ~expected.isfinite() & ("softplus" in op.name())
            wrong |= set() if is_right.all() else {str(op)}
    assert not wrong
    assert "x aten.hardtanh_backward.default\n" in pwjit.torch.report()


# Numbers that Python takes for equal


def test_the_two_zeros_are_told_apart(device):
    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    signed = compiled(lambda x: torch.copysign(x, -0.0) * 3 + torch.copysign(x, 0.0))
    assert signed(x).tolist() == [-2, -4]
    assert torch.autograd.grad(signed(x).sum(), x)[0].tolist() == [-2, -2]


@pytest.mark.parametrize("wrap", [compiled, enabled])
def test_equal_numbers_keep_their_signs_and_types(device, wrap):
    def function(x, mask):
        zeros = [x * 0.0, x * -0.0, torch.full_like(x, 0.0), torch.full_like(x, -0.0), -x % 1]
        ones = [mask + 1, mask + 1.0, mask + True, mask * 0, mask * False]
        roots = [(x * -0.0) ** -0.5, (x * -torch.inf) ** 0.5]
        return [x / zero for zero in zeros], [one.clone() for one in ones], roots

    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    assert_identical(wrap(function)(x, x > 1), function(x, x > 1))


def test_two_draws_are_not_taken_for_one(device):
    def function(x):
        return x * (torch.poisson(x.detach()) - torch.poisson(x.detach()))

    x = torch.full((64,), 9.0, device=device, requires_grad=True)
    assert compiled(function)(x).any()


# Strides


def channels_last(device):
    x = torch.arange(1.0, 25, device=device).view(2, 3, 2, 2)
    return x.contiguous(memory_format=torch.channels_last)


def test_as_strided_sees_eagers_layout():
    peek = compiled(lambda x: (x.roll(1, 0) + 1).as_strided((4,), (1,)))
    assert peek(channels_last("cpu")).tolist() == [14, 18, 22, 15]


@pytest.mark.parametrize("dynamic", [False, True])
def test_strides_that_tracing_gets_wrong(device, dynamic):
    def function(x):
        y = x.roll(1, 0) + 1
        return y, y.half(), (y * 2).reshape(-1), y.frexp()[0], (y * 3).contiguous()

    x = channels_last(device)
    assert_identical(compiled(function, dynamic=dynamic)(x), function(x))


def test_a_result_and_its_reshape_where_tracing_takes_them_for_one(device):
    def function(x):
        y = x.roll(1, 0) + 1
        return y, y.flatten(1)

    x = channels_last(device).requires_grad_()
    torch.testing.assert_close(compiled(function)(x), function(x))


def test_an_idle_call_of_contiguous_gives_the_tensor_itself(device):
    def function(x, w):
        y = (x * w).contiguous()
        return y, y.contiguous(), x.contiguous()

    x, w = torch.ones(3, device=device), torch.ones(3, device=device, requires_grad=True)
    first, second, third = compiled(function)(x, w)
    assert first is second
    assert third is x
    assert torch.autograd.grad(second.sum(), w)[0].tolist() == [1, 1, 1]


def test_sizes_that_depend_on_data(device):
    def function(x):
        return x[x[:, 0] > 0].t() * 2 + 1

    x = torch.randn(9, 3, device=device)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_identical(compiled(function)(x), function(x))


# Tensors that change before the backward pass


def scaled(w, s):
    return w * (s + 1)


def scaled_then_changed(w, s):
    y = w * (s + 1)
    s.mul_(3)
    return y


def scaled_by_a_view(w, s):
    y = w * (s.view(1, 2)[0] + 1)
    s[1:].zero_()
    return y


def scaled_by_a_copy(w, s):
    y = w * s.clone() + w
    s.add_(1)
    return y


@pytest.mark.parametrize(
    "function", [scaled, scaled_then_changed, scaled_by_a_view, scaled_by_a_copy]
)
@pytest.mark.parametrize("afterwards", [torch.clone, torch.Tensor.zero_, lambda s: s.data.zero_()])
def test_an_input_is_changed_in_place(device, function, afterwards):
    w, s = torch.ones(2, device=device, requires_grad=True), torch.tensor([1.0, 2], device=device)
    y = compiled(function)(w, s)
    afterwards(s)
    assert torch.autograd.grad(y.sum(), w)[0].tolist() == [2, 3]


def test_a_result_is_changed_in_place(device):
    def function(w, s):
        total = s.cumsum(0)
        return w * (total + 1), total

    w = torch.ones(2, device=device, requires_grad=True)
    y, total = compiled(function)(w, torch.ones(2, device=device))
    total.zero_()
    assert torch.autograd.grad(y.sum(), w)[0].tolist() == [2, 3]


def test_changing_what_eager_saves_is_an_error(device):
    w, s = torch.ones(2, device=device, requires_grad=True), torch.ones(2, device=device)
    y = compiled(lambda w, s: w * s)(w, s)
    s.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_checkpoint_still_saves_only_its_input(device):
    def function(x):
        return checkpoint(lambda x: ((x + 1) @ (x + 2)).sin(), x, use_reentrant=False)

    x, saved = torch.randn(4, 4, device=device, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda y: saved.append(y) or y, lambda y: y):
        compiled(function)(x)
    assert [y.data_ptr() for y in saved] == [x.data_ptr()]
