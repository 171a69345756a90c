"""A plan: plain data that turns a history into a view."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from turnfold_engine.base.hashing import DIGEST_BYTES
from turnfold_engine.base.policy import Policy
from turnfold_engine.base.provenance import Provenance

Position: TypeAlias = Annotated[int, Meta(ge=0)]
NoteKind: TypeAlias = Literal["tools", "run", "prefix", "block", "working-set", "nudge"]
Section: TypeAlias = Literal[
    "answer",  # The user's answer to a question tool, or a plan that the user approved.
    "user",  # Other words that a result gave as the user's.
    "rule",  # Instructions that came with a result.
    "skill",  # A skill that is in force.
    "job",  # A call that is still running.
    "link",
    "note",  # A call to a tool whose convention has `note`.
    "summary",  # A line of a summary that a model wrote.
    "reply",  # The model's last words before the user spoke.
    "said",  # The model's words between calls.
    "report",  # What a subagent or a finished job reported.
    "wrote",  # A file that was changed.
    "saw",  # A file that was read.
    "check",  # A test, a build or a commit.
    "failed",
    "ran",
    "looked",  # A call that only searched or listed.
    "code",  # Lines of a file, in the working set.
    "excerpt",  # Lines of other output, in the working set.
    "changed",  # A whole line about changed files, from an earlier release or a note that came back as history.
    "read",  # Only earlier releases wrote this and the next.
    "name",
]


class Edit(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What becomes of one part.

    `stub`, `clip` and `feedback` replace its text, and `link` replaces an attachment.
    `trim` leaves a call the arguments in `text`.
    `cite` gives a reply's citations the numbers in `text`, a JSON array in which null removes one.
    """

    action: Literal["drop", "stub", "clip", "link", "trim", "feedback", "cite"]
    text: str = ""


DROP = Edit("drop")


class Line(Struct, frozen=True, array_like=True, gc=False):
    """One fact about a part that has left the view. Later notes are built from lines, never from the originals."""

    position: Position
    section: Section
    text: str
    subject: str = ""  # an outline keeps only the last of several lines about one subject


class Note(Struct, frozen=True, omit_defaults=True):
    """User-side text that follows the turns from `start` to `end`, and describes what was removed from them.

    The working set and a nudge replace nothing, so their range is empty and they have no handle.
    """

    kind: NoteKind
    start: Position
    end: Position
    handle: str
    text: str
    lines: tuple[Line, ...] = ()
    lasting: tuple[Line, ...] = ()  # the user's words, instructions, links and the like, which no summary may cut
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


class Counts(Struct, frozen=True, omit_defaults=True):
    """The tokens in a plan's messages, so that another server need not count them. Nothing is lost without them."""

    basis: str = ""  # The tokenizer and the release that counted.
    packed: bytes = b""  # They are seldom read, so loading a record does not decode them.


class Plan(Struct, frozen=True, omit_defaults=True):
    id: str = ""
    digests: bytes = b""  # the digests of the messages that the plan was made for
    part_counts: tuple[Position, ...] = ()  # Of each of those messages. Format version 1 has none.
    policy: Policy = Policy()
    edits: dict[Position, Edit] = {}
    notes: tuple[Note, ...] = ()  # in order, never overlapping
    tail: Position = 0  # the index of the message where the raw tail begins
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
