"""Downloads, artifacts and captures."""

import os
import re
import signal
import tarfile

import pytest

from harness import wait_for


def archive(result, kind="artifact-glob"):
    path, size = re.search(rf"^artifact kind={kind} path=(.+) bytes=(\d+)$", result.stderr,
                           re.M).groups()
    assert os.stat(path).st_size == int(size) and os.stat(path).st_mode & 0o777 == 0o600
    with tarfile.open(path) as packed:
        assert all(member.isfile() for member in packed)
        return {member.name: packed.extractfile(member).read() for member in packed}


def test_downloads(box, repo, sandbox):
    content, far = os.urandom(700_000), sandbox.scratch / "far"
    repo.write("source", content)
    result = box.sh(f"cp source made; : >empty; echo far >{far}; exit 3", code=3, flags=[
        "--download", "made=out/deep/made", "--download", "empty=out/empty",
        "--download", f"{far}=out/far", "--download", "absent=out/absent"])
    assert "downloaded out/deep/made bytes=700000\n" in result.stderr
    assert (repo / "out/deep/made").read_bytes() == content
    assert (repo.read("out/empty"), repo.read("out/far")) == ("", "far\n")
    assert (repo / "out/deep/made").stat().st_mode & 0o777 == 0o600
    assert (repo / "out/deep").stat().st_mode & 0o777 == 0o700
    assert sorted(os.listdir(repo / "out")) == ["deep", "empty", "far"]


@pytest.mark.parametrize("make, why", [
    ("true", "not found"), ("mkdir f", "no regular file"), ("mkfifo f", "no regular file"),
    ("ln -s /etc/passwd f", "leads out of the workspace")])
def test_a_download_that_cannot_be_had_leaves_the_old_file(local_box, repo, make, why):
    repo.write("kept", "old")
    assert local_box.sh(make, flags=["--download", "f=kept"], code=7).says(why)
    assert repo.read("kept") == "old"


def test_artifacts(box, repo):
    repo.commit({".crabbox.yaml": "profiles:\n  default:\n    artifactGlobs: ['*.cov']\n"})
    result = box.sh(
        "mkdir -p dist/a/b; echo 1 >dist/top; echo 2 >'dist/a/b/-x y\nz'; ln -s /etc dist/etc; "
        "echo 3 >x.cov; echo 4 >other", flags=["--artifact-glob", "dist/**", "--artifact-glob",
                                               "none/*", "--require-artifact", "dist/t?p"])
    assert archive(result) == {"dist/top": b"1\n", "dist/a/b/-x y\nz": b"2\n", "x.cov": b"3\n"}
    assert result.says("no artifact matches none/*")
    assert repo.git("status", "--porcelain") == ""
    assert not list((repo / ".crabbox/runs").glob("run_*/.incoming*"))


def test_a_missing_artifact_fails_only_a_run_that_passed(local_box):
    flags = ["--require-artifact", "dist/*.tgz"]
    assert local_box.run("true", flags=flags, code=7).says("dist/*.tgz")
    assert local_box.sh("exit 3", flags=flags, code=3).says("dist/*.tgz")


def test_an_archive_does_not_follow_a_link_of_the_checkout(local_box, repo, sandbox):
    elsewhere = sandbox.directory("elsewhere")
    (repo / ".crabbox").symlink_to(elsewhere)
    assert local_box.run("true", flags=["--artifact-glob", "README"], code=7).says("link")
    assert not os.listdir(elsewhere)


def test_a_box_cannot_fill_the_disk(local_box, repo):
    result = local_box.sh("head -c 2000000 /dev/zero >big", flags=["--download", "big=big"],
                          env={"CRABBOX_SYNC_FAIL_BYTES": 1000000}, code=7)
    assert result.says("sync.failBytes") and repo.git("status", "--porcelain") == ""


