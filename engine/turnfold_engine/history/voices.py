"""Tells who wrote a text: a host also writes under the user's role, and passes the user's words on in results."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from turnfold_engine.history.hosts import ANY_HOST, Appended
from turnfold_protocol.settings import Convention

_ANSWERS = re.compile("|".join(ANY_HOST.answers), re.DOTALL)
_OTHER_REMINDER = Appended("host", "<system-reminder>", "</system-reminder>")  # It may follow those, and is not kept.
_MARKS = (*ANY_HOST.appended, _OTHER_REMINDER)
_CLOSINGS = tuple(each.closing for each in ANY_HOST.appended if each.closing)

_TAG = re.compile(r"\s*+<([A-Za-z][\w-]{0,60})[^<>\n]{0,200}>")
_CLOSING_TAG = re.compile(r"</([\w-]{1,61})[\s>]")
# These general rules are for any host. They name only what a person is unlikely to type.
_INSTRUCTION_TAG = re.compile(r"(?:system|environment)[_-].*|.*[_-]reminder")
_NOTICE_TAG = re.compile(r".*[_-](?:notification|notice)|(?:tool|function)[_-](?:results?|response|output)")
_TOOL_OUTPUT = re.compile(r"\[\w++(?: [^\n]{0,500})?\] Result:|Observation:\s")

_SHARED_TAGS = ("<system-reminder>", "<skill>")  # These hold many kinds of text, told apart by their first words.
_KIND_WORDS = 4
_OPENING_CHARS = 300
_FIELD = re.compile(r"^\s+<(\w+)>", re.MULTILINE)
_COMPOUND = re.compile(r"\w[ _-]\w")
_NUMBER = re.compile(r"\d+")


class HostText(NamedTuple):
    role: Literal["instruction", "notice", "remark"]
    kind: str = ""  # Of the instructions of one kind, only the newest is in force.


class Addition(NamedTuple):
    voice: Literal["user", "host"]
    text: str


def host_text(text: str, conventions: Mapping[str, Convention]) -> HostText | None:
    """What a text under the user's role is, if the host wrote it. It is None if the user may have written any of it."""
    opening = text[:_OPENING_CHARS].lstrip()
    for start, convention in conventions.items():
        if convention.kind in ("instruction", "notice") and opening.startswith(start):
            return HostText("notice") if convention.kind == "notice" else HostText("instruction", start)
    if opening.startswith(ANY_HOST.remarks):
        return HostText("remark")
    tag = found[1] if (found := _TAG.match(opening)) else ""
    if opening.startswith(ANY_HOST.notices) or _NOTICE_TAG.fullmatch(tag) or _TOOL_OUTPUT.match(opening):
        known = HostText("notice")
    elif opening.startswith(ANY_HOST.additions):
        known = HostText("instruction", text)
    elif opening.startswith(ANY_HOST.instructions) or _INSTRUCTION_TAG.fullmatch(tag):
        known = HostText("instruction", _instruction_kind(text))
    else:
        return None
    if (tag and not is_wrapped(text)) or any(mark in text for mark in ANY_HOST.user_tags):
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
    if text.startswith(ANY_HOST.additions):
        return ""
    return found[0] if found and _COMPOUND.search(found[0].strip()) and is_wrapped(text) else ""


def _instruction_kind(text: str) -> str:
    """The same for two texts of which the later restates the earlier: their tag and fields, or their first line."""
    opening = text[:_OPENING_CHARS].lstrip()
    if opening.startswith(_SHARED_TAGS):
        first_line = opening.partition(">")[2].strip().partition("\n")[0]
        return _NUMBER.sub("", " ".join(first_line.split()[:_KIND_WORDS])) if "/" not in first_line else first_line
    if found := _TAG.match(opening):
        return " ".join([found[0], *sorted(set(_FIELD.findall(text)))])
    return opening.partition("\n")[0]


def split_result(text: str, tool: str) -> tuple[str, list[Addition]]:
    """What a tool printed, and what the host added after it. A mark counts only where and as that host puts it."""
    additions = []
    while text[-_OPENING_CHARS:].rstrip().endswith(_CLOSINGS) or (text.startswith("{") and not text.endswith("}")):
        marks = (each for each in _MARKS if not each.tools or tool.lower() in each.tools)
        start, mark = next(((at, each) for each in marks if (at := _start_of(each, text)) >= 0), (0, None))
        if mark is None:
            break
        said = text[start:].strip().removesuffix(mark.closing)
        if mark.voice == "user":
            # A mark such as "[USER MESSAGE" leaves its bracket open, as the host words the rest in several ways.
            said = said.partition("]")[2] if mark.opening.startswith("[") else said.removeprefix(mark.opening)
        if mark is not _OTHER_REMINDER:
            additions.append(Addition(mark.voice, said.removeprefix(_OTHER_REMINDER.opening).strip()))
        text = text[:start]
    return text, additions[::-1]


def _start_of(mark: Appended, text: str) -> int:
    """Where the marked text that ends a result begins, or -1."""
    if not mark.closing:
        end_of_json = text.find("\n\n") if text.startswith("{") else 0
        return end_of_json if text.startswith(f"}}\n\n{mark.opening}", max(0, end_of_json - 1)) else -1
    start = text.rfind(f"\n\n{mark.opening}")
    return start if start >= 0 and text.find(mark.closing, start) + len(mark.closing) == len(text.rstrip()) else -1


def answer_in(result: str) -> str:
    """The user's words, if the whole result is a host's way of passing them on."""
    found = _ANSWERS.fullmatch(result)
    return found[found.lastindex or 0].strip() if found else ""


def proposes_plan(reply: str) -> bool:
    return any(tag in reply for tag in ANY_HOST.plans)
