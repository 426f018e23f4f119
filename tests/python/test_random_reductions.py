"""Random reductions, look-ups and shifts against NumPy, and sums against a model of their order.

PWJIT_TEST_REDUCTIONS is how many seeds to take, and PWJIT_TEST_SEED is the first.
"""

import contextlib
import dataclasses
import math
import os

import numpy as np
import pytest
from moving_kernels import MovingKernel
from reducing_kernels import RandomKernel

import pwjit

FIRST_SEED = int(os.environ.get("PWJIT_TEST_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("PWJIT_TEST_REDUCTIONS", "60")))


@dataclasses.dataclass
class View:
    """Where an operand lies in one of a call's buffers, in elements."""

    buffer: int
    offset: int
    shape: tuple
    strides: tuple

    def within(self, buffers):
        buffer = buffers[self.buffer]
        if not isinstance(buffer, np.ndarray):
            return buffer.as_strided(self.shape, self.strides, self.offset)
        strides = [stride * buffer.itemsize for stride in self.strides]
        return np.ndarray(self.shape, buffer.dtype, buffer, self.offset * buffer.itemsize, strides)


class Memory:
    """Buffers with operands in random layouts. PyTorch has no reversed or misaligned tensors."""

    SLACK = 4

    def __init__(self, random, device):
        self.random, self.device, self.buffers = random, device, []

    def chance(self, share):
        return self.random.random() < share

    def new_view(self, shape, dtype, order=None):
        is_odd = order is None and self.chance(0.5)
        if order is None:
            order = self.random.permutation(len(shape)) if is_odd else range(len(shape))
        strides, size = [0] * len(shape), 1
        offset = int(self.random.integers(self.SLACK)) if is_odd else 0
        for d in reversed(order):
            size = (
                size * 2 if is_odd and self.chance(0.15) else size + (is_odd and self.chance(0.15))
            )
            strides[d] = size
            if is_odd and self.device == "cpu" and shape[d] and self.chance(0.2):
                strides[d], offset = -size, offset + size * (shape[d] - 1)
            size *= max(shape[d], 1)
        self.buffers.append(np.full(size + 2 * self.SLACK, 77, dtype))
        return View(len(self.buffers) - 1, offset, shape, tuple(strides))

    def place(self, values, order=None):
        view = self.new_view(values.shape, values.dtype, order)
        view.within(self.buffers)[...] = values
        return view

    def copy_to(self, device):
        if device != "cpu":
            import torch

            return [torch.tensor(buffer, device=device) for buffer in self.buffers]
        copies = []
        for buffer in self.buffers:
            shift = int(self.chance(0.1))
            copies.append(np.empty(buffer.nbytes + shift, np.uint8)[shift:].view(buffer.dtype))
            copies[-1][...] = buffer
        return copies


def to_numpy(array):
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual.real), np.signbit(expected.real))


# ---- Random kernels ----


def choose_output(memory, expected, inputs, taken):
    """A view of its own, an input's, or another part of an input's buffer."""
    hosts = [
        view
        for view in inputs
        if view.buffer not in taken and math.prod(view.shape) >= max(expected.size, 1)
    ]
    if not hosts or memory.chance(0.4):
        return memory.new_view(expected.shape, expected.dtype)
    alike = [view for view in hosts if view.shape == expected.shape and all(view.strides)]
    host = (alike or hosts)[memory.random.integers(len(alike or hosts))]
    if alike and memory.chance(0.8):
        taken.add(host.buffer)
        return dataclasses.replace(host, offset=host.offset + memory.chance(0.25))
    if memory.buffers[host.buffer].size < expected.size:
        return memory.new_view(expected.shape, expected.dtype)
    taken.add(host.buffer)
    strides = tuple(math.prod(expected.shape[d + 1 :]) for d in range(expected.ndim))
    return View(host.buffer, 0, expected.shape, strides)


