"""`crabbox cp`, in both directions."""

import os
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness import KIB, MIB, noise, wait_for


def cp(box, *args, **options):
    __tracebackhide__ = True
    return box.crabbox("cp", "--id", box.id, *args, **options)


def home_of(box):
    return box.host.home if box.host else box.crabbox.sandbox.home


def make(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(content))
    return root


def describe(root, times=True):
    """Kind, mode, time and content of all that is below `root`."""
    found = {}
    for directory, directories, files in os.walk(root):
        for path in (Path(directory, name) for name in directories + files):
            info = path.lstat()
            found[str(path.relative_to(root))] = os.readlink(path) if path.is_symlink() else (
                info.st_mode, times and info.st_mtime_ns, path.is_file() and path.read_bytes())
    return found


@pytest.fixture
def here(sandbox):
    return sandbox.directory("here")


@pytest.mark.smoke
def test_a_tree_comes_back_as_it_went(box, here):
    sizes = [0, 1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, 512 * KIB, 5 * MIB]
    names = ["a b", "new\nline", "-dash", os.fsdecode(b"\xff"), "x" * 255, ".git/HEAD", "locked/f"]
    tree = make(here / "tree", {
        **{f"sizes/{size}": noise(size) for size in sizes},
        **{name: name for name in names},
        **{f"many/{n % 7}/{n}": str(n) for n in range(2200)},
    })
    (tree / "empty").mkdir(mode=0o700)
    (tree / "relative").symlink_to("sizes")
    (tree / "dangling").symlink_to("/no/such/file")
    (tree / "a b").chmod(0o772)
    (tree / "locked").chmod(0o555)
    os.utime(tree / "-dash", ns=(0, -1_500_000_001))
    for _ in range(2):
        result = cp(box, tree, "sandbox:")
        assert result.stdout == result.stderr == ""
    assert describe(home_of(box) / "tree") == describe(tree)
    cp(box, "SANDBOX:~/tree", here / "back")
    assert describe(here / "back/tree") == describe(tree)


@pytest.mark.parametrize("upload", [True, False])
def test_paths_mean_what_they_do_to_rsync(local_box, sandbox, upload):
    source = make(sandbox.home / "from", {"file": "1", "dir/a": "2", "dir/sub/b": "3"})
    (source / "link").symlink_to("dir")
    cases = [(a, b) for a in ("file", "dir", "dir/", "dir/.", "dir/sub/..", "link/")
             for b in ("new", "new/", "old", "old/", "via")]
    cases += [("file", "old/kept"), ("link", "old")]
    for number, (a, b) in enumerate(cases):
        ours, theirs = (make(sandbox.home / f"{who}{number}", {"old/kept": "4", "old/a": "55"})
                        for who in ("ours", "theirs"))
        for root in (ours, theirs):
            (root / "via").symlink_to("old")
        subprocess.run(["rsync", "-a", f"{source}/{a}", f"{theirs}/{b}"], check=True)
        if upload:
            cp(local_box, f"{source}/{a}", f"SANDBOX:ours{number}/{b}")
        else:
            cp(local_box, f"SANDBOX:from/{a}", f"{ours}/{b}")
        assert describe(ours, times=False) == describe(theirs, times=False), (a, b)


def test_workspace_paths(box, repo, here):
    box.sh("mkdir out; echo made >out/log")
    cp(box, "WORKSPACE:out/log", here)
    assert (here / "log").read_text() == "made\n"
    cp(box, here / "log", "workspace:copy")
    assert box.run("cat", "copy").stdout == "made\n"


def test_following_links(local_box, sandbox, here):
    make(here, {"real/file": "text", "tree/plain": ""})
    (here / "tree/link").symlink_to("../real")
    cp(local_box, "-L", here / "tree", "SANDBOX:")
    assert not (sandbox.home / "tree/link").is_symlink()
    assert (sandbox.home / "tree/link/file").read_text() == "text"
    (here / "tree/loop").symlink_to(".")
    assert cp(local_box, "-L", f"SANDBOX:{here}/tree/", here / "again", code=1).says("loop")
    assert set(describe(here / "again")) == {"plain", "link", "link/file"}


