"""What the end-to-end tests share. conftest.py offers it as fixtures."""

import pytest

pytest.register_assert_rewrite("harness.box", "harness.cli", "harness.repo", "harness.sandbox")

from .box import PROVIDERS, Box, Host  # noqa: E402
from .cli import Crabbox, Result, Running  # noqa: E402
from .repo import Repo  # noqa: E402
from .sandbox import Sandbox  # noqa: E402
from .support import KIB, MIB, noise, wait_for  # noqa: E402

__all__ = [
    "Box", "Crabbox", "Host", "KIB", "MIB", "PROVIDERS", "Repo", "Result", "Running", "Sandbox",
    "noise", "wait_for",
]
