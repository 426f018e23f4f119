"""Functions as people write them for PyTorch, SciPy and xarray become kernels with no change."""

import functools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import special

import pwjit

RANDOM = np.random.default_rng(0)
HIDDEN = torch.tensor(RANDOM.normal(size=(2, 3, 16)), dtype=torch.float32)
GATE = torch.tensor(RANDOM.normal(size=(2, 3, 16)), dtype=torch.float32)
WEIGHT = torch.tensor(RANDOM.normal(size=16), dtype=torch.float32)
LABELS = torch.tensor([[3, -100, 15], [0, 7, -100]])
MASK = torch.tensor([[1, 1, 0], [1, 0, 0]])
REAL = RANDOM.normal(size=(4, 9))
POSITIVE = RANDOM.uniform(0.2, 4, (4, 9))
COUNTS = RANDOM.integers(0, 12, (4, 9))
KELVIN = RANDOM.uniform(230, 310, (4, 9)).astype(np.float32)
GAPPY = np.where(COUNTS < 3, np.nan, POSITIVE)

CASES = []


def called_with(*arguments):
    def note(function):
        CASES.append(pytest.param(function, arguments, id=function.__name__))
        return function

    return note


# Model code


@called_with(HIDDEN.bfloat16(), WEIGHT.bfloat16())
def rms_norm(states: torch.Tensor, scale: torch.Tensor, eps: float = 1e-6) -> torch.Tensor:
    original = states.dtype
    wide = states.to(torch.float32)
    power = wide.pow(2).mean(dim=-1, keepdim=True)
    return (wide * torch.rsqrt(power + eps)).to(original) * scale


@called_with(HIDDEN.half(), WEIGHT.half())
def offset_norm(x, weight, eps=1e-6):
    def unit(t):
        return t * (t.square().sum(-1, keepdim=True) / t.shape[-1] + eps).rsqrt()

    return (unit(x.float()) * (weight.float() + 1)).type_as(x)


@called_with(HIDDEN, GATE, WEIGHT)
def add_and_norm(x, residual, weight, bias=None):
    total = x + residual
    return F.layer_norm(total, (total.size(-1),), weight, bias), total


@called_with(HIDDEN)
def tanh_gelu(x):
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))
    return x / 2 * (inner.tanh() + 1)


ACTIVATION = functools.partial(F.gelu, approximate="tanh")


@called_with(HIDDEN, GATE)
def clipped_glu(up, gate, limit=1.5):
    gate = gate.clamp(min=None, max=limit)
    return ACTIVATION(gate) * (up.clamp(-limit, limit) + 1)


@called_with(HIDDEN.bfloat16(), GATE > -1)
def capped_attention(scores, visible, cap=30.0):
    scores = torch.tanh(scores.float() / scores.shape[-1] ** 0.5 / cap) * cap
    scores = scores.masked_fill(~visible, torch.finfo(scores.dtype).min)
    return F.softmax(scores, dim=-1, dtype=torch.float32).to(torch.bfloat16)


@called_with(HIDDEN, LABELS)
def smoothed_loss(logits, labels, smoothing=0.1):
    log_probs = logits.float().log_softmax(dim=-1)
    ignored = labels.eq(-100)
    picked = log_probs.gather(-1, labels.clamp_min(0).unsqueeze(-1)).squeeze(-1)
    loss = -(1 - smoothing) * picked - smoothing * log_probs.mean(-1)
    return loss.masked_fill(ignored, 0.0).sum() / (~ignored).long().sum()


@called_with(HIDDEN, MASK)
def sentence_embedding(tokens, mask):
    weights = mask.unsqueeze(-1).expand_as(tokens).to(tokens.dtype)
    pooled = (tokens * weights).sum(1) / weights.sum(1).clamp(min=1e-9)
    return F.normalize(pooled, p=2, dim=1)


