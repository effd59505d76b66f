"""run --detach, attach and cancel."""

import re

import pytest

from harness import MIB, wait_for


def detach(box, script, *flags):
    output = box.sh(script, flags=["--detach", *flags]).stdout
    assert re.fullmatch(r"run_[0-9a-f]{12}\n", output)
    return output.strip()


@pytest.mark.smoke
def test_attach_replays_follows_and_exits_with_the_code(box, crabbox, sandbox, gate):
    run_id = detach(box, f"cat README; echo $CRABBOX_RUN_ID-err >&2; {gate.wait}; echo end; exit 3")
    followers = [crabbox.start("attach", run_id, cwd=sandbox.home) for _ in range(2)]
    for follower in followers:
        follower.wait_for_stdout("hello")
    gate.set()
    results = [follower.wait(3) for follower in followers] + [crabbox("attach", run_id, code=3)]
    for result in results:
        assert result.stdout == "hello\nend\n" and result.says(f"{run_id}-err")


def test_a_detached_run_needs_neither_client_nor_link(box, crabbox, gate, mark):
    run_id = detach(box, f"{gate.wait}; head -c {6 * MIB} /dev/zero; {mark.touch}; exit 3")
    box.kill_link()
    gate.set()
    wait_for(mark.count)
    assert len(crabbox("attach", run_id, code=3).stdout_bytes) == 6 * MIB


def test_a_killed_attach_leaves_the_run_alone(local_box, crabbox, gate):
    run_id = detach(local_box, f"echo up; {gate.wait}; echo done")
    follower = crabbox.start("attach", run_id)
    follower.wait_for_stdout("up")
    follower.kill()
    local_box.run("true")
    gate.set()
    assert crabbox("attach", run_id).stdout == "up\ndone\n"


def test_cancel_ends_the_whole_group(box, crabbox, sandbox):
    run_id = detach(box, "echo up; sleep 300 & sleep 300")
    wait_for(lambda: len(sandbox.running("sleep", "300")) == 2)
    crabbox("cancel", run_id, cwd=sandbox.home)
    wait_for(lambda: not sandbox.running("sleep", "300"))
    result = crabbox("attach", run_id, code=None)
    assert result.returncode > 128 and result.stdout == "up\n"


def test_cancelling_a_finished_run_changes_nothing(local_box, crabbox):
    run_id = detach(local_box, "exit 3")
    crabbox("attach", run_id, code=3)
    crabbox("cancel", run_id)
    crabbox("attach", run_id, code=3)


def test_a_detached_run_holds_its_tree(local_box, repo, crabbox, gate):
    run_id = detach(local_box, f"{gate.wait}; cat README")
    repo.write("README", "changed\n")
    second = local_box.start("true")
    second.wait_for_stderr(run_id)
    gate.set()
    second.wait()
    assert crabbox("attach", run_id).stdout == "hello\n"


def test_a_timeout_holds_with_no_client(local_box, crabbox, sandbox):
    run_id = detach(local_box, "sleep 300", "--timeout", "1s")
    local_box.kill_link()
    crabbox("attach", run_id, code=124)
    wait_for(lambda: not sandbox.running("sleep", "300"))


def test_a_detached_run_keeps_the_box_that_it_made(crabbox, gate):
    run_id = crabbox("run", "--detach", f"{gate.wait}; cat README").stdout.strip()
    gate.set()
    assert crabbox("attach", run_id).stdout == "hello\n"


def test_attach_replays_a_run_that_was_never_detached(local_box, crabbox):
    first = local_box.sh("echo $CRABBOX_RUN_ID; exit 3", code=3)
    assert crabbox("attach", first.stdout.strip(), code=3).stdout == first.stdout


@pytest.mark.parametrize("command", ["attach", "cancel"])
def test_an_unknown_or_missing_run(crabbox, command):
    assert crabbox(command, "run_000000000000", code=4).says("run_000000000000")
    crabbox(command, code=2)


@pytest.mark.parametrize("flag", ["-i", "--pull"])
def test_flags_that_need_a_client_are_refused(crabbox, flag):
    assert crabbox("run", "--detach", flag, "true", code=2).says("detach")
    assert crabbox.lease_ids() == []
