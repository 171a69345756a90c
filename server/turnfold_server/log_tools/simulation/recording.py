"""A saved conversation, as the requests that its host made."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from turnfold_engine.base.models import profile
from turnfold_engine.base.parts import Json, Kind, Part
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.file_changes import Change, changes_of
from turnfold_engine.history.history import read_history
from turnfold_engine.history.message import Message, Reader, decode_message
from turnfold_engine.history.names import names_in_word, words_in
from turnfold_engine.history.voices import host_text

TermKind: TypeAlias = Literal["name", "line"]
Term: TypeAlias = tuple[TermKind, str]

_SHORTEST_LINE = 20  # anything shorter, a model could as well have written without seeing it
# What tools put before a line of a file: its number, or a diff's sign.
_MARGIN = re.compile(r"[-+]|[0-9]+(?:[:|\t→]|  )")


class Request(NamedTuple):
    """One request to the model. Each message is held as its JSON bytes."""

    history: list[bytes]
    reply: list[bytes]  # and whatever else came before the next request


class Content(NamedTuple):
    """What the measures need to know about one message."""

    digest: bytes  # of what the model sees, so that key order and cache markers make no difference
    tokens: int
    terms: frozenset[Term]
    used: frozenset[Term]  # the terms in the arguments of the model's tool calls
    prompts: tuple[str, ...]  # without what the host wrote under the user's role
    dialogue: tuple[Part, ...]  # what was said, and each result that a pruner wrote, since its notes may be there
    parts: Sequence[Part]
    text: str
    lines: frozenset[str]  # however short, as `bare_lines` gives them
    changes: tuple[tuple[str, Change], ...]  # what its calls would do to files, each with the call's id
    hides_past: bool  # it holds a provider's compaction, so the model reads nothing before it


class Recording:
    """Raises TurnfoldError for a message that is not of the format."""

    def __init__(
        self, format_name: str, messages: Sequence[Json], counter: Tokenizer, model: str | None = None
    ) -> None:
        format_ = FORMATS[format_name]
        self.model = model
        self.raws = [msgspec.json.encode(message) for message in messages]
        reader = Reader(format_, counter, profile(model, ()).images or format_.image_rule)
        self.history = history = read_history(reader, None, 0, self.raws)
        parts = (part for message in history.messages for part in message.parts)
        self._results = {part.text for part in parts if part.kind is Kind.RESULT}
        self._contents = {message.raw: self._content(message) for message in history.messages}
        steps = (history.index_of(turn.start) for turn in history.turns if turn.role == "step")
        # Not every step is the model's: a user can run a command, and a result can have lost its call.
        self.reply_indexes = [index for index in steps if index and history.messages[index].role == "model"]

    def requests(self) -> Iterator[Request]:
        """One for each reply of the model."""
        for start, end in pairwise([*self.reply_indexes, len(self.raws)]):
            yield Request(self.raws[:start], self.raws[start:end])

    def sizes_before(self) -> list[int]:
        """For each index, the tokens that the model reads of the messages before it."""
        sizes = [0]
        for content in map(self.content, self.raws):
            sizes.append(content.tokens if content.hides_past else sizes[-1] + content.tokens)
        return sizes

    def content(self, raw: bytes) -> Content:
        """Takes any message in this format, including one that a pruner wrote. The result is cached."""
        if (content := self._contents.get(raw)) is None:
            content = self._contents[raw] = self._content(self.history.reader.read(raw, decode_message(raw)))
        return content

    def _content(self, message: Message) -> Content:
        parts = message.parts
        texts = list(map(part_text, parts))
        terms, text = list(map(terms_in, texts)), "\n".join(texts)
        calls = (part for part in parts if part.kind is Kind.CALL and message.role == "model")
        in_calls = (held for part, held in zip(parts, terms, strict=True) if part.kind is Kind.CALL)
        prose = (part.text for part in parts if part.kind is Kind.PROSE)
        return Content(
            digest=message.digest,
            tokens=sum(message.tokens),
            terms=frozenset().union(*terms),
            used=frozenset().union(*in_calls) if message.role == "model" else frozenset(),
            prompts=tuple(each.strip() for each in prose if each.strip() and not host_text(each, {})),
            dialogue=tuple(filter(self._is_dialogue, parts)),
            parts=parts,
            text=text,
            lines=bare_lines(text),
            changes=tuple((call.call_id, change) for call in calls for change in changes_of(Conventions({}), call)),
            hides_past=any(part.hides_past for part in parts),
        )

    def _is_dialogue(self, part: Part) -> bool:
        if part.kind is Kind.RESULT:
            return part.text not in self._results
        return part.kind not in (Kind.CALL, Kind.REASONING)


def part_text(part: Part) -> str:
    """For a call, this is only the arguments' values: the model has their names from the tool's definition."""
    return "\n".join(_values(part.input)) if part.kind is Kind.CALL else part.text


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif isinstance(value, str):
        yield value


def terms_in(text: str) -> frozenset[Term]:
    terms: set[Term] = {("name", name) for word in set(words_in(text)) for name in names_in_word(word)}
    terms.update(("line", line) for line in map(_without_margin, text.splitlines()) if len(line) >= _SHORTEST_LINE)
    return frozenset(terms)


def bare_lines(text: str) -> frozenset[str]:
    """The same for a line of a file, whether a listing, a diff or an edit shows it."""
    return frozenset(filter(None, (_without_margin(line).lstrip("+- \t") for line in text.splitlines())))


def _without_margin(line: str) -> str:
    line = line.strip()
    margin = _MARGIN.match(line)
    return line[margin.end() :].lstrip() if margin else line
