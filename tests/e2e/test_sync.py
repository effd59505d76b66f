"""The workspace is exact when the command starts, and the box's own files stay."""

import os
import shlex
import time

import pytest

from harness import KIB, MIB, noise, rounds, wait_for

ODD_NAMES = [
    "with blank", " leading", "trailing ", "new\nline", "tab\t", "-dash", "--", "#hash",
    "semi;colon", "quote'\"", "back\\slash", "$(x)", "*", "[a]", ":(top)", "!bang", "caf\u00e9",
    "cafe\u0301", "latin-\udce9", "..dots", "x" * 255, "dir \udcff\n/-f", "/".join("d" * 60),
]


@pytest.mark.smoke
def test_every_kind_of_change(box, repo):
    repo.commit({"a": "1", "dir/b": "2", "dir/deep/c": "3", "empty": ""})
    changes = [
        lambda: repo.write("a", "edited"),
        lambda: repo.write("new/untracked", "x"),
        lambda: repo.write("tool", "#!/bin/sh\n", 0o755),
        lambda: (repo / "tool").chmod(0o644),
        lambda: (repo / "a").chmod(0o755),
        lambda: repo.write("read-only", "x", 0o444),
        lambda: (repo.remove("read-only"), repo.write("read-only", "y", 0o444)),
        lambda: (repo / "link").symlink_to("dir"),
        lambda: (repo.remove("link"), (repo / "link").symlink_to("/nowhere/at all")),
        lambda: (repo.remove("link"), repo.write("link", "/nowhere/at all")),
        lambda: repo.write("a", ""),
        lambda: (repo / "dir").rename(repo / "moved"),
        lambda: (repo.remove("a"), repo.write("a/inside", "x")),
        lambda: repo.commit(),
        lambda: repo.remove("moved"),
        lambda: repo.git("checkout", "-q", "-f", "HEAD~"),
    ]
    box.assert_exact(repo)
    for change in changes:
        change()
        box.assert_exact(repo)


def test_1_then_300_then_5000_changed_files(box, repo):
    for count in (1, 255, 256, 257, 300, 5000):
        repo.write_all({f"d{n % 50}/f{n}": f"{count} {n}" for n in range(count)})
        box.assert_exact(repo)
    for number in range(50):
        repo.remove(f"d{number}")
    assert set(os.listdir(box.assert_exact(repo))) - {".git"} == {"README"}


@pytest.mark.smoke
@pytest.mark.parametrize("threshold", [256 * KIB, MIB, 4 * MIB])
def test_sizes_on_both_sides_of_a_threshold(box, repo, threshold):
    for seed, size in enumerate((threshold - 1, threshold, threshold + 1, threshold - 1)):
        repo.write("file", noise(size, seed))
        box.assert_exact(repo)
    repo.write("file", noise(threshold - 1, 3) + b"appended")
    repo.write("zeros", bytes(threshold + 1))
    box.assert_exact(repo)


def test_totals_on_both_sides_of_the_size_that_asks_first(box, repo):
    for count in (15, 16, 17):
        repo.write_all({f"f{n}": noise(64 * KIB, count * 100 + n % 9) for n in range(count)})
        box.assert_exact(repo)


@pytest.mark.parametrize("link", ["1", "0"])
def test_a_rewrite_with_the_same_size_and_time(box, repo, link):
    env = {"CRABBOX_LINK": link}
    for content in ("one", "two", "six"):
        os.utime(repo.write("f", content), (1_000_000_000, 1_000_000_000))
        assert box.run("cat", "f", env=env).stdout == content


@pytest.mark.smoke
def test_edit_and_run_with_no_pause(box, repo):
    for number in range(rounds(1000, under_sanitizers=50)):
        repo.write("f", f"{number:04}")
        assert box.run("cat", "f").stdout == f"{number:04}"


