"""An ssh host, a Crabbox box on it, and what people use in place of one."""

import os
import re
import shutil
import signal
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Optional

from tests.hosts import Relay, Sshd, processes

from .laptop import Failure, Laptop, Result, Variables, Word, require, shell_line
from .trees import Tree

# Crabbox picks this one by itself. In the config, the baselines get it too.
CIPHER = "aes128-gcm@openssh.com"
LIST_FILES = "git ls-files -zco --exclude-standard"


class Host:
    """An sshd with an empty account, and an open master that only the baselines use.

    Only a `relayed` one pays for the relay, which delays and counts its bytes.
    """

    def __init__(self, laptop: Laptop, alias: str, relayed: bool) -> None:
        self.laptop = laptop
        self.alias = alias
        self.sshd = Sshd(laptop.root / alias)
        self.relay = Relay(self.sshd.port)
        laptop.ssh.add(alias, self.sshd, self.relay.port if relayed else None, Ciphers=CIPHER)
        self.ssh_program = shutil.which("ssh") or "ssh"  # not the laptop's wrapper, a shell script
        self.ssh_options = ["-F", str(laptop.ssh.config),
                            "-o", f"ControlPath={laptop.root / alias}.master"]
        self.ssh = [self.ssh_program, *self.ssh_options, alias]

    def open_master(self) -> None:
        self.laptop.run(*self.ssh, "-M", "-N", "-f")

    def close(self) -> None:
        self.relay.close()
        self.sshd.close()

    def run(self, *command: Word) -> Result:
        return self.laptop.run(*self.ssh, shell_line(*command))

    def directory(self, name: str) -> Path:
        path = self.sshd.home / name
        path.mkdir()
        self.sshd.give(path)
        return path


class Copier(ABC):
    """A way to bring a copy of a tree up to date on a host, and then run `true` there."""

    def __init__(self, host: Host, tree: Tree) -> None:
        self.host = host
        self.tree = tree

    @property
    @abstractmethod
    def copy(self) -> Path:
        """Where the files land."""

    @abstractmethod
    def sync(self) -> Result:
        """Does it, unchecked."""

    def deliver(self, names: Optional[Iterable[str]] = None) -> float:
        """The time of one sync, after which the named files (or all) must have arrived."""
        seconds = self.sync().seconds
        self.tree.check(self.copy, names)
        return seconds

    def after_edit(self, count: int = 1) -> float:
        return self.deliver(self.tree.edit(count))

    def bytes_to_deliver(self, names: Optional[Iterable[str]] = None) -> int:
        """Like deliver(), but returns the bytes on the wire, both ways and with ssh's own."""
        relay = self.host.relay
        relay.reset_counts()
        self.sync()
        count = relay.sent + relay.received
        require(count, "no byte went through the relay")
        self.tree.check(self.copy, names)
        return count

    def warm_up(self) -> None:
        self.deliver()
        self.after_edit()


class Script(Copier):
    """A baseline: a line of shell, then `ssh true`, over the open master."""

    def __init__(self, host: Host, tree: Tree) -> None:
        super().__init__(host, tree)
        self._copy = host.directory(f"{type(self).__name__}-{tree.path.name}")

    @property
    def copy(self) -> Path:
        return self._copy

    @abstractmethod
    def line(self) -> str:
        """Copies the tree."""

    def sync(self) -> Result:
        script = f"{self.line()} && exec {shell_line(*self.host.ssh, 'true')}"
        return self.host.laptop.run("sh", "-c", script, cwd=self.tree.path)


def _tar_line(host: Host, copy: Path) -> str:
    unpack = shell_line(*host.ssh, f"zstd -d | tar -x -C {copy}")
    return f"{LIST_FILES} | tar -c --null -T - | zstd | {unpack}"


class Rsync(Script):
    def line(self) -> str:
        # Without --ignore-missing-args, a tracked file that was moved away is an error.
        return f"{LIST_FILES} | " + shell_line(
            "rsync", "-az", "--files-from=-", "--from0", "--ignore-missing-args",
            "-e", shell_line(self.host.ssh_program, *self.host.ssh_options),
            ".", f"{self.host.alias}:{self.copy}",
        )


class Tar(Script):
    def line(self) -> str:
        return _tar_line(self.host, self.copy)


class Unison(Script):
    def line(self) -> str:
        return shell_line(
            "unison", self.tree.path, f"ssh://{self.host.alias}/{self.copy}", "-batch", "-silent",
            "-force", self.tree.path, "-ignore", "Path .git",
            "-sshcmd", self.host.ssh_program, "-sshargs", " ".join(self.host.ssh_options),
        )

    def warm_up(self) -> None:
        # Unison's own first copy is slow, and is not what is measured.
        self.host.laptop.run("sh", "-c", _tar_line(self.host, self.copy), cwd=self.tree.path)
        super().warm_up()


class Box(Copier):
    """A lease on the host, as `warmup` leaves it. `env` goes to each command."""

    def __init__(self, host: Host, tree: Tree, program: Path, lease: str, env: Variables) -> None:
        super().__init__(host, tree)
        self.program = program
        self.id = lease
        self.env = dict(env or {})
        self.root = host.sshd.work_root / lease
        self._workspace: Optional[Path] = None

    @staticmethod
    def lease(host: Host, program: Path, slug: str) -> str:
        report = host.laptop.run(
            program, "warmup", "--provider", "ssh", "--static-host", host.alias,
            "--static-work-root", host.sshd.work_root, "--slug", slug,
        ).output
        if match := re.search(r"^leased (\S+)", report, re.M):
            return match[1]
        raise Failure(f"warmup named no lease:\n{report}")

    def words(self, verb: str, *rest: Word) -> list[Word]:
        return [self.program, verb, "--id", self.id, *rest]

    def crabbox(self, verb: str, *rest: Word) -> Result:
        return self.host.laptop.run(*self.words(verb, *rest), cwd=self.tree.path, env=self.env)

    def sync(self) -> Result:
        return self.crabbox("run", "--", "true")

    @property
    def copy(self) -> Path:
        if not self._workspace:
            # With --no-sync, so that asking cannot make up for a sync that fell short.
            self._workspace = Path(self.crabbox("run", "--no-sync", "--", "pwd").output.strip())
        return self._workspace

    def check_git(self, *question: str) -> None:
        answer = self.host.run("git", "-C", self.copy, *question).output
        require(answer == self.tree.git(*question), f"git {question[0]} differs on the box")

    def after_commit(self) -> float:
        seconds = self.deliver(self.tree.commit())
        self.check_git("rev-parse", "HEAD")
        return seconds

    def daemons(self) -> dict[str, int]:
        """The process ids of the link and the guest."""
        links = self._links()
        require(len(links) == 1, f"{self.id} has {len(links)} links")
        return {"link": links[0], "guest": int((self.root / ".crabbox/guest.pid").read_text())}

    def end_link(self) -> None:
        for pid in self._links():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 30
            while processes.alive(pid):
                require(time.monotonic() < deadline, "the link outlived SIGTERM")
                time.sleep(0.005)

    def _links(self) -> list[int]:
        return [pid for pid in processes.at_home_in(self.host.laptop.root)
                if processes.command_line(pid)[1:3] == ["__link", self.id]]
