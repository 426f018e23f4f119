"""One AdamW step through `foreach`, against PyTorch's fused and foreach optimizers.

    python bench/optimizer.py [--device cpu] [--device cuda]

The parameters are float32: the 148 tensors of a 12-layer GPT-2 with a vocabulary of 8,192, and
1,000 tensors of 256 elements. With clipping, PyTorch's step starts with `clip_grad_norm_`.

A figure is the median time of one `step()`, in ms, from the call until the device is idle. The
contenders take turns. Each is checked against the fused optimizer before it is timed.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

import pwjit

WIDTH, LAYERS, VOCABULARY, CONTEXT = 768, 12, 8192, 1024
MAX_NORM = 1.0

adamw = pwjit.kernel("""
    def adamw(p, g, m, v, step, lr, beta1, beta2, eps, weight_decay, scale=1):
        g = g * scale
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        size = sqrt(v) * rsqrt(1 - beta2**step) + eps
        return p * (1 - lr * weight_decay) - lr / (1 - beta1**step) * m / size, m, v
""")
sum_of_squares = pwjit.kernel("sum(g * g)")
clip_scale = pwjit.kernel("minimum(max_norm / (sqrt(sum(squares)) + 1e-6), 1)")


class AdamW(torch.optim.Optimizer):  # type: ignore[misc]
    """Like PyTorch's, it gathers each parameter's gradient and state anew at every step."""

    def __init__(self, parameters: Iterable[torch.Tensor], max_norm: float | None) -> None:
        defaults = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 1e-2}
        super().__init__(parameters, defaults)
        self.max_norm = max_norm
        self.state: dict[torch.Tensor, dict[str, Any]] = defaultdict(dict)

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step(self) -> None:
        (group,) = self.param_groups
        ps = [p for p in group["params"] if p.grad is not None]
        gs, states = [p.grad for p in ps], [self.state[p] for p in ps]
        for p, state in zip(ps, states, strict=True):
            if not state:
                state.update(m=torch.zeros_like(p), v=torch.zeros_like(p), step=0)
            state["step"] += 1
        ms, vs, steps = ([state[name] for state in states] for name in ("m", "v", "step"))
        options = {name: group[name] for name in ("lr", "beta1", "beta2", "eps", "weight_decay")}
        if self.max_norm is not None:
            squares = torch.stack(sum_of_squares.foreach(gs))
            options["scale"] = clip_scale(max_norm=self.max_norm, squares=squares)
        adamw.foreach(ps, gs, ms, vs, steps, **options, out=(ps, ms, vs))


def gpt2_shapes() -> list[tuple[int, ...]]:
    norm: list[tuple[int, ...]] = [(WIDTH,), (WIDTH,)]

    def linear(inputs: int, outputs: int) -> list[tuple[int, ...]]:
        return [(inputs * WIDTH, outputs * WIDTH), (outputs * WIDTH,)]

    layer = norm + linear(1, 3) + linear(1, 1) + norm + linear(1, 4) + linear(4, 1)
    return [(VOCABULARY, WIDTH), (CONTEXT, WIDTH), *layer * LAYERS, *norm]


def make_step(name: str, parameters: list[torch.Tensor], clips: bool) -> Callable[[], object]:
    if name == "pwjit":
        optimizer = AdamW(parameters, MAX_NORM if clips else None)
    else:
        optimizer = torch.optim.AdamW(parameters, **{name: True})

    def step() -> None:
        if clips and name != "pwjit":
            torch.nn.utils.clip_grad_norm_(parameters, MAX_NORM, foreach=True)
        optimizer.step()

    return step


def race(shapes: Sequence[tuple[int, ...]], device: str, clips: bool, samples: int) -> list[float]:
    """The milliseconds of pwjit's step, the fused one and the foreach one."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    values = [torch.randn(shape, device=device) for shape in shapes]
    gradients = [torch.randn_like(x) for x in values]
    steps, models = [], []
    for name in ("pwjit", "fused", "foreach"):
        models.append([torch.nn.Parameter(x.clone()) for x in values])
        for p, gradient in zip(models[-1], gradients, strict=True):
            p.grad = gradient.clone() if clips else gradient
        steps.append(make_step(name, models[-1], clips))
        for _ in range(2):
            steps[-1]()
    for ours, theirs in zip(models[0], models[1], strict=True):
        if not torch.allclose(ours, theirs, rtol=1e-6, atol=1e-6):
            sys.exit("optimizer: pwjit's step differs from the fused one")

    times: list[list[float]] = [[] for _ in steps]
    for _ in range(samples):
        for step, taken in zip(steps, times, strict=True):
            wait()
            start = time.perf_counter()
            step()
            wait()
            taken.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(taken) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", action="append", choices=["cpu", "cuda"], help="default: all")
    parser.add_argument("--samples", type=int, default=21)
    options = parser.parse_args()
    if options.samples < 1:
        parser.error("--samples must be at least 1")
    usable = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    if not set(options.device or ()) <= set(usable):
        parser.error("PyTorch finds no GPU")
    torch.manual_seed(0)
    print(f"{'ms':36}{'pwjit':>10}{'fused':>10}{'foreach':>10}{'speed-up':>10}")
    for device in options.device or usable:
        for model, shapes in (("GPT-2", gpt2_shapes()), ("1,000 of 256", [(256,)] * 1000)):
            for clips in (False, True):
                ours, *others = race(shapes, device, clips, options.samples)
                name = f"{device}, {model}{', with clipping' if clips else ''}"
                figures = "".join(f"{x:10.2f}" for x in (ours, *others, min(others) / ours))
                print(f"{name:36}{figures}", flush=True)


if __name__ == "__main__":
    main()
