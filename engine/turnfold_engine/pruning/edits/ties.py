"""What the providers' rules force to stay in a view, or to leave it only together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history.history import History
from turnfold_engine.history.scans import Finding

_TIED_KINDS = (Kind.CALL, Kind.RESULT, Kind.OPAQUE)


class Ties:
    """The ties between a history's turns, which are identified by number."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._latest_results: dict[int, int] = {}  # by the position of a call that was answered in a later step
        self.awaiting = _awaiting_results(history)  # steps that cannot leave at all
        self._needed_by: dict[int, set[int]] = defaultdict(set)  # a turn stays while any of these parts is shown
        self._tie_late_results()
        self._tie_references()
        self._tie_loaded_tools()
        if history.reader.format.system_needs_reply:
            self._tie_system_messages()
        self.needy: set[int] = set().union(*self._needed_by.values())  # parts that cannot stay without another turn

    def closed_subset(self, numbers: set[int], is_dropped: Callable[[int], bool]) -> set[int]:
        """The most of these turns that can leave at once, with no part that needs one of them left in the view."""
        needs = defaultdict(list)
        for number in numbers & self._needed_by.keys():
            for at in self._needed_by[number]:
                if not is_dropped(at):
                    needs[self._history.turn_at(at)].append(number)
        return numbers - _reachable(needs.keys() - numbers, needs)

    def steps_to_restore(self, returning: set[int], is_dropped: Callable[[int], bool]) -> set[int]:
        """The turns that are returning to the view, and the removed ones that they or the rest of it need."""
        needs, wanted = defaultdict(list), returning | self.awaiting
        for number, positions in self._needed_by.items():
            for at in positions:
                needs[self._history.turn_at(at)].append(number)
                if not is_dropped(at):
                    wanted.add(number)
        return returning | {number for number in _reachable(wanted, needs) if self._was_removed(number, is_dropped)}

    def can_cut(self, number: int) -> bool:
        """Whether a history that began at this turn would have the call of each result, those to come included."""
        calls = (call.position for call in self._history.turns[number - 1].open_calls)
        return not any(at in self._latest_results or self._history.turn_at(at) in self.awaiting for at in calls)

    def _was_removed(self, number: int, is_dropped: Callable[[int], bool]) -> bool:
        parts = self._history.parts
        return any(is_dropped(at) and parts[at].kind in _TIED_KINDS for at in self._history.turns[number].positions)

    def _tie(self, first: int, second: int) -> None:
        """Makes the parts at two positions stay or leave together."""
        one, other = self._history.turn_at(first), self._history.turn_at(second)
        if one != other:
            self._needed_by[one].add(second)
            self._needed_by[other].add(first)

    def _tie_late_results(self) -> None:
        for result, call in self._history.scan(_late_results):
            self._latest_results[call] = result
            self._tie(call, result)

    def _tie_references(self) -> None:
        if not (wanted := {name for _, names in self._history.having("refers_to") for name in names}):
            return
        owners: dict[str, int] = {}
        for at, part in self._history.scan(_referring_or_named, wanted):
            for name in owners.keys() & part.refers_to:
                self._tie(owners[name], at)
            owners[_own_id(part)] = at

    def _tie_loaded_tools(self) -> None:
        """A call needs the part that last loaded its tool's definition."""
        if not (loaded := {name for _, names in self._history.having("loads") for name in names}):
            return
        loaders: dict[str, int] = {}
        for at, part in self._history.scan(_loading_or_loaded, loaded):
            if part.loads:
                loaders.update(dict.fromkeys(part.loads, self._history.turn_at(at)))
            elif part.name in loaders:
                self._needed_by[loaders[part.name]].add(at)

    def _tie_system_messages(self) -> None:
        for _, number in self._history.scan(_replies_to_system):
            self._needed_by[number].update(self._history.turns[number - 1].positions)


def _late_results(history: History, first: int) -> Iterator[Finding[int]]:
    """Each result whose call is in an earlier step, with that call's position."""
    for turn in history.turns[first:]:
        for call, result, _ in turn.tools:
            if call is not None and result is not None and call < turn.start:
                yield result, call


def _referring_or_named(history: History, first: int, ids: set[str]) -> Iterator[Finding[Part]]:
    return ((at, part) for at, part in history.parts_from(first) if part.refers_to or _own_id(part) in ids)


def _own_id(part: Part) -> str:
    return part.call_id if part.kind is Kind.CALL else part.item_id


def _loading_or_loaded(history: History, first: int, names: set[str]) -> Iterator[Finding[Part]]:
    return ((at, part) for at, part in history.parts_from(first) if part.loads or part.name in names)


def _replies_to_system(history: History, first: int) -> Iterator[Finding[int]]:
    """The numbers of the steps that a system message cannot do without."""
    for number, turn in enumerate(history.turns[first:], first):
        before = history.turns[number - 1]
        if number and turn.role == "step" and before.role == "system" and history.parts[before.start].path:
            yield turn.start, number


def _awaiting_results(history: History) -> set[int]:
    """The steps with a call whose result is still to come."""
    numbers = range(len(history.turns))
    last = next((number for number in reversed(numbers) if history.turns[number].role == "step"), None)
    if last is None:
        return set()
    step = history.turns[last]
    running = {history.turn_at(call.position) for call in step.open_calls if call.pending}
    return running | {last} if step.unpaired_ids else running


def _reachable(starts: set[int], edges: dict[int, list[int]]) -> set[int]:
    found, waiting = set(starts), list(starts)
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def required_positions(history: History) -> set[int]:
    """The parts that no plan may edit or remove."""
    return {at for at, _ in history.scan(_required_parts)}


def _required_parts(history: History, first: int) -> Iterator[Finding[Part]]:
    return ((at, part) for at, part in history.parts_from(first) if part.lasting or part.kind is Kind.COMPACTION)


def can_be_split(shown: Sequence[Part]) -> bool:
    """Whether some of a step's parts may stay without the rest."""
    # Approvals, which have a name, and tools' definitions go with their calls. What another block needs is not known.
    opaque = (part for part in shown if part.kind is Kind.OPAQUE and part.text and not part.unseen)
    return all(part.name or part.loads for part in opaque)


def needs_reasoning(step: Sequence[Part], *, is_current: bool) -> bool:
    """Whether a step's other parts are invalid without its reasoning. `is_current` means since the live request."""
    others = [part for part in step if part.kind is not Kind.REASONING]
    # A built-in tool's items cannot lose the ids that tie them to their reasoning. An unknown block may be alike.
    is_built_in = any(part.hosted or (part.kind is Kind.CALL and part.fixed) for part in others)
    if is_built_in or any(part.kind is Kind.OPAQUE and part.text for part in others):
        return True
    # Fixed reasoning holds the signature of its step's calls, which Gemini checks in the current turn.
    is_signature = any(part.kind is Kind.REASONING and part.fixed for part in step)
    return is_current and is_signature and any(part.kind is Kind.CALL for part in others)
