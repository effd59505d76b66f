"""Bytes that need not travel."""

import random
from typing import Iterator

from .. import content
from ..hosts import Box, Copier, Rsync
from ..lab import Lab, warmed
from ..table import KB, MB, Row, faster, size, under, within
from ..trees import Tree
from .loop import NO_GIT

NAME_AND_HASHES = 100  # bytes for a file; its compressed content is ten times that
GIT_STATE = 1.25  # trees and the index come on top; a second copy of the content would make it 2


def delta(lab: Lab) -> Iterator[Row]:
    """A small change to a large file"""
    tree, length = lab.small_tree(), lab.scaled(100 * MB)
    path = tree.path / "large.bin"
    content.write_noise(path, length)
    chance = random.Random(0)

    def insert() -> list[str]:
        data = path.read_bytes()
        middle = len(data) // 2
        path.write_bytes(data[:middle] + chance.randbytes(KB) + data[middle:])
        return [path.name]

    def pair(relayed: bool) -> list[Copier]:
        host = lab.host(relayed)
        return [warmed(lab.box(host, tree)), warmed(Rsync(host, tree))]

    def timed(copier: Copier) -> float:
        copier.deliver([path.name])  # the other's insertion
        return copier.deliver(insert())

    work = f"1 KB inserted in a file of {size(length)}"
    box, rsync = pair(relayed=False)
    ours, theirs = lab.race(3, lambda: timed(box), lambda: timed(rsync))
    yield faster(work, ours, "rsync", theirs, 2)
    box, rsync = pair(relayed=True)
    names = insert()
    ours, theirs = box.bytes_to_deliver(names), rsync.bytes_to_deliver(names)
    yield under(f"{work}: bytes", ours, MB, size, f"rsync: {size(theirs)}")


def reuse(lab: Lab) -> Iterator[Row]:
    """Bytes for git state, a second worktree or lease, a branch switch and a rename"""
    host, tree = lab.host(relayed=True), lab.large_tree()
    plain = lab.box(lab.host(relayed=True), tree, NO_GIT)
    files_alone = plain.bytes_to_deliver()
    lab.stop(plain)
    box = lab.box(host, tree)
    first = box.bytes_to_deliver()
    box.check_git("rev-parse", "HEAD")
    yield within(f"{tree.title}, empty box, with git state: bytes", first, "without", files_alone,
                 GIT_STATE, size)

    tree.git("worktree", "add", "-q", "-b", "second", lab.laptop.home / "second")
    worktree = Tree(lab.laptop, lab.laptop.home / "second")
    others = {
        "worktree": Box(host, worktree, box.program, box.id, None),
        "lease": lab.box(host, tree),
    }
    for kind, second in others.items():
        count = second.bytes_to_deliver()
        second.check_git("rev-parse", "HEAD")
        yield within(f"{tree.title}, a second {kind}: bytes", count, "the first", first, 0.05, size)
    lab.stop(others["lease"])

    rsync = Rsync(host, tree)
    yield _switch_back(box, rsync, lab.scaled(1000))
    yield _rename(box, rsync)


def _no_content(work: str, box: Box, rsync: Rsync, names: list[str]) -> Row:
    ours, theirs = box.bytes_to_deliver(names), rsync.bytes_to_deliver(names)
    return under(f"{work}: bytes a file", ours / len(names), NAME_AND_HASHES, size,
                 f"rsync: {size(theirs / len(names))}")


def _switch_back(box: Box, rsync: Rsync, count: int) -> Row:
    names = box.tree.make_branch("topic", count)
    box.tree.git("switch", "-q", "topic")
    box.deliver(names)
    rsync.deliver(names)
    box.tree.git("switch", "-q", "main")
    return _no_content(f"Back from a branch that changed {len(names):,} files", box, rsync, names)


def _rename(box: Box, rsync: Rsync) -> Row:
    tree = box.tree
    (tree.path / "part0").rename(tree.path / "moved")
    names = [name.replace("part0", "moved", 1) for name in tree.files if name.startswith("part0/")]
    return _no_content(f"A directory of {len(names):,} files renamed", box, rsync, names)
