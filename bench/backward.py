"""Times a forward and a backward pass of SwiGLU and bias-GELU: pwjit, eager PyTorch and Inductor.

python bench/backward.py
python bench/backward.py --device cuda:0
python bench/backward.py --size 64 --dtypes float32       the cost of autograd itself
"""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from compare import count, environment

COLUMNS = 4096
# A kernel, which PyTorch runs as Python, and whether its second input is one row.
WORKLOADS = {"swiglu": ("silu(a) * b", False), "bias_gelu": ("gelu(a + b)", True)}


def step(function: Callable[..., Any], inputs: Sequence[Any], gradient: Any) -> tuple[Any, ...]:
    import torch

    result = function(*inputs)
    return result, *torch.autograd.grad(result, inputs, gradient)


def measure(name: str, dtype_name: str, options: argparse.Namespace) -> dict[str, float]:
    """The seconds that each contender takes, once its results are checked against float64."""
    import torch
    from peers.contenders import Runner
    from peers.measure import race

    import pwjit

    text, has_bias = WORKLOADS[name]
    dtype, shape = (
        getattr(torch, dtype_name),
        (max(options.size // COLUMNS, 1), min(options.size, COLUMNS)),
    )
    torch.manual_seed(0)
    a, b, gradient = (
        torch.randn(each, device=options.device, dtype=dtype)
        for each in (shape, shape[1:] if has_bias else shape, shape)
    )
    eager = eval(f"lambda a, b: {text}", dict(vars(torch.nn.functional)))
    torch.compiler.reset()
    functions = {
        "pwjit": pwjit.kernel(text),
        "pwjit fast": pwjit.kernel(text, math="fast"),
        "eager": eager,
        "Inductor": torch.compile(eager, fullgraph=True, dynamic=False),
    }
    expected = step(eager, [x.double().requires_grad_() for x in (a, b)], gradient.double())
    inputs = a.requires_grad_(), b.requires_grad_()
    runners = {key: Runner(partial(step, f, inputs, gradient)) for key, f in functions.items()}
    allowed = max(4 * torch.finfo(dtype).eps, 1e-5)
    for key, runner in runners.items():
        for found, right in zip(runner.call(), expected, strict=True):
            if not (error := (found - right).abs().max() / right.abs().max()) < allowed:
                raise ValueError(f"{key} is wrong on {name} in {dtype_name}, by {error:.1e}")
    del expected
    return race(runners, options.device, options.samples)


def report(options: argparse.Namespace) -> None:
    import torch

    if options.device != "cpu":
        torch.cuda.set_device(options.device)
    print(f"PyTorch {torch.__version__}, {options.device}, {options.size} elements")
    print("Milliseconds, then pwjit's speed as a multiple of each peer's")
    headings = ["pwjit", "pwjit fast", "eager", "Inductor", "x eager", "x Inductor"]
    print(" " * 20 + "".join(f"{heading:>12}" for heading in headings))
    for name in WORKLOADS:
        for dtype in options.dtypes:
            seconds = measure(name, dtype, options)
            times = "".join(f"{1000 * each:12.4f}" for each in seconds.values())
            ratios = [f"{seconds[peer] / seconds['pwjit']:12.2f}" for peer in ("eager", "Inductor")]
            print(f"{name:10}{dtype:10}{times}{''.join(ratios)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--device", default="cpu", help="cpu or cuda:N")
    add("--size", type=count, help="elements; 2^24 on a CPU and 2^27 on a GPU by default")
    floats = ["float32", "bfloat16", "float16"]
    add("--dtypes", nargs="+", default=floats[:2], choices=floats)
    add("--samples", type=count, default=7, help="how many times to take the median of")
    add("--caches", help="a folder that keeps Inductor's code from run to run")
    options = parser.parse_args()
    options.size = options.size or (2**24 if options.device == "cpu" else 2**27)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as caches, ProcessPoolExecutor(1, spawn) as process:
        threads = len(os.sched_getaffinity(0))
        os.environ.update(environment(threads, options.caches or caches, options.device))
        process.submit(report, options).result()


if __name__ == "__main__":
    main()
