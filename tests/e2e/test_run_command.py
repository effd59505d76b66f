"""How `run` reads a command, and what the command's streams and exit code become."""

import os
import re
import subprocess

import pytest

from harness import MIB, noise, wait_for

FORMS = [
    ([], ["printf", "%s|", "a b", "$HOME", "*", "", "it's", "-n"], "a b|$HOME|*||it's|-n|"),
    ([], ["printf", "%s", "two\nlines \udcff"], "two\nlines \udcff"),
    ([], ["echo a b | tr a x"], "x b\n"),
    ([], ["true&&pwd>/dev/null"], ""),
    ([], ["X=1", "printenv", "X"], "1\n"),
    ([], ["X=a b", "printenv", "X"], "a b\n"),
    ([], ["echo", "X=1"], "X=1\n"),
    ([], ["echo", "a  b", "&&", "echo", "$HOME"], "a  b\n$HOME\n"),
    ([], ["true", "&&", "X=2", "printenv", "X"], "2\n"),
    ([], ["false", "||", "echo", "else"], "else\n"),
    ([], ["echo", "a", "|", "tr", "a", "b"], "b\n"),
    ([], ["echo", "a", ">", "o f", ";", "echo", "b", ">>", "o f", ";", "cat", "<", "o f"],
     "a\nb\n"),
    ([], ["sh", "-c", "echo e >&2", "2>", "err", "&&", "cat", "err"], "e\n"),
    ([], ["echo", "a&&b", "|x"], "a&&b |x\n"),
    ([], ["find", "README", "-exec", "cat", "{}", ";"], "hello\n"),
    (["--shell=false"], ["echo", "a", "&&", "b"], "a && b\n"),
    (["--shell"], ["echo", "$((1 + 2))", "READ*"], "3 README\n"),
    (["--shell"], ["[[ a == a ]] && echo bash"], "bash\n"),
]


@pytest.mark.smoke
def test_each_form_of_command(box):
    for flags, words, expected in FORMS:
        assert box.run(*words, flags=flags).stdout == expected, words


def test_flags_end_at_the_command(local_box, crabbox):
    result = crabbox("run", f"-id={local_box.slug}", "echo", "x", "--keep", "--", "-h")
    assert result.stdout == "x --keep -- -h\n"


@pytest.mark.smoke
def test_streams_stay_apart_and_the_code_is_passed_on(box):
    for code in (0, 1, 6, 124, 255):
        result = box.sh(f"printf out; printf 'e%s\\n' rr >&2; exit {code}", code=code)
        assert result.stdout == "out"
        assert "err" in result.stderr.splitlines()


def test_a_command_that_cannot_start(box):
    assert box.run("no-such-program", code=127).says("no-such-program")
    assert box.run("./README", code=126).says("README")


def test_a_warm_run_says_little_unless_asked(box, repo):
    box.run("true")
    repo.write("README", "edited\n")
    quiet = box.run("true")
    assert quiet.stdout == "" and len(quiet.stderr.splitlines()) <= 2
    repo.write("README", "edited again\n")
    debug = box.run("true", flags=["--debug"])
    assert debug.stdout == "" and len(debug.stderr.splitlines()) > len(quiet.stderr.splitlines())


@pytest.mark.smoke
def test_large_binary_output_is_exact_on_both_streams(box, repo):
    data = noise(9 * MIB + 1)
    repo.write("data", data)
    result = box.sh("cat data >&2 & cat data; wait")
    assert (result.stdout_bytes == data, data in result.stderr_bytes) == (True, True)


def test_output_arrives_while_the_command_runs(box, gate):
    run = box.start(f"printf 'no newline'; {gate.wait}")
    run.wait_for_stdout("no newline")
    gate.set()
    run.wait()


def test_a_stalled_reader_holds_up_only_its_own_run(box, mark):
    stalled = box.start(f"{mark.touch}; head -c {30 * MIB} /dev/zero", stdout=subprocess.PIPE)
    wait_for(mark.count)
    assert box.run("echo", "other").stdout == "other\n"
    assert len(stalled.process.stdout.read()) == 30 * MIB
    stalled.wait()


@pytest.mark.smoke
def test_signals_have_their_default_effect(box):
    box.sh("kill -INT $$", code=130)
    box.sh("kill -TERM $$", code=143)
    assert not box.sh("kill -KILL $$", code=137).says("memory")
    result = box.sh("yes | head -1")
    assert result.stdout == "y\n" and not result.says("broken pipe")


def test_a_command_inherits_nothing_of_crabbox(box):
    status = box.run("cat", "/proc/self/status").stdout
    reserved_by_libc = 0b11 << 31
    for name in ("SigIgn", "SigBlk"):
        assert int(re.search(rf"{name}:\s*(\w+)", status)[1], 16) & ~reserved_by_libc == 0, name
    with open("/proc/self/status") as own:
        assert re.search(r"Umask:.*", status)[0] in own.read()
        descriptors = box.run("ls", "/proc/self/fd", pass_fds=[own.fileno()]).stdout
    assert descriptors.split() == ["0", "1", "2", "3"]  # the last is ls's own


def test_a_command_has_its_own_process_group(box):
    group = int(box.sh("cut -d' ' -f5 /proc/$$/stat").stdout)
    guest = box.guest_pid()
    assert group != os.getpgid(guest)
    box.sh("kill -TERM 0", code=143)
    assert box.guest_pid() == guest


def test_a_script_from_a_file(box, sandbox):
    script = sandbox.home / "check it.sh"
    script.write_text('[[ -f README ]] && printf "%s|" "$@"\nexit 3\n')
    assert box.run("a b", "&&", flags=["--script", script], code=3).stdout == "a b|&&|"
    script.write_text("#!/bin/cat\nits own interpreter\n")
    assert box.run(flags=["--script", script]).stdout == script.read_text()


def test_a_script_from_stdin(box):
    script = 'cat\necho "$1"\n' + "# longer than one message\n" * 20_000 + "echo end\n"
    assert box.run("first", flags=["--script-stdin"], input=script).stdout == "first\nend\n"


@pytest.mark.parametrize("script", ["sleep 300 & sleep 300", "trap '' TERM INT HUP; sleep 300"])
def test_a_timeout_ends_the_whole_group(local_box, sandbox, script):
    result = local_box.sh(script, flags=["--timeout", "500ms"], code=124)
    assert result.says("timeout", "timed out")
    wait_for(lambda: not sandbox.running("sleep", "300"))


def test_a_timeout_that_is_not_reached_changes_nothing(local_box):
    local_box.sh("exit 3", flags=["--timeout", "1h"], code=3)


def test_a_caller_that_ignores_sigchld(local_box, repo):
    repo.write("new", "text")
    ignoring = ["env", "--ignore-signal=CHLD"]
    assert local_box.run("cat", "new", flags=["--staged"], prefix=ignoring, code=1).says("new")
    assert local_box.run("cat", "new", flags=["--pull"], prefix=ignoring).stdout == "text"
