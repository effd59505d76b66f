"""Real hosts on this machine, for the tests and the benchmark."""

from .relay import Relay
from .sshd import SshClient, Sshd

__all__ = ["Relay", "SshClient", "Sshd"]
