"""What one group of measurements works with. Closing it leaves nothing behind."""

import os
import statistics
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, TypeVar

from tests.hosts import processes

from . import trees
from .hosts import Box, Copier, Host
from .laptop import Failure, Laptop, Variables
from .table import Row, duration
from .trees import Tree

ROUND_TRIP = 0.040
SPARE_TRIPS = 0.25  # the relay's sleeps run over, and idle processors are slow to wake

# Many at once, because on a disk mounted with `discard` each file waits for the device.
REMOVE = """
    for depth in 6 4; do
        find "$1" -mindepth $depth -maxdepth $depth -print0 | xargs -0 -P 32 -n 16 rm -rf
    done
    rm -rf "$1"
"""

Trial = Callable[[], float]  # prepares, times one command, checks its work
AnyCopier = TypeVar("AnyCopier", bound=Copier)


@dataclass(frozen=True)
class Options:
    program: Path
    scale: float
    repeats: Optional[int]
    directory: Path


class Lab:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.root = Path(tempfile.mkdtemp(prefix="cbx-bench-", dir=options.directory))
        self.root.chmod(0o755)  # for the box's user
        self.laptop = Laptop(self.root)
        self._names = 0
        self._cleanup = ExitStack()
        self._cleanup.callback(self._remove)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def scaled(self, amount: int) -> int:
        return round(amount * self.options.scale)

    def small_tree(self) -> Tree:
        return trees.generated(self.laptop, 200)

    def large_tree(self) -> Tree:
        return trees.generated(self.laptop, self.scaled(50_000))

    def host(self, relayed: bool = False) -> Host:
        host = Host(self.laptop, self._name("host"), relayed)
        self._cleanup.callback(host.close)
        host.open_master()
        return host

    def box(self, host: Host, tree: Tree, env: Variables = None) -> Box:
        program = self.options.program
        box = Box(host, tree, program, Box.lease(host, program, self._name("box")), env)
        self._cleanup.callback(self.stop, box)
        return box

    def stop(self, box: Box) -> None:
        with suppress(Failure):  # whatever is left is killed at the end
            self.laptop.run(*box.words("stop"))

    def race(self, repeats: int, *trials: Trial) -> list[float]:
        """The median of each trial. They take turns, and each round another one is first."""
        os.sync()  # or the first ones pay for writing out the preparations
        times: list[list[float]] = [[] for _ in trials]
        for turn in range(self.options.repeats or repeats):
            for place in range(len(trials)):
                index = (turn + place) % len(trials)
                times[index].append(trials[index]())
        return [statistics.median(each) for each in times]

    def round_trips(self, work: str, host: Host, trial: Trial, limit: int) -> Row:
        """Counts them by how much longer the trial takes when the host is far away."""
        near, far = self.race(9, trial, far_away(host, trial))
        trips = (far - near) / ROUND_TRIP
        plausible = trips > 0.5  # no run takes less than one
        return Row(f"{work}, {ROUND_TRIP * 1000:.0f} ms away", duration(far),
                   f"no delay: {duration(near)}",
                   f"{trips:.2f} round trips" if plausible else "too noisy to tell",
                   f"at most {limit}", plausible and trips <= limit + SPARE_TRIPS)

    def _name(self, kind: str) -> str:
        self._names += 1
        return f"{kind}{self._names}"

    def _remove(self) -> None:
        os.chdir("/")
        while pids := processes.at_home_in(self.root):
            processes.kill(pids)
        # In a session of its own, so that it finishes after Ctrl-C too.
        subprocess.Popen(["sh", "-c", REMOVE, "sh", self.root], start_new_session=True).wait()


def warmed(copier: AnyCopier) -> AnyCopier:
    copier.warm_up()
    return copier


def far_away(host: Host, trial: Trial) -> Trial:
    def delayed() -> float:
        host.relay.round_trip = ROUND_TRIP
        try:
            return trial()
        finally:
            host.relay.round_trip = 0

    return delayed
