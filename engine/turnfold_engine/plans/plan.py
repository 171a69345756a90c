"""A plan: plain data that turns a history into a view."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from turnfold_engine.hashing import DIGEST_BYTES
from turnfold_engine.policy import Policy

Position: TypeAlias = Annotated[int, Meta(ge=0)]
NoteKind: TypeAlias = Literal["tools", "run", "prefix"]
Section: TypeAlias = Literal["summary", "said", "changed", "failed", "read", "ran", "link", "note"]


class Edit(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What becomes of one part.

    `stub` and `clip` replace its text, `link` replaces an attachment, and `trim` leaves a call the arguments in `text`.
    """

    action: Literal["drop", "stub", "clip", "link", "trim"]
    text: str = ""


DROP = Edit("drop")


class Line(Struct, frozen=True, array_like=True):
    """One fact about a part that has left the view. Later notes are made from these, never from the originals."""

    position: Position
    section: Section
    text: str
    subject: str = ""  # of several lines about one subject, a digest keeps the last


class Note(Struct, frozen=True, omit_defaults=True):
    """User-side text that stands after the turns from `start` to `end`, for what was taken out of them."""

    kind: NoteKind
    start: Position
    end: Position
    handle: str
    text: str
    lines: tuple[Line, ...] = ()
    lasting: tuple[Line, ...] = ()  # links and tool notes, which no summary may cut

    @property
    def is_summary(self) -> bool:
        return self.kind in ("run", "prefix")


class Plan(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    digests: bytes = b""  # of each message in the history that it was made for
    policy: Policy = Policy()
    edits: dict[Position, Edit] = {}
    notes: tuple[Note, ...] = ()  # in order, never overlapping
    tail: Position = 0  # the index of the message where the raw tail begins
    stages: tuple[str, ...] = ()
    transcript_path: str = ""
    transcribed: Position = 0  # how many of its messages the transcript has
    trigger: int = 0  # in Turnfold's count, like the target
    target: int = 0

    @property
    def length(self) -> int:
        return len(self.digests) // DIGEST_BYTES


NO_PLAN = Plan()
