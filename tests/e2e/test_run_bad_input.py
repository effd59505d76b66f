"""What `run` refuses. Each refusal is short, names its cause, and leaves no box."""

import pytest


def assert_refused(crabbox, result, cause):
    assert result.says(cause) and result.stdout == "", result
    assert len(result.stderr.splitlines()) <= 6, result
    assert crabbox.lease_ids() == []


@pytest.mark.parametrize("args, cause", [
    ([], "command"),
    (["--"], "command"),
    (["--kepe", "true"], "kepe"),
    (["--tailscale", "true"], "tailscale"),
    (["--id"], "id"),
    (["--keep=perhaps", "true"], "perhaps"),
    (["--timeout", "5", "true"], "timeout"),
    (["--timeout", "-1s", "true"], "timeout"),
    (["--stop-after", "sometimes", "true"], "sometimes"),
    (["--provider", "hetzner", "true"], "hetzner"),
    (["--provider", "ssh", "true"], "host"),
    (["--no-sync", "--full-resync", "true"], "no-sync"),
    (["--script", "missing.sh"], "missing.sh"),
    (["--script", "/dev/null"], "empty"),
    (["--script-stdin"], "empty"),
    (["--script", "README", "--script-stdin"], "script"),
    (["--script", "README", "--sync-only"], "sync-only"),
    (["--id", "one", "--slug", "two", "true"], "slug"),
], ids=str)
def test_bad_flags(crabbox, args, cause):
    assert_refused(crabbox, crabbox("run", *args, code=2), cause)


@pytest.mark.parametrize("text, cause", [
    ("sync: [unclosed\n", ".crabbox.yaml"),
    ("sync:\n  timeout: soon\n", "soon"),
    ("sync:\n  exclude: {a: b}\n", "exclude"),
])
def test_bad_config(crabbox, repo, text, cause):
    repo.write(".crabbox.yaml", text)
    assert_refused(crabbox, crabbox("run", "--keep", "true", code=2), cause)


def test_an_unknown_lease(crabbox):
    assert_refused(crabbox, crabbox("run", "--id", "no-such-box", "true", code=4), "no-such-box")


def test_outside_a_repository(crabbox, sandbox, host):
    for flags in ([], host.flags):
        result = crabbox("run", "--keep", *flags, "true", cwd=sandbox.home, code=6)
        assert_refused(crabbox, result, "git")
    assert host.relay.connections == 0
    assert crabbox("sync-plan", cwd=sandbox.home, code=6).says("git")


def test_no_sync_needs_no_repository(crabbox, sandbox):
    assert crabbox("run", "--no-sync", "echo", "hi", cwd=sandbox.home).stdout == "hi\n"


def test_a_damaged_index_stops_the_run(local_box, repo, mark):
    local_box.run("true")
    repo.write(".git/index", "this is not an index, though it is long enough for one")
    assert local_box.sh(mark.touch, code=6).says("index")
    assert mark.count() == 0
    repo.remove(".git/index")
    repo.git("reset", "-q")
    local_box.assert_exact(repo)
