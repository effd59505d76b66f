"""`sync-plan`, and the limits on the size of a sync."""

import pytest

from harness import noise

FILES = {f"bulk/{number}": noise(1000, number) for number in range(20)}


@pytest.fixture
def sized(repo):
    repo.commit({"a/b/c/big": "x" * 4096, "a/small": "x" * 100, "gone": "", ".gitignore": "*.o\n"})
    repo.remove("gone")
    repo.write_all({"new": "x" * 50, "a.o": "x" * 9999, "node_modules/x": "x" * 9999})


def test_the_plan_as_text(crabbox, sized):
    lines = crabbox("sync-plan").stdout.splitlines()
    assert lines[0] == "sync candidate: 5 files, 4.2 KiB"
    assert "deleted tracked paths: 1" in lines
    assert lines[lines.index("top files:") + 1].split() == ["4.0", "KiB", "a/b/c/big"]
    assert lines[lines.index("top dirs:") + 1].split() == ["4.0", "KiB", "a/b"]
    assert crabbox.lease_ids() == []


def test_the_plan_as_json(crabbox, repo, sized):
    plan = crabbox("sync-plan", "--json", "--limit", "2", cwd=repo / "a").json()
    assert plan["candidate"] == {"files": 5, "bytes": 4256, "humanBytes": "4.2 KiB"}
    assert (plan["dirtyDelta"]["bytes"], plan["deletedTrackedPaths"]) == (50, 1)
    assert [(row["path"], row["bytes"]) for row in plan["topFiles"]] == [
        ("a/b/c/big", 4096), ("a/small", 100)]
    assert plan["guardrail"]["status"] == "ok"
    assert plan["guardrail"]["limits"]["failFiles"] == 150_000


def test_the_plan_shows_a_limit_that_is_reached(crabbox, repo):
    repo.write_all(FILES)
    for name, status in (("WARN", "warning"), ("FAIL", "failed")):
        plan = crabbox("sync-plan", "--json", env={f"CRABBOX_SYNC_{name}_FILES": 10}).json()
        assert plan["guardrail"]["status"] == status


def test_the_plan_is_json_whatever_the_names(crabbox, repo):
    repo.write("latin-\udce9\n", "x" * 100)
    assert crabbox("sync-plan", "--json").json()["topFiles"][0]["path"].startswith("latin-")


@pytest.mark.parametrize("limit", ["0", "-1", "many"])
def test_the_plans_limit_must_be_positive(crabbox, limit):
    assert crabbox("sync-plan", "--limit", limit, code=2).says("limit")


@pytest.mark.parametrize("limit", [{"CRABBOX_SYNC_FAIL_FILES": 20},
                                   {"CRABBOX_SYNC_FAIL_BYTES": 20_000}], ids=["files", "bytes"])
def test_a_limit_is_on_what_this_sync_would_send(local_box, repo, mark, limit):
    workspace = local_box.sync()
    repo.write_all(FILES)
    assert local_box.sh(mark.touch, env=limit, code=6).says("--force-sync-large")
    assert mark.count() == 0 and not (workspace / "bulk").exists()
    local_box.assert_exact(repo, env=limit, flags=["--force-sync-large"])
    repo.write("bulk/0", "a small change to a large tree")
    local_box.assert_exact(repo, env=limit)
    local_box.kill_link()
    local_box.assert_exact(repo, env=limit)
    repo.remove("bulk")
    local_box.assert_exact(repo, env=limit)


def test_the_config_can_allow_a_large_sync(local_box, repo, sandbox):
    sandbox.configure("sync:\n  failFiles: 5\n  allowLarge: true\n")
    repo.write_all(FILES)
    local_box.assert_exact(repo)


def test_a_warning_names_the_fullest_directory(local_box, repo):
    repo.write_all(FILES)
    result = local_box.run("true", env={"CRABBOX_SYNC_WARN_FILES": 10})
    assert result.says("large") and result.says("bulk")
