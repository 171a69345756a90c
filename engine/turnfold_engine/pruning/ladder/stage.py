"""What a stage is, and the options that choose the stages."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from turnfold_engine.base.policy import Policy
from turnfold_engine.metering.budget import Window
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_protocol.host import AttachmentInfo

# Returns where an attachment is or would be stored, or None if it cannot be stored. Empty means in the archive alone.
Link = Callable[[AttachmentInfo], str | None]


class Limits(NamedTuple):
    """Sizes are tokens in Turnfold's count. `tail`, `recent` and `working` are turn numbers."""

    fit: int
    target: int
    tail: int  # only a last resort edits the turns from here on
    recent: int  # the tool calls from here on are within the recent tool budget
    working: int  # the turns from here on are the working minimum, which is pruned only to make the view fit
    notes: int  # the size of one summary, and of all tool lines together
    excerpts: int  # the size of the working set, with the dialogue's share
    dialogue: int  # the part of `excerpts` that goes to the model's older words instead, if they need it
    lasting: int  # the size of all the lines that no summary may cut
    excess: int  # the tokens that must be clipped from the newest turn, whatever else is pruned

    def from_turn(self, number: int) -> "Limits":
        return self._replace(tail=number, recent=number, working=number)


class StageContext(NamedTuple):
    """A stage edits `draft` in place, within `limits`."""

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
    # keep: adds back excerpts of what earlier stages removed. Those stages leave room for it.
    # last-resort: runs after all the others, and only if the view would not fit.
    rank: Literal["tidy", "prune", "summary", "keep", "last-resort"]
    # If given, it runs before all the stages, and what it does is kept only if the view then fits.
    prepare: Callable[[StageContext], None] | None = None
    # It promises to leave what `floor.py` counts. If every stage does, a view that cannot fit is not planned in vain.
    keeps_floor: bool = False


Stages = Mapping[str, Stage]


class Options(NamedTuple):
    """A request's settings, checked and with their defaults filled in."""

    window: Window
    policy: Policy
    model: str | None
    stages: list[Stage]
    transcript_path: str
    force: bool = False
    cache_expired: bool = False
    ephemeral: bool = False
