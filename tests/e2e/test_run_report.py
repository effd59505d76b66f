"""--report, --timing-json and --lease-output."""

import json
import signal
import socket

import pytest

from harness import wait_for


@pytest.fixture
def path(sandbox):
    return sandbox.scratch / "new/report.json"


def read(path):
    return json.loads(path.read_text())


def verdict(path):
    report = read(path)
    return report["exitCode"], report["runStatus"], report.get("failure")


def test_the_report_names_the_tree(box, repo, path):
    def tree():
        assert box.run("true", flags=["--report", path, "--label", "nightly"]).stderr == ""
        return read(path)["tree"]

    first = tree()
    assert verdict(path) == (0, "succeeded", None)
    assert read(path).items() >= {"version": 1, "leaseId": box.id, "label": "nightly",
                                  "provider": box.provider, "failedTests": []}.items()
    repo.write("README", "other\n")
    assert tree() != first
    repo.write("README", "hello\n")
    assert tree() == first


@pytest.mark.parametrize("flags, script, expected", [
    ("", "exit 3", (3, "failed", "command")),
    ("", "exit 124", (124, "failed", "command")),
    ("--timeout 50ms", "sleep 60", (124, "timed-out", "timeout")),
    ("--require-artifact x", "true", (7, "failed", "files")),
    ("--fail-on-test-failures", "echo '<testsuite tests=\"1\" errors=\"1\"/>' >junit.xml",
     (1, "failed", "tests")),
    ("--no-sync --full-resync", "true", (2, "failed", "usage")),
    ("--no-such-flag", "true", (2, "failed", "usage")),
    ("--ttl soon", "true", (2, "failed", "usage")),
    ("--id absent", "true", (4, "failed", "box")),
])
def test_the_report_says_what_failed(crabbox, path, flags, script, expected):
    crabbox("run", *flags.split(), "--report", path, "--", "sh", "-c", script, code=expected[0])
    assert verdict(path) == expected


def test_the_report_of_a_failed_sync(local_box, path):
    local_box.run("true", flags=["--report", path], env={"CRABBOX_SYNC_FAIL_BYTES": 1}, code=6)
    assert verdict(path) == (6, "failed", "sync")
    assert "tree" not in read(path) and read(path)["error"]


def test_the_report_of_a_job_that_does_not_exist(crabbox, path):
    crabbox("job", "run", "absent", "--report", path, code=2)
    assert verdict(path) == (2, "failed", "usage")


def test_the_report_of_a_cancel(local_box, path):
    local_box.run("true", flags=["--report", path])
    running = local_box.start("echo up; sleep 60", flags=["--report", path])
    running.wait_for_stdout("up")
    assert not path.exists()
    running.signal(signal.SIGINT)
    running.wait(130)
    assert verdict(path) == (130, "canceled", "cancel")


def test_the_report_of_a_box_that_never_answers(crabbox, path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        args = ["run", "--provider", "ssh", "--static-host", "127.0.0.1", "--static-port",
                silent.getsockname()[1], "--report", path, "--", "true"]
        silent.settimeout(60)
        running = crabbox.start(*args)
        with silent.accept()[0]:
            running.signal(signal.SIGTERM)
            running.wait(None)
    assert verdict(path) == (143, "canceled", "cancel")
    crabbox(*args, code=5)
    assert verdict(path) == (5, "failed", "connection")


def test_timings_end_stderr(crabbox):
    result = crabbox("run", "--timing-json", "--", "sh", "-c",
                     "echo CRABBOX_PHASE:build; sleep 0.3; printf CRABBOX_PH >&2; sleep 0.05; "
                     "echo ASE:test >&2; echo not CRABBOX_PHASE:this; exit 2", code=2)
    record = json.loads(result.stderr.splitlines()[-1])
    assert result.stdout.startswith("CRABBOX_PHASE:build\n")
    assert [phase["name"] for phase in record["commandPhases"]] == ["build", "test"]
    assert record["endToEndMs"] >= record["totalMs"] >= record["commandMs"] >= 300
    assert record.items() >= {"exitCode": 2, "errorKind": "command-exit", "leaseStopped": True,
                              "syncSkipped": False}.items()


def test_the_lease_is_written_before_the_command_ends(crabbox, path, gate):
    running = crabbox.start("run", "--keep", "--lease-output", path, "--", "sh", "-c", gate.wait)
    wait_for(path.exists, "the lease's file")
    lease = read(path)
    gate.set()
    running.wait()
    assert lease == {"provider": "local", "leaseId": crabbox.lease_ids()[0], "slug": lease["slug"],
                     "reused": False, "kept": True,
                     "cleanupCommand": f"crabbox stop {lease['slug']}",
                     "runId": crabbox("history", "--json").json()[0]["id"]}
    crabbox("run", "--id", lease["slug"], "--lease-output", path, "true")
    assert read(path)["reused"]
