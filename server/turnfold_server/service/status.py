"""The figures that `session/status` gives of the last view and of the calibration."""

from turnfold_engine.base.calibration import Scale
from turnfold_engine.base.record import Record
from turnfold_engine.serving import HeldView, tokens_by_kind
from turnfold_protocol.session import CalibrationStatus, ViewStatus


def calibration_status(record: Record, last: HeldView | None) -> CalibrationStatus | None:
    scale = _scale(record, last)
    return CalibrationStatus(offset=scale.real(0), slope=round(scale.slope, 3)) if record.calibration.samples else None


def view_status(record: Record, last: HeldView) -> ViewStatus:
    (history, plan, view), scale = last.served, _scale(record, last)
    by_kind = {kind: round(tokens * scale.slope) for kind, tokens in tokens_by_kind(history, plan).items()}
    return ViewStatus(
        revision=last.revision,
        history_messages=len(history.messages),
        view_messages=len(view.messages),
        history_tokens=scale.real(history.tokens_from(0)),
        view_tokens=scale.real(view.tokens),
        room=last.options.window.room,
        tokens_by_kind=by_kind | {"overhead": scale.real(0)},
    )


def _scale(record: Record, last: HeldView | None) -> Scale:
    room, overhead = (last.options.window.room, last.options.window.overhead) if last else (0, 0)
    return record.calibration.scale(room, overhead)
