"""The texts that the tables are fitted on: ordinary ones from files, and unfamiliar ones made here."""

import base64
import codecs
import re
import string
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

LENGTH = 2000  # characters in a sample
_SAMPLES_PER_KIND = 400  # a kind of file is known by its suffix
_SAMPLES_PER_LANGUAGE = 40
_SUFFIXES = (".py", ".ts", ".js", ".go", ".rs", ".h", ".sh", ".md", ".rst", ".txt", ".json", ".toml", ".yml", ".html")


def documents(folders: Sequence[Path], chance: Random) -> list[str]:
    """One sample from each of some source files, documents and data files."""
    paths = defaultdict(list)
    for path in _files(folders):
        paths[path.suffix].append(path)
    samples = []
    for suffix in _SUFFIXES:
        for path in chance.sample(paths[suffix], min(len(paths[suffix]), _SAMPLES_PER_KIND)):
            text = path.read_text(encoding="utf-8", errors="replace")
            start = chance.randrange(max(1, len(text) - LENGTH))
            samples.append(text[start : start + LENGTH])
    return [sample for sample in samples if len(sample) >= LENGTH // 4]


def translations(folders: Sequence[Path], chance: Random) -> dict[str, list[str]]:
    """Samples of each language's sentences, from gettext catalogues, which lie in LANGUAGE/LC_MESSAGES."""
    sentences: dict[str, list[str]] = defaultdict(list)
    for path in _files(folders):
        if path.suffix == ".mo" and not path.name.startswith("iso"):  # those are lists of names
            sentences[path.parent.parent.name] += [text for text in _catalogue(path.read_bytes()) if len(text) > 30]
    samples = {}
    for language, found in sentences.items():
        text = "\n".join(chance.sample(found, len(found)))[: LENGTH * _SAMPLES_PER_LANGUAGE]
        samples[language] = [text[end - LENGTH : end] for end in range(LENGTH, len(text) + 1, LENGTH)]
    return samples


def unfamiliar(prose: Sequence[str], chance: Random) -> Iterator[str]:
    """ASCII in which few neighbouring characters are one token: random, encoded, scrambled or repeating."""
    kinds = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation, " \t\n")
    for _ in range(1500):
        pool = "".join(chance.sample(kinds, chance.choice((1, 1, 2, 3))))
        alphabet = chance.sample(pool, chance.randint(min(3, len(pool)), len(pool)))
        text, width = drawn(alphabet, chance), chance.choice((1, 2, 3, 5, 10, 60, LENGTH))
        yield chance.choice(" \n,").join(text[start : start + width] for start in range(0, LENGTH, width))
    for _ in range(200):
        yield "".join(chance.choices(chance.choice(kinds), k=chance.randint(2, 6))) * (LENGTH // 4)
    for text in chance.sample(prose, min(len(prose), 50)):
        noise = chance.randbytes(LENGTH // 2)
        yield from (encode(noise).decode() for encode in (base64.b16encode, base64.b32encode, base64.b64encode))
        yield from (noise.hex(), noise.decode("latin-1"), codecs.encode(text, "rot13"), text[::-1])
        yield "".join(chance.sample(text, len(text)))


def drawn(alphabet: Sequence[str], chance: Random) -> str:
    return "".join(chance.choices(alphabet, k=LENGTH))


def _files(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())


def _catalogue(data: bytes) -> Iterator[str]:
    """The translated strings. `gettext` reads them too, but has no public way to list them."""
    order = "<" if data.startswith(b"\xde") else ">"
    count, _, table = struct.unpack_from(f"{order}3I", data, 8)
    for length, start in struct.iter_unpack(f"{order}2I", data[table + 8 : table + 8 * count]):  # less the header
        text = data[start : start + length].decode(errors="replace")
        if "\ufffd" not in text:
            yield re.sub(r"[\0_]", " ", text)
