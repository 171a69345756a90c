"""The host's messages, indexed so that appending a step does not read the earlier ones again."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, compress, count, pairwise
from typing import Any, TypeAlias, TypeVar, TypeVarTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from turnfold_engine.base.hashing import DIGEST_BYTES, digest
from turnfold_engine.base.parts import Json, Part
from turnfold_engine.formats import Clues, Violation, check_distant, gather_clues
from turnfold_engine.history.message import Attachment, Message, Reader, TextTokens, decode_message, repriced
from turnfold_engine.history.scans import Finding, Scans
from turnfold_engine.history.turns import Turn, group
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.limits import MAX_DEPTH, MAX_MESSAGES, is_too_deep

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
Counts: TypeAlias = "array[int]"

_NO_COUNTS = array("q")
_NO_SUMS = array("q", [0])
_RECHECKED_TURNS = 2  # a new message can fix or cause a violation in the turns just before it


class History(Struct, frozen=True):
    """An immutable history. An *index* counts messages, a *position* counts parts, and a *number* counts turns."""

    reader: Reader
    messages: list[Message] = []
    parts: list[Part] = []
    tokens: Counts = _NO_COUNTS  # by position
    turns: list[Turn] = []
    turn_ends: Counts = _NO_COUNTS  # by number
    attachments: dict[int, Attachment] = {}  # by position
    digests: bytes = b""  # the messages' digests, concatenated
    # These four have an entry for each prefix of the messages, the empty one too. Arrays are quick to copy.
    starts: Counts = _NO_SUMS
    totals: Counts = _NO_SUMS
    sizes: Counts = _NO_SUMS  # in bytes
    raw_digests: bytes = bytes(DIGEST_BYTES)
    compactions: list[int] = []  # indexes of the messages that hide all before them
    mended: list[int] = []  # indexes of the messages that had an unpaired surrogate
    clues: Clues = {}
    nearby_violations: list[Violation] = []
    counted: Mapping[bytes, TextTokens] = {}  # what stored plans say of texts, by their digests
    scans: Scans = field(default_factory=Scans)

    @property
    def violations(self) -> list[Violation]:
        return sorted([*self.nearby_violations, *check_distant(self.clues)])

    @property
    def first_seen(self) -> int:
        """The index of the first message that the provider reads."""
        return self.compactions[-1] if self.compactions else 0

    @property
    def preamble(self) -> range:
        """The positions of the system turns that open the history."""
        return range(next((turn.start for turn in self.turns if turn.role != "system"), len(self.parts)))

    def raw_digest(self, length: int) -> bytes:
        """The digest of the exact bytes of the first `length` messages."""
        return self.raw_digests[length * DIGEST_BYTES : (length + 1) * DIGEST_BYTES]

    def tokens_from(self, index: int) -> int:
        return self.totals[-1] - self.totals[max(index, self.first_seen)]

    def index_of(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def turn_at(self, position: int) -> int:
        """The number of the turn that holds a position; one past the last for the history's end."""
        return bisect_right(self.turn_ends, position)

    def turn_start(self, number: int) -> int:
        return self.turns[number].start if number < len(self.turns) else len(self.parts)

    def scan(
        self, find: Callable[["History", int, *Arguments], Iterable[Finding[T]]], *arguments: *Arguments
    ) -> list[Finding[T]]:
        """What `find` finds in the whole history, without searching again the turns of an earlier history.

        `find` is a module's function that searches from a turn's number on, and gives its findings in the order of
        their turns. What it finds in a turn must not depend on later turns. Never change the arguments or the list.
        """
        end = len(self.parts)
        return self.scans.extended(find, arguments, end, lambda at: find(self, self.turn_at(at), *arguments))

    def having(self, field: str) -> list[Finding[Any]]:
        """The values of a field of the parts, where it is set. It is a scan too."""

        def find(at: int) -> Iterable[Finding[Any]]:
            return ((at, value) for at, part in self.parts_from(self.turn_at(at)) if (value := getattr(part, field)))

        return self.scans.extended(field, (), len(self.parts), find)

    def parts_from(self, number: int) -> Iterable[tuple[int, Part]]:
        """The parts from a turn on, with their positions."""
        start = self.turn_start(number)
        return enumerate(self.parts[start:], start)


