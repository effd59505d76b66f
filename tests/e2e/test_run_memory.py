"""A command that the kernel kills for memory."""

import os
from pathlib import Path

import pytest

from harness import MIB, Box
from tests.hosts import processes

LIMIT = 256 * MIB


@pytest.fixture
def cramped_host(host, sandbox):
    """A host whose sessions share a memory limit, as a container's do."""
    if os.path.isdir("/sys/fs/cgroup/memory"):
        group = Path("/sys/fs/cgroup/memory", sandbox.root.name)
        memory, swap, swap_limit = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", LIMIT
    else:
        group = Path("/sys/fs/cgroup", sandbox.root.name)
        memory, swap, swap_limit = "memory.max", "memory.swap.max", 0

    def remove():
        processes.kill(processes.with_descendants([host.pid]))
        group.rmdir()

    try:
        group.mkdir()
        sandbox.cleanup.callback(remove)
        (group / memory).write_text(str(LIMIT))
        if (group / swap).exists():
            (group / swap).write_text(str(swap_limit))
        (group / "cgroup.procs").write_text(str(host.pid))
    except OSError as error:
        pytest.skip(f"needs the right to make a control group: {error}")
    return host


def test_a_kill_for_memory_is_reported_with_the_limit(crabbox, cramped_host):
    box = Box(crabbox, cramped_host)
    result = box.run("dd", "if=/dev/zero", "of=/dev/null", f"bs={2 * LIMIT}", "count=1", code=137,
                     flags=["--report", "/dev/stdout"])
    assert result.json()["failure"] == "memory"
    assert result.says("memory") and result.says("256.0 MiB")
    assert not box.sh("kill -KILL $$", code=137).says("memory")
