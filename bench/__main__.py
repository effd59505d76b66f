"""`./dev bench [GROUP...]`: runs groups of measurements and prints one table."""

import argparse
import signal
import sys
import time
from pathlib import Path

from . import table, trees
from .groups import GROUPS
from .lab import Lab, Options
from .laptop import Failure


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description="Exits 1 on a missed target.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="what to measure (default: all)")
    parser.add_argument("--list", action="store_true", help="name the groups")
    parser.add_argument("--repeats", type=int, metavar="N", help="time each command N times")
    parser.add_argument("--scale", type=float, default=1, metavar="FACTOR",
                        help="shrink the inputs, for a quick try; the targets are for 1")
    parser.add_argument("--binary", type=Path, default=trees.PROJECT / "build/crabbox",
                        metavar="PATH", help="the program to measure (default: build/crabbox)")
    parser.add_argument("--directory", type=Path, default=Path("/var/tmp"), metavar="PATH",
                        help="where boxes and copies go; open to all users (default: /var/tmp)")
    arguments = parser.parse_args()
    if not arguments.directory.is_dir():
        parser.error(f"{arguments.directory} is not a directory")
    if unknown := [name for name in arguments.groups if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; choose from {', '.join(GROUPS)}")
    if not 0.01 <= arguments.scale <= 1:
        parser.error("--scale takes a number from 0.01 to 1")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats takes a number from 1 up")
    if not arguments.list and not arguments.binary.is_file():
        parser.error(f"{arguments.binary} is missing; run ./dev build")
    return arguments


def _measure(name: str, options: Options, rows: list[table.Row]) -> None:
    """Adds the group's rows one by one, so that a failure or Ctrl-C keeps the earlier ones."""
    started = time.monotonic()
    try:
        with Lab(options) as lab:
            for row in GROUPS[name](lab):
                rows.append(row)
    except Failure as failure:
        print(f"bench: {name}: {failure}", file=sys.stderr)
        rows.append(table.Row(f"The rest of `{name}`", "failed", met=False))
    print(f"bench: {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


def main() -> int:
    arguments = _parse_arguments()
    if arguments.list:
        for name, group in GROUPS.items():
            print(f"{name:8} {group.__doc__}")
        return 0

    options = Options(arguments.binary.resolve(), arguments.scale, arguments.repeats,
                      arguments.directory.resolve())
    rows: list[table.Row] = []
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with trees.cache_locked():
            for name in arguments.groups or GROUPS:
                _measure(name, options, rows)
    except KeyboardInterrupt:
        return 130
    finally:
        print(table.markdown(rows))
    return 1 if any(row.met is False for row in rows) else 0


sys.exit(main())
