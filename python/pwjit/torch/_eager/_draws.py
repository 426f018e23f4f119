"""PyTorch's pointwise random ops, for a vendor's device.

On the CPU and on CUDA they are left to PyTorch, so that a seed gives the draws that it always has.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch

from pwjit.torch._table._formula import shared_kernel

aten = torch.ops.aten

_TEXT = """
# The vendor's own kernels number their Philox streams from 0, and must not meet these.
STREAM = 1 << 62

def dropped(x, p, scale, seed, offset):
    kept = rand(seed, offset, STREAM) >= p
    return x * kept * scale, kept

def coin(p, seed, offset):
    return rand(seed, offset, STREAM) < p

def between(dtype, low, high, seed, offset, stream):
    u = rand(seed, offset, stream)
    if dtype == float64:
        u = float64(u) + float64(randbits(seed, offset, stream + 2) >> 3) * 2.0**-53
    y = cast(low + (high - low) * u, dtype)
    return y if y < high else cast(low, dtype)

def uniform(x, low, high, seed, offset):
    y = between(x.real.dtype, low, high, seed, offset, STREAM)
    if x.dtype.is_complex:
        return complex(y, between(x.real.dtype, low, high, seed, offset, STREAM + 1))
    return y

def gaussian(dtype, mean, std, seed, offset, stream):
    return mean + std * cast(randn(seed, offset, stream), result_type(dtype, float32))

def normal(x, mean, std, seed, offset):
    if not x.dtype.is_complex:
        return gaussian(x.dtype, mean, std, seed, offset, STREAM)
    return complex(gaussian(x.real.dtype, mean, std * 0.5**0.5, seed, offset, STREAM),
                   gaussian(x.real.dtype, mean, std * 0.5**0.5, seed, offset, STREAM + 1))
"""

NAMES = frozenset(["native_dropout", "bernoulli", "uniform", "normal"])


class Draws:
    def __init__(self, default_generator: Callable[[int], Any]) -> None:
        self._default_generator = default_generator
        self._lock = threading.Lock()

    def kernels(self, name: str) -> list[tuple[torch._ops.OpOverload, Callable[..., Any]]]:
        """PyTorch writes `rand`, `randn` and the functional forms in terms of these."""
        rows: list[tuple[str, torch._ops.OpOverload, Callable[..., Any]]] = [
            ("native_dropout", aten.native_dropout.default, self._dropout),
            ("bernoulli", aten.bernoulli_.float, self._bernoulli),
            ("bernoulli", aten.bernoulli_.Tensor, self._bernoulli),
            ("uniform", aten.uniform_.default, self._uniform),
            ("normal", aten.normal_.default, self._normal),
        ]
        return [(op, kernel) for row, op, kernel in rows if row == name]

    def _state(self, tensor: torch.Tensor, generator: Any) -> tuple[int, int]:
        """The seed and offset for one call. PyTorch's offsets are multiples of 4."""
        if generator is None:
            generator = self._default_generator(tensor.device.index)
        with self._lock:
            offset = generator.get_offset()
            generator.set_offset(offset + -(-tensor.numel() // 4) * 4)
            return generator.initial_seed(), offset

    def _run(self, call: str, inputs: tuple[Any, ...], out: Any = None) -> Any:
        return shared_kernel(f"{_TEXT}\n{call}")._launch(inputs, out)

    def _dropout(self, x: torch.Tensor, p: float, train: bool | None) -> Any:
        _require(0 <= p <= 1, f"dropout probability has to be between 0 and 1, but got {p}")
        is_off = train is False
        inputs = (x, 0.0, 1.0) if is_off else (x, p, 1 / (1 - p) if p < 1 else 0.0)
        state = (0, 0) if is_off else self._state(x, None)
        return self._run("dropped(x, p, scale, seed, offset)", (*inputs, *state))

    def _bernoulli(self, x: torch.Tensor, p: Any = 0.5, *, generator: Any = None) -> Any:
        if not torch.is_tensor(p):
            _require(0 <= p <= 1, f"bernoulli_ expects p in [0, 1], but got {p}")
        return self._run("coin(p, seed, offset)", (p, *self._state(x, generator)), x)

    def _uniform(
        self, x: torch.Tensor, low: float = 0.0, high: float = 1.0, *, generator: Any = None
    ) -> Any:
        _require_float("uniform_", x)
        _require(low <= high, f"uniform_ expects from <= to, but got {low} and {high}")
        inputs = (x, low, high, *self._state(x, generator))
        return self._run("uniform(x, low, high, seed, offset)", inputs, x)

    def _normal(
        self, x: torch.Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Any = None
    ) -> Any:
        _require_float("normal_", x)
        _require(std >= 0, f"normal_ expects std >= 0, but got {std}")
        inputs = (x, mean, std, *self._state(x, generator))
        return self._run("normal(x, mean, std, seed, offset)", inputs, x)


def _require(condition: bool, message: str) -> None:
    """An aten op raises what PyTorch's would."""
    if not condition:
        raise RuntimeError(message)


def _require_float(name: str, x: torch.Tensor) -> None:
    _require(x.is_floating_point() or x.is_complex(), f"{name} is not implemented for {x.dtype}")
