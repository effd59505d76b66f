"""What the end-to-end tests share. conftest.py offers it as fixtures."""

import pytest

pytest.register_assert_rewrite("harness.box", "harness.cli", "harness.repo", "harness.sandbox")

from .box import PROVIDERS, Box, Host  # noqa: E402
from .cli import Crabbox, Result, Running, rounds  # noqa: E402
from .repo import Repo  # noqa: E402
from .sandbox import Sandbox  # noqa: E402
from .support import KIB, MIB, Flag, noise, wait_for  # noqa: E402
from .terminal import Terminal  # noqa: E402

__all__ = [
    "Box", "Crabbox", "Flag", "Host", "KIB", "MIB", "PROVIDERS", "Repo", "Result", "Running",
    "Sandbox", "Terminal", "noise", "rounds", "wait_for",
]
