"""What ran as kernels and what was left to PyTorch, kept for `report`."""

import re
from collections import Counter, deque
from typing import NamedTuple

_GRAPHS_KEPT = 256


class GraphRecord(NamedTuple):
    title: str
    fused: Counter[str]  # how often each group occurs, by its shape and ops
    left: Counter[tuple[str, str]]  # the same for each op, and why it was left
    traffic: Counter[tuple[str, str]]  # the bytes that each of those reads and writes


graphs: deque[GraphRecord] = deque(maxlen=_GRAPHS_KEPT)
eager_calls: Counter[tuple[str, str]] = Counter()  # by op and why it was left; "" if it was not


def report(*, clear: bool = False) -> str:
    """What ran as kernels, what was left to PyTorch and why, as text for people.

    It covers the latest graphs that the backend compiled, and the calls made under `enable`.
    With `clear`, the next report starts from here.
    """
    lines = []
    for graph in list(graphs):
        lines.append(f"{graph.title}: {graph.fused.total()} kernels")
        lines += [f"  fused {count:5} x {group}" for group, count in graph.fused.items()]
        lines += _left(graph.left, graph.traffic)
    if calls := eager_calls.copy():
        ran = {op: count for (op, reason), count in calls.items() if not reason}
        lines.append(f"eager ops: {sum(ran.values())} kernels")
        lines += [f"  ran   {count:5} x {op}" for op, count in sorted(ran.items())]
        lines += _left(calls, Counter())
    if clear:
        graphs.clear()
        eager_calls.clear()
    return "\n".join(lines)


def _left(counts: Counter[tuple[str, str]], traffic: Counter[tuple[str, str]]) -> list[str]:
    """Those that move the most bytes come first."""
    lines = []
    for op, reason in sorted(counts, key=lambda key: (-traffic[key], *key[::-1])):
        size = f" ({traffic[op, reason] / 1e6:.3f} MB)" if traffic else ""
        lines += [f"  left  {counts[op, reason]:5} x {op}: {reason}{size}"] if reason else []
    return lines


def without_figures(error: Exception) -> str:
    """An error as a reason, less the shapes that would make each one an entry of its own."""
    return re.sub(r"\(-?\d*(, ?-?\d*)*\)|\[[-\d, ]*\]", "(...)", str(error).partition("\n")[0])
