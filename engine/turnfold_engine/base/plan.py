"""A plan: plain data that turns a history into a view."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from turnfold_engine.base.hashing import DIGEST_BYTES
from turnfold_engine.base.policy import Policy
from turnfold_engine.base.provenance import Provenance

Position: TypeAlias = Annotated[int, Meta(ge=0)]
NoteKind: TypeAlias = Literal["tools", "run", "prefix", "block", "working-set", "nudge"]


class Edit(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What becomes of one part.

    `stub`, `clip` and `feedback` replace its text, and `link` replaces an attachment.
    `shorten` leaves a reply or a prompt only the text in `text`, and adds no word of Turnfold's.
    `trim` leaves a call the arguments in `text`.
    `cite` gives a reply's citations the numbers in `text`, a JSON array in which null removes one.
    """

    action: Literal["drop", "stub", "clip", "shorten", "link", "trim", "feedback", "cite"]
    text: str = ""


DROP = Edit("drop")


class Line(Struct, frozen=True, array_like=True, gc=False):
    """What a later note needs and cannot get from the history: a model's summary of a range, or a link to a file."""

    position: Position
    end: Position
    section: Literal["summary", "link"]
    text: str


class Note(Struct, frozen=True, omit_defaults=True):
    """Text that describes what was removed from the turns from `start` to `end`.

    The working set and a nudge replace nothing, so their range is empty and they have no handle.
    """

    kind: NoteKind
    start: Position
    end: Position
    handle: str
    text: str
    at: Position | None = None  # The result, or else the user's text, that it is added to. None until it is placed.
    call_id: str = ""  # That result's. A note that comes back in a history is ours only in the same place.
    ranks: str = ""  # A letter for each of its entries, as `note_text.Rank` has them.
    lines: tuple[Line, ...] = ()
    sources: tuple[Position, ...] = ()  # The parts that it has excerpts of.
    made_at: Position = 0  # How many messages the history had. A note with 0 is written again by the next call.
    tier: int = 0  # the tier of a block, or of the blocks that a nudge asks for
    ref: str = ""  # a block's name, such as "b1"

    @property
    def is_fold(self) -> bool:
        """Whether it replaces whole steps."""
        return self.kind in ("run", "prefix", "block")

    @property
    def is_summary(self) -> bool:
        """Whether it is a fold that the ladder made, as opposed to a block that the model wrote."""
        return self.kind in ("run", "prefix")


class Ledger(Struct, frozen=True, array_like=True):
    """The archived list of every act before a position. The next plan's list begins with this one."""

    handle: str = ""
    end: Position = 0


class Counts(Struct, frozen=True, omit_defaults=True):
    """The tokens in a plan's messages, so that another server need not count them. Nothing is lost without them."""

    basis: str = ""  # The tokenizer and the release that counted.
    packed: bytes = b""  # They are seldom read, so loading a record does not decode them.


class Plan(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    digests: bytes = b""  # the digests of the messages that the plan was made for
    part_counts: tuple[Position, ...] = ()  # Of each of those messages. Without them, it cannot be shifted.
    policy: Policy = Policy()
    edits: dict[Position, Edit] = {}
    notes: tuple[Note, ...] = ()  # in order, never overlapping
    tail: Position = 0  # the index of the message where the raw tail begins
    settled: Position = 0  # It still holds for a history in which only the messages from this index on have changed.
    lineage: tuple[Position, ...] = ()  # The length of each plan that it builds on.
    ledger: Ledger = Ledger()
    stages: tuple[str, ...] = ()
    transcript_path: str = ""
    transcribed: Position = 0  # how many of its messages the transcript has
    trigger: int = 0  # in Turnfold's count, like the target
    target: int = 0
    unseen: bool = False  # the plan was made during a reply, so the model wrote that reply without its view
    provenance: Provenance = Provenance()
    counts: Counts = Counts()

    @property
    def is_empty(self) -> bool:
        return not self.edits and not self.notes

    @property
    def length(self) -> int:
        return len(self.digests) // DIGEST_BYTES


NO_PLAN = Plan()
