"""Random kernels that reduce: gradients against finite differences, vmap against a loop, and axes
against running the kernel on pieces. PWJIT_TEST_EXAMPLES asks for more of them."""

import itertools
import os

import numpy as np
import pytest
import torch
from reducing_kernels import RandomKernel
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels._axes import find_axes
from pwjit.torch._kernels._inference import as_tuple

COUNT = int(os.environ.get("PWJIT_TEST_EXAMPLES", "250")) // 5


class SmoothKernel(RandomKernel):
    """Small, and of float64. Its inputs are moved off the integers, where it has kinks."""

    def choose_shapes(self):
        self.dtype = np.float64
        return [tuple(n if n < 4 else 2 + n % 3 for n in s) for s in super().choose_shapes()]

    def add_statement(self, template):
        if "range(s)" not in template and "while" not in template:  # those have no derivative
            super().add_statement(template)

    def noise(self, shape):
        return torch.tensor(self.random.uniform(0.1, 0.9, tuple(shape)))


@pytest.fixture(params=range(COUNT))
def case(request):
    made = SmoothKernel(request.param)
    print(made.text, [x.shape for x in made.inputs])
    made.kernel = pwjit.kernel(made.text, promotion="numpy", backend="interpreter")
    made.tensors = [torch.tensor(x) + made.noise(x.shape) for x in made.inputs]
    made.call = lambda *inputs: as_tuple(made.kernel(*inputs, made.scalar))
    weights = [made.noise(y.shape) for y in made.call(*made.tensors)]
    made.loss = lambda *inputs: sum(map(torch.sum, map(torch.mul, made.call(*inputs), weights)))
    made.slopes = torch.func.grad(made.loss, tuple(range(len(made.tensors))))
    return made


def test_derivatives(case):
    inputs, step = tuple(case.tensors), 1e-6
    direction = tuple(case.noise(x.shape) - 0.5 for x in inputs)

    def difference(function):
        ends = [
            as_tuple(function(*(x + h * v for x, v in zip(inputs, direction, strict=True))))
            for h in (step, -step)
        ]
        size = max(float(y.abs().sum()) for y in ends[0])
        if any((a - b).abs().sum() > 0.01 * (1 + size) for a, b in zip(*ends, strict=True)):
            pytest.skip("the kernel jumps here, as x - amax(x) > 0 may")
        expected = tuple((a - b) / (2 * step) for a, b in zip(*ends, strict=True))
        return expected, {"rtol": 1e-5, "atol": 1e-7 * (1 + size)}

    expected, bounds = difference(case.loss)
    slope = sum(map(torch.sum, map(torch.mul, case.slopes(*inputs), direction)))
    assert_close((slope,), expected, **bounds)
    for function in case.call, case.slopes:
        expected, bounds = difference(function)
        assert_close(torch.func.jvp(function, inputs, direction)[1], expected, **bounds)


def test_vmap(case):
    dims = (0, *(case.pick([0, None]) for _ in case.tensors[1:]))
    pairs = list(zip(case.tensors, dims, strict=True))
    samples = [[x if d is None else x + case.noise(x.shape) for x, d in pairs] for _ in range(3)]
    batch = [
        x if d is None else torch.stack([sample[i] for sample in samples])
        for i, (x, d) in enumerate(pairs)
    ]
    for function in case.call, case.slopes:
        expected = tuple(map(torch.stack, zip(*itertools.starmap(function, samples), strict=True)))
        assert_close(torch.vmap(function, dims)(*batch), expected)


def piece(x, labels, axis, part):
    return x[tuple(part if each == axis else slice(None) for each in labels)] if labels else x


def test_independent_axes(case):
    inputs = (*case.tensors, case.scalar)
    axes, whole = find_axes(case.kernel, inputs), case.call(*case.tensors)
    assert [len(labels) for labels in axes.outputs] == [y.dim() for y in whole]

    def first_part(tensors, all_labels, axis):
        """A first part has the same positions as the whole."""
        pairs = zip(tensors, all_labels, strict=False)
        return tuple(piece(x, labels, axis, slice(1)) for x, labels in pairs)

    for axis in axes.independent if "size(" not in case.text else ():
        actual = case.call(*first_part(case.tensors, axes.inputs, axis))
        assert_close(actual, first_part(whole, axes.outputs, axis), rtol=0, atol=0)


def test_gradients_along_independent_axes(case):
    """Each piece gives its part of a gradient with the axis, and a term of one without."""
    outputs = case.call(*case.tensors)
    backward = case.kernel.gradient([f"a{i}" for i in range(len(case.tensors))], len(outputs) - 1)
    inputs = (*case.tensors, case.scalar, case.noise(outputs[-1].shape))
    axes, whole = find_axes(backward, inputs), as_tuple(backward(*inputs))

    def on_piece(axis, part):
        pairs = zip(inputs, axes.inputs, strict=True)
        return as_tuple(backward(*(piece(x, labels, axis, part) for x, labels in pairs)))

    is_positional = "size(" in case.text or "index(" in case.text
    for axis in () if is_positional else axes.independent:
        pieces = on_piece(axis, slice(1)), on_piece(axis, slice(1, None))
        for a, b, labels, expected in zip(*pieces, axes.outputs, whole, strict=True):
            joined = torch.cat([a, b], labels.index(axis)) if axis in labels else a + b
            assert_close(joined, expected)
