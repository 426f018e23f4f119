"""The cost of one small call: `a + b` on 64 float32 elements, through pwjit and eagerly.

    python bench/call_cost.py [build/bin/bench_call_cost]

`k` is made from text, and `capturing` is a decorated function that reads a global constant.
It measures each array library that is installed, and with the program's path also calls from C.
A figure is the median of many short rounds, in which pwjit and the eager operation take turns. On a
GPU it is the time to queue the work.
"""

import argparse
import importlib.util
import shutil
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import pwjit

CALLS_A_ROUND = 500  # few enough that a GPU's queue of launches never fills
VALUES = np.arange(64, dtype=np.float32)
SCALE = 1.0


@pwjit.kernel
def capturing(a: float, b: float) -> float:
    """Each call checks that SCALE, and the function itself, have not changed."""
    return a + SCALE * b


class Library(NamedTuple):
    name: str
    convert: Callable[[Any], Any]
    wait: Callable[[], object] = lambda: None
    rounds: int = 101


def installed(name: str) -> Any:
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def libraries() -> Iterator[Library]:
    has_gpu = "cuda:0" in pwjit.devices()
    yield Library("NumPy", np.array)
    if torch := installed("torch"):
        yield Library("PyTorch, CPU", torch.tensor)
        if has_gpu and torch.cuda.is_available():
            yield Library("PyTorch, GPU", lambda x: torch.tensor(x).cuda(), torch.cuda.synchronize)
    if has_gpu and (cupy := installed("cupy")):
        yield Library("CuPy", cupy.array, cupy.cuda.runtime.deviceSynchronize)
    if jax := installed("jax"):
        yield Library(f"JAX, {jax.default_backend().upper()}", jax.numpy.array, rounds=5)


def race(library: Library, statements: list[str]) -> list[float]:
    """The microseconds that each statement takes."""
    a, b = library.convert(VALUES), library.convert(VALUES)
    names = {"pwjit": pwjit, "k": pwjit.kernel("a + b"), "capturing": capturing, "a": a, "b": b}
    for statement in statements:
        if eval(statement, names).tolist() != (2 * VALUES).tolist():
            sys.exit(f"call_cost: {statement} is wrong on {library.name}")
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(library.rounds):
        for timer, taken in zip(timers, times, strict=True):
            taken.append(timer.timeit(CALLS_A_ROUND) / CALLS_A_ROUND * 1e6)
            library.wait()
    return [statistics.median(taken) for taken in times]


def report_c(program: str, numpy_call: float) -> None:
    lines = subprocess.check_output([program], text=True).splitlines()
    times = {name: float(time) / 1000 for name, time in (line.split(":") for line in lines)}
    print(f"\n{'from C':16}{'us':>8}")
    for name, time in times.items():
        if name.startswith("cpu"):
            print(f"{name:16}{time:8.3f}   {time / numpy_call:.3f} of NumPy's a + b")
        else:
            print(f"{name:16}{time:8.3f}   {time - times['cuda bare']:+.3f} over the bare launch")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", nargs="?", help="the path of bench_call_cost")
    options = parser.parse_args()
    if options.program and not shutil.which(options.program):
        parser.error(f"{options.program} is not a program; build the target bench_call_cost")
    return options


def main() -> None:
    options = parse_arguments()
    statements = ["a + b", "k(a, b)", "capturing(a, b)", "pwjit.evaluate('a + b')"]
    headings = ["a + b", "k(a, b)", "ratio", "capturing", "ratio", "evaluate"]
    print(f"{'us':16}" + "".join(f"{heading:>10}" for heading in headings))
    eager_times = {}
    for library in libraries():
        eager, text, decorated, evaluated = race(library, statements)
        figures = [eager, text, text / eager, decorated, decorated / eager, evaluated]
        print(f"{library.name:16}" + "".join(f"{figure:10.2f}" for figure in figures))
        eager_times[library.name] = eager
    if options.program:
        report_c(options.program, eager_times["NumPy"])


if __name__ == "__main__":
    main()
