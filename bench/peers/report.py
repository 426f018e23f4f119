"""The results, as a table, as JSON and as a chart."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

OURS = ("pwjit", "pwjit fast")


@dataclass
class Setup:
    device: str
    threads: int
    hardware: str
    versions: dict[str, str]  # of each contender
    replays: bool = False  # whether calls are timed in a CUDA graph


@dataclass
class Timing:
    seconds: float | None = None
    first_call: float | None = None
    absence: str = ""  # "missing", "n/a" or "failed"
    reason: str = ""


@dataclass
class Row:
    workload: str
    size: int
    threads: int
    bytes: int
    floor: float
    timings: dict[str, Timing]

    def over_floor(self, name: str) -> float | None:
        seconds = self.timings[name].seconds
        return seconds and seconds / self.floor

    def best_peer(self) -> str | None:
        peers = {
            name: t.seconds for name, t in self.timings.items() if t.seconds and name not in OURS
        }
        return min(peers, key=peers.__getitem__, default=None)

    def speed_up(self, name: str) -> float | None:
        """Over the best peer."""
        peer, own = self.best_peer(), self.timings[name].seconds
        theirs = self.timings[peer].seconds if peer else None
        return theirs / own if theirs and own else None


def _number(value: float | None, otherwise: str = "-") -> str:
    return f"{value:.2f}" if value else otherwise


def _duration(seconds: float | None) -> str:
    if not seconds:
        return "-"
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _print_line(label: str, cells: Sequence[str]) -> None:
    print(f"{label:<16}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


def print_heading(setup: Setup) -> None:
    threads = f", threads: {setup.threads}" if setup.device == "cpu" else ""
    graph = ", replayed in a graph" if setup.replays else ""
    print(f"\n{setup.device}: {setup.hardware}{threads}{graph}")
    print(", ".join(f"{name} {version}" for name, version in setup.versions.items()))
    print("Time and GB/s are pwjit's. Under each name is its time / floor. Speed-up is the best")
    print("peer's time over pwjit's.\n")
    _print_line("workload", ["size", "time", "GB/s", *setup.versions, "speed-up", "when fast"])


def print_row(row: Row) -> None:
    seconds = row.timings["pwjit"].seconds
    cells = [str(row.size), _duration(seconds), _number(seconds and row.bytes / seconds / 1e9)]
    cells += [_number(row.over_floor(name), t.absence) for name, t in row.timings.items()]
    _print_line(row.workload, cells + [_number(row.speed_up(name)) for name in OURS])


def print_summary(rows: Sequence[Row]) -> None:
    def mean(values: Sequence[float | None]) -> str:
        """Only of a whole column, so that each mean is over the same workloads."""
        present = [value for value in values if value]
        return _number(statistics.geometric_mean(present)) if present == values else "-"

    def median_first_call(name: str) -> str:
        times = [seconds for row in rows if (seconds := row.timings[name].first_call)]
        return f"{statistics.median(times) * 1e3:.0f} ms" if times else "-"

    names = list(rows[0].timings)
    means = [mean([row.over_floor(name) for row in rows]) for name in names]
    means += [mean([row.speed_up(name) for row in rows]) for name in OURS]
    _print_line("geometric mean", ["", "", "", *means])
    _print_line("first call", ["(median)", "", "", *map(median_first_call, names)])
    for row in rows:
        for name, timing in row.timings.items():
            if timing.absence == "failed":
                print(f"{name} failed on {row.workload}: {timing.reason.splitlines()[0]}")


def write_json(path: Path, setup: Setup, rows: Sequence[Row]) -> None:
    path.write_text(json.dumps({"setup": asdict(setup), "rows": list(map(asdict, rows))}, indent=1))


def draw_chart(path: Path, setup: Setup, rows: Sequence[Row]) -> None:
    """One line for each row, with each contender's time / floor as a dot on it."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    def label(row: Row) -> str:
        size = f", {row.size:,}" if len({other.size for other in rows}) > 1 else ""
        threads = f", threads: {row.threads}" if len({other.threads for other in rows}) > 1 else ""
        return row.workload + size + threads

    figure = Figure(figsize=(9, 1.6 + 0.26 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(setup.versions, "o|s^DvP", strict=False):
        dots = [(ratio, i) for i, row in enumerate(rows) if (ratio := row.over_floor(name))]
        style = {"color": "black", "zorder": 3} if name in OURS else {"alpha": 0.75}
        if dots:
            axes.scatter(*zip(*dots, strict=True), label=name, marker=marker, **style)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(rows)), list(map(label, rows)))
    axes.set(title=setup.hardware, xlabel="time / floor (lower is better)", ylim=(len(rows), -1))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=len(setup.versions), frameon=False)
    figure.savefig(path, dpi=100)
