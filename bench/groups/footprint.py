"""Memory, and processor time when idle."""

import time
from pathlib import Path
from typing import Callable, Iterator

from .. import content, trees
from ..hosts import Box
from ..lab import Lab, warmed
from ..laptop import Word
from ..table import MB, Row, size, under, within
from .streams import checksum, drain

IDLE_SECONDS = 5
IDLE_LIMIT = 0.001
NOISE = 1.25  # allocators and tables grow in steps


def _memory(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def _peaks(box: Box) -> dict[str, int]:
    return {name: _memory(pid, "VmHWM") for name, pid in box.daemons().items()}


def _processor_time(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives on Linux


def memory(lab: Lab) -> Iterator[Row]:
    """Memory of the link and the guest, and their processor time when idle"""
    tree = lab.large_tree()
    box = warmed(lab.box(lab.host(), tree))
    box.after_commit()
    box.after_edit(lab.scaled(1000))
    daemons = box.daemons()
    time.sleep(3)  # for the work that follows a run
    before = {name: _processor_time(pid) for name, pid in daemons.items()}
    time.sleep(IDLE_SECONDS)
    for name, pid in daemons.items():
        work = f"{tree.title}: the {name}'s"
        yield under(f"{work} processor time in {IDLE_SECONDS} idle seconds",
                    _processor_time(pid) - before[name], IDLE_LIMIT)
        yield under(f"{work} memory at rest", _memory(pid, "VmRSS"), 40 * MB, size)
        yield under(f"{work} peak memory", _memory(pid, "VmHWM"), 40 * MB, size)


def flat(lab: Lab) -> Iterator[Row]:
    """Memory as a file or the output grows"""
    report = lab.root / "peak"
    measured: list[Word] = ["/usr/bin/time", "-f", "%M", "-o", report]

    def send_file(box: Box, length: int) -> None:
        name = f"{length}.bin"
        content.write_noise(box.tree.path / name, length)
        lab.laptop.run(*measured, *box.words("run", "--", "true"), cwd=box.tree.path)
        box.tree.check(box.copy, [name])
        (box.tree.path / name).unlink()

    def print_output(box: Box, length: int) -> None:
        path = box.host.sshd.home / "output"
        content.write_noise(path, length)
        box.host.sshd.give(path)
        words = [*measured, *box.words("run", "--", "cat", path)]
        drain(lab, words, box.tree.path, checksum(lab, path))

    def compare(work: str, load: Callable[[Box, int], None]) -> Iterator[Row]:
        box = warmed(lab.box(lab.host(), lab.small_tree()))
        lengths = lab.scaled(100 * MB), lab.scaled(800 * MB)
        peaks = []
        for length in lengths:
            load(box, length)
            peaks.append({"CLI": int(report.read_text()) * 1024, **_peaks(box)})
        lab.stop(box)
        for name, peak in peaks[1].items():
            yield within(f"{work} of {size(lengths[1])}: the {name}'s peak memory", peak,
                         f"for {size(lengths[0])}", peaks[0][name], NOISE, size)

    yield from compare("A file", send_file)
    yield from compare("Output", print_output)


def growth(lab: Lab) -> Iterator[Row]:
    """Memory from 50,000 to 500,000 tiny files"""
    counts = lab.scaled(50_000), lab.scaled(500_000)
    peaks = []
    for count in counts:
        tree = trees.tiny(lab.laptop, count)
        box = warmed(lab.box(lab.host(), tree, {"CRABBOX_SYNC_ALLOW_LARGE": "true"}))
        peaks.append(_peaks(box))
        lab.stop(box)
    for name, peak in peaks[1].items():
        yield within(f"{counts[1]:,} tiny files: the {name}'s peak memory", peak,
                     f"for {counts[0]:,}", peaks[0][name], 10, size)
