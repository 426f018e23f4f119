"""Times pwjit beside its peers: eager PyTorch, Inductor and JAX; NumPy, numexpr and Numba on a
CPU; FlagGems and CuPy on a GPU. It needs pwjit and PyTorch, and shows any other as missing.

  python bench/compare.py                                     the sixteen standard workloads
  python bench/compare.py further --device cuda:0             the further ones
  python bench/compare.py reducing shapes --jobs 4            reductions, compiled four at a time
  python bench/compare.py layer_norm --peers none             pwjit against the floor alone
  python bench/compare.py multiply_add --sizes 1,2^10,2^20 --threads 1,2
  python bench/compare.py gelu_gate --device cuda:0 --graph --sizes 2^12,2^16,2^20
  python bench/compare.py --kernel 'a * exp(b)' a=float16[4096,4096] b=float16[4096]
"""

import argparse
import importlib.util
import itertools
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from peers import report, workloads

if TYPE_CHECKING:
    from peers.measure import Trial

PEERS = ["eager", "inductor", "jax", "numpy", "numexpr", "numba", "flaggems", "cupy"]

# In a worker process, what it has prepared and not yet timed.
_prepared: list["Trial"] = []


def count(text: str) -> int:
    number: int = 2 ** int(text[2:]) if text.startswith("2^") else int(text)
    if number < 1:
        raise ValueError(text)
    return number


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def choose(options: argparse.Namespace, size: int) -> list[workloads.Workload]:
    if options.kernel:
        return [workloads.from_user(options.kernel, options.names, size)]
    groups = workloads.groups(size)
    known = {name: workload for group in groups.values() for name, workload in group.items()}
    names = [name for word in options.names or ["standard"] for name in groups.get(word, [word])]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"no workload '{unknown[0]}'; there are {', '.join([*groups, *known])}")
    return [known[name] for name in names]


def parse_arguments() -> argparse.Namespace:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", help="workloads or groups of them; with --kernel, its operands")
    add("--kernel", help="your own, as text or a file. The peers run it as Python")
    add("--device", default="cpu", help="cpu or cuda:N")
    add("--sizes", type=counts, help="elements; 2^24 on a CPU and 2^27 on a GPU by default")
    add("--threads", type=counts, default=[cpus], help="how many CPUs to run on; all by default")
    add("--peers", nargs="+", default=[], choices=[*PEERS, "none"], help="only these")
    add("--graph", action="store_true", help="time a CUDA graph's replays, beside PyTorch alone")
    add("--jobs", type=count, default=1, help="workloads to compile at once; slows first calls")
    add("--samples", type=count, default=7, help="how many times to take the median of")
    add("--json", type=Path, help="where to write every figure, and why a peer is absent")
    add("--chart", type=Path, help="where to draw a .png or .svg; needs matplotlib")
    options = parser.parse_intermixed_args()
    options.sizes = options.sizes or [2**24 if options.device == "cpu" else 2**27]
    if options.graph:
        options.peers = options.peers or ["eager", "inductor"]
        if options.device == "cpu" or set(options.peers) - {"eager", "inductor", "none"}:
            parser.error("--graph needs a GPU, and can capture only eager and inductor")
    if max(options.threads) > cpus:
        parser.error(f"--threads: there are only {cpus} CPUs")
    for module in ["pwjit", "torch", *(["matplotlib"] if options.chart else [])]:
        if not importlib.util.find_spec(module):
            parser.error(f"the package {module} is not installed")
    try:
        options.workload_count = len(choose(options, 1))
    except (ValueError, SyntaxError, OSError) as error:
        parser.error(str(error))
    return options


def environment(threads: int, caches: str, device: str) -> dict[str, str]:
    """What must be set before a library is loaded."""
    settings = {
        f"{name}_NUM_THREADS": str(threads) for name in ["PWJIT", "OMP", "MKL", "NUMBA", "NUMEXPR"]
    }
    settings |= {
        f"{name}_CACHE_DIR": f"{caches}/{name}"
        for name in ["TORCHINDUCTOR", "TRITON", "CUPY", "FLAGGEMS"]
    }
    settings |= {
        "PWJIT_CACHE_DIR": "",
        "CUDA_CACHE_DISABLE": "1",
        # Otherwise page faults are what gets timed.
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**40),
        # Otherwise PyTorch's threads spin through the next contender's turn.
        "KMP_BLOCKTIME": "1",
        "JAX_ENABLE_X64": "1",
        "JAX_PLATFORMS": device.partition(":")[0],
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    # Without this, conda's PyTorch silently compiles scalar code.
    if (sleef := Path(sys.base_prefix, "lib/libsleef.so")).exists():
        settings["LD_PRELOAD"] = str(sleef)
    return settings


def set_up(options: argparse.Namespace, threads: int) -> report.Setup:
    # JAX has no setting for its threads, but follows the affinity.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    from peers import measure

    return measure.set_up(options.device, threads, options.peers, options.graph)


def prepare(options: argparse.Namespace, setup: report.Setup, index: int, size: int) -> None:
    from peers import measure

    _prepared.append(measure.Trial(choose(options, size)[index], size, setup))


def time_prepared(samples: int) -> report.Row:
    return _prepared.pop().run(samples)


def run_on_threads(
    options: argparse.Namespace, threads: int
) -> Iterator[tuple[report.Setup, report.Row]]:
    """A workload's contenders share one new process, whose caches start empty.

    With several jobs, the processes each compile a workload at once. They are then timed one by one
    while the rest are idle.
    """
    cases = list(itertools.product(range(options.workload_count), options.sizes))
    print("Loading the libraries and warming up their compilers...", flush=True)
    if options.jobs > 1:  # Otherwise each process starts a compiler process for every CPU.
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with ExitStack() as stack:
        workers, starting = [], []
        for _ in cases[: options.jobs]:
            caches = stack.enter_context(tempfile.TemporaryDirectory())
            os.environ.update(environment(threads, caches, options.device))
            worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            workers.append(stack.enter_context(worker))
            starting.append(worker.submit(set_up, options, threads))
        setup, *_ = [future.result() for future in starting]
        report.print_heading(setup)
        for first in range(0, len(cases), len(workers)):
            batch = list(zip(workers, cases[first:], strict=False))
            for future in [worker.submit(prepare, options, setup, *case) for worker, case in batch]:
                future.result()
            for worker, _case in batch:
                yield setup, worker.submit(time_prepared, options.samples).result()


def main() -> int:
    options = parse_arguments()
    rows: list[report.Row] = []
    for threads in options.threads:
        for setup, row in run_on_threads(options, threads):
            rows.append(row)
            report.print_row(row)
            if options.json:
                report.write_json(options.json, setup, rows)
        report.print_summary([row for row in rows if row.threads == threads])
    if options.chart:
        report.draw_chart(options.chart, setup, rows)
    return any(row.timings[name].absence for row in rows for name in report.OURS)


if __name__ == "__main__":
    sys.exit(main())