def test_a_jobs_download_stays_in_the_checkout(local_box, repo, sandbox):
    (repo / "link").symlink_to(sandbox.scratch)
    for local, code in [("../x", 2), (sandbox.scratch / "x", 2), (".git/hooks/pre-push", 2),
                        ("link/x", 2), ("out/x", 0)]:
        repo.write(".crabbox.yaml",
                   f"jobs:\n  j:\n    command: 'true'\n    downloads: ['README={local}']\n")
        local_box.crabbox("job", "run", "j", "--id", local_box.id, code=code)
    assert repo.read("out/x") == "hello\n" and not (sandbox.scratch / "x").exists()


def test_captures_hold_the_commands_bytes_alone(local_box, sandbox):
    out, err = sandbox.scratch / "logs/out", sandbox.scratch / "logs/err"
    result = local_box.sh(r"printf 'a\0\377'; echo b >&2", flags=[
        "--capture-stdout", out, "--capture-stderr", err, "--preflight-tools", "git"])
    assert (out.read_bytes(), err.read_bytes()) == (b"a\0\xff", b"b\n")
    assert result.stdout == "" and result.says("remote preflight git=git version")


def test_the_failure_bundle(local_box, repo):
    script = "mkdir -p coverage; echo c >coverage/i; echo l >app.log; echo out; echo err >&2"
    local_box.sh(f"{script}; exit 1", code=1)
    local_box.sh(script, flags=["--capture-on-fail"])
    assert not (repo / ".crabbox").exists()
    for ending, more, code in [("exit 4", [], 4), ("true", ["--require-artifact", "none"], 7)]:
        files = archive(local_box.sh(f"{script}; {ending}", flags=["--capture-on-fail", *more],
                                     code=code), "failure-bundle")
        assert (files["coverage/i"], files["app.log"]) == (b"c\n", b"l\n")
        assert files["crabbox-artifacts/stdout.log"] == b"out\n"
        assert files["crabbox-artifacts/config.redacted.txt"].startswith(b"config=")
        assert f'"exitCode": {code}'.encode() in files["crabbox-artifacts/crabbox-run.json"]


@pytest.mark.parametrize("flags, word", [
    ("--download a", "REMOTE=LOCAL"),
    ("--download ../a=b", "workspace"),
    ("--download a=x --download b=./x", "collide"),
    ("--download a=x/y --capture-stdout x", "collide"),
    ("--capture-stdout x --capture-stderr here/x", "collide"),
    ("--download a=.", "directory"),
    ("--capture-stdout README/x", "directory"),
    ("--artifact-glob ../*", "glob"),
    ("--artifact-glob /etc/*", "glob"),
    ("--require-artifact {a,b}", "glob"),
    ("--junit ../r.xml", "workspace"),
    ("--junit *.xml", "--results-auto"),
    ("--detach --download a=b", "--detach"),
    ("-t --capture-stderr x", "one stream"),
    ("--lease-output x", "--keep"),
    ("--keep --stop-after success --lease-output x", "--stop-after"),
    ("--scenario x", "--preset"),
    ("--preset x", "preset"),
    ("--preflight-tools gti", "gti"),
    ("--env-helper ../x", "--env-helper"),
    ("--env-from-profile absent", "absent"),
    ("--apply-local-patch", "--fresh-pr"),
    ("--fresh-pr 1 --no-sync", "--no-sync"),
    ("--fresh-pr 1", "origin"),
    ("--fresh-pr a/..#1", "owner/repo#N"),
])
def test_refused_before_any_box(crabbox, repo, sandbox, flags, word):
    (repo / "here").symlink_to(".")
    assert crabbox("run", *flags.split(), "--", "true", code=2).says(word)
    assert not list(sandbox.state.rglob("cbx_*")) and not (repo / "x").exists()


def test_ctrl_c_during_a_download_leaves_nothing_behind(ssh_box, repo):
    running = ssh_box.start("truncate -s 15G big", flags=["--download", "big=big"])
    wait_for(lambda: list(repo.path.glob(".crabbox-output-*")), "the download")
    running.signal(signal.SIGINT)
    running.wait(130)
    assert repo.git("status", "--porcelain") == ""