def place_input(memory, values):
    """An input whose values repeat along a dimension is given a stride of 0 there."""
    repeats = [
        extent > 1 and bool((values == values.take([0], d)).all())
        for d, extent in enumerate(values.shape)
    ]
    view = memory.place(values)
    strides = tuple(0 if same else s for s, same in zip(view.strides, repeats, strict=True))
    return dataclasses.replace(view, strides=strides)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", [RandomKernel, MovingKernel])
def test_random_kernel(family, seed, device):
    case = family(seed)
    memory = Memory(case.random, device)
    inputs = [place_input(memory, values) for values in case.inputs]
    outputs, taken = None, set()
    if memory.chance(0.6):
        outputs = [choose_output(memory, values, inputs, taken) for values in case.outputs]
    print(case.text, f"s = {case.scalar}", *inputs, "out:", *outputs or [], sep="\n")
    kernel = pwjit.kernel(case.text, promotion="numpy")

    def run(on, overlaps=True):
        buffers = memory.copy_to(on)
        written = buffers if overlaps else memory.copy_to(on)
        out = outputs and tuple(view.within(written) for view in outputs)
        results = kernel(*(view.within(buffers) for view in inputs), case.scalar, out=out)
        results = results if isinstance(results, tuple) else (results,)
        return [to_numpy(array) for array in (*results, *buffers)]

    if taken and memory.chance(0.5):
        run(device, overlaps=False)  # which leaves a cached plan that must not be used
    arrays = run(device)
    expected = [buffer.copy() for buffer in memory.buffers]
    for view, values in zip(outputs or [], case.outputs, strict=False):
        view.within(expected)[...] = values
    for actual, wanted in zip(arrays, case.outputs + expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-8, strict=True)
    if device != "cpu":
        for actual, wanted in zip(arrays, run("cpu"), strict=True):
            assert_same_bits(actual, wanted)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 6])
@pytest.mark.parametrize("family", [RandomKernel, MovingKernel])
def test_random_gradient(family, seed, device):
    """Against central differences along a random direction, at inputs that have no ties."""
    import torch

    case = family(seed, differentiable=True)
    print(case.text, f"s = {case.scalar}", [x.shape for x in case.inputs], sep="\n")
    kernel = pwjit.kernel(case.text, promotion="numpy")

    def random_like(arrays, scale=1.0):
        return [case.random.uniform(-scale, scale, x.shape) for x in arrays]

    points = [
        x + jitter for x, jitter in zip(case.inputs, random_like(case.inputs, 0.4), strict=True)
    ]
    directions, weights = random_like(case.inputs), random_like(case.outputs)

    def run(inputs):
        results = kernel(*inputs, case.scalar)
        return results if isinstance(results, tuple) else (results,)

    def gradients(on):
        inputs = [torch.tensor(x, device=on, requires_grad=True) for x in points]
        given = [torch.tensor(w, device=on) for w in weights]
        found = torch.autograd.grad(run(inputs), inputs, given, materialize_grads=True)
        return [to_numpy(gradient) for gradient in found]

    def dot(left, right):
        return math.fsum(np.sum(a * b) for a, b in zip(left, right, strict=True))

    def slope(step):
        ahead, behind = (
            run([torch.tensor(x + way * d) for x, d in zip(points, directions, strict=True)])
            for way in (step, -step)
        )
        return dot([(a - b).numpy() for a, b in zip(ahead, behind, strict=True)], weights) / (
            2 * step
        )

    found = gradients(device)
    # A long step may cross a kink, and a short one loses digits.
    errors = [abs(slope(step) - dot(found, directions)) for step in (1e-5, 1e-7, 1e-9)]
    assert min(errors) <= 1e-4 * (1 + math.sqrt(dot(found, found)))
    if device != "cpu":
        for actual, wanted in zip(found, gradients("cpu"), strict=True):
            if family is RandomKernel:
                assert_same_bits(actual, wanted)
            else:  # PyTorch's scatter-add has no fixed order
                np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-8)


# ---- The order of summation ----