@called_with(HIDDEN)
def fake_quantize(w, bits=8):
    top = 2 ** (bits - 1) - 1
    step = w.detach().abs().amax(dim=-1, keepdim=True).clamp(min=1e-5) / top
    rounded = (w / step).round().clamp(-top, top) * step
    return w + (rounded - w).detach()


@called_with(HIDDEN, GATE, (GATE > 0).float())
def preference_loss(chosen, rejected, weight, beta=0.1, reduction="mean"):
    losses = -F.logsigmoid(beta * (chosen - rejected)) * weight
    if reduction == "none":
        return losses
    if reduction != "mean":
        raise ValueError(f"unknown reduction {reduction!r}")
    return losses.sum() / losses.numel()


@called_with(torch.arange(-40, 40, 3))
def distance_bucket(offset, buckets=16, farthest=64):
    side = (offset > 0).to(torch.long) * buckets
    distance = offset.abs()
    exact = buckets // 2
    spread = torch.log(distance.float() / exact) / math.log(farthest / exact)
    far = (exact + spread * (buckets - exact)).long().clamp(max=buckets - 1)
    return side + torch.where(distance < exact, distance, far)


@called_with(HIDDEN, WEIGHT)
def snake(x, log_alpha):
    alpha = log_alpha.unsqueeze(0).unsqueeze(0).exp()
    return x + (alpha + 1e-9).reciprocal() * (alpha * x).sin().pow(2)


