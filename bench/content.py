"""Seeded content: text that compresses about as source code does, and bytes that do not."""

import itertools
import random
from pathlib import Path
from typing import Iterator

from .table import MB

SYLLABLES = """
    add al ar buf ca che con da de dev en er ex fi get hash id in ing io key le len list lo lock ma
    map mem net no of op or pa port pre que re read ro run se set si ta ter time to un up val wri
""".split()

# A $ becomes a word of the whole tree, an @ one of the file, and a # a number.
SHAPES = [
    "    @ = $_$(@, @);", "    if (@ == NULL)", "        return -$;", "    @->$ = @;", "    }", "",
    "    for (int i = 0; i < @->$; i++) {", "        @[i] = $(@, #);", "    /* $ the $ of a $ */",
    "}\n\nstatic int\n@_$(struct @ *@)\n{", "    if (!$(@)) {", "    return @;", "    int @ = #;",
]
WORDS_IN_A_FILE = 6


def source_texts(seed: int) -> Iterator[bytes]:
    """Endless files, 4 KB on average. Words and lines follow Zipf's law."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(20_000)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def fill(letter: str) -> str:
        if letter == "$":
            return chance.choices(words, cum_weights=zipf)[0]
        if letter == "@":
            return f"{{{chance.randrange(WORDS_IN_A_FILE)}}}"
        if letter == "#":
            return str(chance.randrange(4096))
        return letter * 2 if letter in "{}" else letter

    lines = ["".join(map(fill, chance.choice(SHAPES))) + "\n" for _ in words]
    while True:
        length = 5 + int(chance.lognormvariate(4.4, 0.8))
        template = "".join(chance.choices(lines, cum_weights=zipf, k=length))
        yield template.format(*chance.sample(words, WORDS_IN_A_FILE)).encode()


def write_text(path: Path, size: int) -> None:
    """Repeats itself only after 16 MB, which is more than a streaming compressor looks back."""
    texts = source_texts(seed=0)
    block = bytearray()
    while len(block) < min(size, 16 * MB):
        block += next(texts)
    with path.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])


def write_noise(path: Path, size: int) -> None:
    chance = random.Random(size)
    with path.open("wb") as file:
        for start in range(0, size, MB):
            file.write(chance.randbytes(min(MB, size - start)))
