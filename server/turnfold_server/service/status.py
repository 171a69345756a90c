"""What is stored for a conversation, and where its view's tokens are."""

from turnfold_engine.base.calibration import Scale
from turnfold_engine.metering.budget import room_of
from turnfold_engine.plans.sizes import tokens_by_kind
from turnfold_engine.pruning.ladder.replay_or_plan import Served
from turnfold_protocol.session import CalibrationStatus, StatusResult, ViewStatus
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources


def status(resources: Resources, conversation: Conversation, key: str) -> StatusResult:
    """Blocks."""
    records, files, last, params = resources.records, resources.files, conversation.last, conversation.last_params
    record, version = records.load(key, conversation.records[0])
    items, characters = records.archive_size(key)
    room, overhead = (room_of(params), params.overhead_tokens) if params else (0, 0)
    scale = record.calibration.scale(room, overhead)
    calibration = CalibrationStatus(offset=scale.real(0), slope=round(scale.slope, 3))
    return StatusResult(
        exists=bool(version or items or last),
        plans=len(record.plans),
        archived_items=items,
        archived_characters=characters,
        view=last and _view_status(last, scale, room),
        calibration=calibration if record.calibration.samples else None,
        transcript_path=files.transcript_path(key) if files.has_transcript(key) else None,
        warnings=[],
    )


def _view_status(last: Served, scale: Scale, room: int) -> ViewStatus:
    by_kind = {kind: round(tokens * scale.slope) for kind, tokens in tokens_by_kind(last.history, last.plan).items()}
    return ViewStatus(
        revision=str(last.revision),
        history_messages=len(last.history.messages),
        view_messages=len(last.view.messages),
        history_tokens=scale.real(last.history.tokens_from(0)),
        view_tokens=scale.real(last.view.tokens),
        room=room,
        tokens_by_kind=by_kind | {"overhead": scale.real(0)},
    )