def read_history(
    reader: Reader,
    earlier: History | None,
    keep: int,
    raws: Sequence[bytes],
    read: Callable[[bytes, Json], Message] | None = None,
) -> History:
    """The first `keep` messages of an earlier history, then `raws`.

    Only unseen messages are read. `read` may stand in for the reader's own method, and must give the same.
    """
    if keep + len(raws) > MAX_MESSAGES:
        raise invalid_params("messages", f"Expected at most {MAX_MESSAGES} messages in a history")
    first_sent = keep
    if earlier is None or earlier.reader != reader:
        raws = [*(message.raw for message in earlier.messages[:keep]), *raws] if earlier else raws
        earlier, keep = History(reader), 0
    differs = (raw != known.raw for raw, known in zip(raws, earlier.messages[keep:], strict=False))
    same = next(compress(count(), differs), min(len(raws), len(earlier.messages) - keep))
    keep, raws = keep + same, raws[same:]
    if keep == len(earlier.messages) and not raws:
        return earlier

    known = {message.raw: message for message in earlier.messages[keep:]}
    messages, natives = [], {}
    for index, raw in enumerate(raws, keep):
        if not known or not (message := known.get(raw)):  # Even an empty dict would hash it.
            where = f"messages[{index - first_sent}]" if index >= first_sent else "base"
            if is_too_deep(raw):
                raise invalid_params(where, f"Expected a message nested at most {MAX_DEPTH} deep")
            try:
                natives[index] = decode_message(raw)
                message = (read or reader.read)(raw, natives[index])
            except (msgspec.DecodeError, UnicodeError) as error:
                cause, _, inside = str(error).partition(" - at `$")
                problem = f"Not a message in the `{reader.format.name}` format: {cause}"
                raise invalid_params(where + inside.removesuffix("`"), problem) from None
        messages.append(message)
    return _with_violations(_extended(earlier, keep, messages), earlier, keep, natives)


def with_prices(history: History, prices: Mapping[str, int]) -> History:
    """The history with the host's prices, by attachment id."""
    stale = (at for at, held in history.attachments.items() if prices.get(held.info.id, held.price) != held.price)
    if (first := next(stale, None)) is None:
        return history
    keep = history.index_of(first)
    return _extended(history, keep, [repriced(message, prices) for message in history.messages[keep:]])


def _extended(earlier: History, keep: int, new: list[Message]) -> History:
    cut = earlier.starts[keep]
    messages = _spliced(earlier.messages, keep, new)
    starts = _summed(earlier.starts, keep, (len(message.parts) for message in new))

    # New messages may extend the last kept turn, or answer the reminders that end the history, so those are redone.
    reopened = earlier.turn_at(cut - 1) if cut else 0
    while reopened and (turn := earlier.turns[reopened - 1]).role == "system" and earlier.parts[turn.start].transient:
        reopened -= 1
    position = earlier.turn_start(reopened)
    first = earlier.index_of(position)
    parts, tokens, redone = earlier.parts[:position], earlier.tokens[:position], []
    for message, start in zip(messages[first:], starts[first:], strict=False):
        skip = max(0, position - start)
        redone.append((message.role, own := message.parts[skip:]))
        parts += own
        tokens.extend(message.tokens[skip:])
    open_calls = earlier.turns[reopened - 1].open_calls if reopened else ()
    turns = list(group(redone, position, open_calls))
    for turn in turns:
        _apply_context(turn, parts, tokens)

    attachments = {at: held for at, held in earlier.attachments.items() if at < cut}
    hiding = {bisect_right(starts, at) - 1 for at, part in enumerate(parts[cut:], cut) if part.hides_past}
    raw_digests = [earlier.raw_digest(keep)]
    for index, message in enumerate(new, keep):
        for at, held in message.attachments.items():
            attachments[starts[index] + at] = held
        raw_digests.append(digest(raw_digests[-1] + message.raw_digest))
    return replace(
        earlier,
        messages=messages,
        parts=parts,
        tokens=tokens,
        turns=_spliced(earlier.turns, reopened, turns),
        turn_ends=earlier.turn_ends[:reopened] + array("q", (turn.end for turn in turns)),
        attachments=attachments,
        digests=earlier.digests[: keep * DIGEST_BYTES] + b"".join(message.digest for message in new),
        starts=starts,
        totals=_summed(earlier.totals, first, (sum(tokens[start:end]) for start, end in pairwise(starts[first:]))),
        sizes=_summed(earlier.sizes, keep, (len(message.raw) for message in new)),
        raw_digests=earlier.raw_digests[: keep * DIGEST_BYTES] + b"".join(raw_digests),
        compactions=earlier.compactions[: bisect_left(earlier.compactions, keep)] + sorted(hiding),
        scans=earlier.scans.before(position),
        clues=gather_clues(earlier.clues, keep, (message.clues for message in new)),
        mended=[at for at in earlier.mended if at < keep] + [at for at, each in enumerate(new, keep) if each.mended],
    )


