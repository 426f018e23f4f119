"""Two decoder-only transformers in plain PyTorch, with random weights."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional


class Size(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    tokens: int  # the most in one sequence


def _attend(heads: int, *projections: Any, turn: Callable[[Any], Any] = lambda x: x) -> Any:
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in projections)
    mixed = functional.scaled_dot_product_attention(turn(query), turn(key), value, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


class _Gpt2Layer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.heads = size.heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(size.width), nn.LayerNorm(size.width)
        self.project = nn.Linear(size.width, 3 * size.width)
        self.merge = nn.Linear(size.width, size.width)
        self.up = nn.Linear(size.width, 4 * size.width)
        self.down = nn.Linear(4 * size.width, size.width)

    def forward(self, x: Any) -> Any:
        x = x + self.merge(_attend(self.heads, *self.project(self.attention_norm(x)).chunk(3, -1)))
        h = self.up(self.mlp_norm(x))
        # GPT-2 spells its GELU out.
        gate = torch.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h**3))
        return x + self.down(0.5 * h * (1 + gate))


class Gpt2(nn.Module):
    """Learned positions, LayerNorm and GELU."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.words = nn.Embedding(size.vocabulary, size.width)
        self.positions = nn.Parameter(torch.randn(size.tokens, size.width))
        self.layers = nn.Sequential(*(_Gpt2Layer(size) for _ in range(size.layers)))
        self.norm = nn.LayerNorm(size.width)
        self.head = nn.Linear(size.width, size.vocabulary, bias=False)

    def forward(self, tokens: Any) -> Any:
        x = self.words(tokens) + self.positions[: tokens.shape[1]]
        return self.head(self.norm(self.layers(x)))


class _RmsNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Any) -> Any:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, True) + 1e-6)).to(x.dtype)


class _LlamaLayer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width, hidden = size.width, size.width * 11 // 4
        self.heads = size.heads
        self.attention_norm, self.mlp_norm = _RmsNorm(width), _RmsNorm(width)
        self.query, self.key, self.value, self.merge = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Any, cos: Any, sin: Any) -> Any:
        def turn(y: Any) -> Any:
            half = y.shape[-1] // 2
            return y * cos + torch.cat([-y[..., half:], y[..., :half]], -1) * sin

        h = self.attention_norm(x)
        x = x + self.merge(
            _attend(self.heads, self.query(h), self.key(h), self.value(h), turn=turn)
        )
        h = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(h)) * self.up(h))


class Llama(nn.Module):
    """Rotary positions, RMSNorm and SwiGLU."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.pairs = size.width // size.heads // 2
        self.words = nn.Embedding(size.vocabulary, size.width)
        self.layers = nn.ModuleList(_LlamaLayer(size) for _ in range(size.layers))
        self.norm = _RmsNorm(size.width)
        self.head = nn.Linear(size.width, size.vocabulary, bias=False)

    def forward(self, tokens: Any) -> Any:
        x = self.words(tokens)
        rates = 10000.0 ** (torch.arange(self.pairs, device=x.device) / -self.pairs)
        angles = torch.arange(tokens.shape[1], device=x.device)[:, None] * rates.repeat(2)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for layer in self.layers:
            x = layer(x, cos, sin)
        return self.head(self.norm(x))


MODELS: dict[str, Callable[[Size], Any]] = {"gpt2": Gpt2, "llama": Llama}


def train_step(model: Any, tokens: Any) -> Any:
    """Returns the logits, and leaves the gradients of the next-token loss in the parameters."""
    model.zero_grad()
    logits = model(tokens)
    functional.cross_entropy(logits.flatten(0, 1), tokens.roll(-1, 1).flatten()).backward()
    return logits.detach()
