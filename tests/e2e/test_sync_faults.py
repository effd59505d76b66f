"""A sync that cannot finish names the cause and starts nothing; the next one is exact."""

import os
import shutil

import pytest

from harness import MIB, Box, noise, rounds, wait_for

# Root reads everything unless it gives up these rights.
AS_A_USER = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.geteuid() == 0)


@pytest.fixture
def small_box(crabbox, host, sandbox):
    sandbox.mount_tmpfs(host.work_root, "size=8m")
    return Box(crabbox, host)


@pytest.mark.parametrize("unreadable", ["d5/f55", "d5"])
def test_an_unreadable_path_among_many(box, repo, mark, unreadable):
    box.kill_link()
    names = [f"d{number % 10}/f{number}" for number in range(100)]
    repo.commit(dict.fromkeys(names, "old"))
    box.run("true", prefix=AS_A_USER)
    repo.write_all({name: name for name in names})
    (repo / unreadable).chmod(0)
    assert box.sh(mark.touch, prefix=AS_A_USER, code=6).says(unreadable)
    (repo / unreadable).chmod(0o755)
    box.assert_exact(repo)
    assert mark.count() == 0


@pytest.mark.smoke
def test_a_client_killed_halfway_through_a_large_file(ssh_box, repo, mark):
    size = rounds(200, under_sanitizers=32) * MIB
    repo.write("large", "the old version")
    workspace = ssh_box.sync()
    repo.write("large", noise(size))
    halfway = ssh_box.relay.after_sending(size // 2, ssh_box.relay.freeze)
    run = ssh_box.start(mark.touch)
    wait_for(halfway.is_set)
    run.kill()
    assert (workspace / "large").read_bytes() == b"the old version"
    ssh_box.relay.restore()
    ssh_box.assert_exact(repo)
    assert mark.count() == 0


def test_a_file_that_changes_while_it_is_sent(ssh_box, repo):
    ssh_box.sync()
    versions = [noise(24 * MIB, seed) for seed in (1, 2)]
    repo.write("large", versions[0])
    halfway = ssh_box.relay.after_sending(2 * MIB, ssh_box.relay.freeze)
    run = ssh_box.start("cat large")
    wait_for(halfway.is_set)
    repo.write("large", versions[1])
    ssh_box.relay.restore()
    result = run.wait(None)
    whole = result.stdout_bytes in versions
    assert whole if result.returncode == 0 else result.returncode == 6 and result.says("large")
    ssh_box.assert_exact(repo)


def test_a_disk_that_a_sync_fills(small_box, repo, mark):
    small_box.run("true")
    repo.write("large", noise(12 * MIB))
    assert small_box.sh(mark.touch, code=6).says("full")
    repo.remove("large")
    repo.write("fits", noise(2 * MIB, seed=1))
    small_box.assert_exact(repo)
    assert mark.count() == 0


def test_a_disk_that_a_command_fills(small_box, repo):
    result = small_box.sh("cat /dev/zero >fill; echo still heard; exit 3", code=3)
    assert result.stdout == "still heard\n"
    assert result.says("full") and result.says("8.0 MiB")
    small_box.run("rm", "fill", flags=["--no-sync"])
    repo.write("new", "file")
    small_box.assert_exact(repo)


@pytest.mark.parametrize("victims", ["link", "guest", "link guest"])
def test_changes_on_both_sides_while_a_process_was_dead(box, repo, victims):
    repo.write_all({"edited": "1", "removed": "1", "edited-there": "1"})
    box.sh("touch own")
    workspace = box.sync()
    for victim in victims.split():
        getattr(box, f"kill_{victim}")()
    repo.write_all({"edited": "2", "new": "2"})
    repo.remove("removed")
    (workspace / "edited-there").write_text("3")
    box.assert_exact(repo, own=["own"])


def test_a_guest_killed_under_a_command_is_no_success(box, mark, gate):
    run = box.start(f"{mark.touch}; echo up; {gate.wait}")
    run.wait_for_stdout("up")
    box.kill_guest()
    assert run.wait(None).returncode != 0
    gate.set()
    box.run("true")
    assert mark.count() == 1


@pytest.mark.parametrize("place", ["work root", "guest"])
def test_a_host_whose_files_were_cleaned_away_is_set_up_again(crabbox, host, repo, place):
    box = Box(crabbox, host)
    box.run("true")
    shutil.rmtree(box.root if place == "work root" else host.home / ".crabbox")
    box.assert_exact(repo)
