"""Finds the calls that say where things stand: the folder, the branch, running jobs, and what was tried in vain."""

from collections.abc import Iterator, Sequence

from turnfold_engine.history.facts import Fact, Work

_ATTEMPTS = 8  # Of a check that still fails, this many runs and edits are kept.


def last_move(work: Work) -> tuple[Fact, str] | None:
    """The last call that changed the shell's folder, with that folder, if it is known and is not the first."""
    moves = (x for x in reversed(work.facts) if x.ending != "refused" and any(each.moves for each in x.commands))
    if (fact := next(moves, None)) is None:
        return None
    *_, (_, folder) = fact.placed_commands()
    return (fact, folder) if folder and folder != work.start else None


def standing(work: Work, live_start: int) -> set[int]:
    """The positions of those calls. Only attempts from `live_start` on count."""
    switches = [x for x in work.facts if x.has_worked and any(each.switches for each in x.commands)]
    attempts = _failed_attempts([fact for fact in work.facts if fact.position >= live_start])
    return {fact.position for fact in (*work.jobs.values(), *switches[-1:], *attempts)}


def _failed_attempts(facts: Sequence[Fact]) -> Iterator[Fact]:
    """The runs of the last check that has failed again and again, and the edits between them."""
    runs: dict[tuple[str | None, str], list[Fact]] = {}
    for fact in (fact for fact in facts if fact.source.act == "check" and fact.ending != "running"):
        earlier = runs.pop(fact.identity, [])
        runs[fact.identity] = [*earlier, fact] * fact.shows_failure
    for failures in [each for each in runs.values() if len(each) > 1][-1:]:
        between = range(failures[0].position, failures[-1].position)
        yield from failures[-_ATTEMPTS:]
        yield from [x for x in facts if x.changes and x.ending == "ok" and x.position in between][-_ATTEMPTS:]