@pytest.mark.parametrize("clock_ahead", [0, 3600, -3600])
def test_make_rebuilds_just_what_changed(box, repo, sandbox, clock_ahead):
    def write(path, content, age=0):
        path.write_text(content)
        os.utime(path, (time.time() + clock_ahead - age,) * 2)

    write(repo / "Makefile", "all: a.out b.out\n%.out: %.in\n\t@cp $< $@; cat $@\n")
    write(repo / "a.in", "a1 ")
    write(repo / "b.in", "b1 ")
    assert box.run("make", "-s").stdout == "a1 b1 "
    assert box.run("make", "-s").stdout == ""
    write(sandbox.home / "old", "a2 ", age=86400)
    (sandbox.home / "old").replace(repo / "a.in")
    write(repo / "b.in", "b1 ")
    result = box.run("make", "-s")
    assert result.stdout == "a2 " and not result.says("skew", "future")
    repo.commit()
    box.kill_link()
    box.kill_guest()
    assert box.run("make", "-s", flags=["--checksum"]).stdout == ""


@pytest.mark.smoke
def test_odd_names(box, repo):
    box.run("true")
    repo.write_all({name: name for name in ODD_NAMES})
    (repo / "link").symlink_to("target \udcff\n")
    box.assert_exact(repo)
    repo.commit()
    repo.write_all({name: "edited" for name in ODD_NAMES})
    box.assert_exact(repo)
    for name in ODD_NAMES:
        repo.remove(name)
    box.assert_exact(repo)


def test_a_repository_with_an_odd_name_and_no_commit(box, make_repo):
    fresh = make_repo("-my 'repo' \udcff")
    box.assert_exact(fresh)
    fresh.write_all({"staged": "1", "untracked": "2"})
    fresh.git("add", "staged")
    box.assert_exact(fresh)


@pytest.mark.parametrize("linked", [False, True])
def test_a_run_from_a_git_hook(box, repo, crabbox, sandbox, make_repo, linked):
    tree = repo.worktree("linked") if linked else repo
    make_repo(f"{tree.path.name}/nested", {"inner": "nested\n"})
    output = sandbox.scratch / "output"
    run = shlex.join([str(crabbox.binary), "run", "--id", box.id, "cat", "README", "nested/inner"])
    repo.write(".git/hooks/pre-commit", f"#!/bin/sh\n{run} >{output}\n", 0o755)
    tree.write("README", "from the hook\n")
    box.kill_link()  # the next one starts with the hook's variables, which name a temporary index
    tree.git("commit", "-q", "-m", "change", "README")
    assert output.read_text() == "from the hook\nnested\n"
    tree.write_all({".gitignore": "forced\n", "forced": "x"})
    tree.git("add", "-f", "forced")
    box.assert_exact(tree)


def test_special_files_are_left_out(local_box, repo):
    os.mkfifo(repo / "pipe")
    assert local_box.files() == {"README"}
    repo.remove("README")
    os.mkfifo(repo / "README")
    assert local_box.files() == set()


def test_the_boxs_own_files_stay(box, repo):
    repo.write_all({"src/a": "1", "src/b": "2"})
    box.sh("mkdir node_modules; echo x >node_modules/dep; echo y >src/a.o")
    repo.remove("src/b")
    box.assert_exact(repo, own=["node_modules/dep", "src/a.o"])


@pytest.mark.parametrize("damage", [
    "echo other >dir/file",
    "touch -r dir/file ../time; echo SYNCED >dir/file; touch -r ../time dir/file",
    "chmod +x dir/file",
    "rm dir/file; mkdir dir/file; touch dir/file/inner",
    "rm dir/file; mkfifo dir/file",
    "rm -r dir; touch dir",
    "chmod 0 dir/file",
    "echo other >dir/file; chmod 555 dir",
    'rm -rf "$PWD"',
], ids=["edit", "same-size-and-time", "mode", "directory", "fifo", "parent", "unreadable",
        "read-only-parent", "workspace"])
def test_what_a_command_did_to_a_synced_file_is_undone(ssh_box, repo, damage):
    repo.write("dir/file", "synced\n")
    ssh_box.sh(damage)
    ssh_box.assert_exact(repo)
    assert ssh_box.run("cat", "dir/file").stdout == "synced\n"


