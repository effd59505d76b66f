"""When a run, its processes and its box end."""

import signal
import subprocess
from pathlib import Path

import pytest

from harness import Box, wait_for

SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]


def assert_nothing_holds_the_workspace(box, repo):
    repo.write("README", "changed\n")
    assert box.run("cat", "README", env={"CRABBOX_SYNC_TIMEOUT": "30s"}).stdout == "changed\n"


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_signal_to_the_client_ends_the_whole_group(box, repo, sandbox, number):
    run = box.start("sleep 300 & sleep 300")
    wait_for(lambda: len(sandbox.running("sleep", "300")) == 2)
    run.signal(number)
    wait_for(lambda: not sandbox.running("sleep", "300"), timeout=20)
    assert run.wait(None).returncode in (130, 128 + number, -number)
    assert_nothing_holds_the_workspace(box, repo)


def test_a_killed_client_without_a_link_ends_its_command_too(local_box, sandbox):
    local_box.kill_link()
    run = local_box.start("sleep 300", env={"CRABBOX_LINK": "0"})
    wait_for(lambda: sandbox.running("sleep", "300"))
    run.kill()
    wait_for(lambda: not sandbox.running("sleep", "300") and not local_box.link_pids())


def test_an_interrupted_command_may_clean_up(box):
    run = box.start("trap 'echo cleaned; exit 130' INT; echo up; while :; do sleep 0.05; done")
    run.wait_for_stdout("up")
    run.signal(signal.SIGINT)
    assert run.wait(130).stdout == "up\ncleaned\n"


@pytest.mark.smoke
def test_a_background_process_lives_until_stop(box, repo, sandbox, crabbox):
    assert box.sh("sleep 300 & echo up").stdout == "up\n"
    assert_nothing_holds_the_workspace(box, repo)
    wait_for(lambda: sandbox.running("sleep", "300"))
    crabbox("stop", box.id)
    wait_for(lambda: not sandbox.processes(), "the command, the guest and the link to end")


def test_a_background_process_may_keep_printing(box, repo, gate, mark):
    chatter = f"{gate.wait}; seq 1000000 && {mark.touch}; while echo more; do sleep 0.05; done"
    assert box.sh(f"({chatter}) & echo up").stdout == "up\n"
    gate.set()
    wait_for(mark.count, "far more than a pipe holds to be drained")
    assert_nothing_holds_the_workspace(box, repo)


def test_a_background_process_that_never_pauses_does_not_hold_the_run(local_box):
    local_box.start("echo up; yes &", stdout=subprocess.DEVNULL).wait()


def test_the_link_holds_none_of_its_callers_descriptors(crabbox):
    # The reader of a pipe ends only when the last writer is gone.
    script = 'x=$("$0" warmup 2>&1 7>&1) && echo "$x"'
    assert "leased" in crabbox(prefix=["sh", "-c", script]).stdout


def test_an_open_stdin_does_not_hold_the_run(box):
    assert box.start("echo hi", stdin=subprocess.PIPE).wait().stdout == "hi\n"


def test_a_closed_stdout_ends_the_command(box, repo, sandbox):
    assert box.run("yes", prefix=["sh", "-c", '"$@" | head -1', "sh"]).stdout == "y\n"
    wait_for(lambda: not sandbox.running("yes"))
    assert_nothing_holds_the_workspace(box, repo)


@pytest.mark.smoke
def test_with_no_provider_a_one_shot_local_box_is_used(crabbox, sandbox):
    result = crabbox("run", "sh", "-c", "pwd; cat README; sleep 300 &")
    workspace, content = result.stdout.splitlines()
    assert content == "hello" and result.says("local")
    assert Path(workspace).is_relative_to(sandbox.state)
    wait_for(lambda: not Path(workspace).exists() and not sandbox.processes())
    assert crabbox.lease_ids() == []


@pytest.mark.parametrize("flags, code, kept", [
    ([], 3, False),
    (["--keep"], 0, True),
    (["--keep-on-failure"], 0, False),
    (["--keep-on-failure"], 3, True),
    (["--keep", "--stop-after", "always"], 3, False),
    (["--stop-after", "never"], 0, True),
    (["--stop-after", "success"], 0, False),
    (["--stop-after", "success"], 3, True),
    (["--stop-after", "failure"], 0, True),
    (["--keep-on-failure", "--stop-after", "failure"], 3, False),
], ids=str)
def test_whether_a_fresh_box_is_kept(crabbox, flags, code, kept):
    result = crabbox("run", *flags, f"echo $CRABBOX_LEASE_ID | tee made; exit {code}", code=code)
    lease = result.stdout.strip()
    assert crabbox.lease_ids() == ([lease] if kept else [])
    if kept:
        assert result.says(lease)
        assert crabbox("run", "--id", lease, "cat", "made").stdout == result.stdout


def test_a_failed_sync_keeps_no_box(crabbox):
    crabbox("run", "--keep-on-failure", "true", env={"CRABBOX_SYNC_FAIL_FILES": 1}, code=6)
    assert crabbox.lease_ids() == []


def test_stop_after_also_releases_a_named_box(local_box, crabbox):
    local_box.run("false", flags=["--stop-after", "success"], code=1)
    assert crabbox.lease_ids() == [local_box.id]
    local_box.run("true", flags=["--stop-after", "success"])
    assert crabbox.lease_ids() == []


@pytest.mark.parametrize("number", SIGNALS, ids=lambda number: number.name)
def test_a_one_shot_box_goes_with_its_client(crabbox, sandbox, number):
    run = crabbox.start("run", "pwd; sleep 300")
    workspace = Path(run.wait_for_stdout("\n").stdout[:-1])
    run.signal(number)
    wait_for(lambda: not workspace.exists() and not sandbox.processes())
    assert crabbox.lease_ids() == []


def test_an_ssh_host_keeps_its_standing_lease(crabbox, host):
    crabbox("run", *host.flags, "echo kept >made")
    assert crabbox("run", *host.flags, "cat", "made").stdout == "kept\n"


def test_a_box_that_is_being_stopped_makes_no_files(crabbox, host, repo):
    """They would make the removal of its directory fail."""
    box = Box(crabbox, host)
    workspace = box.sync()
    box.sh("""(trap 'rm -rf "$PWD"' TERM; touch ready; while :; do sleep 1; done) &
              until [ -e ready ]; do sleep 0.01; done""")
    crabbox("stop", box.id)
    assert not workspace.exists()


def test_a_cancel_reaches_children_that_made_their_own_group(local_box, sandbox):
    run = local_box.start("timeout 300 sleep 301; true")
    wait_for(lambda: sandbox.running("sleep", "301"))
    run.signal(signal.SIGTERM)
    run.wait(143)
    wait_for(lambda: not sandbox.running("sleep", "301"))
