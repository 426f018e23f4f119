"""Times a training step and an inference of whole models: eager, under the pwjit backend and under
Inductor. It needs only pwjit and PyTorch.

  python bench/whole_model.py
  python bench/whole_model.py llama --device cuda --dtype bfloat16 --width 1024 --batch 8

A first call is the first training step, with every cache empty, in a process where only that
compiler has started up, on a trivial function. All else, such as how threads wait, is as a user
would find it.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from compare import count, environment


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="*", help="gpt2 or llama; both by default")
    add("--device", default="cpu", help="cpu or cuda")
    add("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    add("--layers", type=count, default=4)
    add("--width", type=count, default=256, help="a multiple of 64")
    add("--tokens", type=count, default=128, help="in one sequence")
    add("--batch", type=count, default=4)
    add("--samples", type=count, default=9, help="how many times to take the median of")
    add("--no-inductor", action="store_true", help="leave it out, since its compiles are slow")
    options = parser.parse_args()
    options.models = options.models or ["gpt2", "llama"]
    if not set(options.models) <= {"gpt2", "llama"} or options.width % 64:
        parser.error("the models are gpt2 and llama, and the width is a multiple of 64")
    return options


def compile_models(
    options: argparse.Namespace, name: str, backends: list[str]
) -> tuple[dict[str, Any], Any, float]:
    """The models by contender, their input, and the first backend's first call in seconds."""
    import torch
    from language_models import MODELS, Size, train_step

    torch.manual_seed(0)
    size = Size(options.layers, options.width, options.width // 64, 4096, options.tokens)
    dtype = getattr(torch, options.dtype)
    model = MODELS[name](size).to(options.device, dtype)
    tokens = torch.randint(size.vocabulary, (options.batch, size.tokens), device=options.device)
    expected = train_step(model, tokens)

    models, first_calls = {"eager": model}, []
    for backend in backends:
        x = torch.ones(64, device=options.device, requires_grad=True)
        torch.compile(lambda x: x.sin(), backend=backend)(x).sum().backward()
        models[backend] = torch.compile(model, backend=backend, fullgraph=True)
        start = time.perf_counter()
        logits = train_step(models[backend], tokens)
        error = ((logits - expected).norm() / expected.norm()).item()
        first_calls.append(time.perf_counter() - start)
        if not error < 16 * torch.finfo(dtype).eps:
            raise ValueError(f"{backend}'s logits differ from eager's by {error:.1e}")
    return models, tokens, first_calls[0]


def time_inductors_first_call(options: argparse.Namespace, name: str) -> float:
    return compile_models(options, name, ["inductor"])[2]


def measure(options: argparse.Namespace, name: str, rivals: dict[str, float]) -> None:
    """`rivals` holds the other backends' first calls."""
    import torch
    from language_models import train_step
    from peers.contenders import Runner
    from peers.measure import race

    def infer(model: Any, tokens: Any) -> Any:
        with torch.no_grad():
            return model(tokens)

    models, tokens, first_call = compile_models(options, name, ["pwjit", *rivals])
    first_calls = {"pwjit": first_call, **rivals}
    print(f"\n{name}, {options.layers} layers of width {options.width}, ", end="")
    print(f"{options.batch} x {options.tokens} tokens, {options.dtype} on {options.device}")
    for title, step in [("training", train_step), ("inference", infer)]:
        runners = {who: Runner(partial(step, each, tokens)) for who, each in models.items()}
        for runner in runners.values():
            runner.call()
        seconds = race(runners, options.device, options.samples)
        cells = (
            f"{who} {s * 1e3:.2f} ms ({seconds['eager'] / s:.2f}x)" for who, s in seconds.items()
        )
        print(f"  {title:<11}{'   '.join(cells)}")
    slowest = max(first_calls.values())
    cells = (f"{who} {s:.1f} s ({slowest / s:.1f}x)" for who, s in first_calls.items())
    print(f"  first call {'   '.join(cells)}", flush=True)


def in_new_process(function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    options = parse_arguments()
    for name in options.models:
        with tempfile.TemporaryDirectory() as caches:
            settings = environment(len(os.sched_getaffinity(0)), caches, options.device)
            tuning = ("MALLOC_", "KMP_")
            os.environ.update(item for item in settings.items() if not item[0].startswith(tuning))
            rivals = {}
            if not options.no_inductor:
                rivals["inductor"] = in_new_process(time_inductors_first_call, options, name)
            in_new_process(measure, options, name, rivals)


if __name__ == "__main__":
    main()
