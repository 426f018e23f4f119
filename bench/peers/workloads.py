"""What is timed: a kernel, dense buffers of data, and the kernel's inputs as views of them."""

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parents[1]


@dataclass(frozen=True)
class Buffer:
    """Uniform random values."""

    dtype: str
    shape: tuple[int, ...]
    low: float = -2
    high: float = 2


@dataclass(frozen=True)
class Workload:
    """Outputs are row-major. `views` uses only what PyTorch's and JAX's arrays both have."""

    name: str
    source: str
    buffers: Sequence[Buffer]
    views: Callable[..., Sequence[Any]] = lambda *buffers: buffers


def _blocks(n: int, size: int) -> int:
    return max(1, (n + size // 2) // size)


def _workloads(file: str, operands: dict[str, Any]) -> dict[str, Workload]:
    """Each entry is a list of buffers, with the views after it if they are not the buffers."""
    source = (_FOLDER / file).read_text()
    return {
        name: Workload(name, source, *(entry if isinstance(entry, tuple) else [entry]))
        for name, entry in operands.items()
    }


def _extent(text: str, n: int) -> int:
    if not text.startswith("n/"):
        return int(text)
    size, *cap = map(int, text[2:].split("<"))
    return min([_blocks(n, size), *cap])


def _view(array: Any, columns: str, axes: str) -> Any:
    if columns != "-":
        array = array[..., slice(*map(int, columns.split(":")))]
    order = list(range(array.ndim))
    for place, axis in enumerate(map(int, axes.split(",")) if axes != "-" else ()):
        other = order.index(axis)
        order[place], order[other] = axis, order[place]
        array = array.swapaxes(place, other)
    return array


def _operands(rows: Iterable[list[str]], n: int) -> tuple[list[Buffer], Callable[..., Any]]:
    buffers, views = [], []
    for _, dtype, low, high, shape, columns, axes in rows:
        if shape != "same":
            extents = tuple(_extent(text, n) for text in shape.split(","))
            limit = _extent(high, n) if high.startswith("n/") else float(high)
            buffers.append(Buffer(dtype, extents, float(low), limit))
        views.append((len(buffers) - 1, columns, axes))
    return buffers, lambda *arrays: [_view(arrays[i], *view) for i, *view in views]


def _listed(file: str, n: int) -> dict[str, Workload]:
    """The functions of the file that operands.txt has inputs for."""
    names = re.findall(r"^def (\w+)", (_FOLDER / file).read_text(), re.MULTILINE)
    rows = map(str.split, (_FOLDER / "operands.txt").read_text().splitlines())
    kernels = itertools.groupby(rows, key=lambda row: row[0])
    return _workloads(file, {name: _operands(own, n) for name, own in kernels if name in names})


def standard(n: int) -> dict[str, Workload]:
    return _listed("workloads.pw", n)


def further(n: int) -> dict[str, Workload]:
    def rows_of(
        dtype: str, *inner: int, share: int = 1, low: float = -2, high: float = 2
    ) -> Buffer:
        return Buffer(dtype, (_blocks(n, share * math.prod(inner)), *inner), low, high)

    odd_rows = _blocks(n, 1021)
    channel = Buffer("float32", (64, 1, 1))
    operands = {
        "multiply_add": [Buffer("float32", (n,))] * 3,
        "stencil": (
            [Buffer("float32", (_blocks(n, 3001) + 2, 3003))],
            lambda u: (u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]),
        ),
        "geglu": (
            [Buffer("float16", (_blocks(n, 2731), 2 * 2731))],
            lambda x: (x[:, :2731], x[:, 2731:]),
        ),
        "batch_norm": [
            rows_of("float32", 64, 57, 57),
            channel,
            Buffer("float32", (64, 1, 1), 0.1, 2),
            channel,
        ],
        "narrow_bias": [rows_of("bfloat16", 24), Buffer("bfloat16", (24,))],
        "split_heads": (
            [rows_of("float16", 197, 12, 64), Buffer("float16", (12, 1, 64))],
            lambda q, bias: (q.swapaxes(1, 2), bias),
        ),
        "transpose_bytes": (
            [Buffer("uint8", (1021, odd_rows), 0, 256), Buffer("float32", (odd_rows, 1021))],
            lambda a, b: (a.T, b),
        ),
        "grey": (
            [Buffer("uint8", (_blocks(n, 1279), 1279, 3), 0, 256)],
            lambda x: (x[..., 0], x[..., 1], x[..., 2]),
        ),
        "to_pixels": (
            [rows_of("float32", 3, 299, 299)],
            lambda x: (x.swapaxes(1, 2).swapaxes(2, 3),),
        ),
        "outer_gaussian": [
            Buffer("float64", (_blocks(n, 2 * 4097), 1)),
            Buffer("float64", (4097,)),
        ],
        "rotate": [
            rows_of("complex128", 513, share=4),
            Buffer("complex128", (513,)),
            Buffer("float64", (513,)),
        ],
        "mix_bits": (
            [Buffer("int64", (n // 2 + 4,), -1e9, 1e9)] * 2,
            lambda a, b: (a[1:-2], b[3:]),
        ),
        "downsample": (
            [Buffer("int16", (2 * _blocks(n, 2 * 1918), 1918), -1000, 1000)],
            lambda x: (x[::2, ::2], x[::2, 1::2], x[1::2, ::2], x[1::2, 1::2]),
        ),
    }
    return _workloads("further.pw", operands)


def groups(n: int) -> dict[str, dict[str, Workload]]:
    return {
        "standard": standard(n),
        "further": further(n),
        "reducing": _listed("reducing.pw", n),
        "shapes": _listed("shapes.pw", n),
        "lookups": _listed("lookups.pw", n),
        "awkward": _listed("awkward.pw", n),
    }


def from_user(kernel: str, operands: Sequence[str], n: int) -> Workload:
    """Operands are written a=float32, which has `n` elements, or a=float32[8,4096]."""
    buffers = {}
    for operand in operands:
        match = re.fullmatch(r"(\w+)=(\w+)(?:\[([\d, ]+)\])?", operand)
        if not match:
            raise ValueError(f"expected an operand such as a=float32[8,4096], not '{operand}'")
        shape = tuple(map(int, match[3].split(","))) if match[3] else (n,)
        # Positive values are in the domain of most functions.
        bounds = (0.1, 2) if "float" in match[2] or "complex" in match[2] else (1, 100)
        buffers[match[1]] = Buffer(match[2], shape, *((0, 2) if match[2] == "bool" else bounds))
    source = Path(kernel).read_text() if kernel.endswith((".pw", ".py")) else kernel
    if not re.search(r"^def ", source, re.MULTILINE):
        source = f"def kernel({', '.join(buffers)}):\n    return {source}\n"
    function = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)][-1]
    names = [parameter.arg for parameter in function.args.args][: len(buffers)]
    if set(names) != set(buffers):
        raise ValueError(f"the operands must be the kernel's first inputs: {', '.join(names)}")
    return Workload(function.name, source, [buffers[name] for name in names])
