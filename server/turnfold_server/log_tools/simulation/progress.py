"""What a conversation has settled so far, and whether a view still tells of it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import NamedTuple

from turnfold_engine.base.parts import Kind
from turnfold_engine.history.outcomes import has_failed
from turnfold_server.log_tools.simulation.recording import Content
from turnfold_server.log_tools.simulation.results import Recall

_END_LETTERS = 120
_NOT_LETTERS = re.compile(r"[\W_]+")


class _Exchange(NamedTuple):
    ends: tuple[str, str]  # the first and last letters of a reply
    answer: str


class Progress:
    """The replies that the user answered, and the files that calls changed."""

    def __init__(self) -> None:
        self._exchanges: list[_Exchange] = []
        self._files: set[str] = set()
        self._reply = ""  # the letters of the latest one, until a call or an answer follows it
        self._files_by_call: dict[str, list[str]] = {}
        self._in_view: set[_Exchange | str] = set()

    def add(self, messages: Iterable[Content]) -> None:
        """Takes the history's new messages."""
        for message in messages:
            for call_id, change in message.changes:
                self._files_by_call.setdefault(call_id, []).append(PureWindowsPath(change.path).name)  # either slash
            for part in message.parts:
                if part.kind is Kind.REPLY:
                    self._reply = _letters(part.text)
                elif part.kind is Kind.CALL:
                    self._reply = ""
                elif part.kind is Kind.RESULT:
                    if (files := self._files_by_call.pop(part.call_id, None)) and not has_failed(part):
                        self._files.update(files)
                elif part.kind is Kind.PROSE and self._reply and part.text.strip() in message.prompts:
                    ends = self._reply[:_END_LETTERS], self._reply[-_END_LETTERS:]
                    self._exchanges.append(_Exchange(ends, part.text.strip()))
                    self._reply = ""

    def forget_view(self) -> None:
        """What was found in a view is not looked for again while the view only grows. Call this when it changes."""
        self._in_view.clear()

    def replies_in(self, view: Sequence[Content]) -> Recall:
        sought = [exchange for exchange in self._exchanges if exchange not in self._in_view]
        dialogue = [part.text for message in view for part in message.dialogue] if sought else []
        self._in_view.update(exchange for exchange in sought if _shows(dialogue, exchange))
        return Recall(len(self._exchanges), sum(exchange not in self._in_view for exchange in sought))

    def files_in(self, view: Sequence[Content]) -> Recall:
        sought = self._files - self._in_view
        self._in_view.update(file for file in sought if any(file in message.text for message in reversed(view)))
        return Recall(len(self._files), len(sought - self._in_view))


def _shows(dialogue: Sequence[str], exchange: _Exchange) -> bool:
    """Whether either end of the reply stands ahead of the answer, or in one note with it."""
    answered = next((at for at in reversed(range(len(dialogue))) if exchange.answer in dialogue[at]), -1)
    return any(end in _letters(text) for text in reversed(dialogue[: answered + 1]) for end in exchange.ends)


@lru_cache(maxsize=4096)
def _letters(text: str) -> str:
    """A text without its spacing and markup, which a note may have changed."""
    return _NOT_LETTERS.sub("", text)