def ordered(x, dims, combine=np.add, identity=-0.0):
    """Blocks of 256 are folded by halves, and then joined as neighbouring pairs. A sum then has
    0.0 added, since NumPy's and PyTorch's are never -0.0."""
    dims = sorted(d % x.ndim for d in dims)
    shape = [1 if d in dims else extent for d, extent in enumerate(x.shape)]
    rows = np.moveaxis(x, dims, range(-len(dims), 0)).reshape(math.prod(shape), -1)
    rows = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 256)], constant_values=identity)
    blocks = rows.reshape(len(rows), -1, 256)
    while (half := blocks.shape[2] // 2) > 0:
        blocks = combine(blocks[:, :, :half], blocks[:, :, half:])
    totals = blocks[:, :, 0]
    while totals.shape[1] > 1:
        totals = np.pad(totals, [(0, 0), (0, totals.shape[1] % 2)], constant_values=identity)
        totals = combine(totals[:, 0::2], totals[:, 1::2])
    return totals.reshape(shape) + 0.0 if combine is np.add else totals.reshape(shape)


def noise(random, shape, dtype=np.float32):
    """Of many magnitudes, so that nearly any other order gives other bits."""
    return (random.standard_normal(shape) * np.exp2(random.integers(-6, 7, shape))).astype(dtype)


def call(kernel, device, random, *arrays, order=None):
    memory = Memory(random, device)
    views = [memory.place(x, order if order and x.ndim == len(order) else None) for x in arrays]
    buffers = memory.copy_to(device)
    results = kernel(*(view.within(buffers) for view in views))
    return [*map(to_numpy, results)] if isinstance(results, tuple) else to_numpy(results)


@contextlib.contextmanager
def threads(count):
    pwjit.set_num_threads(count)
    try:
        yield
    finally:
        pwjit.set_num_threads(0)


def sum_over(dims):
    return pwjit.kernel(f"sum(x, {dims}, keepdim=True)")


def test_the_model_is_sensitive_to_order():
    x = noise(np.random.default_rng(0), (200, 1000))
    assert np.mean(ordered(x, [1]) != x.sum(1, keepdims=True)) > 0.5
    np.testing.assert_allclose(ordered(x, [1]), x.sum(1, np.float64, keepdims=True), atol=1e-3)


PLANS = [
    *(((37, length), (1,)) for length in [2, 3, 5, 8, 31, 64, 129, 255, 256, 257, 769, 4096, 5001]),
    ((20_000, 3), (1,)),
    ((9, 16_384), (1,)),
    ((70, 16_385), (1,)),
    ((3, 300_007), (1,)),
    ((2_100_001,), (0,)),
    ((257, 1000), (0,)),
    ((5000, 67), (0,)),
    ((100_003, 3), (0,)),
    ((7, 40_000), (0,)),
    ((6, 700, 50), (1,)),
    ((300, 9, 70), (1,)),
    ((33, 20, 301), (0, 2)),
    ((5, 19, 23, 7), (1, 2)),
    ((40, 30, 11, 13), (0, 2, 3)),
    ((501, 703), (0, 1)),
]


@pytest.mark.parametrize(("shape", "dims"), PLANS, ids=str)
def test_a_sum_has_one_order_in_every_layout(shape, dims, device):
    random = np.random.default_rng(0)
    x = noise(random, shape)
    kernel, expected = sum_over(dims), ordered(x, dims)
    forwards = list(range(x.ndim))
    for count, order in [(1, forwards), (3, forwards), (2, forwards[::-1]), (2, None)]:
        with threads(count):
            assert_same_bits(call(kernel, device, random, x, order=order), expected)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_random_sums_and_products_have_that_order(seed, device):
    random = np.random.default_rng(seed)
    rank = random.integers(1, 5)
    exponents = random.dirichlet([0.7] * rank) * random.uniform(4, 20)
    shape = tuple(int(2**exponent + random.integers(2)) for exponent in exponents)
    dims = tuple(int(d) for d in random.permutation(rank)[: random.integers(1, rank + 1)])
    x = noise(random, shape, random.choice([np.float32, np.float64]))
    print(shape, dims, x.dtype)
    kernel = pwjit.kernel(f"""
def kernel(x):
    total = sum(x, {dims}, keepdim=True)
    rest = x - total
    return rest, sum(rest * x, {dims}, keepdim=True), prod(1 + x / 65536, {dims}, keepdim=True)
""")
    rest = x - ordered(x, dims)
    expected = rest, ordered(rest * x, dims), ordered(1 + x / 65536, dims, np.multiply, 1)
    with threads(int(random.integers(1, 5))):
        for actual, wanted in zip(call(kernel, device, random, x), expected, strict=True):
            assert_same_bits(actual, wanted)


@pytest.mark.parametrize(
    "shape", [(5, 7), (3000, 50), (40_001, 4), (1025, 768), (300, 4099), (270, 16_500)], ids=str
)
def test_a_column_sum_that_rides_on_row_work_has_that_order(shape, device):
    kernel = pwjit.kernel("""
def backward(g, x, w):
    u = g * w
    return u - sum(u * x, -1, keepdim=True), sum(g * x, 0, keepdim=True), sum(g, 0, keepdim=True)
""")
    random = np.random.default_rng(0)
    g, x, w = noise(random, shape), noise(random, shape), noise(random, shape[1:])
    expected = g * w - ordered(g * w * x, [1]), ordered(g * x, [0]), ordered(g, [0])
    for count, order in [(1, [0, 1]), (3, [0, 1]), (2, [1, 0])]:
        with threads(count):
            results = call(kernel, device, random, g, x, w, order=order)
        for actual, wanted in zip(results, expected, strict=True):
            assert_same_bits(actual, wanted)


@pytest.mark.parametrize("length", [3, 100, 1000, 20_000])
def test_a_row_has_the_same_sum_in_any_batch_and_after_padding(length, device):
    random = np.random.default_rng(0)
    x = noise(random, (2_000_000 // length, length))
    kernel, expected = sum_over(1), ordered(x[:70], [1])
    for batch in [1, 2, 70, len(x)]:
        assert_same_bits(call(kernel, device, random, x[:batch])[:70], expected[:batch])
    for zeros in [1, 256, 3 * length, 17_000]:
        padded = np.pad(x[:70], [(0, 0), (0, zeros)])
        assert_same_bits(call(kernel, device, random, padded), expected)


@pytest.mark.parametrize("length", [1, 3, 300])
def test_a_sum_of_negative_zeros_is_positive(length, device):
    x = np.full((2, length), -0.0, np.float32)
    assert_same_bits(call(sum_over(1), device, np.random.default_rng(0), x), -x[:, :1])


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("length", [257, 263, 510, 1024, 2051, 4097, 16_385, 50_257, 140_001])
def test_narrow_rows_at_odd_addresses_have_that_order(length, dtype, device):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(length)
    kernel = pwjit.kernel("""
def kernel(x, w):
    term = float32(x) * w + float32(index(-1) % 7)
    total = sum(term, -1, keepdim=True)
    return term - amax(term, -1, keepdim=True), cast(-x, x.dtype), total, argmax(x, -1)
""")
    for start in (0, 1, 6):
        x = random.uniform(-100, 100, start + 9 * length).astype(dtype)
        w = noise(random, (length,), np.float32)
        rows = x[start:].reshape(9, length)
        term = rows.astype(np.float32) * w + (np.arange(length) % 7).astype(np.float32)
        expected = term - term.max(-1, keepdims=True), -rows, ordered(term, (1,)), rows.argmax(-1)
        given = torch.tensor(x, device=device)[start:].view(9, length)
        out = [
            torch.tensor(np.append(np.zeros(start, y.dtype), y * 0), device=device)
            for y in expected
        ]
        out = [flat[start:].view(y.shape) for flat, y in zip(out, expected, strict=True)]
        kernel(given, torch.tensor(w, device=device), out=tuple(out))
        for actual, wanted in zip(out, expected, strict=True):
            assert_same_bits(to_numpy(actual), wanted)
