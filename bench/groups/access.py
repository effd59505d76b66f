"""Copies and tunnels."""

import itertools
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence

from .. import content, trees
from ..hosts import Host, Tar
from ..lab import Lab, Trial, warmed
from ..laptop import PATIENCE, Word, require, shell_line
from ..table import MB, Row, faster, size

LOOPBACK = "127.0.0.1"


def cp(lab: Lab) -> Iterator[Row]:
    """`cp` both ways: a large file against scp, and many small ones against rsync"""
    host, length = lab.host(), lab.scaled(200 * MB)
    box = warmed(lab.box(host, lab.small_tree()))
    ours = box.words("cp")
    # -O is scp's own protocol, which has less to do than its SFTP.
    scp: list[Word] = ["scp", "-O", "-S", host.ssh_program, *host.ssh_options]
    rsync: list[Word] = ["rsync", "-a", "-e", shell_line(host.ssh_program, *host.ssh_options)]
    numbers = itertools.count()

    def trial(
        program: Sequence[Word], source: Path, up: bool, check: Callable[[Path], None]
    ) -> Trial:
        def copy() -> float:
            target = (host.sshd.home if up else lab.laptop.home) / f"copy{next(numbers)}"
            remote = "SANDBOX:" if program is ours else f"{host.alias}:"
            origin = f"{source}/" if source.is_dir() else f"{source}"
            ends = (origin, f"{remote}{target}") if up else (f"{remote}{origin}", f"{target}")
            os.sync()
            seconds = lab.laptop.run(*program, *ends).seconds
            check(target)
            return seconds

        return copy

    large = host.sshd.home / "large"
    content.write_noise(large, length)
    host.sshd.give(large)

    def check_large(target: Path) -> None:
        require(trees.same_file(large, target), f"{target} is damaged")
        target.unlink()

    tree = trees.generated(lab.laptop, lab.scaled(10_000))
    many = Tar(host, tree)  # a copy without .git, which both users can read
    many.deliver()
    for way, up in (("to the box", True), ("from the box", False)):
        times = lab.race(3, *(trial(each, large, up, check_large) for each in (ours, scp)))
        yield faster(f"`cp` of {size(length)} {way}", times[0], "scp", times[1], 1)
        times = lab.race(3, *(trial(each, many.copy, up, tree.check) for each in (ours, rsync)))
        yield faster(f"`cp` of {tree.title} {way}", times[0], "`rsync -a`", times[1], 2)


def tunnel(lab: Lab) -> Iterator[Row]:
    """`tunnel` both ways, against ssh -L"""
    host, length = lab.host(), lab.scaled(200 * MB)
    box = warmed(lab.box(host, lab.small_tree()))
    path = lab.root / "noise"
    content.write_noise(path, length)
    data, received = path.read_bytes(), bytearray(length)

    def carry(server: socket.socket, port: int, up: bool) -> float:
        received[:] = bytes(length)
        with socket.create_connection((LOOPBACK, port), PATIENCE) as near:
            with server.accept()[0] as far:
                seconds = _pump(*((near, far) if up else (far, near)), data, received)
        require(received == data, "the tunnel damaged the bytes")
        return seconds

    with socket.create_server((LOOPBACK, 0)) as server:
        server.settimeout(PATIENCE)
        remote = server.getsockname()[1]
        with lab.laptop.start(*box.words("tunnel", str(remote))) as process:
            ports = int(process.line().rpartition(":")[2]), _forward(host, remote)
            for way, up in (("to the box", True), ("from the box", False)):
                ours, theirs = lab.race(5, *(partial(carry, server, port, up) for port in ports))
                yield faster(f"`tunnel`, {size(length)} {way}", ours, "`ssh -L`", theirs, 0.8)


def _forward(host: Host, remote: int) -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = int(probe.getsockname()[1])
    host.laptop.run(*host.ssh, "-O", "forward", "-L", f"{LOOPBACK}:{port}:{LOOPBACK}:{remote}")
    return port


def _pump(source: socket.socket, sink: socket.socket, data: bytes, received: bytearray) -> float:
    """One blocking call on each side, so that Python is not what is timed."""
    for end in (source, sink):
        end.setblocking(True)
    with ThreadPoolExecutor(1) as pool:
        started = time.perf_counter()
        pool.submit(source.sendall, data)
        try:
            sink.recv_into(received, len(data), socket.MSG_WAITALL)
            return time.perf_counter() - started
        finally:
            with suppress(OSError):
                source.shutdown(socket.SHUT_RDWR)  # frees a sender that is stuck