def swap_halves(x):
    first = x[..., : x.shape[-1] // 2]
    second = x[..., x.shape[-1] // 2 :]
    return torch.cat((-second, first), dim=-1)


@called_with(HIDDEN, GATE, WEIGHT.cos(), WEIGHT.sin())
def rotary(q, k, cos, sin):
    cos, sin = cos.unsqueeze(0), sin.unsqueeze(0)
    return q * cos + swap_halves(q) * sin, k * cos + swap_halves(k) * sin


@called_with(HIDDEN, GATE.bfloat16())
def residual_in_place(branch, skip):
    total = branch * 2
    total += skip
    return F.dropout(total, 0.1, training=False)


# Scientific code


@called_with(POSITIVE * 50, 100, POSITIVE[0], 0.03)
def call_price(spot, strike, years, rate, volatility=0.2):
    spot, years = np.asarray(spot, dtype=float), np.asarray(years, dtype=float)

    def cdf(z):
        return 0.5 * special.erfc(-z / np.sqrt(2))

    width = volatility * np.sqrt(years)
    upper = (np.log(spot / strike) + rate * years) / width + width / 2
    return spot * cdf(upper) - strike * np.exp(-rate * years) * cdf(upper - width)


@called_with(COUNTS, POSITIVE)
def poisson_log_mass(k, mu):
    k = np.asarray(k).astype(np.float64)
    return special.xlogy(k, mu) - mu - special.gammaln(k + 1)


@called_with(REAL, 5)
def student_tail(t, freedom):
    t = np.asanyarray(t)
    both = special.betainc(freedom / 2, 0.5, freedom / (freedom + t**2))
    return np.where(t < 0, 1 - both / 2, both / 2)


@called_with(np.round(REAL))
def airy_disc(r):
    with np.errstate(divide="ignore", invalid="ignore"):
        amplitude = 2 * special.j1(r) / r
    return np.where(r == 0, 1.0, amplitude) ** 2


WEIGHTS, CENTRES, WIDTHS = (0.2, 0.5, 0.3), (-1.0, 0.0, 2.0), (0.5, 1.0, 0.25)


@called_with(REAL)
def mixture_log_density(x):
    terms = [
        math.log(w / (s * math.sqrt(2 * math.pi))) - ((x - m) / s) ** 2 / 2
        for w, m, s in zip(WEIGHTS, CENTRES, WIDTHS, strict=True)
    ]
    return functools.reduce(np.logaddexp, terms)


@called_with(REAL)
def square_wave(t):
    return sum(np.sin(n * t) / n for n in range(1, 12, 2)) * 4 / np.pi


@called_with(POSITIVE, 0.1)
def logistic_growth_step(y, dt, rate=1.3):
    slope = lambda v: rate * v * (1 - v)  # noqa: E731
    k1 = slope(y)
    k2 = slope(y + dt * k1 / 2)
    k3 = slope(y + dt * k2 / 2)
    k4 = slope(y + dt * k3)
    return y + dt * (k1 + 2 * k2 + 2 * k3 + k4) / 6


@called_with(POSITIVE, POSITIVE[::-1])
def jensen_shannon(p, q):
    p, q = (np.asarray(v) / np.sum(v, axis=-1, keepdims=True) for v in (p, q))
    towards_middle = functools.partial(special.rel_entr, (p + q) / 2)
    return np.sqrt((towards_middle(p) + towards_middle(q)).sum(axis=-1) / 2)


@called_with(REAL)
def standard_error(sample):
    n = sample.shape[-1]
    deviations = sample - np.expand_dims(sample.mean(axis=-1), -1)
    return np.sqrt((deviations**2).sum(-1) / (n - 1) / n)


# Earth science, as it is written for labelled arrays

FREEZING = 273.15
FIT = (6.11, 0.444, 0.0143, 2.65e-4, 3.03e-6)


@called_with(KELVIN)
def vapour_pressure(temperature):
    celsius = (temperature - FREEZING).clip(min=-20)
    total = np.zeros_like(celsius)
    for power, coefficient in enumerate(FIT):
        total = total + coefficient * celsius**power
    return total


@called_with(REAL, REAL[::-1])
def wind(u, v):
    speed = np.hypot(u, v)
    bearing = (270 - np.rad2deg(np.arctan2(v, u))) % 360
    return speed.astype("float32"), np.where(speed > 0.5, bearing, np.nan)


@called_with(REAL * 30, POSITIVE * 40, 51.5, -0.1)
def great_circle(lat, lon, lat0, lon0, radius=6371.0):
    lat, lon, lat0, lon0 = map(np.deg2rad, (lat, lon, lat0, lon0))
    chord = (
        np.sin((lat - lat0) / 2) ** 2 + np.cos(lat) * np.cos(lat0) * np.sin((lon - lon0) / 2) ** 2
    )
    return 2 * radius * np.arcsin(np.sqrt(chord.clip(0, 1)))


@called_with(COUNTS.astype(np.uint16) + 1, COUNTS.T.reshape(4, 9).astype(np.uint16))
def vegetation_index(infrared, red):
    infrared, red = infrared.astype(np.float32), red.astype(np.float32)
    return ((infrared - red) / (infrared + red)).round(3)


@called_with(KELVIN)
def degree_days(temperature, base=10.0):
    return (temperature - FREEZING - base).clip(0, 20).sum(axis=0)


@called_with(GAPPY)
def rain_class(rate):
    level = np.zeros_like(rate, dtype=np.int8)
    for number, edge in enumerate([0.5, 1.0, 2.5], start=1):
        level = np.where(rate >= edge, number, level)
    return np.where(np.isnan(rate), -1, level).astype(np.int8)


def as_tensors(results):
    return [
        torch.as_tensor(each) for each in (results if isinstance(results, tuple) else [results])
    ]


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_a_kernel_gives_the_functions_own_results(function, arguments):
    ours, theirs = pwjit.kernel(function)(*arguments), function(*arguments)
    torch.testing.assert_close(as_tensors(ours), as_tensors(theirs), equal_nan=True)


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


@pytest.mark.parametrize(
    ("function", "arguments"), [case for case in CASES if is_float(case.values[1][0])]
)
def test_and_its_own_gradients(function, arguments):
    arguments = [a.detach().float().requires_grad_() if is_float(a) else a for a in arguments]

    def gradients(called):
        total = sum(each.float().sin().sum() for each in as_tensors(called(*arguments)))
        return torch.autograd.grad(total, list(filter(is_float, arguments)))

    ours = gradients(pwjit.kernel(function, backend="interpreter"))
    torch.testing.assert_close(ours, gradients(function), rtol=1e-4, atol=1e-4)
