"""Runs that share a box."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import rounds, wait_for


def checkouts(repo, count):
    # They have one name, as the checkouts of one origin do.
    repo.git("remote", "add", "origin", "https://example.invalid/project.git")
    trees = [repo.worktree(f"tree-{number}") for number in range(count)]
    for tree in trees:
        tree.write("v", tree.path.name)
    return trees


def hold(box, gate, **options):
    """Starts a run that reads README before and after the gate; returns it with its id."""
    run = box.start(f"echo $CRABBOX_RUN_ID; cat README; {gate.wait}; cat README", **options)
    return run, run.wait_for_stdout("hello").stdout.split()[0]


@pytest.mark.smoke
def test_two_worktrees_each_see_their_own_tree(ssh_box, repo):
    def work(tree):
        for _ in range(rounds(50, under_sanitizers=5)):
            assert ssh_box.sh("cat v; sleep 0.2; cat v", cwd=tree).stdout == tree.read("v") * 2

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, checkouts(repo, 2)))


@pytest.mark.smoke
def test_64_runs_at_once_from_8_worktrees(box, repo, gate, mark):
    trees = checkouts(repo, 8) * 8
    box.kill_link()  # they race to start one, too
    runs = [box.start(f"cat v; {mark.touch}; until [ -e {gate.path} ]; do sleep 1; done; cat v",
                      cwd=tree) for tree in trees]
    wait_for(lambda: mark.count() == 64 or not all(run.running() for run in runs), timeout=200)
    gate.set()
    assert [run.wait().stdout for run in runs] == [tree.read("v") * 2 for tree in trees]
    assert mark.count() == 64
    wait_for(lambda: len(box.link_pids()) == 1)


def test_runs_that_change_nothing_do_not_wait(box, repo, gate):
    other = repo.worktree("other")
    first, _ = hold(box, gate)
    assert box.run("cat", "README").stdout == "hello\n"
    repo.write("README", "changed\n")
    assert box.run("cat", "README", flags=["--no-sync"]).stdout == "hello\n"
    other.write("README", "other\n")
    assert box.run("cat", "README", cwd=other).stdout == "other\n"
    gate.set()
    assert first.wait().stdout.endswith("hello\nhello\n")


def test_a_sync_waits_for_the_command_that_it_would_disturb(box, repo, gate):
    first, first_id = hold(box, gate)
    repo.write("README", "changed\n")
    second = box.start("cat README")
    second.wait_until(lambda result: result.says(first_id) and result.says("cancel"))
    gate.set()
    assert first.wait().stdout.endswith("hello\nhello\n")
    assert second.wait().stdout == "changed\n"


def test_the_wait_ends_at_the_sync_timeout(local_box, repo, gate, mark):
    first, first_id = hold(local_box, gate)
    repo.write("README", "changed\n")
    assert local_box.sh(mark.touch, env={"CRABBOX_SYNC_TIMEOUT": "1s"}, code=6).says(first_id)
    gate.set()
    assert first.wait().stdout.endswith("hello\nhello\n")
    local_box.assert_exact(repo)
    assert mark.count() == 0


def test_cancelling_the_named_run_lets_the_sync_go_on(local_box, repo, crabbox, gate):
    first, first_id = hold(local_box, gate)
    repo.write("README", "changed\n")
    second = local_box.start("cat README")
    second.wait_for_stderr(first_id)
    crabbox("cancel", first_id)
    assert first.wait(None).returncode != 0
    assert second.wait().stdout == "changed\n"


def test_a_client_killed_while_it_waits_starts_nothing(local_box, repo, gate, mark):
    first, first_id = hold(local_box, gate)
    repo.write("README", "changed\n")
    second = local_box.start(mark.touch)
    second.wait_for_stderr(first_id)
    second.kill()
    local_box.run("true", flags=["--no-sync"])  # by its end, the box has heard of the kill
    gate.set()
    first.wait()
    local_box.assert_exact(repo)
    assert mark.count() == 0


def test_a_server_holds_nothing_up(box, repo, gate):
    server, _ = hold(box, gate, flags=["--serve"])
    repo.write("README", "changed\n")
    assert box.run("cat", "README").stdout == "changed\n"
    gate.set()
    assert server.wait().stdout.endswith("hello\nchanged\n")
