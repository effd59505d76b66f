"""`--rev` and `--staged` sync a commit or the index in place of the working tree."""

import os
import shutil

import pytest

from harness import Repo
from harness.repo import snapshot

SHOW = "git rev-parse --abbrev-ref HEAD; git status -s; cat a"


@pytest.fixture
def dirty(repo):
    repo.commit({"a": "first\n", "gone": "x"})
    repo.git("tag", "-a", "-m", "one", "v1")
    repo.git("branch", "old")
    repo.remove("gone")
    repo.commit({"a": "second\n"})
    repo.write("a", "staged\n")
    repo.git("add", "a")
    repo.write_all({"a": "dirty\n", "never-added": "x"})
    return repo


@pytest.mark.smoke
def test_a_commit_the_index_and_the_tree_in_turn(box, dirty):
    assert box.sh(SHOW, flags=["--rev", "HEAD"]).stdout == "main\nsecond\n"
    assert box.sh(SHOW, flags=["--staged"]).stdout == "main\nM  a\nstaged\n"
    assert box.sh(SHOW).stdout == "main\nMM a\n?? never-added\ndirty\n"
    assert box.files("--rev", "old") == {"README", "a", "gone"}
    assert box.files("--staged") == {"README", "a"}


def test_head_is_named_as_the_revision_is(local_box, dirty):
    head = dirty.git("rev-parse", "HEAD").strip()
    for revision, shown in [("old", "old\nfirst\n"), ("v1", "HEAD\nfirst\n"),
                            ("HEAD~", "HEAD\nfirst\n"), (head, "main\nsecond\n")]:
        assert local_box.sh(SHOW, flags=["--rev", revision]).stdout == shown
    assert local_box.run("git", "describe", flags=["--rev", "old"]).stdout == "v1\n"


def test_the_repository_is_left_alone(local_box, dirty):
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        dirty.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {dirty.path}/hook-ran\n", 0o755)

    def state():
        inside = snapshot(dirty / ".git").items()
        return snapshot(dirty), [item for item in sorted(inside) if "objects/" not in item[0]]

    before = state()
    local_box.sync("--rev", "old")
    local_box.sync("--staged")
    assert state() == before


def test_a_pre_commit_hook_sees_what_is_being_committed(crabbox, local_box, dirty):
    command = f"{crabbox.binary} run --id {local_box.id} --staged -- sh -c 'cat a; ls'"
    dirty.write(".git/hooks/pre-commit", f"#!/bin/sh\n{command} >../seen\n", 0o755)
    dirty.git("commit", "-q", "-a", "-m", "all")
    assert dirty.read("../seen") == "dirty\nREADME\na\n"


def test_the_bytes_are_those_of_a_checkout(local_box, repo):
    repo.git("lfs", "install", "--skip-repo")
    repo.commit({"a.txt": "line\n"})
    assert local_box.run("cat", "a.txt", flags=["--rev", "HEAD"]).stdout == "line\n"
    # An index that is newer than its files, so that git goes by their sizes.
    local_box.run("sleep", "1.1", flags=["--no-sync"])
    repo.commit({"later": ""})
    local_box.run("true", flags=["--rev", "HEAD"])
    repo.write(".gitattributes", "*.txt eol=crlf\n*.bin filter=lfs -text\n")
    repo.commit({"b.bin": "large"})
    result = local_box.sh("cat a.txt b.bin; git status -s", flags=["--rev", "HEAD"])
    assert result.stdout == "line\r\nlarge"


def test_submodules_are_at_their_recorded_commits(local_box, make_repo, repo):
    repo.git("submodule", "add", "-q", make_repo("library", {"v": "1"}).path, "lib")
    repo.commit()
    Repo(repo.sandbox, repo / "lib").commit({"v": "2"})
    show = "cat lib/v; git status -s"
    assert local_box.sh(show, flags=["--rev", "HEAD"]).stdout == "1"
    repo.git("add", "lib")
    assert local_box.sh(show, flags=["--staged"]).stdout == "2M  lib\n"
    assert local_box.files("--rev", "HEAD~") == {"README"}
    assert (repo / "lib/v").read_text() == "2"


