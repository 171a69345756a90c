"""Chooses the lines of an outline, which is a summary written by rule."""

from collections.abc import Sequence
from itertools import zip_longest

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line
from turnfold_engine.history.turns import Turn
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.notes import line_tokens

_REMARK_CHARS = 160
_CONCLUSION_CHARS = 400


def said_lines(draft: Draft, turn: Turn) -> list[Line]:
    """A reply with no calls is a conclusion, and is given more room than a remark between calls."""
    most = _REMARK_CHARS if turn.tools else _CONCLUSION_CHARS
    replies = ((at, draft.history.parts[at].text.strip()) for at in draft.shown(turn, Kind.REPLY))
    return [Line(at, "said", wording.quoted(text, most)) for at, text in replies if text]


def choose_lines(draft: Draft, lines: Sequence[Line], budget: int) -> list[Line]:
    """Takes the newest line of each section in turn, within `budget` tokens, so that no section crowds out another."""
    latest = {line.subject or line: line for line in lines}
    ordered = sorted(latest.values(), key=lambda line: -line.position)
    sections = [[line for line in ordered if line.section == section] for section in wording.OUTLINE_HEADINGS]
    chosen = []
    for line in (line for row in zip_longest(*sections) for line in row if line):
        if (tokens := line_tokens(draft, line)) <= budget:
            chosen.append(line)
            budget -= tokens
        elif budget < tokens // 2:
            break
    return sorted(chosen, key=lambda line: line.position)