def _apply_context(turn: Turn, parts: list[Part], tokens: Counts) -> None:
    """Corrects, in place, what a turn's messages cannot say of themselves when each is read alone."""
    for at in turn.positions:
        if parts[at].transient and turn.role == "step":
            tokens[at] = 0
    # A result is as fixed and as unseen as its call, when the provider ran the tool or running code called it.
    for call, result, attachments in turn.tools:
        if call is not None and result is not None and (parts[call].hosted or parts[call].unseen):
            for at in (result, *attachments):
                parts[at] = replace(parts[at], fixed=True, unseen=parts[at].unseen or parts[call].unseen)
                tokens[at] = 0 if parts[at].unseen else tokens[at]


def _spliced(earlier: list[T], keep: int, new: Iterable[T]) -> list[T]:
    """The same as `earlier[:keep] + list(new)`, with one copy of the list instead of two."""
    items = earlier[:keep]
    items.extend(new)
    return items


def _summed(earlier: Counts, keep: int, amounts: Iterable[int]) -> Counts:
    sums = earlier[:keep]
    sums.extend(accumulate(amounts, initial=earlier[keep]))
    return sums


def _with_violations(history: History, earlier: History, keep: int, natives: Mapping[int, Json]) -> History:
    """Recheck the turns that changed. A few earlier turns are passed as context, and their findings are ignored."""
    changed = _turns_back(history, history.turn_at(history.starts[keep]))
    # A result that arrives or is rewound changes what is true of its call, however far back that is.
    calls = (_earliest_call(each, changed) for each in (history, earlier))
    rechecked = min(changed, *map(history.turn_at, calls))
    context = _turns_back(history, history.turn_at(_earliest_call(history, rechecked)))
    first, start = (history.index_of(history.turn_start(number)) for number in (rechecked, context))
    window = [natives.get(at) or decode_message(history.messages[at].raw) for at in range(start, len(history.messages))]
    readings = [message.reading for message in history.messages[start:]]
    in_window = history.reader.format.check_nearby(window, readings)
    found = (violation._replace(message_index=violation.message_index + start) for violation in in_window)
    kept = [violation for violation in history.nearby_violations if violation.message_index < first]
    return replace(history, nearby_violations=kept + sorted(each for each in found if each.message_index >= first))


def _turns_back(history: History, number: int) -> int:
    """An earlier turn. The system's turns and unsent ones are not counted, since the rules look past them."""
    left = _RECHECKED_TURNS
    while number and left:
        number -= 1
        turn = history.turns[number]
        left -= turn.role != "system" and any(history.tokens[turn.start : turn.end])
    return number


def _earliest_call(history: History, number: int) -> int:
    """The position of a turn, or of the first call open before it whose fate that turn or a later one decides."""
    start = history.turn_start(number)
    if not number or not (waiting := history.turns[number - 1].open_calls):
        return start
    ids = {part.call_id for part in history.parts[start:]}
    user_speaks = any(turn.role == "user" for turn in history.turns[number:])
    decided = (at for at, call_id, _ in waiting if call_id in ids or (user_speaks and history.parts[at].hosted))
    return min(decided, default=start)