def test_what_cannot_be_read_is_named_and_the_rest_arrives(ssh_box, here):
    ssh_box.sh("cd; mkdir out; cd out; echo 1 >good; echo 2 >secret; chmod 0 secret; mkfifo pipe")
    result = cp(ssh_box, "SANDBOX:out/", here, code=1)
    assert result.says("secret") and result.says("pipe")
    assert os.listdir(here) == ["good"]
    cp(ssh_box, "SANDBOX:/proc/version", here)
    assert (here / "version").read_text() == Path("/proc/version").read_text()


def test_mistakes(local_box, sandbox, here):
    make(here, {"file": "", "clash/file/kept": "kept"})
    os.mkfifo(here / "pipe")
    for words, code, word in [
        (["a", "b"], 2, "SANDBOX:"),
        (["SANDBOX:a", "WORKSPACE:b"], 2, "exactly one"),
        (["", "SANDBOX:"], 2, "empty"),
        (["missing", "SANDBOX:"], 1, "missing"),
        (["SANDBOX:*.log", here / "new"], 1, "pattern"),
        ([here / "file", "SANDBOX:no/such/file"], 1, "above"),
        ([here / "clash", f"SANDBOX:{here}/file"], 1, "not a directory"),
        ([f"SANDBOX:{here}/file", here / "clash"], 1, "is a directory"),
        ([f"SANDBOX:{here}/file", here / "pipe"], 1, "plain file"),
        ([here, f"SANDBOX:{here}/inside"], 2, "itself"),
    ]:
        assert cp(local_box, *words, code=code).says(word)
    assert set(describe(here)) == {"file", "pipe", "clash", "clash/file", "clash/file/kept"}


def test_a_download_stays_in_its_destination(local_box, sandbox, here):
    outside = make(sandbox.directory("outside"), {"file": "mine"})
    before = describe(outside)
    out = sandbox.home / "out"
    out.mkdir()
    (out / "dir").symlink_to(outside)
    (out / "file").symlink_to(outside / "file")
    assert cp(local_box, "SANDBOX:out/dir", here / "name", code=1).says("-L")
    cp(local_box, "SANDBOX:out", here)
    for name in ("dir", "file"):
        (out / name).unlink()
    make(out, {"dir/file": "theirs", "file": "theirs"})
    cp(local_box, "SANDBOX:out", here)
    assert describe(here / "out") == describe(out)
    assert describe(outside) == before


def test_a_download_gains_no_rights(local_box, sandbox, repo):
    out = make(sandbox.home / "out", {
        "tool": "", ".git/hooks/pre-commit": "", ".git/big": noise(MIB), "last": "arrives"})
    (out / "tool").chmod(0o6755)
    out.chmod(0o777)
    mode, git = repo.path.stat().st_mode, describe(repo / ".git")
    assert cp(local_box, "SANDBOX:out/", ".").says(".git")
    assert stat.S_IMODE((repo / "tool").stat().st_mode) == 0o755
    assert (repo.path.stat().st_mode, describe(repo / ".git")) == (mode, git)
    assert (repo / "last").read_text() == "arrives"


@pytest.mark.parametrize("upload", [True, False])
def test_an_interrupted_copy_leaves_the_old_file(ssh_box, terminal, here, upload):
    make(here, {"to/file": "old"})
    ssh_box.sh("mkdir ~/to; printf old >~/to/file")
    source, target = (here, ssh_box.host.home) if upload else (ssh_box.host.home, here)
    with open(source / "file", "wb") as endless:
        endless.truncate(100_000 * MIB)
    words = [here / "file", "SANDBOX:to"] if upload else ["SANDBOX:file", here / "to"]
    copy = terminal.start("cp", "--id", ssh_box.id, *words)
    wait_for(lambda: len(os.listdir(target / "to")) == 2, "the temporary file")
    ssh_box.relay.freeze()
    terminal.wait_for("B/s")
    copy.signal(signal.SIGINT)
    copy.wait(130)
    ssh_box.relay.restore()
    wait_for(lambda: os.listdir(target / "to") == ["file"], "the temporary file to go")
    assert (target / "to/file").read_text() == "old"


def test_an_upload_outlives_its_connection(ssh_box, here):
    make(here, {"file": noise(12 * MIB)})
    cut = ssh_box.relay.after_sending(3 * MIB, ssh_box.relay.cut)
    cp(ssh_box, here / "file", "SANDBOX:")
    assert cut.is_set()
    assert (ssh_box.host.home / "file").read_bytes() == noise(12 * MIB)