def test_a_sparse_checkout_stays_sparse(local_box, repo):
    repo.commit({"in/a": "1", "out/b": "2"})
    repo.git("sparse-checkout", "set", "--sparse-index", "in")
    assert local_box.files("--rev", "HEAD") == local_box.files("--staged") == {"README", "in/a"}


def test_the_checkouts_excludes_hold_for_an_older_commit(local_box, repo):
    repo.commit({"secret": "x"})
    repo.write(".crabboxignore", "secret\n")
    assert local_box.files("--rev", "HEAD") == {"README"}


def test_extra_files_come_along_if_git_ignores_them(local_box, sandbox, repo):
    sandbox.configure("sync:\n  extra: [gen]\n")
    repo.commit({".gitignore": "*.out\n"})
    repo.write_all({"gen/a.out": "1", "gen/b.out": "2", "gen/never-added": "3", "c.out": "4"})
    assert local_box.sh("cat gen/*; test ! -e c.out", flags=["--rev", "HEAD"]).stdout == "12"
    repo.write("gen/a.out", "5")
    repo.remove("gen/b.out")
    assert local_box.sh("cat gen/*", flags=["--staged"]).stdout == "5"
    sandbox.configure("")
    assert local_box.files("--rev", "HEAD~") == {"README"}


def test_the_command_runs_in_the_callers_directory(local_box, repo):
    repo.commit({"dir/a": "1"})
    assert local_box.run("ls", flags=["--rev", "HEAD"], cwd=repo / "dir").stdout == "a\n"


def test_unchanged_files_keep_their_time(local_box, dirty):
    readme = local_box.sync() / "README"
    before = os.stat(readme).st_mtime_ns
    local_box.sync("--rev", "old")
    assert os.stat(readme).st_mtime_ns == before


def test_runs_of_different_commits_at_once(local_box, dirty):
    runs = [(local_box.start("cat a", flags=["--rev", revision]), text)
            for revision, text in [("old", "first\n"), ("main", "second\n")] * 3]
    for run, text in runs:
        assert run.wait().stdout == text


def test_the_index_before_the_first_commit(local_box, make_repo):
    empty = make_repo("empty")
    empty.write_all({"a": "1", "b": "2"})
    assert local_box.files("--staged", cwd=empty) == set()
    empty.git("add", "a")
    assert local_box.files("--staged", cwd=empty) == {"a"}


@pytest.mark.parametrize("flags, word", [
    (["--rev", "nope"], "nope"),
    (["--rev", ""], "--rev"),
    (["--rev", "HEAD:a"], "HEAD:a"),
    (["--rev", "old..main"], "old..main"),
    (["--rev", "HEAD", "--staged"], "--staged"),
    (["--staged", "--no-sync"], "--no-sync"),
])
def test_bad_use_is_refused_before_a_box_is_made(crabbox, dirty, flags, word):
    assert crabbox("run", "--keep", *flags, "--", "true", code=2).says(word)
    assert crabbox.lease_ids() == []


def test_an_index_with_conflicts_is_refused(local_box, dirty):
    dirty.commit()
    dirty.git("checkout", "-q", "old")
    dirty.commit({"a": "other\n"})
    dirty.git("merge", "main", check=False)
    assert local_box.run("true", flags=["--staged"], code=6).says("unmerged")


def test_copies_go_with_their_checkout_or_after_a_week(crabbox, local_box, repo, sandbox):
    def copies():
        return list(sandbox.home.parent.glob("**/snapshots/*/README"))

    other = repo.worktree("other")
    local_box.run("true", flags=["--staged"], cwd=other)
    shutil.rmtree(other.path)
    local_box.run("true", flags=["--staged"])
    crabbox("cleanup")
    (kept,) = copies()
    os.utime(f"{kept.parent}.lock", (0, 0))
    crabbox("cleanup", "--dry-run")
    assert copies()
    crabbox("cleanup")
    assert os.listdir(kept.parent.parent) == []
    repo.commit({"README": "again\n"})
    assert local_box.run("cat", "README", flags=["--staged"]).stdout == "again\n"
