"""What the engine needs from a message format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from turnfold_engine.base.parts import Json, Kind, Marker, Media, Part, Path
from turnfold_engine.formats.classes import table
from turnfold_engine.formats.paths import at, delete_at, replace_at
from turnfold_engine.formats.references import renumber
from turnfold_engine.formats.rules import Clue, Reading, Violation, check_distant, gather_clues
from turnfold_protocol.settings import ImageRule


class Format(ABC):
    """Reads one native message into parts, and edits a private copy of it in place.

    Edits arrive last part first, so a removal must keep the paths of earlier parts true.
    The engine itself leaves out a message whose parts are all removed.
    """

    name: ClassVar[str]
    image_rule: ClassVar[ImageRule] = "claude-4.7"  # prices images when the model is not known
    citations_holder: ClassVar[Path] = ()  # from a reply to the object that has its `citations`
    system_needs_reply: ClassVar[bool] = False  # a system message in mid-history needs the model's turn after it

    def __init__(self) -> None:
        self.block_classes = table(self.name)

    @abstractmethod
    def read(self, message: Json) -> Reading:
        """Raises msgspec.ValidationError, naming the field, for a message that is not of this format."""

    def check(self, messages: Sequence[Json]) -> Iterator[Violation]:
        """Find the provider rules that a whole conversation breaks."""
        readings = [self.read(message) for message in messages]
        yield from self.check_nearby(messages, readings)
        yield from check_distant(gather_clues({}, 0, map(self.clues, messages, readings)))

    @abstractmethod
    def check_nearby(self, messages: Sequence[Json], readings: Sequence[Reading]) -> Iterator[Violation]:
        """Check the rules about neighbouring messages, and about calls and their results.

        The messages may be only the newest part of a history. `readings` has what `read` gave for each, and
        must be left as it is.
        """

    def clues(self, message: Json, reading: Reading) -> Iterator[Clue]:
        """What the rules about distant messages need to know of a message."""
        return iter(())

    @abstractmethod
    def remove(self, message: Json, part: Part) -> None: ...

    @abstractmethod
    def set_text(self, message: Json, part: Part, text: str) -> None:
        """Replace prose, context, a reply, or a result's text and links. Its attachments and marker stay."""

    @abstractmethod
    def set_input(self, message: Json, part: Part, arguments: Json) -> None:
        """Replace a call's input with a subset of it. A free-text input becomes empty."""

    @abstractmethod
    def set_link(self, message: Json, part: Part, text: str) -> None:
        """Put text in the place of an attachment, keeping its marker."""

    def set_citations(self, message: Json, part: Part, numbers: Sequence[int | None]) -> None:
        """Renumber a reply's citations, and remove those given None."""
        if part.citations:
            renumber(at(message, (*part.path, *self.citations_holder)), numbers)

    def unbind(self, message: Json) -> bool:
        """Remove the ids that tie a message to its step's reasoning, and say whether there were any."""
        return False

    def mark(self, message: Json, marker: Marker) -> bool:
        """Put a cache marker on the last block that can take one, and say whether there was one."""
        return False


class FlatFormat(Format):
    """For a format whose message is one list of nodes, and whose result is one text plus attachments.

    Every path begins with the list's name and a node's index.
    """

    @abstractmethod
    def result_text(self, node: Json) -> str: ...

    @abstractmethod
    def write_result(self, node: Json, text: str) -> None: ...

    def text_node(self, text: str, replaced: Json) -> Json:
        return {"text": text}

    def remove(self, message: Json, part: Part) -> None:
        if part.kind is not Kind.RESULT:  # a result shares its call's node, and is removed with the call
            delete_at(message, part.path)

    def set_text(self, message: Json, part: Part, text: str) -> None:
        node = at(message, part.path)
        if part.kind is Kind.RESULT:
            self.write_result(node, text)
        else:
            node["text"] = text

    def set_link(self, message: Json, part: Part, text: str) -> None:
        node = at(message, part.path[:2])
        if part.nested:
            shown, end = self.result_text(node), part.input
            self.write_result(node, f"{shown[:end]}\n{text}{shown[end:]}")
            self.remove(message, part)
        else:
            replace_at(message, part.path, self.text_node(text, node))


def attachment_of(result: Part, path: Path, media: Media) -> Part:
    """An attachment of a result. `input` holds the offset in the result's text at which its link is inserted."""
    return Part(Kind.ATTACHMENT, path, call_id=result.call_id, input=len(result.text), nested=True, media=media)