def test_a_file_that_the_box_made_first_is_put_aside(box, repo):
    box.sh("printf 'made on the %s' box >lock")
    repo.write("lock", "made on the laptop")
    box.assert_exact(repo)
    assert b"made on the box" in box.put_aside()


@pytest.mark.parametrize("first", ["nothing", "file", "link"])
def test_a_directory_with_leftovers_changes_its_kind(box, repo, sandbox, first):
    outside = sandbox.directory("scratch/outside", 0o777)
    (outside / "mod.py").write_text("outside")
    become = {
        "nothing": lambda: None,
        "file": lambda: repo.write("pkg", "a file"),
        "link": lambda: (repo / "pkg").symlink_to(outside),
        "directory": lambda: repo.write("pkg/mod.py", "again"),
    }
    repo.commit({"pkg/mod.py": "first"})
    box.sh("mkdir pkg/__pycache__; printf 'left%s' over >pkg/__pycache__/x")
    for kind in (first, "file", "link", "directory"):
        if os.path.lexists(repo / "pkg"):
            repo.remove("pkg")
        become[kind]()
        workspace = box.assert_exact(repo)
        assert os.path.lexists(workspace / "pkg") == (kind != "nothing")
    assert b"leftover" in box.put_aside()
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"mod.py": "outside"}


def test_a_sync_follows_no_link_that_a_command_made(box, repo, sandbox):
    outside = sandbox.directory("scratch/outside", 0o777)
    repo.write_all({"dir/edited": "1", "dir/removed": "1", "file": "1", "hard": "1"})
    box.sh(f"mv dir/* file {outside}; rmdir dir; ln -s {outside} dir; ln -s {outside}/file file; "
           f"ln hard {outside}/hard")
    repo.write_all({"dir/edited": "2", "dir/new": "2", "file": "2", "hard": "2"})
    repo.remove("dir/removed")
    box.assert_exact(repo)
    assert {path.name: path.read_text() for path in outside.iterdir()} == dict.fromkeys(
        ["edited", "removed", "file", "hard"], "1")


def test_no_sync_leaves_the_workspace_alone(box, repo):
    assert box.run("ls", flags=["--no-sync"]).stdout == ""
    box.sh("echo box >README")
    repo.write("new")
    assert box.sh("ls; cat README", flags=["--no-sync"]).stdout == "README\nbox\n"
    box.assert_exact(repo)


@pytest.mark.parametrize("flag", ["--full-resync", "--fresh-sync"])
def test_a_full_resync_starts_from_an_empty_workspace(local_box, repo, flag):
    local_box.sh("mkdir -p cache/ro; touch cache/ro/x; chmod 555 cache/ro; echo box >README")
    local_box.assert_exact(repo, flags=[flag])


def test_without_sync_delete_removed_files_stay(local_box, repo):
    repo.write("old")
    local_box.sync()
    repo.remove("old")
    assert local_box.files(env={"CRABBOX_SYNC_DELETE": "false"}) == {"README", "old"}


def test_runs_with_and_without_a_link_take_turns(box, repo):
    for number, link in enumerate("0101"):
        repo.write(f"only-{number}")
        repo.write("README", str(number % 2))
        box.assert_exact(repo, env={"CRABBOX_LINK": link})
        repo.remove(f"only-{number}")


def test_without_a_link_nothing_stays_on_the_laptop(ssh_box, repo):
    ssh_box.kill_link()
    ssh_box.assert_exact(repo, env={"CRABBOX_LINK": "0"})
    wait_for(lambda: not ssh_box.link_pids())


def test_a_full_resync_keeps_the_boxs_edits_without_sync_delete_too(local_box, repo):
    local_box.sh("echo edited >README")
    local_box.sync("--full-resync", env={"CRABBOX_SYNC_DELETE": "false"})
    local_box.pull()
    assert repo.read("README") == "edited\n"


def test_a_file_in_place_of_nested_directories_leaves_nothing_aside(local_box, repo):
    repo.write("deep/er/file", "x")
    local_box.run("true")
    repo.remove("deep")
    repo.write("deep", "now a file")
    result = local_box.run("cat", "deep")
    assert result.stdout == "now a file" and not result.says("aside")
