"""Writes a note's lines as an outline, and reads one back when a host stores a view as its history."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from turnfold_engine.base.plan import Line, NoteKind, Section
from turnfold_engine.model_text import wording
from turnfold_engine.model_text.wording import SKILL_REMARK, passage, plain_name

_ASSISTANT = "Assistant: "
_LISTS: dict[Section, str] = {"wrote": "Changed", "saw": "Read"}
_AFTER_THE_FRAME: tuple[Section, ...] = ("link", "note")  # These hold no tool output of more than a line.
_LONG_FOLDER_CHARS = 24  # A longer folder is named once for all its files.

_ANSWER = "The user answered, in the result of "
_PLAN = "The plan that the user agreed to"
_USER = "Marked as the user's words, in the result of "
_RULE = "Instructions still in force, from the result of "
_SKILL = "A skill that is still in force"
_SECTIONS: dict[str, Section] = {
    _ASSISTANT: "said",
    _ANSWER: "answer",
    _PLAN: "answer",
    _USER: "user",
    _RULE: "rule",
    _SKILL: "skill",
    _LISTS["wrote"]: "changed",
    _LISTS["saw"]: "looked",
    "[image/": "link",
    "[application/": "link",
}
_ENTRY = re.compile(r"(?:[^«\n]++|«[^«»]*+»?)++")

MOST_USER_CHARS = 4000
MOST_INSTRUCTION_CHARS = 16_000


def answer(tool: str, questions: str, text: str) -> str:
    asked = f", which asked {passage(questions, MOST_USER_CHARS)}" if questions else ""
    return f"{_ANSWER}{plain_name(tool)}{asked}: {passage(text, MOST_USER_CHARS)}"


def agreed_plan(text: str) -> str:
    return f"{_PLAN}: {passage(text, MOST_INSTRUCTION_CHARS)}"


def proposed_plan(text: str) -> str:
    return f"{_PLAN}, unless the next message says otherwise: {passage(text, MOST_INSTRUCTION_CHARS)}"


def user_words(tool: str, text: str) -> str:
    return f"{_USER}{plain_name(tool)}: {passage(text, MOST_USER_CHARS)}"


def rule(tool: str, text: str) -> str:
    return f"{_RULE}{plain_name(tool)}: {passage(text, MOST_INSTRUCTION_CHARS)}"


def skill(text: str) -> str:
    remark = f" (truncated; {SKILL_REMARK})" if len(text) > MOST_INSTRUCTION_CHARS else ""
    return f"{_SKILL}{remark}: {passage(text, MOST_INSTRUCTION_CHARS)}"


def note(kind: NoteKind, handle: str, lines: Sequence[Line], summary: str = "") -> str:
    """A note's text: a model's summary, if it has one, and then the outline of these lines."""
    body = [summary, _outline(line for line in lines if line.section not in _AFTER_THE_FRAME)]
    after = (line.text for line in lines if line.section in _AFTER_THE_FRAME)
    return wording.note(kind, handle, "\n".join(filter(None, body)), after)


def _outline(lines: Iterable[Line]) -> str:
    """The lines in order, except that files are gathered into lists, each where its last file was."""
    ordered = sorted(lines, key=lambda line: line.position)
    last = {line.section: line for line in ordered}
    texts: list[str] = []
    for line in ordered:
        if line.section in ("said", "reply"):
            texts.append(_ASSISTANT + line.text)
        elif line.section not in _LISTS:
            texts.append(line.text)
        elif line is last[line.section]:
            texts += _file_lists(_LISTS[line.section], [each.text for each in ordered if each.section == line.section])
    return "\n".join(texts)


def _file_lists(label: str, files: list[str]) -> Iterator[str]:
    """Each of `files` is a quoted path, and perhaps a handle."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for text in files:
        alike[text[:_LONG_FOLDER_CHARS]].append(text)
    others = []
    for texts in alike.values():
        steps = zip(*(text.split("/")[:-1] for text in texts), strict=False)
        folder = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, steps))
        if len(texts) > 1 and len(folder) >= _LONG_FOLDER_CHARS:
            yield f"{label} in {folder}»: {', '.join('«' + text[len(folder) + 1 :] for text in texts)}"
        else:
            others += texts
    if others:
        yield f"{label}: {', '.join(others)}"


def read(body: str, position: int) -> list[Line]:
    """The lines of an outline, all at one position. The subjects that they had are not known."""
    lines = []
    for text in _ENTRY.findall(body):
        opening = next(filter(text.startswith, _SECTIONS), "")
        if not text.startswith("[turnfold"):
            lines.append(Line(position, _SECTIONS.get(opening, "ran"), text.removeprefix(_ASSISTANT)))
    if lines and lines[-1].section == "said":
        lines[-1] = Line(position, "reply", lines[-1].text)
    return lines
