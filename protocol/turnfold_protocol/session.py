"""The `session/…` methods."""

from typing import Annotated

from msgspec import Meta

from turnfold_protocol.base import Notice, SessionKey, Wire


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
