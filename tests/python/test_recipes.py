"""The kernels of docs/recipes.md, against PyTorch's own ops."""

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import load_examples
from torch.testing import assert_close


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    return load_examples(tmp_path_factory.mktemp("recipes"), "recipes.md")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaves(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def assert_same_with_gradients(actual, expected, inputs):
    weights = torch.randn_like(expected)
    assert_close(
        *((y, torch.autograd.grad(y, inputs, weights)) for y in (actual, expected)),
        rtol=1e-4,
        atol=1e-5,
    )


def test_adamw_with_clipping(recipes, device):
    ours = leaves(device, (30, 20), (20,), (), (0,))
    theirs = [p.detach().clone().requires_grad_() for p in ours]
    means, variances = ([torch.zeros_like(p) for p in ours] for _ in range(2))
    optimizer = torch.optim.AdamW(theirs)
    for step, scale in enumerate([10, 1e-3, 3], 1):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a) * scale
            b.grad = a.grad.clone()
        recipes.adamw_step(ours, means, variances, step)
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        optimizer.step()
    assert_close(ours, theirs, rtol=1e-6, atol=1e-7)
    assert_close(means, [optimizer.state[p]["exp_avg"] for p in theirs], rtol=1e-4, atol=1e-8)


def test_adamw_in_bfloat16_follows_float32_where_rounding_to_nearest_would_stall(recipes, device):
    p, g = torch.ones(2, 20_000, dtype=torch.bfloat16, device=device)
    m, v = torch.zeros_like(p), torch.zeros_like(p)
    exact = torch.ones(1, requires_grad=True)
    optimizer, exact.grad = torch.optim.AdamW([exact]), torch.ones(1)
    for step in range(1, 101):
        recipes.adamw_bfloat16(p, g, m, v, step, step, out=(p, m, v))
        optimizer.step()
    assert exact.item() < 0.9
    assert p.float().mean().item() == pytest.approx(exact.item(), abs=2e-3)


def test_rms_norm(recipes, device):
    x, w = inputs = leaves(device, (3, 7, 100), (100,))
    assert_same_with_gradients(recipes.rms_norm(x, w), F.rms_norm(x, [100], w, 1e-6), inputs)
    assert recipes.rms_norm(x.bfloat16(), w.bfloat16()).dtype == torch.bfloat16


def test_rotary(recipes, device):
    x, cosine, sine = inputs = leaves(device, (2, 3, 5, 128), (5, 128), (5, 128))
    expected = x * cosine + torch.cat([-x[..., 64:], x[..., :64]], -1) * sine
    assert_same_with_gradients(recipes.rotary(*inputs), expected, inputs)


def test_cross_entropy(recipes, device):
    (logits,) = leaves(device, (4, 1000))
    target = torch.tensor([999, -100, 0, 17], device=device)
    expected = F.cross_entropy(logits, target, reduction="none")
    assert_same_with_gradients(recipes.cross_entropy(logits, target), expected, logits)


def test_dropout_with_a_residual(recipes, device):
    x, residual = inputs = leaves(device, (100, 100), (100, 100))
    y = recipes.residual_dropout(x, residual, 0.25)
    is_kept = y != residual
    assert is_kept.float().mean().item() == pytest.approx(0.75, abs=0.02)
    assert_same_with_gradients(y, x * is_kept / 0.75 + residual, inputs)


def blocks():
    x = (torch.randn(64, 8, 32) * torch.logspace(-20, 20, 64)[:, None, None]).bfloat16()
    x[3, 2] = 0
    return x


def run_on(device, kernel, *inputs):
    return [y.cpu() for y in kernel(*(x.to(device) for x in inputs))]


def shared_scale(x, largest_exponent):
    largest = x.float().abs().amax(-1, keepdim=True)
    exponent = torch.frexp(largest)[1] - 1 - largest_exponent
    return torch.where(largest == 0, 2.0**-127, 2.0**exponent)


def test_int8(recipes, device):
    x = blocks()
    codes, scale = run_on(device, recipes.to_int8, x)
    assert torch.equal(scale, x.float().abs().amax(-1, keepdim=True) / 127)
    assert torch.equal(codes, (x / scale).round().nan_to_num().to(torch.int8))


def test_mxfp8(recipes, device):
    x = blocks()
    codes, scale = run_on(device, recipes.to_mxfp8, x)
    assert torch.equal(scale.float(), shared_scale(x, 8))
    expected = (x.float() / scale.float()).clamp(-448, 448).to(torch.float8_e4m3fn)
    assert torch.equal(codes.view(torch.uint8), expected.view(torch.uint8))
    y = recipes.from_mxfp8(codes.to(device), scale.to(device))
    assert torch.equal(y.cpu(), (expected.float() * scale.float()).bfloat16())


def through_four_bits(pack, unpack, x):
    packed, scale = pack(x[..., 0::2], x[..., 1::2])
    y = torch.empty_like(x)
    unpack(packed, scale, out=(y[..., 0::2], y[..., 1::2]))
    assert packed.nbytes == x.numel() // 2
    return y.cpu(), scale.cpu()


def test_mxfp4(recipes, device):
    x = blocks()
    y, scale = through_four_bits(recipes.to_mxfp4, recipes.from_mxfp4, x.to(device))
    assert torch.equal(scale.float(), shared_scale(x, 2))
    values = (x.float() / scale.float()).numpy().astype(ml_dtypes.float4_e2m1fn).astype(np.float32)
    assert torch.equal(y, (torch.from_numpy(values) * scale.float()).bfloat16())


def test_int4(recipes, device):
    x = blocks()
    y, scale = through_four_bits(recipes.to_int4, recipes.from_int4, x.to(device))
    assert torch.equal(scale, (x.float().abs().amax(-1, keepdim=True) / 7).bfloat16())
    assert torch.equal(y, (x.float() / scale.float()).round().nan_to_num().bfloat16() * scale)


def test_heat_step(recipes, device):
    (u,) = leaves(device, (40, 50))
    wide = F.pad(u[None], (1, 1, 1, 1), "replicate")[0]
    around = wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]
    assert_same_with_gradients(recipes.heat_step(u, 0.1), u + 0.1 * (around - 4 * u), u)


def test_colour_table(recipes, device):
    image = torch.randn(30, 40, device=device)
    table = torch.randint(256, (256, 3), dtype=torch.uint8, device=device)
    levels = (image - image.min()) / (image.max() - image.min()) * 255 + 0.5
    assert torch.equal(recipes.colour(image, table), table[levels.long()])


def test_log_likelihood(recipes, device):
    slope, intercepts = inputs = leaves(device, (), (5,))
    x, groups = torch.rand(200, device=device), torch.randint(5, (200,), device=device)
    counts = torch.poisson(3 * x)
    model = torch.distributions.Poisson((intercepts[groups] + slope * x).exp())
    actual = recipes.poisson_log_likelihood(counts, x, groups, slope, intercepts)
    assert_same_with_gradients(actual, model.log_prob(counts).sum(), inputs)
