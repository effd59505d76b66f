"""Setting a checkout and a box up."""

import json
from typing import Iterator

from ..hosts import Box
from ..lab import Lab, warmed
from ..laptop import require
from ..table import Row, under, within

SAME = 1.1  # medians of the same command differ by this much

WORKFLOW = """\
on:
  workflow_dispatch:
    inputs:
      crabbox_id: {required: true}
      crabbox_runner_label: {required: true}
      crabbox_keep_alive_minutes: {required: false}
jobs:
  hydrate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - env:
          ID: ${{ inputs.crabbox_id }}
        run: |
          echo ran >> ~/hydration
          echo HYDRATED=yes >> "$GITHUB_ENV"
          mkdir -p ~/.crabbox/actions
          echo "WORKSPACE=$GITHUB_WORKSPACE" > ~/.crabbox/actions/"$ID".env
"""
PREPARATIONS = {
    "setup": "setup:\n  - run: echo ran >> ~/setup\n    inputs: [lockfile, '**/*.schema']\n",
    "hydration": "actions:\n  workflow: .github/workflows/hydrate.yml\n",
}


def prepared(lab: Lab) -> Iterator[Row]:
    """A warm run with setup steps, and on a hydrated box, against a plain one"""
    host, tree = lab.host(relayed=True), lab.large_tree()
    (tree.path / ".github/workflows").mkdir(parents=True)
    (tree.path / ".github/workflows/hydrate.yml").write_text(WORKFLOW)
    for name in ("lockfile", "part0/api.schema"):
        (tree.path / name).write_text(name)
    plain = warmed(lab.box(host, tree))

    for kind, config in PREPARATIONS.items():
        box = warmed(lab.box(host, tree, _user_config(lab, kind, config)))
        work = f"{tree.title}, one edited, with {kind}"
        ours, theirs = lab.race(41, box.after_edit, plain.after_edit)
        trips = lab.round_trips(work, host, box.after_edit, 1)
        _check_ran_once(box, kind)
        yield within(work, ours, "without", theirs, SAME)
        yield trips
        lab.stop(box)


def _user_config(lab: Lab, name: str, text: str) -> dict[str, str]:
    """Writes a config, and returns the variable that selects it."""
    path = lab.laptop.home / name / "crabbox/config.yaml"
    path.parent.mkdir(parents=True)
    path.touch(0o600)
    path.write_text(text)
    return {"XDG_CONFIG_HOME": str(lab.laptop.home / name)}


def _check_ran_once(box: Box, kind: str) -> None:
    marks = box.host.sshd.home / kind
    require(marks.exists() and marks.read_text() == "ran\n", f"{kind} did not run exactly once")


def init(lab: Lab) -> Iterator[Row]:
    """`init --detect` in a monorepo"""
    tree = lab.large_tree()
    for part in {name.partition("/")[0] for name in tree.files}:
        package = {"name": part, "scripts": {"test": "node --test"}}
        (tree.path / part / "package.json").write_text(json.dumps(package))
        (tree.path / part / "package-lock.json").write_text("{}")
    (tree.path / "Makefile").write_text("test:\n\ttrue\n")
    tree.git("add", "-A")

    def detect() -> float:
        result = lab.laptop.run(lab.options.program, "init", "--detect", cwd=tree.path)
        require("detected job" in result.output, "init detected nothing")
        tree.git("clean", "-qfd")
        return result.seconds

    yield under(f"{tree.title}, `init --detect`", lab.race(5, detect)[0], 0.5)
