"""Bulk bytes."""

from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from .. import content
from ..lab import Lab, warmed
from ..laptop import Word, require, shell_line
from ..table import MB, Row, faster, size


def checksum(lab: Lab, path: Path) -> str:
    return lab.laptop.run("sh", "-c", f"cksum <{shell_line(path)}").output


def drain(lab: Lab, words: Sequence[Word], cwd: Path, expected: str) -> float:
    """Times a command whose output goes down a pipe, and must have the `expected` checksum."""
    line = shell_line(*words)
    result = lab.laptop.run("bash", "-o", "pipefail", "-c", f"{line} | cksum", cwd=cwd)
    require(result.output == expected, f"the output of `{line}` is damaged")
    return result.seconds


def output(lab: Lab) -> Iterator[Row]:
    """A command that prints a lot, against ssh"""
    host, tree, length = lab.host(), lab.small_tree(), lab.scaled(200 * MB)
    box = warmed(lab.box(host, tree))
    path = host.sshd.home / "output"
    for kind, write in (("text", content.write_text), ("random bytes", content.write_noise)):
        write(path, length)
        host.sshd.give(path)
        timed = partial(drain, lab, cwd=tree.path, expected=checksum(lab, path))
        ours, theirs = lab.race(5, partial(timed, box.words("run", "--", "cat", path)),
                                partial(timed, [*host.ssh, "cat", path]))
        yield faster(f"{size(length)} of output, {kind}", ours, "ssh", theirs, 0.8)
