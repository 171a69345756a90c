"""Gemini's thought signatures on calls, which also travel in OpenAI's chat format."""

from collections.abc import Callable, Iterator, Sequence

from turnfold_engine.base.parts import Json, Kind
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.paths import at
from turnfold_engine.formats.rules import placed

# A signature may never move, so this stands in when a step loses its signed first call and keeps another.
NO_SIGNATURE = "skip_thought_signature_validator"


def first_calls_signed(
    messages: Sequence[Json], readings: Sequence[Reading], signed: Callable[[Json], bool]
) -> Iterator[Violation]:
    """Each step since the user last spoke signs its first call, if any call shows that the model signs."""
    if not any(signed(at(messages[position], part.path)) for position, part in placed(readings, Kind.CALL)):
        return
    start = max((position for position, reading in enumerate(readings) if reading.role == "user"), default=0)
    for position in range(start, len(readings)):
        first = next((part for part in readings[position].parts if part.kind is Kind.CALL), None)
        if first and not signed(at(messages[position], first.path)):
            yield Violation(position, "missing-signature", f"call {first.call_id} opens its step with no signature")
