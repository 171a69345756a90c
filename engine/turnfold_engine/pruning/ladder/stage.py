"""What a stage is."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from turnfold_engine.pruning.edits.draft import Draft
from turnfold_protocol.host import AttachmentInfo

# Where an attachment is stored, or would be. None if it cannot be.
Link = Callable[[AttachmentInfo], str | None]


class Limits(NamedTuple):
    """Sizes are in Turnfold's count. `tail`, `recent` and `working` are the numbers of the first turns spared."""

    fit: int
    target: int
    tail: int  # no ordinary stage touches it
    recent: int  # the recent tool budget
    working: int  # the working minimum
    notes: int  # the size of one summary, and of all tool lines together
    excerpts: int  # the size of the working set
    excess: int  # what the newest turn will have to lose to clipping, whatever else is done

    def from_turn(self, number: int) -> "Limits":
        return self._replace(tail=number, recent=number, working=number)


class StageContext(NamedTuple):
    """All that a stage works with."""

    draft: Draft
    limits: Limits
    link: Link
    before: Draft  # as it was when pruning began, after the tidy stages

    @property
    def is_done(self) -> bool:
        return self.draft.size <= self.limits.target


class Stage(NamedTuple):
    name: str
    run: Callable[[StageContext], None]
    # tidy: loses nothing that is still of use, so a plan that starts under its target runs it too.
    # prune: runs while the view is over the target. summary: likewise, unless summaries are bypassed.
    # keep: adds back a little of what the stages before it removed, in room that they leave for it.
    # last-resort: runs after all the others, and only if the view would not fit.
    rank: Literal["tidy", "prune", "summary", "keep", "last-resort"]


Stages = Mapping[str, Stage]
