"""Copies and tunnels."""

import itertools
import socket
import threading
import time
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from .. import content
from ..lab import Lab, warmed
from ..laptop import Word, require, shell_line
from ..table import MB, Row, faster, size
from ..trees import same_file


def cp(lab: Lab) -> Iterator[Row]:
    """`cp` of one large file against scp, and of many small ones against rsync"""
    host, tree, length = lab.host(), lab.large_tree(), lab.scaled(400 * MB)
    box, numbers = warmed(lab.box(host, lab.small_tree())), itertools.count()
    ours = (box.words("cp"), "SANDBOX:")
    scp = (["scp", "-O", "-S", host.ssh_program, *host.ssh_options], f"{host.alias}:")
    rsync = (["rsync", "-a", "-e", shell_line(*host.ssh[:-1])], f"{host.alias}:")
    large, small = host.sshd.home / "large", host.directory("small")
    content.write_noise(large, length)
    lab.laptop.run("rsync", "-a", "--exclude=.git", f"{tree.path}/", small)

    def copy(tool: tuple[Sequence[Word], str], source: Path, upload: bool) -> float:
        words, prefix = tool
        target = host.directory(f"copy{next(numbers)}")
        paths = (source, f"{prefix}{target}") if upload else (f"{prefix}{source}", target)
        seconds = lab.laptop.run(*words, *paths).seconds
        if source == small:
            tree.check(target / small.name)
        else:
            require(same_file(large, target / large.name), "the copy differs")
            (target / large.name).unlink()
        return seconds

    for work, source, name, theirs, factor in ((size(length), large, "scp", scp, 1),
                                               (tree.title, small, "rsync", rsync, 2)):
        for upload in (True, False):
            times = lab.race(5, *(partial(copy, tool, source, upload) for tool in (ours, theirs)))
            yield faster(f"cp of {work}, {'up' if upload else 'down'}",
                         times[0], name, times[1], factor)


def tunnel(lab: Lab) -> Iterator[Row]:
    """A download through `tunnel`, against ssh -L"""
    host, length = lab.host(), lab.scaled(400 * MB)
    box, path = warmed(lab.box(host, lab.small_tree())), lab.root / "served"
    content.write_noise(path, length)

    def serve(server: socket.socket) -> None:
        with server.accept()[0] as client, path.open("rb") as file:
            client.sendfile(file)

    def fetch(server: socket.socket, port: int) -> float:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        started, buffer = time.perf_counter(), bytearray(MB)
        with socket.create_connection(("127.0.0.1", port)) as client:
            received = sum(iter(partial(client.recv_into, buffer), 0))
        require(received == length, "bytes are missing")
        return time.perf_counter() - started

    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            remote, forwarded = server.getsockname()[1], spare.getsockname()[1]
        lab.laptop.run(*host.ssh, "-O", "forward", "-L", f"{forwarded}:127.0.0.1:{remote}")
        with lab.laptop.start(*box.words("tunnel", str(remote))) as running:
            port = int(running.line().rpartition(":")[2])
            times = lab.race(5, partial(fetch, server, port), partial(fetch, server, forwarded))
    yield faster(f"{size(length)} through a tunnel", times[0], "ssh -L", times[1], 0.8)
