"""Runs and times commands with a HOME, config, state and ssh setup of their own."""

import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping, Optional, Union

from tests.hosts import SshClient, processes

Word = Union[str, Path]
Variables = Optional[Mapping[str, str]]

PATIENCE = 600  # seconds


class Failure(Exception):
    """A command failed or did not do its work, so its time means nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failure(problem)


def shell_line(*words: Word) -> str:
    return shlex.join(map(str, words))


@dataclass(frozen=True)
class Result:
    seconds: float
    output: str


class Background:
    """A command that keeps running, and whose lines are read as they come."""

    def __init__(self, process: "subprocess.Popen[bytes]", errors: Path) -> None:
        assert process.stdout
        self._output = process.stdout
        self._errors = errors

    def has_output(self, within: float) -> bool:
        return bool(select.select([self._output], [], [], within)[0])

    def line(self) -> str:
        line = self._output.readline() if self.has_output(PATIENCE) else b""
        if not line:
            raise Failure(f"a line of output did not come:\n{self._errors.read_text()}")
        return line.decode()


class Laptop:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.state = root / "state/crabbox"
        self.ssh = SshClient(root / "ssh")
        self.environment = {
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(root / "config"),
            "XDG_STATE_HOME": str(self.state.parent),
            "PATH": f"{self.ssh.bin}:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.home.mkdir()
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"
            "[maintenance]\nauto = false\n"
        )

    def run(self, *words: Word, cwd: Optional[Path] = None, env: Variables = None) -> Result:
        """Times a command from its spawn to its exit. Any code but 0 is a Failure."""
        argv = [str(word) for word in words]
        program = shutil.which(argv[0], path=self.environment["PATH"])
        if not program:
            raise Failure(f"{argv[0]} is not installed")
        environment = {**self.environment, **(env or {})}
        os.chdir(cwd or self.home)  # posix_spawn cannot
        with _memory_file() as output, _memory_file() as errors:
            streams = [
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, output, 1),
                (os.POSIX_SPAWN_DUP2, errors, 2),
            ]
            started = time.perf_counter()
            pid = os.posix_spawn(program, argv, environment, file_actions=streams,
                                 setsigdef=[signal.SIGPIPE])
            code = _wait(pid)
            seconds = time.perf_counter() - started
            require(code == 0, f"`{shell_line(*argv)}` exited {code}:\n{_text(errors)[-2000:]}")
            return Result(seconds, _text(output))

    @contextmanager
    def start(self, *words: Word, cwd: Optional[Path] = None) -> Iterator[Background]:
        errors = self.root / "background.log"
        with errors.open("w") as log, subprocess.Popen(
            words, bufsize=0, cwd=cwd or self.home, env=self.environment,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log,
        ) as process:
            try:
                yield Background(process, errors)
            finally:
                process.terminate()


@contextmanager
def _memory_file() -> Iterator[int]:
    """Takes a command's output with no reader to wake and no disk to wait for."""
    descriptor = os.memfd_create("output")
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _text(descriptor: int) -> str:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


def _wait(pid: int) -> int:
    """Kills a command that hangs."""
    previous = signal.signal(
        signal.SIGALRM, lambda *_: processes.kill(processes.with_descendants([pid]))
    )
    signal.alarm(PATIENCE)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
