"""Reads the structure of a tool's result, so that it can be cut by record, field or line and not at a character.

Whatever is cut, the method is the same: split it into pieces, put those in order of worth, and keep as many as fit.
Each gap says how much is missing. What is kept is never reworded.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby, zip_longest
from string import ascii_letters, digits
from typing import Any

from msgspec import Raw

from turnfold_engine.base.parts import to_json

_DEEPEST = 12  # Deeper values are cut as text, which keeps the time linear.
_GAP = 20  # about the length of a gap's mark
_SHORT = 48  # An id, a date or a name is no longer than this, and is never cut.
_DECODER = json.JSONDecoder(parse_float=Raw, parse_constant=Raw, strict=False)  # `Raw` keeps 1.10 as 1.10.

# A wrapper is matched as text, because a host may have cut it short.
_STRING = r"""(?P<quote>["'])(?P<text>(?:[^"'\\]++|\\.|(?!(?P=quote))["'])*+)(?P<end>(?P=quote)|\\?\Z)"""
_FILLER = (
    r"""(?:[\s,()\[\]{}]++|\w++\(|["']?(?:content["']?\s*[:=]|type["']?\s*[:=]\s*["']text["']"""
    r"""|\w++["']?\s*[:=]\s*(?:None|null)|is_?[Ee]rror["']?\s*[:=]\s*[Ff]alse))*+"""
)
_BLOCK = re.compile(rf"""{_FILLER}["']?text["']?\s*[:=]\s*{_STRING}""", re.DOTALL)
_TEXT_TYPE = re.compile(r"""type["']?\s*[:=]\s*["']text["']""")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|U\w{8}|x\w\w|.)", re.ASCII)
_JSON_START = re.compile(r'\{\s*"|\[\s*[\[{"\d-]')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.DOTALL)
_PADDING = r"(?<=\|) +|(?<! ) ++(?=\|)|(?<=[|:]---)-++(?=:?\|)"
_SPACE = re.compile(r"\s*")
_WORDS = (re.compile(r"\w+"), re.compile(r"\w+(?:[-.@/:]\w+)*"))
_ERROR = re.compile(r"(?:error|exception)s?\b(?![.(=_])|\b(?:fail(?:ed|ures?)?|fatal|panic|traceback|denied)\b")
_TOTAL = re.compile(r"\b(?:totals?\b.{0,20}\d|\d++ (?:passed|failed|errors?|warnings?|tests?)\b|exit (?:code|status))")


def unwrapped(text: str, _depth: int = 0) -> str:
    """The text inside MCP's content blocks, as JSON or as Python prints them, or inside a JSON string."""
    texts, at = [], 0
    while (at or "text" in text[:200]) and (block := _BLOCK.match(text, at)):
        texts.append(block["text"])
        at = block.end()
    if not texts and text.startswith(('"{', '"[')) and (whole := re.fullmatch(_STRING, text.rstrip(), re.DOTALL)):
        texts, at = [whole["text"]], len(text)
    elif not texts or _depth > _DEEPEST or not (_TEXT_TYPE.search(text, 0, 200) or _TEXT_TYPE.search(text, at)):
        return text
    inside = "\n".join(unwrapped(_decoded(each), _depth + 1) for each in texts)
    rest = re.sub(_FILLER, "", text[at:], count=1)  # an error flag, an image, or structured content
    if "structuredContent" in rest[:_GAP]:  # It mostly repeats the text. Its last word may be cut short.
        said = {*_WORDS[0].findall(_decoded(inside)), "structuredContent", "result", "isError", "false", "False"}
        is_repeat = said.issuperset(_WORDS[0].findall(_decoded(_decoded(rest.rstrip(ascii_letters + digits)))))
        rest = "" if is_repeat and not re.search(r"isError\W+[Tt]rue", rest) else rest
    return f"{inside}\n{rest}" if rest else inside


def _decoded(text: str) -> str:
    """The common escapes are replaced first, which is far quicker. No text has the surrogate that holds a place."""
    text = text.replace("\\\\", "\ud800").replace("\\n", "\n").replace('\\"', '"')
    return _ESCAPE.sub(lambda escape: _unescaped(escape[0]), text).replace("\ud800", "\\")


@lru_cache(1024)
def _unescaped(escape: str) -> str:
    """Reads an escape of JSON's or of Python's. One that is no character stays as it is."""
    try:
        known = json.loads(f'"{escape}"') if escape[1] not in "xU'" else ""
        return str(known or (chr(int(escape[2:], 16)) if escape[2:] else "'")).encode().decode()
    except (ValueError, OverflowError):
        return escape


