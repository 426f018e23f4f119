"""Checks and times the contenders, in the process that holds the data."""

import importlib
import math
import random
import re
import statistics
import time
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

import pwjit

from .contenders import CONTENDERS, Job, Runner, kernel_text
from .functions import UnsupportedError, as_tuple, in_torch, instantiate, to_double
from .report import Row, Setup, Timing
from .workloads import Buffer, Workload, from_user

CHECKED_ELEMENTS = 1 << 16
SHORTEST_SAMPLE = 0.01  # seconds; quicker calls are timed in batches
CAPTURED_CALLS = 64
SETTLING = 0.003  # seconds for the last contender's threads to stop spinning

# ---- Data and checks -----------------------------------------------------------------------------


def _fill(buffer: Buffer, device: str) -> Any:
    dtype = getattr(torch, buffer.dtype)
    if not (dtype.is_floating_point or dtype.is_complex):
        integers = torch.randint(int(buffer.low), int(buffer.high), buffer.shape, device=device)
        return integers.to(dtype)
    drawn = dtype if dtype.itemsize >= 4 else torch.float32
    values = torch.empty(buffer.shape, dtype=drawn, device=device)
    return values.uniform_(buffer.low, buffer.high).to(dtype)


def make_job(workload: Workload, device: str) -> Job:
    torch.manual_seed(0)
    buffers = [_fill(buffer, device) for buffer in workload.buffers]
    inputs = workload.views(*buffers)
    try:
        shape = tuple(torch.broadcast_shapes(*(x.shape for x in inputs)))
    except RuntimeError:  # One of them is a table.
        shape = ()
    samples = [torch.ones(_corner(x.shape)).to(x.dtype) for x in inputs]
    results = as_tuple(pwjit.kernel(kernel_text(workload), backend="interpreter")(*samples))
    shapes = [shape] * len(results)
    if any(y.shape != _corner(shape) for y in results):
        shapes = [tuple(y.shape) for y in _in_double(workload, [x.to("meta") for x in inputs])]
    return Job(workload, buffers, inputs, shape, shapes, [y.dtype for y in results])


def _corner(shape: Sequence[int]) -> tuple[int, ...]:
    """The smallest shape that broadcasts as this one does."""
    return tuple(min(extent, 2) for extent in shape)


def _in_double(workload: Workload, inputs: Sequence[Any]) -> tuple[Any, ...]:
    function = instantiate(workload, partial(in_torch, widen=to_double))
    return as_tuple(function(*map(_widen, inputs)))


def _widen(tensor: Any) -> Any:
    return tensor.to(to_double(tensor.dtype))


def _sample(tensor: Any, positions: Any) -> Any:
    bits = tensor.view(torch.uint8) if tensor.dtype.itemsize == 1 else tensor
    return _widen(bits.reshape(-1)[positions].cpu().view(tensor.dtype))


