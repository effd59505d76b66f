"""Rows of the result, one constructor for each kind of target."""

from dataclasses import dataclass
from typing import Callable, Optional

KB = 1000
MB = 1000 * KB

Unit = Callable[[float], str]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if abs(seconds) < 1 else f"{seconds:.2f} s"


def size(count: float) -> str:
    if count < KB:
        return f"{count:.0f} B"
    return f"{count / KB:.1f} KB" if count < MB else f"{count / MB:.1f} MB"


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    met: Optional[bool] = None  # None where there is no target


def faster(work: str, ours: float, name: str, baseline: float, factor: Optional[float]) -> Row:
    """Ours must have `factor` times the speed of the baseline called `name`."""
    cells = (work, duration(ours), f"{name}: {duration(baseline)}", f"{baseline / ours:.2f}x speed")
    if factor is None:
        return Row(*cells)
    return Row(*cells, f"at least {factor:g}x", baseline / ours >= factor)


def within(
    work: str, ours: float, name: str, baseline: float, factor: float, unit: Unit = duration
) -> Row:
    """Ours may cost `factor` times as much as the baseline."""
    return Row(work, unit(ours), f"{name}: {unit(baseline)}", f"{ours / baseline:.3g}x cost",
               f"at most {factor:g}x", ours / baseline <= factor)


def under(work: str, ours: float, limit: float, unit: Unit = duration, beside: str = "") -> Row:
    return Row(work, unit(ours), beside, "", f"under {unit(limit)}", ours < limit)


def markdown(rows: list[Row]) -> str:
    verdicts = {True: "met", False: "MISSED", None: ""}
    lines = [["Work", "Ours", "Baseline", "Ratio", "Target", "Result"]]
    lines += [[r.work, r.ours, r.baseline, r.ratio, r.target, verdicts[r.met]] for r in rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
