"""Provider rules that several formats share. Each takes one pass over the messages."""

from collections.abc import Container, Iterable, Iterator, Sequence

from turnfold_engine.base.parts import Json, Kind, Part
from turnfold_engine.formats.base import Reading, Violation
from turnfold_engine.formats.paths import at, get_path

TEXT = (Kind.PROSE, Kind.CONTEXT, Kind.REPLY)


def placed(readings: Sequence[Reading], *kinds: Kind) -> Iterator[tuple[int, Part]]:
    return ((position, part) for position, (_, parts) in enumerate(readings) for part in parts if part.kind in kinds)


def unanswered(waiting: dict[str, int], excused: Container[str] = ()) -> Iterator[Violation]:
    for call_id, position in waiting.items():
        if call_id not in excused:
            yield Violation(position, "unanswered-call", f"call {call_id} has no result where one is due")


def orphan(position: int, call_id: str) -> Violation:
    return Violation(position, "orphan-result", f"result {call_id} answers no open call")


def duplicate(position: int, repeated: str) -> Violation:
    return Violation(position, "duplicate-id", f"the id {repeated} is used twice")


def empty(position: int) -> Violation:
    return Violation(position, "empty-content", "the message has no content")


def results_come_next(readings: Sequence[Reading], excused: Container[str] = ()) -> Iterator[Violation]:
    """Every call is answered before anyone speaks again. An excused call may be answered late, or never."""
    waiting: dict[str, int] = {}
    late: set[str] = set()

    def close() -> Iterator[Violation]:
        yield from unanswered(waiting, excused)
        late.update(call_id for call_id in waiting if call_id in excused)
        waiting.clear()

    for position, (role, parts) in enumerate(readings):
        if role == "model" and parts:
            yield from close()
        for part in parts:
            if part.kind is Kind.CALL:
                if part.call_id in waiting:
                    yield duplicate(position, part.call_id)
                waiting[part.call_id] = position
            elif part.kind is Kind.RESULT and waiting.pop(part.call_id, None) is None and part.call_id not in late:
                yield orphan(position, part.call_id)
        if role in ("user", "system") and parts:
            yield from close()
    yield from close()


def unique_ids(ids: Iterable[tuple[int, str]]) -> Iterator[Violation]:
    seen = set()
    for position, found in ids:
        if found in seen:
            yield duplicate(position, found)
        seen.add(found)


def no_blank_text(readings: Sequence[Reading]) -> Iterator[Violation]:
    """Models write white space beside their calls, and providers take it back, but not on its own."""
    for position, (_, parts) in enumerate(readings):
        said = [part for part in parts if part.kind is not Kind.REASONING]
        if any(part.kind in TEXT and not part.text for part in said):
            yield Violation(position, "blank-text", "a text is empty")
        elif said and all(part.kind in TEXT and part.text.isspace() for part in said):
            yield Violation(position, "blank-text", "the message is only white space")


def no_empty_list(messages: Sequence[Json], key: str) -> Iterator[Violation]:
    return (empty(position) for position, message in enumerate(messages) if message.get(key) == [])


def user_starts(readings: Sequence[Reading]) -> Iterator[Violation]:
    for position, (role, parts) in enumerate(readings):
        if parts and role != "system":
            if role == "model" and parts[0].kind is not Kind.COMPACTION:
                yield Violation(position, "starts-with-model", "the conversation starts with the model")
            return


def user_ends(readings: Sequence[Reading]) -> Iterator[Violation]:
    """A model message may come last if it holds its own results, or if the provider paused it."""
    for position in reversed(range(len(readings))):
        role, parts = readings[position]
        if parts:
            paused = parts[-1].kind is Kind.COMPACTION or (parts[-1].kind is Kind.OPAQUE and parts[-1].call_id)
            if role == "model" and not paused and not any(part.kind is Kind.RESULT for part in parts):
                yield Violation(position, "ends-with-model", "the conversation ends with the model")
            return


def reasoning_leads_somewhere(readings: Sequence[Reading]) -> Iterator[Violation]:
    for position, (_, parts) in enumerate(readings):
        continued = position + 1 < len(readings) and readings[position + 1].role == "model"
        if parts and not continued and all(part.kind is Kind.REASONING for part in parts):
            yield Violation(position, "lone-reasoning", "reasoning has no reply or call after it")


def blocks_in_role(
    messages: Sequence[Json], readings: Sequence[Reading], types: tuple[str, ...]
) -> Iterator[Violation]:
    """A block of these types is opaque only where its role may not hold it."""
    for position, part in placed(readings, Kind.OPAQUE):
        if (kind := get_path(at(messages[position], part.path), "type")) in types:
            yield Violation(position, "misplaced-block", f"this role cannot hold a {kind} block")


def any_provider(readings: Sequence[Reading], excused: Container[str] = ()) -> Iterator[Violation]:
    """For a host's own format, which may be bound for the strictest provider."""
    yield from results_come_next(readings, excused)
    yield from no_blank_text(readings)
    yield from reasoning_leads_somewhere(readings)
    yield from user_starts(readings)
    yield from user_ends(readings)
