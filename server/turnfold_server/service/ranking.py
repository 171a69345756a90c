"""Splits a search into terms, ranks its hits, and says of each what matched and where it came from."""

import json
import re
from bisect import insort
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.originals import Original, Source
from turnfold_protocol.archive import Hit, HitCall
from turnfold_server.service.sources import Sources

_MOST_TERMS = 16
_MOST_TERM_CHARS = 200
_MOST_COMPARED = 2000
_CONTEXT_CHARS = 100
_LINE_CHARS = 400  # Of a longer line, only the words around the match are shown.
_RECORD_CHARS = 1200
_MOST_PLACES = 50  # of one term in one text
_MOST_CALLS = 3
_BRACE = re.compile(r"[{}]")
_RECORD_START = re.compile(r"""\{(?:\s|\\+n)*\\*["']""")
_NAME = re.compile(r"\w+(?:[-.@/:]\w+)*")
_QUOTES = "\"'`«»“”「」"
_PUNCTUATION = ".,:;?!。、，？"


def search_terms(query: str) -> list[str]:
    """Split a query into terms, without the quotes and punctuation around each. A term matches anywhere in a text."""
    words = query.replace("\0", " ").split()
    bare = (word.lstrip(_QUOTES).rstrip(_QUOTES + _PUNCTUATION).removesuffix("()") or word for word in words)
    return list(dict.fromkeys(word[:_MOST_TERM_CHARS] for word in bare))[:_MOST_TERMS]


@lru_cache(64)
def spellings(term: str) -> tuple[str, ...]:
    """A call's input is archived as JSON, where a Windows path or a Japanese word may be escaped."""
    return tuple(dict.fromkeys([term, json.dumps(term, ensure_ascii=False)[1:-1], json.dumps(term)[1:-1]]))


def has_term(text: str, term: str) -> bool:
    return has_all(text, [term])


def has_all(text: str, terms: Sequence[str]) -> bool:
    lowered = text.lower()
    return all(any(spelling.lower() in lowered for spelling in spellings(term)) for term in terms)


def best(candidates: Iterable[Original], terms: Sequence[str], limit: int) -> list[Original]:
    """Rank texts with the whole phrase first, then whole words before parts of words.

    The candidates with the phrase must come first. Ties keep the order given.
    """
    phrase = " ".join(terms).lower()
    whole_phrase, words = _whole(phrase), [_whole(term.lower()) for term in terms]
    ranked: list[tuple[tuple[bool, bool, int], Original]] = []
    seen = set()
    for found in islice(candidates, _MOST_COMPARED):
        if found.handle in seen:
            continue
        seen.add(found.handle)
        text = found.text.lower()
        lacks_phrase = phrase not in text
        penalties = (not whole_phrase.search(text), lacks_phrase, sum(not word.search(text) for word in words))
        insort(ranked, (penalties, found), key=lambda pair: pair[0])
        if len(ranked) >= limit and ranked[limit - 1][0] <= (lacks_phrase, lacks_phrase, 0):
            break  # None of the rest can be better.
    return [found for _, found in ranked[:limit]]


def calls_named(sources: Sources, terms: Sequence[str]) -> tuple[list[Source], list[Source]]:
    """The calls that have a term in their tool's name, and the others in their target, the newest first.

    Those whose whole name was given, with or without a host's prefix, are listed apart from the rest.
    """
    lowered = [term.lower() for term in terms]
    names = sorted(name for name in sources.tools if any(term in name.lower() for term in lowered))
    whole = {name for name in names if {name.lower(), re.split(r"__|[./:]", name.lower())[-1]} & {*lowered}}
    calls = [each for name in names for each in reversed(sources.having(name)) if each.input is not None]
    calls = [each for each in calls if has_all(described([each]), lowered)]
    words = [_whole(term) for term in lowered]
    calls.sort(key=lambda each: sum(not word.search(each.target.lower()) for word in words))
    return [each for each in calls if each.name in whole], [each for each in calls if each.name not in whole]


def described(sources: Iterable[Source]) -> str:
    return " ".join(f"{each.name} {each.target}" for each in sources if each.input is not None)


def calls_to_show(sources: Sequence[Source], terms: Sequence[str]) -> list[Source]:
    """Of one text's sources, those that the query names, then one for each tool, then the newest."""
    calls = [each for each in reversed(sources) if each.input is not None]
    newest = {each.name: each for each in reversed(calls)}
    words = [_whole(term.lower()) for term in terms]

    def penalties(call: Source) -> tuple[int, bool]:
        return sum(not word.search(described([call]).lower()) for word in words), newest[call.name] is not call

    return sorted(calls, key=penalties)[:_MOST_CALLS]


