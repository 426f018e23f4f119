"""The derivative of every function of the language, real and complex.

Each is compared with PyTorch's at kinks, poles and ties. gradcheck and gradgradcheck run on one
function in eight, in the interpreter. PWJIT_OPINFO=dtypes runs them on all, and PWJIT_OPINFO=all
also compiles the kernels.
"""

import functools
import itertools
import math
import os
import re
import zlib

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import pwjit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DEPTH = os.environ.get("PWJIT_OPINFO")
INPUTS = ("a", "b", "c")

# Calls beyond each function on the fewest floats that it takes. Python runs the same text.
CALLS = """
    a + b; a - b; a * b; a / b; a ** b; a % b; -a; a.real; a ** 2; a ** 3; a ** 0; a ** 0.5
    a ** -1; a ** -0.5; a ** 2.5; 2 ** a; 0 ** a; 1 / a; add(a, b, alpha=2); sub(a, b, alpha=2)
    rsub(a, b, alpha=2); addcmul(a, b, c, value=2); addcdiv(a, b, c, value=2); complex(a, b)
    div(a, b, rounding_mode='floor'); div(a, b, rounding_mode='trunc'); round(a, decimals=1)
    clamp(a, b, c); clamp(a, b); clamp(a, None, b); clamp(a, -1, 1); clamp_min(a, 0); max(a, b)
    min(a, b); where(a.real > 0, b, c); masked_fill(a, b.real > 0, 2); ldexp(a, (b.real > 0) * 3)
    polygamma(0, a); polygamma(1, a); polygamma(3, a); gelu(a, approximate='tanh'); elu(a, 0.5)
    celu(a, 0.5); softplus(a, 2, 6); logit(a, 0.25); hardtanh(a, -3, 2); threshold(a, 0.5, 2)
    leaky_relu(a, 0.5); hardshrink(a, 1); softshrink(a, 1); nan_to_num(a, 1, 2, 3)
    softmax(a, 0); log_softmax(a, 0)
"""
# PyTorch has no such calls.
OWN_CALLS = """
    elu(a, b); celu(a, b); softplus(a, b); logit(a, b / 4); hardtanh(a, b, c); softshrink(a, b)
    threshold(a, b, c); leaky_relu(a, b); add(a, b, c); dropout(a, b / 4, 1, 2); math.log(a, b)
    math.pow(a, b); math.fmod(a, b); math.fma(a, b, c); np.add(a, b); np.sub(a, b); np.div(a, b)
    np.clip(a, b, c); np.nan_to_num(a); np.sign(a); np.reciprocal(a); np.square(a); np.conj(a)
    np.rint(a); np.angle(a, True); np.heaviside(a, b); torch.max(a, b); torch.min(a, b)
"""
# Matches a call, followed by the number of an input.
WITHOUT_DERIVATIVE = r"\w*_polynomial_|airy_ai|spherical_bessel_j0|(zeta|igamma|gammainc).* 0"
WITHOUT_DERIVATIVE += r"|betainc.* [01]"
# PyTorch 2.16 has other gradients for these at a tie or a NaN.
CHANGED_IN_PYTORCH = ("clamp", "clip", "fmax", "fmin", "hardshrink", "softshrink", "hardtanh")
CHANGED_IN_PYTORCH += ("relu6", "logit(a, ")
# The functions whose name means something else in PyTorch, or nothing.
IN_PYTORCH = {
    "kl_div": NotImplemented,  # is a loss there; calling this raises TypeError
    "log_sigmoid": torch.nn.functional.logsigmoid,
    "prelu": lambda x, weight: torch.nn.functional.prelu(x[None], weight)[0],
}

REAL_POINTS = (-7.3, -2.4, -0.83, -0.31, 0.17, 0.62, 1.37, 2.71, 4.4)
SPECIAL_POINTS = (-math.inf, -6, -3, -1, -0.5, -0.0, 0, 0.25, 0.5, 0.75, 1, 2, 3, 6, 20, 25)
SPECIAL_POINTS += (math.inf, math.nan)
SPECIAL_COMPLEX_POINTS = (0, 1, -1, 1j, -1j, 0.5, -2, 2, 0.5 - 2j)


