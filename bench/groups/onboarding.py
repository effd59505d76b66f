"""Setting a checkout up."""

from typing import Iterator

from ..lab import Lab
from ..laptop import require
from ..table import Row, under


def init(lab: Lab) -> Iterator[Row]:
    """`init --detect` in a large checkout"""
    tree = lab.large_tree()
    marker = tree.path / "go.mod"
    source = tree.path / "main.go"

    def detect() -> float:
        result = lab.laptop.run(lab.options.program, "init", "--detect", "--dry-run", cwd=tree.path)
        require("go test" in result.output, "the project was not detected")
        return result.seconds

    try:
        marker.touch()
        source.touch()
        (seconds,) = lab.race(7, detect)
    finally:
        marker.unlink()
        source.unlink()
    yield under(f"{tree.title}, `init --detect --dry-run`", seconds, 0.5)
