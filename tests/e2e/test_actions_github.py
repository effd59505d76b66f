"""The GitHub runner path, with stand-ins for `gh` and for the runner."""

import base64
import json
import platform
import re

import pytest

from harness import wait_for
from harness.actions import WORKFLOW, Mirror, archive, workflow

TOKEN = "AREGISTRATIONTOKEN"
ARCH = "arm64" if platform.machine() == "aarch64" else "x64"

GH = """#!/usr/bin/python3
import json, os, pathlib, sys
scratch, args = pathlib.Path("SCRATCH"), sys.argv[1:]
with open(scratch / "gh.log", "a") as log:
    print(json.dumps(args), file=log)
if os.environ.get("GH_FAILS", "\\0") in " ".join(args):
    sys.exit('HTTP 422: Unexpected inputs provided: ["crabbox_job"]')
if args[0] == "workflow":
    fields = [field for flag, field in zip(args, args[1:]) if flag == "-f"]
    (scratch / "sending").write_text("".join(field + "\\n" for field in fields))
    (scratch / "sending").rename(scratch / "job")
else:
    print("TOKEN" if "POST" in args else (scratch / "content").read_text())
"""
CONFIG = """#!/bin/sh
echo "$*" >SCRATCH/config.log
echo "registering with $ACTIONS_RUNNER_INPUT_TOKEN"
test "$(printf %s "$ACTIONS_RUNNER_INPUT_TOKEN" | wc -c)" = 18
"""
# Takes one job: checks GitHub's commit out, installs, hands over, and stays until the stop file.
RUN = """#!/bin/sh -e
until [ -f SCRATCH/job ]; do sleep 0.02; done
. SCRATCH/job
rm SCRATCH/job
[ "$flavour" != broken ] || { echo "Job hydrate completed with result: Failed"; exit; }
mkdir -p _work/project/project "$HOME/.crabbox/actions"
stem=$HOME/.crabbox/actions/$crabbox_id
(
    cd _work/project/project
    git init -q && echo pushed | tee README >removed-since && git add .
    mkdir node_modules && echo "$flavour" >node_modules/installed
    echo "export GITHUB_WORKSPACE='$PWD' SEEN='$ACTIONS_RUNNER_INPUT_TOKEN'" >"$stem.env.sh"
    printf '%s\\n' "WORKSPACE=$PWD" RUN_ID=77 "JOB=$crabbox_job" "ENV_FILE=$stem.env.sh" >../new
    mv ../new "$stem.env"
)
until [ -f "$stem.stop" ]; do sleep 0.02; done
touch SCRATCH/finished
"""


@pytest.fixture(autouse=True)
def gh(sandbox, repo):
    """Returns a function that gives the arguments of each call so far."""
    def fill(text):
        return text.replace("SCRATCH", str(sandbox.scratch))

    sandbox.configure("actions: {workflow: crabbox.yml, job: hydrate, fields: [flavour=sweet],"
                      " runnerLabels: [big]}\n")
    repo.git("remote", "add", "origin", "git@example.invalid:owner/project.git")
    text = workflow("- uses: docker/login-action@v3\n")
    repo.commit({WORKFLOW: text})
    (sandbox.scratch / "content").write_bytes(base64.encodebytes(text.encode()))
    (sandbox.bin / "gh").write_text(fill(GH).replace("TOKEN", TOKEN))
    (sandbox.bin / "gh").chmod(0o755)

    mirror, name = Mirror(sandbox), f"actions-runner-linux-{ARCH}-2.9.0.tar.gz"
    digest = mirror.put(f"github.com/actions/runner/releases/download/v2.9.0/{name}",
                        archive({"./config.sh": fill(CONFIG), "./run.sh": fill(RUN)}))
    for path in ("latest", "tags/v2.9.0"):
        mirror.put(f"api.github.com/repos/actions/runner/releases/{path}", {
            "tag_name": "v2.9.0", "assets": [{"name": name, "digest": f"sha256:{digest}"}]})
    return lambda: [json.loads(line) for line in (sandbox.scratch / "gh.log").open()]


