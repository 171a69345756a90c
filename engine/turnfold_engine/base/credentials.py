"""Masks credentials in the text that Turnfold writes.

A credential is known by its issuer's prefix, by the name that it is assigned to, or by its place in a URL, a header or
a PEM block. Randomness alone is never enough, since ids and hashes must survive.

A regular expression tried at every character is too slow for a whole history. So plain searches find the few places
worth a look, and the patterns run only there. They are compiled on first use, to keep the import cheap.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from turnfold_engine.base.data import load

MARKER = "[masked]"

_Span = tuple[int, int]
_compiled = cache(re.compile)


class _Forms(Struct):
    issued: str
    placeholder: str
    names_an_id: str
    names_a_key: str
    names: dict[str, str]
    places: dict[str, str]


_FORMS = load("credentials.toml", _Forms)
_NAMES = {word.encode(): rest.encode() for word, rest in _FORMS.names.items()}
_PLACES = {start.encode(): rest.encode() for start, rest in _FORMS.places.items()}
_SHORTEST_ISSUED = b"w" * 20
_WORD_BYTES = bytes(ord("w" if chr(n) in f"{string.ascii_letters}{string.digits}_-" else " ") for n in range(256))
_ASSIGNED = rb"""(?:\\{0,3}["'`]\]?)?(?:[ \t]{0,40}(?::=|=>|=(?!=)|:(?![:/]))[ \t]{0,40}|>)|[ ](?=[^\s-])"""
# In an env file, a value without quotes runs to the end of its line, whatever signs it has.
_VALUE = r"""(?x) \\{0,3} (["'`]) ( (?: (?!\1) [^\s\\] | [ ] ){4,4000} ) \\{0,3} \1
    | \\{0,3} ["'`]? ( (?<=[A-Z]=) (?![\w.]++[(\[]) [^\s"'`\\]{4,4000}+ (?<![,;]) (?= [\r\n] | \Z | \\+[rn] )
        | [^\s"'`\\,;&<>()\[\]{}]{4,4000}+ ) (?! [(\[] | <(?!/) )"""
_WORDS = r"(?:[A-Z]?[a-z]{2,}+\d{0,3}+|[A-Z]{2,}+\d{0,3}+(?![a-z])|[_.:/?!-]++\d{0,3}+)++"

_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Between two lines of a key may be a line number, a file's name from grep, or the cipher's headers.
_KEY_GAP = r"(?s)(?:\\++.|(?!-----)[^\\]){0,200}?"
_KEY_LINE = _KEY_GAP + r"([A-Za-z0-9+/]{40,}=*)"
_KEY_LAST_LINE = _KEY_GAP + r"([A-Za-z0-9+/]{2,39}+=*)(?:\\+[nr]|[\s\"'+,]|\d+[\t→:|])*+-----END"
_LONG_VALUE = 200  # Names inside a longer value are skipped, which keeps the time linear.


def mask(text: str) -> str:
    """The text with each credential's value replaced by `MARKER`. It has as many lines as before."""
    plain = text.encode("ascii", "replace")  # one byte for each character, so offsets carry over
    lowered = plain.lower()
    spans = sorted([*_issued(text, plain), *_named(text, lowered), *_placed(text, lowered), *_private_keys(text)])
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MARKER]
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if spans else text


def _issued(text: str, plain: bytes) -> Iterator[_Span]:
    words, end = plain.translate(_WORD_BYTES) + b" ", 0
    while (start := words.find(_SHORTEST_ISSUED, end)) >= 0:
        end = words.find(b" ", start)
        # A token with dots in it goes on past the word.
        reach = end + 8000 if text[end : end + 1] == "." and "eyJ" in text[start:end] else end
        reach = end + 45 if text.endswith("SG.", 0, start) else reach
        for found in _compiled(_FORMS.issued).finditer(text, start, reach):
            yield found.span()
            end = max(end, found.end())


def _named(text: str, lowered: bytes) -> Iterator[_Span]:
    for word in filter(lowered.__contains__, _NAMES):
        end = 0
        for found in _compiled(b"%b%b(%b)" % (word, _NAMES[word], _ASSIGNED)).finditer(lowered):
            before, sign = text[max(0, found.start() - 40) : found.start(1)], found[1].decode()
            if found.start() < end or (sign in " >" and not _is_flag_or_tag(before, sign)):
                continue
            value = _compiled(_VALUE).match(text, found.end())
            if value and (sign != ">" or text.startswith("</", value.end())):
                group, name = 2 if value[2] else 3, _compiled(r"\\[nrt]|[^\w.-]").split(before)[-1]
                if _is_secret(name, value[group], is_literal=bool(value[2]) or _is_setting(name, sign)):
                    yield value.span(group)
                end = value.end() if len(value[0]) > _LONG_VALUE else end


def _is_flag_or_tag(before: str, sign: str) -> bool:
    if sign == " ":
        return before.rpartition(" ")[2].startswith("--")
    return "<" in before and before.rpartition("<")[2].isidentifier()


def _is_setting(name: str, sign: str) -> bool:
    """Whether a value without quotes is text, as in a shell or an env file, and cannot be code."""
    return name.startswith("--") or (name.isupper() and sign == "=")


def _is_secret(name: str, value: str, *, is_literal: bool) -> bool:
    lowered = name.lower()
    if _compiled(_FORMS.placeholder).match(value) or _compiled(_FORMS.names_an_id).search(lowered):
        return False
    is_name = not is_literal and value.replace(".", "").replace("_", "").isalpha()
    if is_name and value.lower().endswith(lowered.rpartition(".")[2].lstrip("_")):  # `password = self.password`
        return False
    is_words = bool(_compiled(_WORDS).fullmatch(value))
    if _compiled(r"pass(?:word|wd|phrase)$|[_.-](?:pass|pwd)$|secret(?:_?key)?$").search(lowered):
        if is_literal:
            return " " not in value or name.isupper() or lowered.endswith("phrase") or not value[0].isupper()
        return len(value) >= 6 and (not is_words or (value[-1].isdigit() and "." not in value))
    if lowered.endswith(("pass", "pwd")) and not is_literal:  # a test's outcome, or the working folder
        return False
    is_variable = name.isupper() and "_" in name
    if lowered.endswith("key") and not is_variable and not re.search(_FORMS.names_a_key, lowered):
        return False
    return len(value) >= 12 and value.isascii() and " " not in value and not is_words and not value.isdigit()


def _placed(text: str, lowered: bytes) -> Iterator[_Span]:
    for start in filter(lowered.__contains__, _PLACES):
        for found in _compiled(start + _PLACES[start]).finditer(lowered):
            value = text[found.start(1) : found.end(1)]
            if value.isprintable() and not _compiled(_FORMS.placeholder).match(value):
                yield found.span(1)


def _private_keys(text: str) -> Iterator[_Span]:
    """Each line is masked apart. The key may be cut short, numbered, or escaped in a JSON string."""
    for header in _compiled(_KEY_HEADER).finditer(text) if "PRIVATE KEY" in text else ():
        at = header.end()
        while line := _compiled(_KEY_LINE).match(text, at):
            yield line.span(1)
            at = line.end()
        if at > header.end() and (last := _compiled(_KEY_LAST_LINE).match(text, at)):
            yield last.span(1)
