"""Texts that tools and users produce, and that are unlike ordinary prose and code."""

import base64
import codecs
import json
import quopri
import string
import textwrap
import unicodedata
import uuid
from collections.abc import Callable, Sequence
from random import Random
from urllib.parse import quote

from tests.engine.counting.texts import PROSE

LENGTH = 12_000
_SCRIPTS = {
    "Greek": "αω",
    "Cyrillic": "ая",
    "Armenian": "աֆ",
    "Hebrew": "את",
    "Arabic": "اي",
    "Thaana": "ހޥ",
    "Devanagari": "अह",
    "Bengali": "কন",
    "Tamil": "நஹ",
    "Thai": "กฮ",
    "Tibetan": "\u0f40\u0f6c",
    "Myanmar": "ကအ",
    "Georgian": "აჰ",
    "Ethiopic": "ሀፚ",
    "Cherokee": "ᎠᏴ",
    "runes": "ᚠᛪ",
    "Khmer": "កអ",
    "Tifinagh": "ⴰⵧ",
    "kana": "ぁヺ",
    "Chinese": "一龥",
    "rare Chinese": "㐀䶵",
    "Hangul": "가힣",
    "cuneiform": "𒀀𒍮",
    "accented letters": "Àž",
    "phonetic letters": "ɐʯ",
    "arrows and operators": "←⋿",
    "box drawing": "─▟",
    "Braille": "⠁⣿",
    "emoji": "🌀🙏",
    "flags": "🇦🇿",
    "private use": "\ue000\uf8ff",
}


def between(first: str, last: str) -> str:
    return "".join(map(chr, range(ord(first), ord(last) + 1)))


class _Maker:
    def __init__(self, seed: int) -> None:
        self.chance = Random(seed)

    def joined(self, make: Callable[[], str], separator: str = "") -> str:
        pieces, length = [], 0
        while length < LENGTH:
            pieces.append(make() + separator)
            length += len(pieces[-1])
        return "".join(pieces)

    def drawn(self, alphabet: Sequence[str], width: int = LENGTH, separator: str = " ") -> str:
        return self.joined(lambda: "".join(self.chance.choices(alphabet, k=width)), separator)

    def words(self, alphabet: Sequence[str], most: int, separator: str = " ") -> str:
        return self.joined(lambda: "".join(self.chance.choices(alphabet, k=self.chance.randint(2, most))), separator)

    def prose(self, language: str = "English", separator: str = " ") -> str:
        words = PROSE[language].split()
        return self.joined(lambda: self.chance.choice(words), separator)

    def shuffled(self, text: str) -> str:
        return "".join(self.chance.sample(text, len(text)))


def odd_texts(seed: int = 8) -> dict[str, str]:
    maker = _Maker(seed)
    return _rewritten_prose(maker) | _no_words(maker) | _scripts(maker) | _encodings(maker) | _tool_output(maker)


def _rewritten_prose(maker: _Maker) -> dict[str, str]:
    chance, english = maker.chance, maker.prose()

    def moved(first: str) -> str:
        return english.lower().translate({ord("a") + offset: ord(first) + offset for offset in range(26)})

    marks = between("\u0300", "\u036f")
    return {
        **{f"{name} in capitals": maker.prose(name).upper() for name in ("English", "German", "Russian")},
        **{f"reversed {name}": maker.prose(name)[::-1] for name in ("English", "Russian", "Arabic", "Japanese")},
        **{f"shuffled {name}": maker.shuffled(maker.prose(name)) for name in PROSE},
        **{f"decomposed {name}": unicodedata.normalize("NFD", maker.prose(name)) for name in ("German", "Korean")},
        "title case": english.title(),
        "mixed case": "".join(chance.choice((each, each.upper())) for each in english),
        "leetspeak": english.translate(str.maketrans("aeiost", "431057")),
        "ROT13": codecs.encode(english, "rot13"),
        "no spaces": english.replace(" ", ""),
        "no vowels": english.translate(str.maketrans("", "", "aeiou")),
        "spaced letters": " ".join(english),
        "a word on each line": maker.prose("German", "\n"),
        "words between tabs": maker.prose("Russian", "\t"),
        "typing errors": "".join(each if chance.random() > 0.1 else chance.choice("etaoinsr") for each in english),
        "Pig Latin": " ".join(f"{word[1:]}{word[0]}ay" for word in english.split()),
        "look-alike letters": english.translate(str.maketrans("aeopc", "аеорс")),
        "full-width letters": moved("ａ"),
        "bold letters": moved("𝐚"),
        "zero-width spaces": "\u200b".join(english),
        "Zalgo": "".join(each + "".join(chance.choices(marks, k=2)) for each in english[:3000]),
    }


