"""`crabbox ssh` and `crabbox connect`."""

import shlex
import subprocess

from harness import wait_for


def enter(terminal, box, command="ssh"):
    shell = terminal.start(command, box.slug)
    wait_for(lambda: not terminal.echoes(), "the shell to take the terminal")
    return shell


def home_of(box):
    return box.host.home if box.host else box.crabbox.sandbox.home


def test_a_shell_in_the_workspace(box, repo, terminal):
    workspace, modes = box.sync(), terminal.modes()
    shell = enter(terminal, box)
    terminal.type('echo "<$PWD $(stty size)>"\n')
    terminal.wait_for(f"<{workspace} 24 80>")
    terminal.resize(31, 97)
    terminal.type('until [ "$(stty size)" = "31 97" ]; do sleep 0.05; done; echo size$((1+1))\n')
    terminal.wait_for("size2")

    repo.write("README", "synced under the shell")
    box.sync()
    terminal.type("sh -c 'cat README; exec sleep 300'\n")
    terminal.wait_for("synced under the shell")
    terminal.type("\x03")
    terminal.wait_for("^C")
    terminal.type("exit 3\n")
    shell.wait(3)
    assert terminal.modes() == modes


def test_a_shell_survives_a_reconnect(ssh_box, terminal, gate):
    shell = enter(terminal, ssh_box, "connect")
    terminal.type(f'kept=7; echo "<$PWD>"; {gate.wait}; echo back$kept\n')
    terminal.wait_for(f"<{ssh_box.host.home}>")
    ssh_box.relay.unplug()
    terminal.wait_for("reconnecting")
    gate.set()
    ssh_box.relay.restore()
    terminal.wait_for("back7")
    terminal.type("exit $kept\n")
    shell.wait(7)


def test_without_a_terminal(box, crabbox):
    result = crabbox("connect", "--id", box.id, input="pwd; exit 3\n", code=3)
    assert (result.stdout, result.stderr) == (f"{home_of(box)}\n", "")
    workspace = box.sync()
    assert crabbox("ssh", "--", "cat;", "pwd", input="in ").stdout == f"in {workspace}\n"
    assert crabbox("ssh", "--print", "--", "true", code=2).says("after")


def test_the_printed_command_works(box, crabbox, sandbox):
    line = crabbox("ssh", "--id", box.id).stdout
    assert line == " ".join(f"'{word}'" for word in shlex.split(line)) + "\n"
    done = subprocess.run(["sh", "-c", f"{line[:-1]} 'cat; pwd; exit 3'"], input="in ", text=True,
                          env=sandbox.env, cwd=sandbox.home, capture_output=True)
    assert (done.returncode, done.stdout) == (3, f"in {home_of(box)}\n")


def test_the_words_that_wrappers_pick_out(crabbox, host, terminal):
    crabbox("warmup", *host.flags, env={"CRABBOX_SSH_KEY": host.key})
    terminal.start("ssh", "--print").wait()
    words = shlex.split(terminal.screen())
    assert words[:7] == ["ssh", "-i", str(host.key), "-o", "IdentitiesOnly=yes",
                         "-o", "ForwardAgent=no"]
    assert words[words.index("-p") + 1] == str(host.relay.port)
    assert words[-1] == f"{host.user}@{host.alias}" and "-T" not in words
