"""Decides which lines a set of notes keeps within a budget, and how long each may be.

Every line has a worth, from its section and its age. One *level* turns worth into tokens for all of them: a line stays
if its share covers it, and a passage is truncated to its share. The level is the highest that the budget allows.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.plan import Line, Note, Section
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import LASTING, is_ended_skill, line_tokens, lines_of, with_lines

_WORTH: dict[Section, float] = {
    "wrote": 40,
    "changed": 40,
    "reply": 4,
    "report": 6,
    "summary": 3,
    "check": 2,
    "said": 1.2,
    "failed": 0.8,
    "ran": 0.6,
    "saw": 0.6,
    "read": 0.3,
    "looked": 0.1,
}
_PASSAGES: tuple[Section, ...] = ("reply", "said", "report")
_ANSWERED_WORTH = 3  # The reply that the live request answers is worth this many others, since it is being acted on.
_SUMMED_UP_WORTH = 0.5  # A run's reply sums it up, so what else the run said and ran is worth this much of the usual.
_SUMMED_UP: tuple[Section, ...] = ("said", "ran", "failed", "looked")
# A remark is worth less if its rare words come to less than this: it then only announces a call, or repeats others.
_FINDING_BYTES = 100
_RARE_USES = 2
_WORD = re.compile(r"\w{4,}")
_FADE_TURNS = 100  # A line of this age is worth half as much as a new one.
_LEAST_PASSAGE_CHARS = 340
_SKILLS_SHARE = 0.6  # A skill can be loaded again, so several get only this share of the lasting lines' budget.
_LEVELS = [0.0, *(0.5 * 1.05**step for step in range(300))]


class _Entry(NamedTuple):
    line: Line
    worth: float
    tokens: int
    least: int  # The tokens of its shortest form.
    is_required: bool

    def within(self, tokens: int) -> Line:
        is_whole = tokens >= self.tokens
        return self.line if is_whole else shortest(self.line, len(self.line.text) * tokens // self.tokens)


def _shares(entries: list[_Entry], level: float) -> Iterator[int]:
    """The tokens that each gets at a level. They are 0 for a line that is removed."""
    for _, worth, whole, least, is_required in entries:
        tokens = whole if worth * level >= whole else int(worth * level)
        yield tokens if tokens >= least else least if is_required else 0


def shortest(line: Line, chars: int = 0) -> Line:
    """The line with its passage truncated to `chars`, or as far as a passage may be."""
    return replace(line, text=wording.shortened(line.text, max(_LEAST_PASSAGE_CHARS, chars)))


def fit_outlines(draft: Draft, notes: Sequence[Note], budget: int, lasting_budget: int) -> list[Note]:
    """The notes, with lines of about `budget` tokens in all. Lasting lines have a budget of their own.

    A run's note keeps its reply and its changed files whatever the budget, so that each prompt keeps its answer.
    """
    owners = {line: number for number, note in enumerate(notes) for line in lines_of([note])}
    lines = _current(draft, list(owners))
    lasting = _lasting_within(draft, [line for line in lines if line.section in LASTING], lasting_budget)
    replies = [line for line in lines if line.section == "reply"]
    answered = max((line.position for line in replies if line.position < draft.live_positions.start), default=-1)
    summed_up = {owners[line]: line.position for line in replies}
    entries = []
    for line, worth in _worths(draft, lines).items():
        if line.section == "reply" and line.position == answered:
            worth *= _ANSWERED_WORTH
        elif line.section in _SUMMED_UP and line.position < summed_up.get(owners[line], -1):
            worth *= _SUMMED_UP_WORTH
        entries.append(_entry(draft, line, worth, notes[owners[line]]))
    step = bisect_left(_LEVELS, True, key=lambda level: sum(_shares(entries, level)) > budget)

    kept: list[list[Line]] = [[] for _ in notes]
    for line in lasting:
        kept[owners[line]].append(line)
    for entry, tokens in zip(entries, _shares(entries, _LEVELS[max(0, step - 1)]), strict=True):
        if tokens:
            kept[owners[entry.line]].append(entry.within(tokens))
    return [with_lines(note, own) for note, own in zip(notes, kept, strict=True)]


def _current(draft: Draft, lines: list[Line]) -> list[Line]:
    """In order, without the lines that a later one about the same subject, or a later request, makes out of date."""
    ordered = sorted(lines, key=lambda line: line.position)
    latest = {line.subject: line for line in ordered}
    return [
        line
        for line in ordered
        if not line.subject or line is latest[line.subject] or line.section == "note"
        if not is_ended_skill(draft, line)
    ]


def lasting_tokens(draft: Draft, lines: list[Line], budget: int) -> int:
    """The size of those among some lasting lines that an outline would keep."""
    return sum(line_tokens(draft, line) for line in _lasting_within(draft, _current(draft, lines), budget))


def _lasting_within(draft: Draft, lines: list[Line], budget: int) -> list[Line]:
    kept, skills, most_skills = set(), 0, budget * _SKILLS_SHARE
    for line in sorted(lines, key=lambda line: (LASTING.index(line.section), -line.position)):
        if budget <= 0 or (tokens := line_tokens(draft, line)) > budget:
            continue
        if line.section == "skill":
            if skills and skills + tokens > most_skills:
                continue
            skills += tokens
        kept.add(line)
        budget -= tokens
    return [line for line in lines if line in kept]


def _worths(draft: Draft, lines: list[Line]) -> dict[Line, float]:
    """What each line that can be cut is worth by its section, its age and, for a remark, how much it has to say."""
    history = draft.history
    words = {line: set(_WORD.findall(line.text.lower())) for line in lines if line.section == "said"}
    uses = Counter(chain.from_iterable(words.values()))
    common = {word for word, times in uses.items() if times > _RARE_USES}
    worths = {}
    for line in (line for line in lines if line.section in _WORTH):
        age = len(history.turns) - history.turn_at(line.position)
        worths[line] = _WORTH[line.section] / (1 + age / _FADE_TURNS)
        if line in words:
            rare = len("".join(words[line] - common).encode())
            worths[line] *= min(1, (rare + _FINDING_BYTES / 10) / _FINDING_BYTES)
    return worths


def _entry(draft: Draft, line: Line, worth: float, note: Note) -> _Entry:
    tokens = least = line_tokens(draft, line) + (2 if line.section in _PASSAGES else 0)
    if line.section in _PASSAGES:
        label_chars = line.text.rfind("«")
        least = min(tokens, tokens * (label_chars + _LEAST_PASSAGE_CHARS) // len(line.text) + 1)
    return _Entry(line, worth, tokens, least, note.kind == "run" and line.section in ("reply", "wrote"))