def shortened(text: str, limit: int, wanted: Container[str] = ()) -> str:
    """The most useful of a result, in about `limit` characters. What holds a word in `wanted` is the last to go."""
    if len(text := unwrapped(text)) <= limit:
        return text
    try:
        if found := _parsed(text):
            before, value, after = found
            after = _lines(after, max(limit // 4, _SHORT + _GAP), wanted)
            return before + _value(value, limit - len(before) - len(after), wanted, 0) + after
    except (ValueError, RecursionError):  # It is nested too deep, or has half a surrogate pair.
        pass
    return _lines(text, limit, wanted)


def compacted(text: str) -> str:
    """All of a result, less its wrapping. JSON loses its spaces, and its like records go under one header."""
    text = unwrapped(text).strip()
    return shortened(text, len(text) - 1) if _JSON_START.match(text) and text.count(": ") > _GAP else text


def _parsed(text: str) -> tuple[str, Any, str] | None:
    """The JSON that is most of a text, with what is before and after it. Several values in a row make a list."""
    if not (start := _JSON_START.search(text, 0, 2 * _SHORT)):
        return None
    values: list[Any] = []
    at, end = start.start(), 0
    while _JSON_START.match(text, at):
        try:
            value, end = _DECODER.raw_decode(text, at)
        except ValueError:
            if not values and (closed := _closed(text, at)):
                return text[:at], _DECODER.decode(closed[0]), f"\n{_gap(closed[1])} [the result was cut off here]"
            break
        values.append(value)
        at = end + len(_SPACE.match(text, end)[0])  # type: ignore[index]  # It always matches.
    is_most = end > len(text) // 2
    return (text[: start.start()], values if values[1:] else values[0], text[end:].rstrip()) if is_most else None


def _closed(text: str, start: int) -> tuple[str, int] | None:
    """JSON that a host cut short, closed at its last comma, and the number of characters after that."""
    closers, comma, closing = "", 0, ""
    for token in _JSON_TOKEN.finditer(text, start):
        if token[0] == ",":
            comma, closing = token.start(), closers
        elif token[0][0] != '"':
            closers = {"[": "]", "{": "}"}[token[0]] + closers if token[0] in "[{" else closers[1:]
            if not 0 < len(closers) < 100:
                return None
    return (text[start:comma] + closing, len(text) - comma) if comma > len(text) // 2 else None


def _value(value: Any, limit: int, wanted: Container[str], depth: int) -> str:
    whole = to_json(value)
    if len(whole) <= _SHORT or (len(whole) <= limit and not isinstance(value, list | dict)):
        return whole
    if isinstance(value, str):
        if depth < _DEEPEST and (found := _parsed(value := unwrapped(value))) and not found[0] + found[2]:
            return _value(found[1], limit, wanted, depth + 1)
        return to_json(_lines(value, (limit - 2) * len(value) // len(whole), wanted))
    if depth >= _DEEPEST or not isinstance(value, list | dict):
        return _lines(whole, limit, wanted)
    if isinstance(value, list) and (table := _table(value, limit, wanted, depth)):
        return table
    keys = [f"{to_json(key)}:" for key in value] if isinstance(value, dict) else [""] * len(value)
    values = list(value.values()) if isinstance(value, dict) else value
    texts = [key + to_json(each) for key, each in zip(keys, values, strict=True)]
    first, sizes = _holding(texts, wanted), list(map(len, texts))

    # Each member is first given the room of a short value. What is left goes to the wanted, then evenly to the rest.
    share = _SHORT if keys[0] else max(_SHORT, limit // 4)
    least = [min(size, len(key) + share) for key, size in zip(keys, sizes, strict=True)]
    order = sorted(range(len(keys)), key=lambda at: sizes[at] > least[at]) if keys[0] else _ends(len(keys))
    kept, spare = _chosen(least, chain(first, order), limit - 2)
    cut = sorted((at for at in kept if sizes[at] > least[at]), key=sizes.__getitem__)
    for group in ([at for at in first[:1] if at in cut], [at for at in cut if at not in first[:1]]):
        for done, at in enumerate(group):
            room = least[at] + max(0, spare) // (len(group) - done)
            texts[at] = keys[at] + _value(values[at], room - len(keys[at]), wanted, depth + 1)
            spare -= len(texts[at]) - least[at]
    body = _joined(texts, kept, ",", lambda gone: _gap(len(gone), "field" if keys[0] else "item"))
    return f"{{{body}}}" if keys[0] else f"[{body}]"


def _table(items: list[Any], limit: int, wanted: Container[str], depth: int) -> str:
    """Like records under one header, or nothing if they are unlike. Bulky cells go before any row does."""
    if len(items) < 3 or not all(isinstance(item, dict) for item in items):
        return ""
    records = [dict(_cells(item, "", depth)) for item in items]
    columns = list(dict.fromkeys(chain.from_iterable(records)))
    header = f"[{len(items)} records: {'|'.join(map(_cell, columns))}\n"
    if 2 * sum(map(len, records)) <= len(columns) * len(records) or len(header) > limit // 2:
        return ""
    cells = [[_cell(record[column]) if column in record else "" for column in columns] for record in records]
    rows, room = list(map("|".join, cells)), limit - len(header) - 1
    first = _holding(rows, wanted)
    brief = ["|".join(cell if len(cell) <= _SHORT + _GAP else _gap(len(cell)) for cell in row) for row in cells]
    for at in first[:3]:
        brief[at] = rows[at] if len(rows[at]) < room // 2 else _value(items[at], room // 2, wanted, depth + 1)
    kept, spare = _chosen(list(map(len, brief)), chain(first, _ends(len(rows))), room)
    for at in chain(first, sorted(kept)):  # What room is left makes rows whole again.
        if at in kept and (more := len(rows[at]) - len(brief[at])) <= spare:
            brief[at], spare = rows[at], spare - more
    return header + _joined(brief, kept, "\n", lambda gone: _gap(len(gone), "record")) + "]" if kept else ""


def _cells(record: dict[str, Any], path: str, depth: int) -> Iterable[tuple[str, Any]]:
    for key, value in record.items():
        if value and isinstance(value, dict) and depth < _DEEPEST:
            yield from _cells(value, f"{path}{key}.", depth + 1)
        else:
            yield path + key, value


def _cell(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value.strip() and "|" not in value
    return str(value) if is_plain else to_json(value)


def _lines(text: str, limit: int, wanted: Container[str]) -> str:
    if len(text) <= limit:
        return text
    # A table loses its padding. A line too long to keep is split between words, or else anywhere.
    text = re.sub(r"(?m)^\|.*\|$", lambda row: re.sub(_PADDING, "", row[0]), text)
    longest, width = max(_SHORT, limit // 2), max(_GAP, min(limit // 4, 160))
    split = re.compile(rf"(?s).{{1,{width}}}(?:\Z|(?<=[ ,;。，]))|.{{1,{width}}}").findall
    lines = [each for line in text.splitlines(True) for each in (split(line) if len(line) > longest else [line])]
    headers, at = dict[int, int](), 0
    for shape, run in groupby(lines, lambda line: next(filter(None, map(line.count, "|\t;,")), 0)):
        length = len(list(run))
        if shape and length > 3:
            headers |= dict.fromkeys(range(at + 1, at + length), at)
        at += length
    lowered = list(map(str.lower, lines))
    totals = [at for at in range(len(lines))[: -_SHORT - 1 : -1] if _TOTAL.search(lowered[at])]
    errors: dict[str, int] = {}  # the first of each kind
    for at in (at for at, line in enumerate(lowered) if _ERROR.search(line)):
        errors.setdefault(re.sub(r"\d+", "", lowered[at]), at)
    order = chain(_holding(lines, wanted), [0], totals[:3], [len(lines) - 1], errors.values(), _ends(len(lines)))
    kept, _ = _chosen(list(map(len, lines)), (each for at in order for each in (headers.get(at, at), at)), limit, 0)

    def mark(gone: range) -> str:
        missing = "".join(lines[gone.start : gone.stop])
        ending = "\n" if missing.endswith("\n") else ""
        is_whole = (ending or gone.stop == len(lines)) and (not gone.start or lines[gone.start - 1].endswith("\n"))
        return (_gap(len(missing.splitlines()), "line") if is_whole and kept else _gap(len(missing))) + ending

    return _joined(lines, kept, "", mark)


def _holding(texts: Sequence[str], wanted: Container[str]) -> list[int]:
    """The texts with wanted words, the rarest words first. A word in most of them tells none apart."""
    if not wanted:
        return []
    words = ({word for pattern in _WORDS for word in pattern.findall(text.replace("\\n", " "))} for text in texts)
    held = [[word for word in each if word in wanted or word.lower() in wanted] for each in words]
    counts = Counter(chain.from_iterable(held))
    scores = [sum(1 / counts[word] for word in sorted(each) if 2 * counts[word] <= len(held) + 1) for each in held]
    return sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])


def _ends(count: int) -> Iterable[int]:
    """Two from the start for each one from the end."""
    turns = zip_longest(range(0, count, 2), range(count)[::-1], range(1, count, 2), fillvalue=0)
    return chain.from_iterable(turns)


def _chosen(sizes: Sequence[int], order: Iterable[int], room: int, separator: int = 1) -> tuple[set[int], int]:
    """The pieces that fit, taken in order until one does not, and the room that is left."""
    if (spare := room - sum(sizes) - separator * (len(sizes) - 1)) >= 0:
        return set(range(len(sizes))), spare
    kept, room = {-1, len(sizes)}, room - _GAP
    for at in order:
        if at not in kept:
            if (cost := sizes[at] + separator + _GAP * (1 - (at - 1 in kept) - (at + 1 in kept))) > room:
                break
            kept.add(at)
            room -= cost
    return kept - {-1, len(sizes)}, room


def _joined(pieces: Sequence[str], kept: set[int], separator: str, mark: Callable[[range], str]) -> str:
    shown, done = [], 0
    for at in [*sorted(kept), len(pieces)]:
        shown += [mark(range(done, at))] if at > done else []
        shown += pieces[at : (done := at + 1)]
    return separator.join(shown)


def _gap(count: int, unit: str = "character") -> str:
    return f"[… {count} {unit}{'s' * (count != 1)}]"
