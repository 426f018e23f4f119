"""Kernels inside `jax.jit`, against XLA's own code for the same function, on JAX's default device.

    python bench/xla.py [--elements 16777216] [--dtype float32] [--samples 11]

The arrays have rows of 4,096. A figure is the median time of one call of the jitted function, in
ms, from several calls that are queued together until the last is done. The contenders take turns,
and their results are compared before they are timed. "backward" is the gradient of every input.
`malloc` is told to keep its memory, or on a CPU page faults would be most of what is timed.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

import pwjit

ROW = 4096
SAMPLE_SECONDS = 0.02
MALLOC_SETTINGS = {-8: 1, -4: 0, -1: 2**31 - 1}  # M_ARENA_MAX, M_MMAP_MAX and M_TRIM_THRESHOLD

Function = Callable[..., Any]


def in_float32(function: Function) -> Function:
    """As a kernel computes narrow floats."""
    return lambda *xs: function(*(x.astype("float32") for x in xs)).astype(xs[0].dtype)


def rms_norm(x: Any, w: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * w


# The kernel, the same in JAX, and whether each input is a matrix or one row.
WORKLOADS: dict[str, tuple[str, Function, str]] = {
    "swiglu": ("silu(a) * b", lambda a, b: jax.nn.silu(a) * b, "mm"),
    "bias_gelu": ("gelu(x + b, 'tanh')", lambda x, b: jax.nn.gelu(x + b), "mr"),
    "rms_norm": ("x * rsqrt(mean(x * x, -1, keepdim=True) + 1e-6) * w", rms_norm, "mr"),
    "softmax": ("softmax(x, -1)", jax.nn.softmax, "m"),
}


def backward(function: Function) -> Function:
    return lambda gradient, *inputs: jax.vjp(function, *inputs)[1](gradient)


def contests(rows: int, dtype: str) -> Iterator[tuple[str, Function, Function, list[Any]]]:
    matrices = [jax.random.normal(jax.random.key(i), (rows, ROW), dtype) for i in range(3)]
    for name, (text, plain, kinds) in WORKLOADS.items():
        ours, theirs = pwjit.kernel(text), in_float32(plain)
        inputs = [x if kind == "m" else x[0] for kind, x in zip(kinds, matrices, strict=False)]
        yield name, ours, theirs, inputs
        yield f"{name} backward", backward(ours), backward(theirs), [matrices[-1], *inputs]


def seconds_per_call(function: Function, inputs: list[Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls - 1):
        function(*inputs)
    jax.block_until_ready(function(*inputs))
    return (time.perf_counter() - start) / calls


@jax.jit  # type: ignore[untyped-decorator]
def difference(a: Any, b: Any) -> Any:
    return abs(a.astype("float32") - b).max() / abs(b.astype("float32")).max()


def measure(functions: list[Function], inputs: list[Any], samples: int) -> list[float]:
    results = [jax.tree.leaves(function(*inputs)) for function in functions]
    for ours, theirs in zip(*results, strict=True):
        if not difference(ours, theirs) <= max(2 * float(jnp.finfo(ours.dtype).eps), 1e-5):
            raise SystemExit("the results differ")
    del results
    is_cpu = jax.default_backend() == "cpu"  # where each queued call would hold its own results
    calls = 1 if is_cpu else max(1, int(SAMPLE_SECONDS / seconds_per_call(functions[0], inputs, 5)))
    times = [[seconds_per_call(each, inputs, calls) for each in functions] for _ in range(samples)]
    return [1e3 * statistics.median(each) for each in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--elements", type=int, default=2**24)
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--samples", type=int, default=11)
    options = parser.parse_args()
    for setting in MALLOC_SETTINGS.items():
        ctypes.CDLL(None).mallopt(*setting)
    rows = max(options.elements // ROW, 1)
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, {options.dtype}[{rows}, {ROW}]")
    print("\n| function | pwjit | XLA | speed-up |\n|---|--:|--:|--:|")
    for name, ours, theirs, inputs in contests(rows, options.dtype):
        a, b = measure([jax.jit(ours), jax.jit(theirs)], inputs, options.samples)
        print(f"| {name} | {a:.3f} | {b:.3f} | {b / a:.2f} |", flush=True)


if __name__ == "__main__":
    main()
