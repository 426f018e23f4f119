"""Draws kernels, dtypes, layouts, sizes and values at random, and times each against eager PyTorch.

python bench/cliffs.py [--device cuda:0] [--count 500] [--seed 0]

Both sides run one text on the same tensors and allocate their results. The worst cases come last.
"""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from compare import count

import pwjit

OF_ANY = ["{} + {}", "{} * {}", "{} - {}", "{} * s", "where({0} != 0, {0}, {1})"]
OF_REALS = ["maximum({}, {})", "abs({})", "clamp({}, 0, 3)", "{} // s", "{} % s", "{} * ({} > 1)"]
OF_INEXACT = ["{} / {}", "{} ** s", *(f"{f}({{}})" for f in ("exp", "log", "sqrt", "tanh", "sin"))]
SPECIAL = "sigmoid erf log1p expm1 rsqrt atan tan cos lgamma digamma floor round asinh"
FORMS = {
    "integer": [*OF_ANY, *OF_REALS, "{} & {}", "{} >> 2", "{} // ({} | 1)"],
    "float": [
        *OF_ANY * 3,
        *OF_REALS,
        *OF_INEXACT,
        *(f"{f}({{}})" for f in SPECIAL.split()),
        *(f"{f}({{}}, {{}})" for f in ("atan2", "hypot", "pow", "logaddexp", "fmod")),
    ],
    "complex": [*OF_ANY, *OF_INEXACT],
}
DTYPES = {
    "integer": [torch.uint8, torch.int16, torch.int32, torch.int64],
    "float": [torch.float32, torch.float32, torch.bfloat16, torch.float16, torch.float64],
    "complex": [torch.complex64, torch.complex128],
}

Shape = tuple[int, ...]
Draw = Callable[[Shape], Any]
LAYOUTS: dict[str, Callable[[Draw, Shape], Any]] = {
    "dense": lambda draw, s: draw(s),
    "reversed": lambda draw, s: draw(s[::-1]).permute(2, 1, 0),
    "swapped": lambda draw, s: draw((s[0], s[2], s[1])).mT,
    "sliced": lambda draw, s: draw((*s[:2], s[2] + 3))[..., 1:-2],
    "stepped": lambda draw, s: draw((*s[:2], 2 * s[2]))[..., ::2],
    "row": lambda draw, s: draw(s[2:]),
    "column": lambda draw, s: draw((*s[:2], 1)),
    "channel": lambda draw, s: draw((s[1], 1)),
}
WHOLE_LAYOUTS = 5

# Each changes normal draws.
VALUES: dict[str, Callable[[Any], Any]] = {
    "normal": lambda x: x,
    "positive": lambda x: x.abs() + 0.01,
    "wide": lambda x: x * 1000,
    "small": lambda x: x / 1000,
    "sparse": lambda x: x.relu(),
    "missing": lambda x: x.masked_fill(x > 1.5, math.nan),
    "masked": lambda x: x.masked_fill(x < 0, -math.inf),
}


@dataclass
class Case:
    text: str
    inputs: dict[str, Any]
    description: str


def draw_text(chance: random.Random, kind: str, depth: int) -> str:
    if not depth:
        return chance.choice("aabc")
    inner = draw_text(chance, kind, depth - 1)
    parts = [f"({inner})" if depth > 1 else inner, draw_text(chance, kind, 0)]
    form = chance.choice(FORMS[kind])
    return form.format(*(chance.sample(parts, 2) if form.count("{") > 1 else parts))


def draw_case(seed: int, device: str) -> Case:
    chance = random.Random(seed)
    torch.manual_seed(seed)
    kind = chance.choices(list(FORMS), [3, 12, 1])[0]
    dtype, values = chance.choice(DTYPES[kind]), chance.choice(["normal"] * 3 + list(VALUES))
    size = 2 ** (chance.uniform(12, 21) if device == "cpu" else chance.uniform(16, 26))
    columns = chance.choice([2, 3, 4, 7, 16, 50, 64, 224, 1000, 1024, 4096])
    middle = chance.choice([1, 3, 8, 33, 64, 256])
    shape = max(1, round(size / columns / middle)), middle, columns

    def draw(shape: Shape) -> Any:
        if kind == "integer":
            return torch.randint(2**60 if values == "wide" else 100, shape, device=device).to(dtype)
        parts = [VALUES[values](torch.randn(shape, device=device)) for _ in range(2)]
        return (torch.complex(*parts) if kind == "complex" else parts[0]).to(dtype)

    text = draw_text(chance, kind, chance.randint(1, 3))
    used = compile(text, "<case>", "eval").co_names
    names = [name for name in "abc" if name in used]
    layouts = [
        chance.choice(["dense"] * 4 + list(LAYOUTS)[: None if i else WHOLE_LAYOUTS])
        for i in range(len(names))
    ]
    inputs = {n: LAYOUTS[layout](draw, shape) for n, layout in zip(names, layouts, strict=True)}
    if "s" in used:
        inputs["s"] = chance.choice([2, 3, 7] if kind == "integer" else [2, 3, 0.5, 1.7])
    about = [str(dtype).removeprefix("torch."), shape, *layouts, values, inputs.get("s", "")]
    return Case(text, inputs, " ".join(map(str, about)))


def time_ratio(case: Case, device: str, samples: int) -> float:
    """Of the quickest turns that each side takes."""
    ours = partial(pwjit.kernel(case.text), **case.inputs)
    theirs = partial(eval, compile(case.text, "<case>", "eval"), dict(vars(torch)), case.inputs)

    def seconds(call: Callable[[], Any], repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        if device != "cpu":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start

    ours(), theirs()
    repeats = math.ceil(1e-3 / seconds(theirs, 1))
    turns = [(seconds(ours, repeats), seconds(theirs, repeats)) for _ in range(samples)]
    return min(turn[0] for turn in turns) / min(turn[1] for turn in turns)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--device", default="cpu", help="cpu or cuda:N")
    add("--count", type=count, default=500, help="how many cases to draw")
    add("--seed", type=int, default=0, help="of the first case")
    add("--samples", type=count, default=5, help="how many turns each side takes")
    add("--threads", type=count, default=1, help="for both sides")
    add("--worst", type=count, default=20, help="how many cases to print")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    found = []
    for seed in range(options.seed, options.seed + options.count):
        case = draw_case(seed, options.device)
        ratio = time_ratio(case, options.device, options.samples)
        found.append((ratio, f"{seed:6}  {case.text}: {case.description}"))
    print(f"pwjit's time over PyTorch {torch.__version__}'s on {options.device}, seed, and case")
    for ratio, line in sorted(found)[-options.worst :]:
        print(f"{ratio:6.2f}{line}")
    ratios = [ratio for ratio, _ in found]
    slow = sum(ratio > 1.25 for ratio in ratios)
    print(
        f"geometric mean {statistics.geometric_mean(ratios):.2f}; {slow} of {len(ratios)} over 1.25"
    )


if __name__ == "__main__":
    main()
