"""The base class of formats whose message is one list of nodes, and whose result is one text plus attachments."""

from abc import abstractmethod

from turnfold_engine.base.parts import Json, Kind, Media, Part, Path
from turnfold_engine.formats.base import Format
from turnfold_engine.formats.paths import at, delete_at, replace_at


class FlatFormat(Format):
    """Every path begins with the list's name and a node's index."""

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
