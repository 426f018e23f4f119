"""Times each function of the library, alone and in precise mode, against eager PyTorch's.

python bench/each_function.py [--device cuda:0] [--errors] [FUNCTION...]

With --errors it also prints both libraries' worst errors on the same draws, in ULP, against
pwjit's result in 64 bits. For a 64-bit dtype that leaves only eager's distance from pwjit.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from compare import count
from peers.contenders import Runner
from peers.measure import race

import pwjit

DTYPES = torch.float32, torch.float64, torch.complex64, torch.complex128
# Normal draws, or else the first of these that lies within a function's domain.
DOMAINS: list[Callable[[Any], Any]] = [lambda x: x, abs, torch.sigmoid, lambda x: abs(x) + 1]


def in_torch(name: str) -> Any:
    if name == "kl_div":  # ours is SciPy's, and PyTorch's is another function
        return None
    modules = torch.special, torch, torch.nn.functional
    return next((getattr(module, name) for module in modules if hasattr(module, name)), None)


def contenders(name: str, draws: list[Any]) -> dict[str, Runner] | None:
    """None unless both libraries take one or two such tensors, and PyTorch computes something."""
    for arity in (1, 2):
        for domain in DOMAINS:
            inputs = [domain(x) for x in draws[:arity]]
            try:
                expected = in_torch(name)(*inputs)
                kernel = pwjit.kernel(f"{name}({', '.join('ab'[:arity])})")
                kernel(*inputs)
            except (TypeError, RuntimeError, pwjit.Error):
                break
            if not torch.is_tensor(expected) or expected.shape != inputs[0].shape:
                return None
            if expected.untyped_storage().data_ptr() == inputs[0].data_ptr():  # a view
                return None
            if expected.isnan().float().mean() < 0.1:
                functions = {"pwjit": kernel, "eager": in_torch(name)}
                return {key: Runner(partial(f, *inputs)) for key, f in functions.items()}
    return None


def worst_errors(runners: dict[str, Runner]) -> dict[str, float]:
    """Over the finite results. Complex ones are measured by their moduli."""
    ours: Any = runners["pwjit"].call
    exact = ours.func(*(x.to(torch.promote_types(x.dtype, torch.float64)) for x in ours.args))
    errors = {}
    for name, runner in runners.items():
        result = runner.call()
        if not (result.is_floating_point() or result.is_complex()):
            return {}
        limits = torch.finfo(result.dtype)
        unit = exact.abs().clamp(min=limits.tiny).log2().floor().exp2() * limits.eps
        errors[name] = ((result - exact).abs() / unit).nan_to_num(0, 0).max().item()
    return errors


def speedups(options: argparse.Namespace) -> Iterator[float]:
    for dtype in DTYPES:
        draws = [torch.randn(options.size, dtype=dtype, device=options.device) for _ in range(2)]
        for name in options.functions or pwjit.ops():
            if in_torch(name) and (runners := contenders(name, draws)):
                seconds = race(runners, options.device, options.samples)
                speedup = seconds["eager"] / seconds["pwjit"]
                line = f"{name:34}{str(dtype).removeprefix('torch.'):12}{speedup:7.2f}"
                errors = worst_errors(runners) if options.errors else {}
                print(line, *(f"  {key} {ulps:.3g}" for key, ulps in errors.items()), flush=True)
                yield speedup


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("functions", nargs="*", help="by default, all that PyTorch has too")
    add("--device", default="cpu", help="cpu or cuda:N")
    add("--size", type=count, help="elements; 2^16 on a CPU and 2^24 on a GPU by default")
    add("--samples", type=count, default=3, help="how many times to take the median of")
    add("--errors", action="store_true", help="also print both libraries' worst errors")
    options = parser.parse_args()
    options.size = options.size or (2**16 if options.device == "cpu" else 2**24)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    pwjit.set_num_threads(1)
    print(f"pwjit's speed as a multiple of PyTorch {torch.__version__}'s, on {options.device}")
    found = list(speedups(options))
    if not found:
        parser.error("PyTorch has none of these functions")
    limit = 0.9 if options.device == "cpu" else 0.8
    losses = f"{sum(speedup < limit for speedup in found)} of {len(found)} under {limit}"
    print(f"geometric mean {statistics.geometric_mean(found):.2f}; {losses}")


if __name__ == "__main__":
    main()