@functools.cache
def kernel(call):
    text = f"def f({', '.join(inputs_of(call))}): return {call}"
    return pwjit.kernel(text, backend="llvm" if DEPTH == "all" else "interpreter")


def inputs_of(call):
    return [name for name in INPUTS if name in compile(call, "", "eval").co_names]


class PyTorchNames(dict):
    def __missing__(self, name):
        modules = torch.nn.functional, torch.special, torch
        functions = [getattr(module, name) for module in modules if hasattr(module, name)]
        return IN_PYTORCH.get(name) or functions[0]


def in_pytorch(call):
    return lambda *inputs: eval(call, {}, PyTorchNames(zip(inputs_of(call), inputs, strict=True)))


def smooth_outputs(function, *inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    return tuple(y for y in results if y.is_floating_point() or y.is_complex())


def plainest_call(name, dtype):
    for count in range(1, len(INPUTS) + 1):
        call = f"{name}({', '.join(INPUTS[:count])})"
        try:
            return smooth_outputs(kernel(call), *[torch.ones(1, dtype=dtype)] * count) and call
        except pwjit.Error:
            continue
    return None


def listed(calls):
    return [call.strip() for line in calls.strip().splitlines() for call in line.split(";")]


def resolve(subject, dtype):
    """The call to test, if the language has one for this dtype."""
    if subject.isidentifier():
        return plainest_call(subject, dtype)
    try:
        kernel(subject)(*[torch.ones(1, dtype=dtype)] * len(inputs_of(subject)))
    except pwjit.Error:
        assert dtype.is_complex
        return None
    return subject


def gradient(function, inputs, wanted):
    inputs = [x.detach().requires_grad_(i == wanted) for i, x in enumerate(inputs)]
    outputs = [y for y in smooth_outputs(function, *inputs) if y.requires_grad]
    weights = [torch.full_like(y, 0.75 - 0.5j if y.is_complex() else 0.75) for y in outputs]
    return torch.autograd.grad(outputs, inputs[wanted], weights)[0]


def pytorchs_gradient(call, inputs, wanted):
    """None where it has no such call, or no derivative."""
    try:
        return None if call in listed(OWN_CALLS) else gradient(in_pytorch(call), inputs, wanted)
    except (IndexError, RuntimeError, TypeError, AttributeError):
        return None


def differences(call, dtype):
    points = torch.tensor(SPECIAL_COMPLEX_POINTS if dtype.is_complex else SPECIAL_POINTS)
    count = len(inputs_of(call))
    inputs = torch.cartesian_prod(*[points.to(dtype)] * count).reshape(-1, count).unbind(1)
    for wanted, name in enumerate(inputs_of(call)):
        theirs = pytorchs_gradient(call, inputs, wanted)
        if theirs is None:
            continue
        ours = gradient(kernel(call), inputs, wanted)
        right = torch.isclose(ours, theirs, rtol=1e-6, atol=1e-12, equal_nan=True)
        if dtype.is_complex:  # an infinity's parts depend on the order of the operations
            right |= ~ours.isfinite() & ~theirs.isfinite()
        right |= is_deliberate(call, name, inputs, theirs)
        for i in (~right).nonzero().flatten()[:6]:
            point = ", ".join(str(x[i].item()) for x in inputs)
            yield f"d {call} / d {name} at {point} is {ours[i].item()}, not {theirs[i].item()}"


def is_deliberate(call, name, inputs, theirs):
    """docs/autograd.md lists these."""
    a = inputs[0]
    allowed = ~torch.stack(inputs).isfinite().all(0) & theirs.isnan()
    if a.is_complex() and ("pow" in call or "**" in call):
        allowed |= ((a == 0) | call.startswith("0 **")) & theirs.isnan()
    elif a.is_complex() and call in ("asin(a)", "arcsin(a)", "acos(a)", "arccos(a)"):
        allowed |= (a.imag == 0) & (a.real > 1)
    elif call in ("digamma(a)", "psi(a)", "polygamma(0, a)"):
        allowed |= (a < 0) & (a == a.floor())
    elif call == "a ** 0.5":
        allowed |= (a == 0) & a.signbit()
    elif (call, name) == ("polar(a, b)", "a"):
        allowed |= a <= 0
    elif call.startswith(CHANGED_IN_PYTORCH) and torch.__version__ >= "2.14":
        values = [*inputs, *map(float, re.findall(r" (-?\d+)(?=[,)])", call))]
        for x, y in itertools.combinations(values, 2) if call.startswith(("cl", "fm")) else ():
            allowed |= x == y
        allowed |= torch.stack(inputs).isnan().any(0)
    return allowed


SUBJECTS = [*pwjit.ops(), *listed(CALLS), *listed(OWN_CALLS)]
DTYPES = (torch.float64, torch.complex128)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_special_points_match_pytorch(dtype):
    calls = list(filter(None, (resolve(subject, dtype) for subject in SUBJECTS)))
    found = [difference for call in calls for difference in differences(call, dtype)]
    assert len(calls) > 100
    assert not found, "\n".join(found)


def regular_inputs(call, dtype):
    """Points within the function's domain. No two inputs are equal at any."""
    count, real = len(inputs_of(call)), torch.tensor(REAL_POINTS, dtype=torch.float64)
    points = torch.complex(real, real.roll(4) / 3) if dtype.is_complex else real
    inputs = [points.roll(i) * (1 + i / 7) for i in range(count)]
    outputs = torch.stack([y.abs() for y in smooth_outputs(kernel(call), *inputs)])
    inside = (outputs < 1e6).all(0).expand_as(real)  # a reduction has one output for them all
    assert inside.sum() > 1, call
    return [x[inside] for x in inputs]


def has_derivative(call, inputs, wanted):
    if not re.match(WITHOUT_DERIVATIVE, f"{call} {wanted}"):
        return True
    with pytest.raises(pwjit.Error, match="no derivative"):
        gradient(kernel(call), inputs, wanted)
    assert pytorchs_gradient(call, inputs, wanted) is None
    return False


@pytest.mark.parametrize(
    "subject", [each for each in SUBJECTS if DEPTH or zlib.crc32(each.encode()) % 8 == 0]
)
def test_gradcheck_passes_unless_there_is_no_derivative(subject):
    calls = {dtype: call for dtype in DTYPES if (call := resolve(subject, dtype))}
    if not calls or subject in ("detach", "stop_gradient"):
        pytest.skip("it takes no floats, gives none, or is meant to pass no gradient")
    for dtype, call in calls.items():
        inputs = regular_inputs(call, dtype)
        inputs = [x.requires_grad_(has_derivative(call, inputs, i)) for i, x in enumerate(inputs)]
        if any(x.requires_grad for x in inputs):
            function = functools.partial(smooth_outputs, kernel(call))
            assert gradcheck(function, inputs, atol=1e-7, rtol=1e-5)
            assert gradgradcheck(function, inputs, atol=1e-6, rtol=1e-5)


def test_float32_gradients_are_close_to_float64s():
    calls = [resolve(subject, torch.float64) for subject in SUBJECTS[:: 1 if DEPTH else 4]]
    for call in filter(None, calls):
        inputs = [x.float() for x in regular_inputs(call, torch.float64)]
        for wanted in range(len(inputs)):
            if not re.match(WITHOUT_DERIVATIVE, f"{call} {wanted}"):
                narrow = gradient(kernel(call), inputs, wanted)
                wide = gradient(kernel(call), [x.double() for x in inputs], wanted)
                assert torch.allclose(narrow.double(), wide, rtol=1e-5, atol=1e-6), (call, wanted)


def test_gelus_slope_keeps_its_digits_in_the_tail():
    x = torch.tensor([-math.inf, -20, -12, -6, -2])
    wide = x[2:].double()
    exact = 0.5 * torch.erfc(-wide / 2**0.5) + wide * torch.exp(-wide * wide / 2) / math.tau**0.5
    found = gradient(kernel("gelu(a)"), [x], 0) / 0.75
    assert found[:2].tolist() == [0, 0]
    assert torch.allclose(found[2:].double(), exact, rtol=5e-7, atol=0)
