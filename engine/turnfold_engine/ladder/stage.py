"""What a stage is."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from turnfold_engine.editing.draft import Draft
from turnfold_engine.ladder.limits import Limits
from turnfold_protocol.host import AttachmentInfo

# Where an attachment is stored, or would be. None if it cannot be.
Link = Callable[[AttachmentInfo], str | None]


class Climb(NamedTuple):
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
    run: Callable[[Climb], None]
    # tidy: loses nothing that is still of use, so a plan that starts under its target runs it too.
    # prune: runs while the view is over the target. summary: likewise, unless summaries are bypassed.
    # keep: adds back a little of what the stages before it removed, in room that they leave for it.
    # last-resort: runs after all the others, and only if the view would not fit.
    rank: Literal["tidy", "prune", "summary", "keep", "last-resort"]


Stages = Mapping[str, Stage]