class Reference:
    """The kernel in float64, by eager PyTorch, at random positions and both ends of each output."""

    def __init__(self, job: Job) -> None:
        self.job = job
        inputs = [_widen(x) for x in job.inputs]
        self.largest_input = max(x.abs().max().item() for x in inputs if x.dtype != torch.bool)
        self.samples = []
        for result, shape in zip(_in_double(job.workload, inputs), job.output_shapes, strict=True):
            count = math.prod(shape)
            chosen = torch.randint(count, (CHECKED_ELEMENTS,))
            positions = torch.cat([torch.tensor([0, count - 1]), chosen]).to(result.device)
            self.samples.append((positions, _sample(result.expand(shape), positions)))

    def allowance(self, expected: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        """Wide enough for rounding after every operation and for the hardware's approximations."""
        steps = {1: 0.5, 2: 4}.get(dtype.to_real().itemsize, 128)
        scale = expected.abs().nanmean().item()
        # A sum that cancels was rounded at the size of its partial sums, which outgrow the inputs.
        if shape == self.job.shape:
            scale = min(self.largest_input, scale)
        return steps * torch.finfo(dtype).eps * (expected.abs() + scale)

    def check(self, outputs: Sequence[Any]) -> None:
        wanted = zip(self.job.output_shapes, self.job.dtypes, self.samples, strict=True)
        for got, (shape, dtype, (positions, expected)) in zip(outputs, wanted, strict=True):
            if (got.dtype, got.shape, got.is_contiguous()) != (dtype, shape, True):
                raise ValueError(f"a result is {got.dtype} {got.shape} with strides {got.stride()}")
            values = _sample(got, positions)
            right = values == expected
            if dtype.is_floating_point or dtype.is_complex:
                right |= (values - expected).abs() <= self.allowance(expected, shape, dtype)
                right |= values.isnan() & expected.isnan()
            if not right.all():
                raise ValueError(
                    f"got {values[~right][0].item()}, not {expected[~right][0].item()}"
                )


# ---- Timing --------------------------------------------------------------------------------------


def _run(runner: Runner, device: str, count: int) -> tuple[Any, float]:
    """The last results, and the seconds that each call took."""
    call = runner.call
    start = time.perf_counter()
    for _ in range(count - 1):
        call()
    results = call()
    runner.wait(results)
    if device != "cpu":
        torch.cuda.synchronize()
    return results, (time.perf_counter() - start) / count


def race(runners: dict[str, Runner], device: str, samples: int) -> dict[str, float]:
    """The contenders take turns, so that whatever else the machine does slows them alike.

    Each round has another order. Whoever follows the copy finds the least of its inputs in the
    cache, even after one call, and in a fixed order that made the same code up to a tenth slower.
    """
    batches = dict.fromkeys(runners, 1)
    for name, runner in runners.items():
        while batches[name] * _run(runner, device, batches[name])[1] < SHORTEST_SAMPLE:
            batches[name] *= 2
    times: dict[str, list[float]] = {name: [] for name in runners}
    draws = random.Random(0)
    for _ in range(samples):
        for name, runner in draws.sample(list(runners.items()), len(runners)):
            time.sleep(SETTLING)
            _run(runner, device, 1)  # pays for what the last contender left in the caches
            times[name].append(_run(runner, device, batches[name])[1])
    return {name: statistics.median(taken) for name, taken in times.items()}


def captured(runner: Runner) -> Runner:
    """Replays CAPTURED_CALLS calls, which leaves out the time that the host takes for each."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(CAPTURED_CALLS):
            runner.call()
    return Runner(graph.replay)


def _enter(name: str, job: Job, reference: Reference, device: str) -> tuple[Runner | None, Timing]:
    if not CONTENDERS[name].installed:
        return None, Timing(absence="missing")
    try:
        start = time.perf_counter()
        runner = CONTENDERS[name].prepare(job)
        results, _ = _run(runner, device, 1)
        first_call = time.perf_counter() - start
        reference.check([runner.to_torch(y) for y in as_tuple(results)])
    except UnsupportedError as error:
        return None, Timing(absence="n/a", reason=str(error))
    except Exception as error:  # Whatever a peer raises, the others still run.
        return None, Timing(absence="failed", reason=f"{type(error).__name__}: {error}"[:1000])
    return runner, Timing(first_call=first_call)


class Trial:
    """One workload, with every contender compiled and checked, ready to be timed."""

    def __init__(self, workload: Workload, size: int, setup: Setup) -> None:
        job = make_job(workload, setup.device)
        reference = Reference(job)
        # Gives the reference's GPU memory back, for JAX and for other processes.
        torch.cuda.empty_cache()
        entries = {name: _enter(name, job, reference, setup.device) for name in setup.versions}
        self.setup = setup
        self.runners = {name: runner for name, (runner, _) in entries.items() if runner}

        moved = sum(x.nbytes for x in [*job.buffers, *job.allocate()])
        source, destination = torch.ones(2, max(1, moved // 8), device=setup.device)
        self.runners["copy"] = Runner(partial(destination.copy_, source))
        timings = {name: timing for name, (_, timing) in entries.items()}
        self.row = Row(workload.name, size, setup.threads, moved, math.nan, timings)

    def run(self, samples: int) -> Row:
        runners, calls = self.runners, 1
        if self.setup.replays:
            runners, calls = {name: captured(r) for name, r in runners.items()}, CAPTURED_CALLS
        seconds = {name: t / calls for name, t in race(runners, self.setup.device, samples).items()}
        self.row.floor = seconds["copy"]
        for name, timing in self.row.timings.items():
            timing.seconds = seconds.get(name)
        return self.row


# ---- Setting up ----------------------------------------------------------------------------------


def _hardware(device: str) -> str:
    if device != "cpu":
        return str(torch.cuda.get_device_name(device))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else "unknown"


def _version(module: str) -> str:
    try:
        return str(importlib.import_module(module).__version__)
    except Exception as error:  # A peer may be installed and still fail to load.
        return "missing" if isinstance(error, ModuleNotFoundError) else f"broken: {error}"


def set_up(device: str, threads: int, chosen: Sequence[str], replays: bool) -> Setup:
    """Also gives each library its first kernel, whose cost is no workload's."""
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    setup = Setup(device, threads, _hardware(device), {}, replays)
    if device != "cpu":
        torch.cuda.set_device(torch.empty(1, device=device).device)
    for name, contender in CONTENDERS.items():
        wanted = not chosen or name.startswith("pwjit") or name.lower() in chosen
        if wanted and device.partition(":")[0] in contender.devices:
            setup.versions[name] = _version(contender.module)
    Trial(from_user("a - b", ["a=float32", "b=float32"], 1 << 16), 1 << 16, setup).run(1)
    if device == "cpu" and "Inductor" in setup.versions:
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        setup.versions["Inductor"] += f" ({pick_vec_isa() if pick_vec_isa() else 'NOT VECTORISED'})"
    return setup
