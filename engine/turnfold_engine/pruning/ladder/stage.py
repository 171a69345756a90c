"""What a stage is, and the options that choose the stages."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from turnfold_engine.base.plan import Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.metering.budget import Window
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_protocol.host import AttachmentInfo

# Returns where an attachment is or would be stored, or None if it cannot be stored. Empty means in the archive alone.
Link = Callable[[AttachmentInfo], str | None]
StageRank = Literal["tidy", "prune", "summary", "keep", "last-resort"]


class Limits(NamedTuple):
    """Sizes are tokens in Turnfold's count. `tail` and `recent` are turn numbers."""

    fit: int
    trigger: int
    target: int
    chosen: int  # the part of the target that is for what a plan chooses to keep
    tail: int  # only a last resort edits the turns from here on
    recent: int  # the tool calls from here on are within `recent_tokens`
    recent_tokens: int
    excess: int  # the tokens that must be clipped from the newest turn. The first three sizes allow for them
    may_cut_prompts: bool


class StageContext(NamedTuple):
    """A stage edits `draft` in place, within `limits`."""

    draft: Draft
    limits: Limits
    link: Link

    @property
    def is_done(self) -> bool:
        return self.draft.size <= self.limits.target


class Stage(NamedTuple):
    name: str
    run: Callable[[StageContext], None]
    # tidy: loses nothing that is still of use, so a plan that starts under its target runs it too.
    # prune: runs while the view is over the target. summary: likewise, unless summaries are bypassed.
    # keep: adds something back, and always runs.
    # last-resort: runs after all the others, and only if the view would not fit.
    rank: StageRank
    # If given, it runs before all the stages, unless summaries are bypassed. It is undone unless the view then fits.
    prepare: Callable[[StageContext], None] | None = None
    # It promises to leave what `floor.py` counts. If every stage does, a view that cannot fit is not planned in vain.
    keeps_floor: bool = False
    # It only allows the planner a way of pruning. The planner runs once, in the place of the first such stage.
    selects: bool = False

    @classmethod
    def selecting(cls, name: str, rank: StageRank) -> "Stage":
        return cls(name, lambda _: None, rank, selects=True)


Stages = Mapping[str, Stage]


class Options(NamedTuple):
    """A request's settings, checked and with their defaults filled in."""

    window: Window
    policy: Policy
    stages: list[Stage]
    transcript_path: str
    force: bool = False
    cache_expired: bool = False
    ephemeral: bool = False
    issued: Sequence[Plan] = ()  # The conversation's stored plans.
