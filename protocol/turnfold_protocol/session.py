"""The `session/…` methods."""

from typing import Annotated, Literal

from msgspec import Meta

from turnfold_protocol.base import Notice, SessionKey, Wire

Place = Literal["shown", "stubbed", "truncated", "linked", "removed", "folded", "unknown"]


class SessionParams(Wire, kw_only=True, frozen=True):
    session_key: SessionKey


class ViewStatus(Wire, kw_only=True, frozen=True):
    """The last view that this server gave."""

    revision: str
    history_messages: int
    view_messages: int
    history_tokens: int
    view_tokens: int
    room: int
    tokens_by_kind: Annotated[dict[str, int], Meta(description="Where the view's tokens are.")]


class CalibrationStatus(Wire, kw_only=True, frozen=True):
    """The provider's count is taken to be `offset` plus `slope` times Turnfold's."""

    offset: int
    slope: float


class StatusResult(Wire, kw_only=True, frozen=True):
    exists: bool
    plans: int
    archived_items: int
    archived_characters: int
    warnings: list[Notice]
    view: ViewStatus | None = None
    calibration: CalibrationStatus | None = None
    transcript_path: str | None = None


class DeleteResult(Wire, kw_only=True, frozen=True):
    deleted: Annotated[bool, Meta(description="False when there was nothing under the key.")]
    warnings: list[Notice]


class DeletePrefixParams(Wire, kw_only=True, frozen=True):
    prefix: Annotated[str, Meta(min_length=1, description="Plain text, so `user-4` also covers `user-42`.")]


class DeletePrefixResult(Wire, kw_only=True, frozen=True):
    deleted: Annotated[list[str], Meta(description="Their keys.")]
    warnings: list[Notice]


class ListParams(Wire, kw_only=True, frozen=True):
    prefix: Annotated[str, Meta(description="Only keys that start with this.")] = ""
    after: Annotated[str, Meta(description="The `next` of the page before.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000


class ListedSession(Wire, kw_only=True, frozen=True):
    session_key: str
    last_used: Annotated[int, Meta(description="In seconds since 1970, UTC, to within a minute.")]
    bytes: int
    host_name: str | None = None
    project: str | None = None
    first_prompt: Annotated[str | None, Meta(description="Its start, with credentials masked.")] = None


class ListResult(Wire, kw_only=True, frozen=True):
    sessions: Annotated[list[ListedSession], Meta(description="In the order of their keys.")]
    warnings: list[Notice]
    next: Annotated[str | None, Meta(description="Present when there are more.")] = None


class ExplainParams(SessionParams, kw_only=True, frozen=True):
    query: Annotated[str, Meta(description="A handle, a block's name, or words to search the archive for.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most items to explain.")] = 10


class ExplainedStage(Wire, kw_only=True, frozen=True):
    name: str
    saved_tokens: Annotated[int | None, Meta(description="Negative where the stage added text.")] = None


class ExplainedPlan(Wire, kw_only=True, frozen=True):
    """A plan that was made. A fact that was not recorded is left out."""

    number: Annotated[int, Meta(description="Plans are counted from 1.")]
    current: Annotated[bool, Meta(description="Whether it is the latest plan, or one that the latest builds on.")]
    history_messages: Annotated[int, Meta(description="The length of the history that it was made for.")]
    stages: list[ExplainedStage]
    reason: Annotated[str | None, Meta(description="A `PlanReport`'s reason, `compress` or `upkeep`.")] = None
    made_at: Annotated[int | None, Meta(description="In seconds since 1970, UTC.")] = None
    tokens_before: Annotated[int | None, Meta(description="The view without this plan.")] = None
    tokens_after: int | None = None
    trigger: int | None = None


class ExplainedNote(Wire, kw_only=True, frozen=True):
    """Text that the latest plan adds to the view."""

    kind: str
    text: str
    handle: Annotated[str | None, Meta(description="Recalls what the note replaced.")] = None


class ExplainedItem(Wire, kw_only=True, frozen=True):
    """Where an original is under the latest plan. A fact that was not recorded is left out."""

    handle: str
    snippet: str
    place: Annotated[Place, Meta(description="`unknown`: the latest plan has no record of it.")]
    index: Annotated[int | None, Meta(description="Its message's index in the history.")] = None
    kind: Annotated[str | None, Meta(description="Such as `call`, `result`, `reply` or `note`.")] = None
    tool: str | None = None
    stage: Annotated[str | None, Meta(description="The stage that edited it last, `compress` or `upkeep`.")] = None
    plan: Annotated[int | None, Meta(description="The number of the plan in which that stage did so.")] = None
    note: Annotated[str | None, Meta(description="The handle of the note that stands for it.")] = None
    shown_as: Annotated[str | None, Meta(description="What the model reads in its place.")] = None
    excerpted: Annotated[bool, Meta(description="The working set has excerpts of it.")] = False


class ExplainResult(Wire, kw_only=True, frozen=True):
    plans: Annotated[list[ExplainedPlan], Meta(description="The oldest first.")]
    notes: Annotated[list[ExplainedNote], Meta(description="In the view's order.")]
    items: Annotated[list[ExplainedItem], Meta(description="What `query` found, the best first.")]
    warnings: list[Notice]
