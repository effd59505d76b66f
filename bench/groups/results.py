"""What a run brings home."""

import sys
from functools import partial
from typing import Iterator

from .. import content
from ..lab import Lab, Trial, warmed
from ..laptop import Word, require, shell_line
from ..table import MB, Row, faster, size
from ..trees import same_file

CASE = '<testcase classname="suite" name="case" time="0.001"/>\n'
PARSE = "import pyexpat, sys; pyexpat.ParserCreate().ParseFile(sys.stdin.buffer)"


def collect(lab: Lab) -> Iterator[Row]:
    """Reports, downloads and artifacts, against ssh"""
    host, tree = lab.host(relayed=True), lab.small_tree()
    box = warmed(lab.box(host, tree))
    home, verdict = lab.root / "fetched", lab.root / "verdict.json"

    def run(command: str, *flags: Word) -> float:
        return lab.laptop.run(*box.words("run", *flags, "--", command), cwd=tree.path).seconds

    def by_hand(command: str) -> float:
        line = f"{shell_line(*host.ssh, command)} >{shell_line(home)}"
        return lab.laptop.run("sh", "-c", line).seconds

    yield lab.round_trips("A run with a report, a download and an artifact", host, partial(
        run, "echo '<testsuite/>' >junit.xml", "--results-auto", "--download", f"junit.xml={home}",
        "--require-artifact", "junit.xml"), 2)

    host = lab.host()
    box = warmed(lab.box(host, tree))
    source, cases = host.sshd.home / "source", lab.scaled(1_000_000)
    source.write_text(f"<testsuite>{CASE * cases}</testsuite>")
    host.sshd.give(source)
    parse = shell_line(*host.ssh, "cat", source) + " | " + shell_line(sys.executable, "-c", PARSE)
    ours, theirs = lab.race(
        3, partial(run, f"cp {source} junit.xml", "--junit", "junit.xml", "--report", verdict),
        lambda: lab.laptop.run("sh", "-c", parse).seconds)
    require(f'"tests":{cases},' in verdict.read_text(), "the report was not read")
    yield faster(f"A report of {cases:,} tests", ours, "ssh and bare Expat", theirs, None)

    length = lab.scaled(200 * MB)
    content.write_noise(source, length)

    def download(fetch: Trial) -> float:
        home.unlink(missing_ok=True)
        seconds = fetch()
        require(same_file(source, home), "the download is damaged")
        return seconds

    fetches = (partial(run, "true", "--download", f"{source}={home}"),
               partial(by_hand, f"cat {source}"))
    ours, theirs = lab.race(3, *(partial(download, fetch) for fetch in fetches))
    yield faster(f"A download of {size(length)}", ours, "ssh", theirs, 0.8)

    count = lab.scaled(5000)
    run(f"mkdir out && cd out && seq {count * 200} | split -a 4 -l 200")
    workspace = lab.laptop.run(*box.words("run", "--", "pwd"), cwd=tree.path).output.strip()
    ours, theirs = lab.race(3, partial(run, "true", "--artifact-glob", "out/**"),
                            partial(by_hand, f"tar -C {workspace} -cz out"))
    yield faster(f"An archive of {count:,} small files", ours, "ssh and tar", theirs, None)