def hydrate(box, *flags, **options):
    __tracebackhide__ = True
    return box.crabbox("actions", "hydrate", "--id", box.id, "--github-runner", *flags, **options)


def test_a_runner_hydrates_the_workspace(box, repo, sandbox, gh):
    result = hydrate(box)
    label = "crabbox-" + box.id.replace("_", "-")
    assert re.search(rf"^actions hydrated id={box.id} .* run_id=77$", result.stdout, re.M)
    assert gh()[0] == ["api", f"repos/owner/project/contents/{WORKFLOW}?ref=main",
                       "--jq", ".content"]
    assert gh()[-1] == [
        "workflow", "run", WORKFLOW, "--repo", "owner/project", "--ref", "main",
        "-f", f"crabbox_id={box.id}", "-f", f"crabbox_runner_label={label}",
        "-f", "crabbox_keep_alive_minutes=90", "-f", "crabbox_job=hydrate", "-f", "flavour=sweet"]
    configured = (sandbox.scratch / "config.log").read_text()
    assert f"crabbox,{label}," in configured and configured.endswith(",big --ephemeral\n")

    show = 'cd "$GITHUB_WORKSPACE" && cat README node_modules/installed && echo "$SEEN"'
    assert box.sh(show).stdout == "hello\nsweet\n\n"
    box.assert_exact(repo, own=["node_modules/installed"])
    hydrate(box, "-f", "flavour=sour")
    assert box.sh(show).stdout == "hello\nsour\n\n"

    kept = [path.read_bytes() for path in sandbox.state.rglob("*") if path.is_file()]
    assert TOKEN not in configured + result.stdout + result.stderr
    assert not any(TOKEN.encode() in content for content in kept + box.put_aside())
    box.crabbox("stop", box.id)
    wait_for((sandbox.scratch / "finished").exists, "the job's end")


def test_failures(local_box, gh):
    result = hydrate(local_box, "-f", "flavour=broken", code=7)
    assert result.says("result: Failed") and result.says("--log-failed")
    assert hydrate(local_box, env={"GH_FAILS": "POST"}, code=3).says("HTTP 422")
    hydrate(local_box, env={"GH_FAILS": "crabbox_job="})
    assert "crabbox_job=hydrate" in gh()[-2] and "crabbox_job=hydrate" not in gh()[-1]


def test_register_and_warmup(crabbox, sandbox):
    lines = crabbox("warmup", "--provider", "local", "--actions-runner").stdout
    assert re.search(r"^actions runner registered repo=owner/project name=crabbox-", lines, re.M)
    line = crabbox("actions", "register", "--repo", "o/r", "--name", "mine", "--labels", "a,b",
                   "--version", "2.9.0", "--ephemeral=false").stdout
    assert re.fullmatch(
        r"actions runner registered repo=o/r name=mine labels=\S+,big,a,b ephemeral=false\n", line)
    assert "--ephemeral" not in (sandbox.scratch / "config.log").read_text()
    assert crabbox("actions", "register", "--version", "../x", code=2).says("version")


def test_dispatch(crabbox, repo, gh):
    result = crabbox("actions", "dispatch", "--ref", "v1", "-f", "a=@b, $(c)")
    assert result.stdout == "dispatched workflow=crabbox.yml repo=owner/project ref=v1\n"
    assert gh() == [["workflow", "run", WORKFLOW, "--repo", "owner/project", "--ref", "v1",
                     "-f", "a=@b, $(c)"]]
    assert crabbox("actions", "dispatch", "-f", "a", code=2).says("key=value")
    repo.write(".crabbox.yaml", "actions: {repo: owner/another}\n")
    assert crabbox("actions", "dispatch", code=2).says("crabbox trust")
    repo.remove(".crabbox.yaml")
    repo.git("remote", "remove", "origin")
    assert crabbox("actions", "dispatch", code=2).says("--repo")
    assert len(gh()) == 1
