"""Shows a framework's messages to the server, and applies a view's edits to copies of the framework's own objects.

An adapter splits each message into pieces, which are sent as blocks of the `ai-sdk` format. No message is built from
those blocks alone, so signatures, metadata and fields that Turnfold does not know come through as they were.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

FORMAT = "ai-sdk"

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]


class Piece(NamedTuple):
    """Something that the model sees of a message. `source` is the adapter's own way to find it there."""

    role: Role
    block: Json
    source: Any
    files: Sequence["Piece"] = ()  # the attachments of a result


class Kept(NamedTuple):
    """A piece that is still in the view, and how it was edited."""

    source: Any
    text: str | None = None  # replaces a text, a result's text, or an attachment
    input: Json | None = None  # replaces a call's input
    files: Sequence[Any] = ()  # the sources of the attachments that stay beside a result's new text


def text(role: Role, content: str, source: Any) -> Piece:
    """A piece with the role `system` is never edited or removed."""
    return Piece(role, {"type": "text", "text": content}, source)


def compaction(content: str, source: Any) -> Piece:
    """Anthropic's own summary. The model sees nothing that precedes it."""
    return Piece("assistant", _with_facts({"type": "text", "text": content}, type="compaction"), source)


def reasoning(content: str, signed: object, source: Any) -> Piece:
    """`signed` is any JSON that holds the signature or ciphertext under a provider's name for it, to be counted."""
    return Piece("assistant", _with_facts({"type": "reasoning", "text": content}, signed=signed), source)


def file(role: Role, media_type: str, data: str | Json, source: Any) -> Piece:
    """`data` is base64, a URL, or an object that holds a provider's file id."""
    return Piece(role, {"type": "file", "mediaType": media_type, "data": data}, source)


def opaque(role: Role, value: object, source: Any) -> Piece:
    return Piece(role, {"type": "opaque", "value": value}, source)


def call(
    call_id: str, name: str, arguments: object, source: Any, *, by_provider: bool = False, code_id: str | None = None
) -> Piece:
    """`code_id` names the running code that made the call, if the model did not."""
    block = {"type": "tool-call", "toolCallId": call_id, "toolName": name, "input": arguments}
    return Piece(
        "assistant", _with_facts(block | {"providerExecuted": by_provider}, caller={"toolId": code_id}), source
    )


def provider_result(call_id: str, name: str, content: object, source: Any) -> Piece:
    """The result of a tool that the provider ran, as JSON."""
    block = {"type": "tool-result", "toolCallId": call_id, "toolName": name}
    return Piece("assistant", block | {"output": {"type": "json", "value": content}}, source)


def result(call_id: str, name: str, content: str, source: Any, *, failed: bool, files: Sequence[Piece] = ()) -> Piece:
    output: Json = {"type": "error-text" if failed else "text", "value": content}
    if files:
        output = {"type": "content", "value": [{"type": "text", "text": content}, *_numbered(files)]}
    block = {"type": "tool-result", "toolCallId": call_id, "toolName": name, "output": output}
    return Piece("tool", block, source, files)


class Projection:
    """`rebuild` copies a message with only the kept pieces, and `note` makes a user's message of a text."""

    def __init__(
        self,
        history: Sequence[Any],
        split: Callable[[Any], list[Piece]],
        rebuild: Callable[[Any, list[Kept]], Any],
        note: Callable[[str], Any],
    ) -> None:
        self._history, self._rebuild, self._note = history, rebuild, note
        # A message in which the model sees nothing may still matter to its framework, so it always stays.
        self._pieces = [split(message) or [text("system", "(empty)", None)] for message in history]
        self._projected = [list(_messages(index, pieces)) for index, pieces in enumerate(self._pieces)]
        self.messages = [message for projected in self._projected for message in projected]

    def restore(self, view: list[Json]) -> list[Any]:
        restored = []
        for index, group in groupby(view, key=lambda message: _tag(message, "index")):
            shown = list(group)
            if index is None:
                restored += [self._note("".join(block["text"] for block in note["content"])) for note in shown]
            elif shown == self._projected[index]:
                restored.append(self._history[index])
            else:
                restored.append(self._rebuild(self._history[index], list(_kept(self._pieces[index], shown))))
        return restored


def _with_facts(block: Json, **facts: object) -> Json:
    """The format finds these facts under any provider's name."""
    return block | {"providerOptions": {"provider": facts}}


def _tagged(node: Json, **tags: int) -> Json:
    """The server neither counts nor changes `providerOptions`."""
    return node | {"providerOptions": node.get("providerOptions", {}) | {"turnfold": tags}}


def _tag(node: Json, name: str) -> int | None:
    tags: dict[str, int] = node.get("providerOptions", {}).get("turnfold", {})
    return tags.get(name)


def _numbered(pieces: Sequence[Piece]) -> list[Json]:
    return [_tagged(piece.block, piece=number) for number, piece in enumerate(pieces)]


def _messages(index: int, pieces: list[Piece]) -> Iterator[Json]:
    blocks = _numbered(pieces)
    for role, numbers in groupby(range(len(pieces)), key=lambda number: pieces[number].role):
        if role == "system":
            for number in numbers:
                yield _tagged({"role": role, "content": blocks[number]["text"]}, index=index, piece=number)
        else:
            yield _tagged({"role": role, "content": [blocks[number] for number in numbers]}, index=index)


def _kept(pieces: list[Piece], shown: list[Json]) -> Iterator[Kept]:
    last = -1
    for message in shown:
        for block in [message] if message["role"] == "system" else message["content"]:
            if (number := _tag(block, "piece")) is None:  # a link, which stands for the next attachment
                number = next(at for at in range(last + 1, len(pieces)) if pieces[at].block["type"] == "file")
            yield _edit(pieces[number], block)
            last = number


def _edit(piece: Piece, block: Json) -> Kept:
    match block.get("type"):
        case "text" if block["text"] != piece.block.get("text"):
            return Kept(piece.source, text=block["text"])
        case "tool-call" if block["input"] != piece.block["input"]:
            return Kept(piece.source, input=block["input"])
        case "tool-result" if block["output"] != piece.block["output"]:
            value = block["output"]["value"]
            if isinstance(value, str):
                return Kept(piece.source, text=value)
            texts = [inner["text"] for inner in value if inner["type"] == "text"]
            files = [piece.files[number].source for inner in value if (number := _tag(inner, "piece")) is not None]
            return Kept(piece.source, text="\n".join(filter(None, texts)), files=files)
    return Kept(piece.source)
