"""The texts that the tables are fitted on: ordinary ones from files, and unfamiliar ones made here."""

import base64
import re
import string
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random

LENGTH = 2000  # characters in a sample
_SAMPLES_PER_KIND = 2500  # a kind of file is known by its suffix
_SAMPLES_PER_LANGUAGE = 250
_BLOCK = 64  # Characters whose UTF-8 differs only in the last byte.
_CONTROLS = "".join(map(chr, range(32)))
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
            sentences[path.parent.parent.name] += [
                text for text in _catalogue(path.read_bytes()) if len(text.encode()) > 30
            ]
    samples = {}
    for language, found in sentences.items():
        text = "\n".join(chance.sample(found, len(found)))[: LENGTH * _SAMPLES_PER_LANGUAGE]
        samples[language] = [text[end - LENGTH : end] for end in range(LENGTH, len(text) + 1, LENGTH)]
    return samples


def unfamiliar(prose: Sequence[str], chance: Random) -> Iterator[str]:
    """Text in which few neighbouring characters are one token: random, encoded or scrambled."""
    kinds = (string.ascii_lowercase, string.ascii_uppercase, string.digits, string.punctuation, " \t\n\r", _CONTROLS)
    for _ in range(600):
        pool = "".join(chance.sample(kinds, chance.choice((1, 1, 2, 3))))
        yield _drawn(chance.sample(pool, chance.randint(2, len(pool))), chance)
    for _ in range(60):
        consonants = chance.sample("bcdfghjklmnpqrstvwxyz", 12)
        yield _drawn([each + vowel for each in ("", *consonants) for vowel in "aeiou"], chance)
    for block in (*range(0, 0x10000, _BLOCK), *range(0x1D400, 0x1FB00, _BLOCK)):
        if not 0xD800 <= block < 0xE000:
            alphabet = list(map(chr, range(block, block + _BLOCK)))
            yield from (_drawn(alphabet, chance)[: LENGTH // 8] for _ in range(4 if block < 0x3100 else 1))
            yield "1".join(alphabet) if block < 0x10000 else ""
    for character in repeatable():
        yield "1".join(chance.choice(("", " ")) + character * times for times in range(1, 32))
    for text in chance.sample(prose, min(len(prose), 5000)):
        yield chance.choice(_SCRAMBLES)(text[: LENGTH // 2], chance)


def repeatable() -> str:
    """The characters that are drawn in long runs."""
    drawing = "".join(map(chr, range(0x2500, 0x2600)))
    return f"{string.ascii_letters}{string.punctuation} \t\n\r\0\xa0·–—…•★☆♀\u200b\u3000、。・ー！＊＝\ufffd{drawing}"


def _drawn(alphabet: Sequence[str], chance: Random) -> str:
    """As words of one length, or as a single one."""
    drawn, width = chance.choices(alphabet, k=LENGTH // 2), chance.choice((1, 2, 3, 4, 6, 10, 60, LENGTH))
    return chance.choice("  \n,").join("".join(drawn[at : at + width]) for at in range(0, len(drawn), width))


def _imitated(text: str, chance: Random) -> str:
    """Each character is one that follows the last two somewhere in the text, as in a related language."""
    following, made = defaultdict(list), text[:2]
    for at in range(2, len(text)):
        following[text[at - 2 : at]].append(text[at])
    while len(made) < len(text):
        made += chance.choice(following[made[-2:]] or text)
    return made


_SCRAMBLES: list[Callable[[str, Random], str]] = [
    _imitated,
    _imitated,
    lambda text, chance: "".join(chance.choices(text, k=len(text))),
    lambda text, chance: text.translate(dict.fromkeys(map(ord, chance.sample(text, 5)))),
    lambda text, chance: _drawn(sorted(set(filter(str.isalpha, text.lower())))[-30:] or text, chance),
    lambda text, chance: "".join(each if chance.random() > 0.1 else chance.choice(text) for each in text),
    lambda text, chance: base64.b64encode(chance.randbytes(len(text) // 4)).decode(),
    lambda text, chance: text[: len(text) // 2].encode().decode(chance.choice(("latin-1", "cp1251", "gbk")), "replace"),
    lambda text, _: text[::-1],
    lambda text, chance: text.replace(chance.choice("aeiou"), chr(chance.randrange(0xC0, 0x500))),
    lambda text, _: text.upper(),
    lambda text, _: text.title(),
    lambda text, _: text.replace(" ", ""),
    lambda text, chance: text.replace(" ", chance.choice("\n\t_-/.\0\u200b")),
    lambda text, _: unicodedata.normalize("NFD", text),
]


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
