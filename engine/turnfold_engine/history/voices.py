"""Tells who wrote a text: a host also writes under the user's role, and passes the user's words on in results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from turnfold_engine.history.hosts import HOSTS
from turnfold_protocol.settings import Convention

_INSTRUCTIONS = tuple(opening for host in HOSTS.values() for opening in host.instructions)
_NOTICES = tuple(opening for host in HOSTS.values() for opening in host.notices)
_REMARKS = tuple(opening for host in HOSTS.values() for opening in host.remarks)
_USER_WORDS = [marks for host in HOSTS.values() for marks in host.user_words]
_RULES = [marks for host in HOSTS.values() for marks in host.rules]
_PLANS = [marks for host in HOSTS.values() for marks in host.plans]
_CLOSINGS = tuple(after for _, after in (*_USER_WORDS, *_RULES) if after)

_TAG = re.compile(r"\s*+<([A-Za-z][\w-]{0,60})[^<>\n]{0,200}>")
_CLOSING_TAG = re.compile(r"</([\w-]{1,61})[\s>]")
# These general rules are for any host. They name only what a person is unlikely to type.
_INSTRUCTION_TAG = re.compile(r"(?:system|environment)[_-].*|.*[_-]reminder")
_NOTICE_TAG = re.compile(r".*[_-](?:notification|notice)|(?:tool|function)[_-](?:results?|response|output)")
_TOOL_OUTPUT = re.compile(r"\[\w++(?: [^\n]{0,500})?\] Result:|Observation:\s")

_SHARED_TAGS = ("<system-reminder>", "<skill>")  # These hold many kinds of text, told apart by their first words.
_KIND_WORDS = 4
_OPENING_CHARS = 300
_TRAILING_CHARS = 20_000
_COMPOUND = re.compile(r"\w[ _-]\w")
_NUMBER = re.compile(r"\d+")


class HostText(NamedTuple):
    role: Literal["instruction", "notice", "remark"]
    kind: str = ""  # Of the instructions of one kind, only the newest is in force.


def host_text(text: str, conventions: Mapping[str, Convention]) -> HostText | None:
    """What a text under the user's role is, if the host wrote it. It is None if the user may have written any of it."""
    opening = text[:_OPENING_CHARS].lstrip()
    for start, convention in conventions.items():
        if convention.kind in ("instruction", "notice") and opening.startswith(start):
            return HostText("notice") if convention.kind == "notice" else HostText("instruction", start)
    if opening.startswith(_REMARKS):
        return HostText("remark")
    tag = found[1] if (found := _TAG.match(opening)) else ""
    if opening.startswith(_NOTICES) or _NOTICE_TAG.fullmatch(tag) or _TOOL_OUTPUT.match(opening):
        known = HostText("notice")
    elif opening.startswith(_INSTRUCTIONS) or _INSTRUCTION_TAG.fullmatch(tag):
        known = HostText("instruction", _instruction_kind(text))
    else:
        return None
    if (tag and not is_wrapped(text)) or any(before in text for before, _ in _USER_WORDS):
        return None
    return known


def is_wrapped(text: str) -> bool:
    """Whether all of a text is inside tags, as in `<a>…</a> <b>…</b>`."""
    at = 0
    while tag := _TAG.match(text, at):
        closings = (found for found in _CLOSING_TAG.finditer(text, tag.end()) if found[1] == tag[1])
        if not (close := next(closings, None)):
            break
        at = text.find(">", close.start()) + 1 or len(text)
    return at > 0 and not text[at:].strip()


def packet_kind(text: str) -> str:
    """The tag of a text such as `<skills_instructions>…`. A tag of one word, such as `<rule>`, names no kind."""
    found = _TAG.match(text)
    return found[0] if found and _COMPOUND.search(found[0].strip()) and is_wrapped(text) else ""


def _instruction_kind(text: str) -> str:
    """The same for two versions of one instruction: its tag, or else its first line."""
    opening = text[:_OPENING_CHARS].lstrip()
    if opening.startswith(_SHARED_TAGS):
        first_line = opening.partition(">")[2].strip().partition("\n")[0]
        return _NUMBER.sub("", " ".join(first_line.split()[:_KIND_WORDS])) if "/" not in first_line else first_line
    return found[0] if (found := _TAG.match(opening)) else opening.partition("\n")[0]


def user_words_in(result: str) -> list[str]:
    """What the end of a result gives as the user's words. Nothing proves that the host put them there."""
    # A mark such as "[USER MESSAGE" leaves its bracket open, because the host words the rest of it in several ways.
    found = _at_end(result, _USER_WORDS)
    return [(text.partition("]")[2] if before.startswith("[") else text).strip() for before, text in found]


def rules_in(result: str) -> list[str]:
    """The instructions, such as a folder's AGENTS.md, that the host added to the end of a result."""
    return [f"{before.rpartition('>')[2]}{text}".strip() for before, text in _at_end(result, _RULES)]


def without_additions(result: str) -> str:
    """A result without the user's words and the instructions that the host added after a blank line at its end."""
    if not result[-_OPENING_CHARS:].rstrip().endswith(_CLOSINGS):
        return result
    tail_start = max(0, len(result) - _TRAILING_CHARS)
    starts = [result.find(before, tail_start) for before, _ in _at_end(result, [*_USER_WORDS, *_RULES])]
    end = result.rfind("\n\n", 0, min(starts, default=0))
    return result[:end] if end > 0 else result


def plan_in(reply: str) -> str:
    """The plan that a reply proposes, or an empty string."""
    found = (reply.partition(before)[2].partition(after)[0].strip() for before, after in _PLANS)
    return next(filter(None, found), "")


def _at_end(result: str, marks: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Each opening mark with its text. Only other marked texts may follow, so a mark that a file quotes is ignored."""
    tail = result[-_TRAILING_CHARS:]
    ending = tail.rstrip()
    for before, after in marks:
        # Few results end with a mark or a tag, so most need no search.
        if not ending.endswith((after, ">")) or (start := tail.find(before)) < 0:
            continue
        if not after:  # The text runs to the end, so the host's sentence must open the result or follow its JSON.
            follows_json = result.startswith("{") and tail.endswith("}\n\n", 0, start)
            if follows_json or start + len(result) - len(tail) < _OPENING_CHARS:
                yield before, tail[start + len(before) :]
            continue
        pieces = [piece.partition(after) for piece in tail[start + len(before) :].split(before)]
        _, closed, rest = pieces[-1]
        if closed and (not rest.strip() or is_wrapped(rest)):
            yield from ((before, text) for text, closed, _ in pieces if closed)
