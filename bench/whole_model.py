"""Times a training step and an inference of whole models: eager, under the pwjit backend and under
Inductor. It needs pwjit, PyTorch and transformers.

  python bench/whole_model.py
  python bench/whole_model.py llama gpt2 --device cuda

A first step is the first training step, with every compiler's cache empty, in a process that has
run one eager step and where only that compiler has started up, on a trivial function. Errors are
relative to eager's logits and gradients; those of a model with dropout are not compared in
training.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from compare import count, environment
from language_models import MODELS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", help=f"any of {', '.join(MODELS)}; all by default")
    add("--device", default="cpu", help="cpu or cuda")
    add("--samples", type=count, default=9, help="how many times to take the median of")
    add("--no-inductor", action="store_true", help="leave it out, since its compiles are slow")
    add("--together", action="store_true", help="compile all at once, then time one at a time")
    add("--profile", action="store_true", help="list where each compiler's time goes")
    options = parser.parse_args()
    options.models = options.models or list(MODELS)
    if not set(options.models) <= MODELS.keys():
        parser.error(f"the models are {', '.join(MODELS)}")
    return options


class Contest:
    def __init__(self, name: str, device: str) -> None:
        import torch

        torch.manual_seed(0)
        model, inputs = MODELS[name](device != "cpu")
        dtype = torch.float32 if device == "cpu" else torch.bfloat16
        self.device = device
        self.models = {"eager": model.to(device, dtype)}
        self.inputs = {
            key: x.to(device, dtype if x.is_floating_point() else None) for key, x in inputs.items()
        }
        self.has_dropout = any(getattr(module, "p", 0) for module in model.modules())
        self.training("eager")

    def enter(self, backend: str) -> float:
        """Gives the time of its first step."""
        import torch

        x = torch.ones(64, device=self.device, requires_grad=True)
        torch.compile(lambda x: x.sin(), backend=backend)(x).sum().backward()
        self.models[backend] = torch.compile(self.models["eager"], backend=backend)
        start = time.perf_counter()
        self.training(backend)[0].flatten()[0].item()
        return time.perf_counter() - start

    def training(self, who: str) -> list[Any]:
        model = self.models["eager"]
        if not model.training:
            model.train()
        model.zero_grad()
        result = self.models[who](**self.inputs)
        result.loss.backward()
        return [x.grad for x in model.parameters() if x.grad is not None]

    def inference(self, who: str) -> list[Any]:
        import torch

        if self.models["eager"].training:
            self.models["eager"].eval()
        with torch.no_grad():
            return [self.models[who](**self.inputs).logits]


def error(actual: list[Any], expected: list[Any]) -> float:
    pairs = list(zip(actual, expected, strict=True))
    squares = sum((x.float() - y.float()).square().sum() for x, y in pairs)
    return float((squares / sum(y.float().square().sum() for y in expected)) ** 0.5)


def on_a_gpu(step: Any) -> str:
    """Its peak memory, and the time that the host takes to queue its work."""
    import torch

    torch.cuda.reset_peak_memory_stats()
    seconds = min(timeit.repeat(step, torch.cuda.synchronize, number=1, repeat=5))
    return f"{torch.cuda.max_memory_allocated() / 1e9:7.2f} GB   host {seconds * 1e3:5.2f} ms"


def profile(step: Any, device: str) -> str:
    import torch

    with torch.profiler.profile() as profiler:
        step()
    key = "self_cpu_time_total" if device == "cpu" else "self_device_time_total"
    return str(profiler.key_averages().table(sort_by=key, row_limit=40, max_name_column_width=70))


def compare(options: argparse.Namespace, contest: Contest, title: str) -> None:
    from peers.contenders import Runner
    from peers.measure import race

    repeats = 1 if options.device == "cpu" else 10  # A GPU's host works ahead, as in a real loop.

    def run_for_nothing(step: Any) -> None:
        for _ in range(repeats):
            step()

    steps = {who: partial(getattr(contest, title), who) for who in contest.models}
    runners = {who: Runner(partial(run_for_nothing, step)) for who, step in steps.items()}
    seconds = race(runners, options.device, options.samples)
    for who, step in steps.items():
        line = f"  {title:<10}{who:<9}{seconds[who] / repeats * 1e3:8.2f} ms"
        line += f"{seconds['eager'] / seconds[who]:7.2f}x"
        line += on_a_gpu(step) if options.device != "cpu" else ""
        if who != "eager" and not (contest.has_dropout and title == "training"):
            line += f"   error {error(step(), steps['eager']()):.1e}"
        print(line, flush=True)
        if options.profile and who != "eager":
            print(profile(step, options.device), flush=True)


def use_caches(caches: str, device: str) -> None:
    settings = environment(len(os.sched_getaffinity(0)), tempfile.mkdtemp(dir=caches), device)
    os.environ.update(item for item in settings.items() if not item[0].startswith("MALLOC_"))


def time_first_step(options: argparse.Namespace, name: str, caches: str, backend: str) -> Contest:
    use_caches(caches, options.device)
    contest = Contest(name, options.device)
    print(f"{name}'s first step under {backend}: {contest.enter(backend):.1f} s", flush=True)
    return contest


def time_inductors_first_step(options: argparse.Namespace, name: str, caches: str) -> None:
    time_first_step(options, name, caches, "inductor")


def measure(options: argparse.Namespace, name: str, caches: str, ready: Any, turn: Any) -> None:
    try:
        contest = time_first_step(options, name, caches, "pwjit")
        if not options.no_inductor:
            contest.enter("inductor")
        for who in contest.models:
            contest.inference(who)
    finally:
        ready.wait()
    with turn:
        print(name, flush=True)
        compare(options, contest, "training")
        compare(options, contest, "inference")


def run(options: argparse.Namespace, names: list[str]) -> None:
    """Each job has a process of its own."""
    context = multiprocessing.get_context("spawn")
    rivals = [] if options.no_inductor else names
    workers = len(names + rivals) if options.together else 1
    with (
        tempfile.TemporaryDirectory() as caches,
        context.Manager() as manager,
        ProcessPoolExecutor(workers, context, max_tasks_per_child=1) as pool,
    ):
        jobs = [pool.submit(time_inductors_first_step, options, x, caches) for x in rivals]
        ready, turn = manager.Barrier(len(names)), manager.Lock()
        jobs += [pool.submit(measure, options, x, caches, ready, turn) for x in names]
        for job in jobs:
            job.result()


def main() -> None:
    options = parse_arguments()
    # This one must be set before a process starts.
    settings = environment(len(os.sched_getaffinity(0)), "", options.device)
    os.environ.update(item for item in settings.items() if item[0] == "LD_PRELOAD")
    for names in [options.models] if options.together else [[name] for name in options.models]:
        run(options, names)


if __name__ == "__main__":
    main()
