"""Where a command runs, and with which variables."""

import hashlib
import re
from pathlib import Path

from harness import Box
from tests.hosts import processes


def variables(box, **options):
    output = box.run("env", "-0", **options).stdout
    return dict(entry.split("=", 1) for entry in output.split("\0")[:-1])


def test_the_directory_matches_the_callers(box, repo):
    repo.write("src/deep er/file")
    (repo / "empty").mkdir()
    workspace = box.sync()
    assert workspace.parent == box.root and workspace.name.startswith("project")
    for name in (".", "src/deep er", "empty"):
        assert Path(box.run("pwd", cwd=repo / name).stdout[:-1]) == workspace / name


def test_the_directory_can_be_the_root(local_box, repo):
    repo.write_all({"src/file": "", ".crabbox.yaml": "run:\n  cwd: root\n"})
    assert local_box.run("cat", "README", cwd=repo / "src").stdout == "hello\n"


def test_a_checkout_reached_through_a_link_has_the_same_workspace(local_box, repo, sandbox):
    alias = sandbox.root / "alias"
    alias.symlink_to(repo.path)
    assert local_box.sync(cwd=alias, env={"PWD": alias}) == local_box.sync()


def test_the_workspace_is_named_after_the_origin(local_box, repo):
    repo.git("remote", "add", "origin", "git@example.invalid:team/widget.git")
    assert local_box.sync().name.startswith("widget")


def test_only_allowed_variables_are_forwarded(box):
    env = {name: "v" for name in ("CI", "NODE_OPTIONS", "ONE", "TWO", "APP_A", "APP_B", "PRIVATE")}
    box.kill_link()  # so that it starts again with these in its own environment
    assert set(variables(box, env=env)) & set(env) == {"CI", "NODE_OPTIONS"}
    flags = ["--allow-env", "ONE,TWO,UNSET", "--allow-env", "APP_*"]
    seen = variables(box, env={**env, "TWO": ""}, flags=flags)
    assert set(env) - set(seen) == {"PRIVATE"}
    assert (seen["ONE"], seen["TWO"], seen.get("UNSET")) == ("v", "", None)
    assert not set(variables(box)) & set(env)


def test_a_one_shot_box_inherits_no_variable_either(crabbox):
    assert "PRIVATE" not in crabbox("run", "env", env={"PRIVATE": "v"}).stdout


def test_a_command_knows_its_lease_and_run(box):
    first, second = variables(box), variables(box)
    assert (first["CRABBOX_LEASE_ID"], first["CRABBOX_SLUG"]) == (box.id, box.slug)
    assert re.fullmatch(r"run_[0-9a-f]{12}", first["CRABBOX_RUN_ID"])
    assert first["CRABBOX_RUN_ID"] != second["CRABBOX_RUN_ID"]


def test_a_local_command_has_each_callers_path_and_no_login_shell(local_box, sandbox):
    (sandbox.home / ".profile").write_text("export FROM_PROFILE=1\n")
    local_box.run("true")
    path = sandbox.env["PATH"] + ":/added/later"
    seen = variables(local_box, env={"PATH": path})
    assert (seen["PATH"], seen["HOME"]) == (path, str(sandbox.home))
    assert "FROM_PROFILE" not in seen


def test_a_secret_is_exact_in_the_command_and_nowhere_else(box, repo, sandbox, gate):
    value = "needle-one\n'single' \"double\" $(touch made) `touch made` \\ \udcff"
    repo.git("remote", "add", "origin", "https://user:needle-two@example.invalid/widget.git")
    run = box.start(f'printf %s "$API_TOKEN" | sha1sum; {gate.wait}; test ! -e made',
                    flags=["--allow-env", "API_TOKEN", "--debug"], env={"API_TOKEN": value})
    run.wait_for_stdout(hashlib.sha1(value.encode(errors="surrogateescape")).hexdigest())

    def leaks():
        places = [sandbox.state, sandbox.root / "tmp", box.root]
        files = [path for place in places for path in place.rglob("*") if path.is_file()]
        lines = [" ".join(processes.command_line(pid)) for pid in sandbox.processes()]
        return [path for path in files if holds_a_needle(path)] + [
            line for line in lines if "needle-" in line]

    assert not leaks()
    gate.set()
    assert not run.wait().says("needle-")
    assert not leaks()


def holds_a_needle(path):
    try:
        return b"needle-" in path.read_bytes()
    except FileNotFoundError:
        return False


def test_login_scripts_cannot_disturb_a_command(crabbox, host):
    host.write(".bashrc", "echo 'Welcome to the box'; printf 'no newline'\n")
    host.write(".bash_profile", "echo banner; cd /; export CI=profile FROM_PROFILE=1\n")
    host.write(".bash_logout", "echo goodbye; exit 9\n")
    box = Box(crabbox, host)
    assert box.run("cat", "README").stdout == "hello\n"
    result = box.run("echo $CI $FROM_PROFILE; cat README; exit 3", env={"CI": "mine"}, code=3)
    assert result.stdout == "mine 1\nhello\n"
    assert box.run("exit 0", flags=["--shell"]).stdout == ""


def test_a_tool_that_the_last_run_installed_is_found(ssh_box):
    ssh_box.run("new-tool", code=127)
    ssh_box.sh("mkdir ~/tools && ln -s /bin/pwd ~/tools/new-tool && "
               "echo 'PATH=$HOME/tools:$PATH' >~/.profile")
    assert ssh_box.run("new-tool").stdout == ssh_box.run("pwd").stdout