def _no_words(maker: _Maker) -> dict[str, str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    atoms = ["C", "C", "c1ccccc1", "N", "O", "(=O)", "[C@@H]", "(C)", "Cl", "n2", "="]
    return {
        "DNA": maker.drawn("acgt"),
        "upper-case DNA": maker.drawn("ACGT"),
        "DNA in lines": maker.drawn("acgt", 60, "\n"),
        "DNA in tens": maker.drawn("acgt", 10),
        "aligned DNA": maker.drawn("acgt-"),
        "codons": maker.drawn("acgu", 3),
        "protein": maker.drawn("ACDEFGHIKLMNPQRSTVWY"),
        "lower-case protein": maker.drawn("acdefghiklmnpqrstvwy"),
        "SMILES": maker.words(atoms, 20, "\n"),
        "syllables": maker.words(syllables, 4),
        "syllables with no spaces": maker.drawn(syllables),
        "made-up names": maker.words(syllables, 4, ", ").title(),
        "Cyrillic syllables": maker.words([consonant + vowel for consonant in "бвдклмнпрст" for vowel in "аеиоу"], 4),
        "random words": maker.words(string.ascii_lowercase, 9),
        "letters of both cases": maker.drawn(string.ascii_letters),
        "the letters of hex": maker.drawn("abcdef"),
        "two letters": maker.drawn("ab"),
        "digits": maker.drawn(string.digits),
        "punctuation": maker.drawn(string.punctuation),
        "printable characters": maker.drawn(string.printable),
        "control codes": maker.drawn(between("\0", "\x1f")),
        "whitespace": maker.drawn(" \t\n"),
        "whitespace with returns": maker.drawn([" ", "  ", "\t", "\r\n", "\r", "\u00a0"]),
        "Brainfuck": maker.drawn("+-<>[].,"),
        "Morse": maker.words(".-", 4),
        "brackets": maker.drawn("()[]{}"),
        **{f"{unit * 2}…": unit * LENGTH for unit in ("ab", "aB", "st", "the", "ha", "-/", "=-", ". ")},
        "empty Windows lines": "\r\n" * LENGTH,
        **{f"a run of {each}": each * LENGTH for each in "█░│├─═…·→✓😀あ的я\ufffd"},
    }


def _scripts(maker: _Maker) -> dict[str, str]:
    return {
        **{f"random {name}": maker.drawn(between(*ends))[:4000] for name, ends in _SCRIPTS.items()},
        **{f"words of {name}": maker.words(between(*ends), 6)[:4000] for name, ends in _SCRIPTS.items()},
        "common Chinese": maker.drawn("的一是不了人我在有他这中大来上国个到说们为子和你地出道也时年"),
        "joined emoji": maker.drawn(["👩‍💻", "👨‍👩‍👧", "👍🏽", "❤️", "🏳️‍🌈"], 1),
    }


def _encodings(maker: _Maker) -> dict[str, str]:
    noise, russian = maker.chance.randbytes(LENGTH // 2), maker.prose("Russian")[:4000]
    encoders: dict[str, Callable[[bytes], bytes]] = {
        "base32": base64.b32encode,
        "base64": base64.encodebytes,
        "base85": base64.b85encode,
    }
    return {
        **{name: encode(noise).decode() for name, encode in encoders.items()},
        "lower-case base32": base64.b32encode(noise).decode().lower(),
        "hex": noise.hex(),
        "bits": " ".join(f"{byte:08b}" for byte in noise),
        "escaped bytes": repr(noise),
        "binary as Latin-1": noise.decode("latin-1"),
        "binary as UTF-8": noise.decode(errors="replace"),
        "UTF-8 as Windows-1252": russian.encode().decode("cp1252", "replace"),
        "KOI8 as Windows-1251": russian.encode("koi8-r").decode("cp1251"),
        "UTF-8 as GBK": maker.prose("Chinese").encode().decode("gbk", "replace"),
        "UTF-16 as UTF-8": maker.prose().encode("utf-16-le").decode(),
        "percent escapes": quote(russian),
        "JSON escapes": json.dumps(russian),
        "character references": russian.encode("ascii", "xmlcharrefreplace").decode(),
        "quoted-printable": quopri.encodestring(russian.encode()).decode(),
    }


def _tool_output(maker: _Maker) -> dict[str, str]:
    chance, words = maker.chance, PROSE["English"].split()

    def bar() -> str:
        done = chance.randrange(40)
        return f"{done * 2.5:3.0f}%|{'█' * done}{'░' * (40 - done)}| {done}/40"

    def dump() -> str:
        row = chance.randbytes(16)
        return f"{chance.getrandbits(32):08x}: {row.hex(' ', 2)}  {''.join(chr(max(46, b % 127)) for b in row)}"

    return {
        "progress bars": maker.joined(bar, "\r"),
        "a hex dump": maker.joined(dump, "\n"),
        "a tree": maker.joined(lambda: f"{'│   ' * chance.randrange(5)}├── {chance.choice(words)}", "\n"),
        "a boxed table": maker.joined(lambda: f"│ {chance.choice(words):<20}│{chance.random():9.3f} │\n├{'─' * 31}┤\n"),
        "padded columns": maker.joined(lambda: f"{chance.choice(words):<150}{chance.getrandbits(96):x}", "\n"),
        "colour codes": maker.joined(lambda: f"\x1b[38;5;{chance.randrange(256)}m{chance.choice(words)}\x1b[0m "),
        "UUIDs": maker.joined(lambda: str(uuid.UUID(bytes=chance.randbytes(16))), "\n"),
        "a matrix": maker.joined(lambda: f"{chance.gauss(0, 1):14.6e}"),
        "a maze": maker.drawn("# ", 79, "\n"),
        "ASCII art": maker.drawn(" .:-=+*#%@", 79, "\n"),
        "test dots": maker.drawn("." * 30 + "sFx", 72, " [ 50%]\n"),
        "sparklines": maker.drawn("▁▂▃▄▅▆▇█", 60, "\n"),
        "blobs in prose": maker.joined(lambda: textwrap.fill(PROSE["English"]) + chance.randbytes(60).hex(), "\n"),
    }
