"""The commands around a run."""

import sqlite3
import time
from contextlib import closing
from functools import partial
from typing import Iterator

from ..lab import ROUND_TRIP, Lab, far_away, warmed
from ..laptop import Background, require
from ..table import Row, under

QUIET = 0.3  # seconds after which a watch has finished its run


def watch(lab: Lab) -> Iterator[Row]:
    """From saving a file to the first output of `watch`"""
    host, tree = lab.host(relayed=True), lab.large_tree()
    burst = tree.make_branch("topic", lab.scaled(1000))
    box = warmed(lab.box(host, tree))
    (name,) = tree.sample(1)

    def save(watcher: Background) -> float:
        _count_lines(watcher, QUIET)
        started = time.perf_counter()
        tree.edit()
        line = watcher.line()
        seconds = time.perf_counter() - started
        require((tree.path / name).read_text().endswith(line), "watch ran without the edit")
        return seconds

    words = box.words("watch", "--", "tail", "-n1", name)
    with lab.laptop.start(*words, cwd=tree.path) as watcher:
        watcher.line()
        near, far = lab.race(7, partial(save, watcher), far_away(host, partial(save, watcher)))
        work = f"{tree.title}, `watch`"
        yield under(f"{work}: save to output", near, 0.1)
        yield under(f"{work}: save to output, {ROUND_TRIP * 1000:.0f} ms away", far,
                    0.1 + ROUND_TRIP)

        _count_lines(watcher, QUIET)
        tree.git("switch", "-q", "--discard-changes", "topic")
        watcher.line()
        runs = 1 + _count_lines(watcher, 2)
        tree.check(box.copy, burst)
        yield Row(f"{work}: a branch switch of {len(burst):,} files", f"runs: {runs}",
                  target="one run", met=runs == 1)


def _count_lines(watcher: Background, quiet: float) -> int:
    """Reads until nothing has come for `quiet` seconds."""
    count = 0
    while watcher.has_output(within=quiet):
        watcher.line()
        count += 1
    return count


def queries(lab: Lab) -> Iterator[Row]:
    """`status` of a connected box, and `history` with 100,000 runs"""
    box = warmed(lab.box(lab.host(), lab.small_tree()))
    runs = _multiply_runs(lab, lab.scaled(100_000))

    def status() -> float:
        result = box.crabbox("status")
        require("ready=true" in result.output, "status does not call the box ready")
        return result.seconds

    def history() -> float:
        result = lab.laptop.run(box.program, "history")
        require(result.output.count("run_") == 50, "history does not list 50 runs")
        return result.seconds

    times = lab.race(21, status, history)
    yield under("`status` of a connected box", times[0], 0.02)
    yield under(f"`history` with {runs:,} runs", times[1], 0.02)


def _multiply_runs(lab: Lab, count: int) -> int:
    """Copies the record of a real run until there are `count`, and returns how many there are."""
    with closing(sqlite3.connect(lab.laptop.state / "state.db", timeout=60)) as db:
        names = [row[1] for row in db.execute("PRAGMA table_info(runs)")]
        columns = ", ".join(name for name in names if name not in ("seq", "id"))
        (last,) = db.execute("SELECT max(seq) FROM runs").fetchone()
        with db:
            db.executemany(
                f"INSERT INTO runs (id, {columns}) SELECT ?, {columns} FROM runs WHERE seq = ?",
                ((f"run_{n:012x}", last) for n in range(last, count)),
            )
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return int(db.execute("SELECT count(*) FROM runs").fetchone()[0])