def hit_in(found: Original, terms: Sequence[str], sources: Sequence[Source] = (), held: Container[str] = ()) -> Hit:
    """`sources` are the original's, the oldest first. `held` has those of their handles that can be recalled."""
    start, end = matching_span(found.text, terms)
    calls = tuple(
        HitCall(
            tool=each.name,
            target=each.target,
            input=each.input if each.input and each.input in held else None,
            result=each.output if each.output in held else None,
        )
        for each in calls_to_show(sources, terms)
    )
    return Hit(
        handle=found.handle,
        snippet=found.text[start:end],
        offset=start,
        speaker=sources[-1].name if sources and not calls else None,
        calls=calls,
        more_calls=sum(each.input is not None for each in sources) - len(calls),
    )


def matching_span(text: str, terms: Sequence[str]) -> tuple[int, int]:
    """The record or the line that has the whole phrase, or else the rarest term and the most of the others."""
    lowered = text.replace("İ", "i").lower()  # That is the one letter which grows when it is lowered.
    places = [found for term in terms if (found := _places(lowered, term))]
    anchors = _places(lowered, " ".join(terms))[:1] or min(places, key=len, default=[(0, 0)])
    units = (_unit(text, *anchor) for anchor in anchors)
    start, end = max(units, key=lambda unit: sum(has_term(text[slice(*unit)], term) for term in terms))
    for term in terms:  # In a record of several lines, a field mostly follows the id.
        if not has_term(text[start:end], term) and (later := _places(lowered[end : start + _LINE_CHARS], term)):
            end = _unit(text, end + later[0][0], end + later[0][1])[1]
    return start, end


def cut_record(text: str, terms: Sequence[str], shortened: Callable[[str, int, set[str]], str]) -> str:
    """The matching record, masked and cut by its structure, if it is too long for a span to do it justice.

    `shortened` is the engine's. The stores import this file, and their commands must not wait for the engine to load.
    """
    start, end = matching_span(text, terms)
    span, held = text[start:end], [term for term in terms if has_term(text, term)]
    is_line = text[start - 1 : start] in ("", "\n") and text[end : end + 1] in ("", "\n")
    if has_all(span, held) and (is_line or (span[:1], span[-1:]) == ("{", "}")):
        return ""
    lowered = span.replace("İ", "i").lower()
    rarest = sorted(held, key=lambda term: text.lower().count(term.lower()))
    at = start + next((found[0][0] for term in rarest if (found := _places(lowered, term))), 0)
    around = (text[first:last] for first, last in _records(text, at, 0, len(text)))
    record = mask(next((each for each in around if has_all(each, held)), ""))
    wanted = {name for name in _NAME.findall(record) if any(term.lower() in name.lower() for term in held)}
    cut = shortened(record, _RECORD_CHARS, wanted)
    return cut if all(has_term(cut, term) for term in held if has_term(span, term)) else ""


def _records(text: str, at: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The records around a place that lie between `start` and `end`, the innermost first."""
    opened: list[int] = []
    for brace in _BRACE.finditer(text, start, end):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened and (first := opened.pop()) <= at < brace.end() and _RECORD_START.match(text, first):
            yield first, brace.end()


def _places(lowered: str, term: str) -> list[tuple[int, int]]:
    """Where a term is a whole word, or else a part of one."""
    forms = [each for each in map(str.lower, spellings(term)) if each in lowered]
    patterns = (*map(_whole, forms), *(re.compile(re.escape(each)) for each in forms))
    matches = ([match.span() for match in islice(each.finditer(lowered), _MOST_PLACES)] for each in patterns)
    return next(filter(None, matches), [])


def _unit(text: str, first: int, last: int) -> tuple[int, int]:
    """The record around a match, or else its line. A small record gives way to the one that it is a field of."""
    record = None
    for start, end in _records(text, first, max(0, first - _RECORD_CHARS), last + _RECORD_CHARS):
        if end - start > _RECORD_CHARS:
            break
        record = start, end
        if not text[max(0, start - 20) : start].rstrip().endswith(":") and end - start > _CONTEXT_CHARS:
            break
    start, end = text.rfind("\n", 0, first) + 1, text.find("\n", last) % (len(text) + 1)
    if record and (record[1] - record[0] > end - start or end - start > _LINE_CHARS):
        return record
    if end - start <= _LINE_CHARS:
        return start, end
    return max(start, first - _CONTEXT_CHARS), min(end, last + _CONTEXT_CHARS)


@lru_cache(64)
def _whole(term: str) -> re.Pattern[str]:
    """Match the term as a whole word. The lookbehind comes last, since a leading literal is many times faster."""
    literal = re.escape(term)
    return re.compile(rf"{literal}(?![A-Za-z0-9_])(?<![A-Za-z0-9_]{literal})")
