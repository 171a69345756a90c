"""Rebuilds what is known of each file from the facts about it, in order. Nothing is read from disk.

It doubts by default. Reads and checks leave files alone. After any other act, what was known is marked as doubtful, and
its line numbers are forgotten. An edit counts only if it is known to have been made.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from turnfold_engine.history import paths
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.file_changes import Change
from turnfold_engine.history.file_reads import FileLines
from turnfold_engine.history.shell import Command
from turnfold_engine.model_text import note_text
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.user_side import OwnNote

_MOST_CALLS, _MOST_EVENTS = 1000, 40  # Older calls, and older events of one file, are too slow to follow.
_MOST_RUNS, _MARKS_TRIED = 40, 40
_LEAST_MARK_CHARS = 16  # A shorter line is too common to place a read by.
_LEAST_HUNK_LINES = 3  # A shorter hunk of a patch may belong to a part of the file that is not known.
_REMOVING = ("rm", "mv", "del", "remove-item", "move-item", "tee", "truncate", "set-content", "out-file")
_DISCARDING = ("stash", "reset", "checkout", "restore", "switch", "revert")


class Run(Struct, dict=True):
    """Consecutive lines of a file."""

    first: int | None  # The number of the first, where that is known.
    lines: list[str]  # Never changed, as runs share it.
    reaches_end: bool = False
    is_doubtful: bool = False
    is_counted: bool = True  # If not, a `first` of 1 says only that no text comes before it.
    near: int = 10**9  # About where it began when it was read. It keeps the file's order once `first` is not known.

    @cached_property
    def text(self) -> str:
        """Each line ends with a line break."""
        return "\n".join([*self.lines, ""])

    def part(self, start: int, end: int | None = None) -> "Run":
        first = None if self.first is None else self.first + start
        reaches_end = self.reaches_end and end is None
        return Run(first, self.lines[start:end], reaches_end, self.is_doubtful, near=self.near + start)


class KnownFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.runs: list[Run] = []
        self.seen: dict[str, int] = {}  # For each line, the position of the last call that showed or wrote it.
        self.written: set[str] = set()
        self.is_counted = True  # If not, blank lines may be missing at its start, so no number can be given.

    def doubt(self) -> None:
        for run in self.runs:
            run.first, run.reaches_end, run.is_doubtful = 1 if run.first == 1 else None, False, True

    def read(self, shown: FileLines, position: int, *, only_compares: bool = False) -> None:
        new = Run(shown.first, shown.lines, shown.reach_end, near=shown.first or 10**9)
        if any(_contradicts(run, new) for run in self.runs):
            self.doubt()  # Something changed the file unseen.
        if new.first == 1 and new.reaches_end:
            self.runs, self.is_counted = [], True
        if only_compares or not shown.lines:
            return
        self.is_counted &= shown.is_counted
        self.seen.update(dict.fromkeys(shown.lines, position))
        others, lines = [], {line for line in shown.lines if len(line) >= _LEAST_MARK_CHARS}
        for run in self.runs:
            if run.is_doubtful or run.first is None or new.first is None:
                others += _without_copy(run, lines) if run.is_doubtful or run.first is None else [run]
            elif run.first <= new.first + len(new.lines) and new.first <= run.first + len(run.lines):
                new = _merged(run, new)
            else:
                others.append(run)
        self.runs = [*others[-_MOST_RUNS:], new]

    def change(self, change: Change, position: int, *, only_removes: bool = False) -> None:
        """With `only_removes`, what is left is true both before the edit and after it."""
        old, new = ((text or "").replace("\r\n", "\n") for text in (change.old, change.new))
        lines = new.split("\n")
        if not old:
            is_known = change.old is None and new and not only_removes
            self.runs = [Run(1, new.removesuffix("\n").split("\n"), True, near=1)] if is_known else []
        else:
            # Unless the edit is by line, its first and last lines may be only parts of the file's.
            whole = lines[:-1] if change.is_by_line else lines[1:-1]
            if not self._replace(change, old, None if only_removes else new) and whole and not only_removes:
                self.runs.append(Run(None, whole))
        self.seen.update(dict.fromkeys(lines, position))
        self.written.update(lines)

    def _replace(self, change: Change, old: str, new: str | None) -> bool:
        """Returns whether the new text found its place. If not, every line that may have been replaced is cut out."""
        lead = "\n" * change.is_by_line
        counts = [(lead + run.text).count(lead + old) for run in self.runs]
        is_whole = any(run.first == 1 and run.reaches_end for run in self.runs)
        is_sure = change.is_everywhere or max(counts, default=0) == 1
        if change.is_by_line:
            is_sure = sum(counts) == 1 and (is_whole or old.count("\n") >= _LEAST_HUNK_LINES)
        squeezed = "".join(old.split())  # Some tools forgive a difference in spaces.
        if not any(counts) and (is_whole or any(squeezed in "".join(run.text.split()) for run in self.runs)):
            self.doubt()

        shift = None if new is None else new.count("\n") - old.count("\n")
        places = (run.first for run, count in zip(self.runs, counts, strict=True) if count and not run.is_doubtful)
        place = next(places, None)
        runs, wanted = list[Run](), [line.strip() for line in old.removesuffix("\n").split("\n")]
        for run, count in zip(self.runs, counts, strict=True):
            if count and is_sure and new is not None:
                text = (lead + run.text).replace(lead + old, lead + new)[len(lead) :]
                reaches_end = run.reaches_end and text.endswith("\n")
                own = [Run(run.first, text.split("\n")[:-1], reaches_end, run.is_doubtful, near=run.near)]
            else:
                own = list(_without_matches(run, old)) if count else [run]
            if not count or change.is_everywhere:
                own = [_without_edges(each, wanted) for each in own if each.lines]
            for each in own:
                if shift == 0 or each.first in (None, 1):
                    pass
                elif shift is None or place is None or not is_sure or change.is_everywhere:
                    each.first = None
                elif each.first is not None and each.first > place:
                    each.first += shift
            runs += (each for each in own if each.lines)
        self.runs = runs
        return is_sure and any(counts)


def _contradicts(run: Run, new: Run) -> bool:
    if run.is_doubtful or run.first is None or new.first is None:
        return False
    start = max(run.first, new.first)
    before, now = run.lines[start - run.first :], new.lines[start - new.first :]
    is_shorter = new.reaches_end and any(map(str.strip, before[len(now) :]))
    is_longer = run.reaches_end and any(map(str.strip, now[len(before) :]))
    return is_shorter or is_longer or before[: len(now)] != now[: len(before)]


def _merged(one: Run, other: Run) -> Run:
    one, other = sorted((one, other), key=lambda run: run.first or 0)
    lines, offset = one.lines.copy(), (other.first or 0) - (one.first or 0)
    lines[offset : offset + len(other.lines)] = other.lines
    return Run(one.first, lines, one.reaches_end or other.reaches_end, near=one.near)


def _without_copy(run: Run, lines: set[str]) -> list[Run]:
    """A run less the span that a newer read seems to cover. Leaving lines out never makes an excerpt false."""
    own = run.lines
    again = list(filter(lines.__contains__, own))
    ends = again[:_MARKS_TRIED], again[::-1][:_MARKS_TRIED]
    first, last = (next((line for line in end if own.count(line) == 1), None) for end in ends)
    if first is None or last is None:
        return [run]
    return [each for each in (run.part(0, own.index(first)), run.part(own.index(last) + 1)) if each.lines]


def _without_matches(run: Run, old: str) -> Iterator[Run]:
    start, line, counted = 0, 0, 0
    at = run.text.find(old)
    while at >= 0:
        line, counted = line + run.text.count("\n", counted, at), at
        yield run.part(start, line)
        start = line + old.removesuffix("\n").count("\n") + 1
        at = run.text.find(old, at + 1)
    yield run.part(start)


def _without_edges(run: Run, wanted: list[str]) -> Run:
    """A run less the lines at either end that may be part of a replaced text which reaches beyond it."""
    if len(wanted) < 2 or (run.first == 1 and run.reaches_end):
        return run
    last, lines = len(wanted) - 1, run.lines
    head, tail = lines[: last * (run.first != 1)], [] if run.reaches_end else lines[-last:]
    may_start = head and (head[0].strip() in wanted or wanted[last] in head[0])
    if not (may_start or (tail and wanted[0] in "\n".join(tail))):
        return run

    def overlaps(at: int, lines: list[str]) -> bool:
        pairs = enumerate(zip(wanted[at:], map(str.strip, lines), strict=False), at)
        return all(own in line if number in (0, last) else own == line for number, (own, line) in pairs)

    starts = (len(wanted) - at for at in range(1, last + 1) if head and wanted[at] in head[0] and overlaps(at, head))
    ends = (len(lines) - len(tail) + at for at, line in enumerate(tail) if wanted[0] in line and overlaps(0, tail[at:]))
    start, end = next(starts, 0), next(ends, None)
    return run if (start, end) == (0, None) else run.part(start, end)


_What: TypeAlias = Change | FileLines | Fact | Literal["doubt", "forget"]


class _Event(NamedTuple):
    order: int
    position: int
    path: str | None  # None for any file of its name.
    what: _What


class KnownFiles:
    """It only sorts the facts by file. A file is rebuilt when it is asked for, and few are."""

    def __init__(self, draft: Draft, tail: int) -> None:
        """The calls from position `tail` on are still in view, and speak for themselves."""
        self._tail, self._order, self._reads = tail, 0, draft.reads
        self._events: defaultdict[str, list[_Event]] = defaultdict(list)  # By file name.
        self._doubts: list[int] = []  # The order of each act that may have changed any file.
        self._discards: list[int] = []  # The same, for one that may have thrown the agent's edits away.
        self._stashes: list[int] = []
        self.last_use: dict[str, int] = {}  # For each path, the position of the last call before the tail on it.
        self.last_edit: Fact | None = None  # The last to replace a text, unless it may have been undone.
        notes: list[tuple[int, list[OwnNote] | str]] = [*draft.own_notes.items(), *draft.work.outside_changes]
        facts = draft.work.facts[-_MOST_CALLS:]
        start = facts[0].position if len(facts) == _MOST_CALLS else 0
        notes = sorted((each for each in notes if each[0] >= start), key=itemgetter(0), reverse=True)
        for fact in facts:
            while notes and notes[-1][0] <= fact.position:
                self._add_notes(*notes.pop())
            if fact.may_have_run and fact.tool.result not in draft.own_notes:
                self._add_fact(fact)
        for position, own in reversed(notes):
            self._add_notes(position, own)

    def _add(self, position: int, path: str | None, name: str, what: _What) -> None:
        self._order += 1
        self._events[paths.file_name(path or name).lower()].append(_Event(self._order, position, path, what))
        if path and position < self._tail and not isinstance(what, str):
            self.last_use[path] = position

    def _add_notes(self, position: int, notes: list[OwnNote] | str) -> None:
        """`notes` are Turnfold's own, or else the name of a file that the host says has changed."""
        if isinstance(notes, str):
            self._add(position, None, notes, "doubt")
            self._doubts += [self._order] * (not notes)
            return
        for path, is_doubtful, stretches in (file for text, _ in notes for file in note_text.files_in(text)):
            for first, text in stretches:
                self._add(position, path, path, FileLines(path, first, text.split("\n")))
            if is_doubtful:
                self._add(position, path, path, "doubt")

    def _add_fact(self, fact: Fact) -> None:
        at = fact.position
        if ranges := self._reads.ranges(fact):
            for path in dict.fromkeys(each.path for each in ranges):
                self._add(at, path, path, fact)
        elif fact.act != "look" or fact.source.act == "change":
            is_silent = fact.kind != "edit" and fact.ending == "returned" and not fact.output.strip()
            is_made = fact.ending == "ok" or is_silent
            for change in fact.changes if fact.ending != "failed" or len(fact.changes) > 1 or fact.commands else ():
                self._add(at, paths.resolved(fact.folder, change.path), change.path, change if is_made else "doubt")
            if is_made and fact.changes and fact.changes[0].old:
                self.last_edit = fact
            for command, folder in fact.placed_commands():
                self._add_command(fact, command, folder, is_made=is_made and not command.is_nested)
            if fact.source.act == "change" and not any(each.effect == "change" for each in fact.commands):
                self._doubts.append(self._order + 1)

    def _add_command(self, fact: Fact, command: Command, folder: str | None, *, is_made: bool) -> None:
        at, program = fact.position, command.program
        if command.effect == "change":
            self._order += 1
            self._doubts.append(self._order)
            action, how, *_ = [*command.operands, "", ""] if program == "git" else ("", "")
            if action == "stash" and how in ("pop", "apply", "drop"):
                if how != "drop" and fact.has_worked and self._discards[-1:] and self._discards[-1] in self._stashes:
                    self._discards.pop()  # The edits are back, though still in doubt.
            elif action in _DISCARDING and not {"-b", "-c"}.intersection(command.arguments):
                self._discards.append(self._order)
                self._stashes += [self._order] * (action == "stash")
                self.last_edit = None
        for word in command.operands if program in _REMOVING else command.operands[-1:] * (program == "cp"):
            self._add(at, None, word, "forget")
        for word in command.written:
            path = paths.in_shell(folder, word)
            is_copy = is_made and program == "cat" and not (command.arguments or command.appends)
            if path and is_copy and command.document:
                self._add(at, path, word, Change(path, None, command.document))
            elif paths.in_shell("", word):
                self._add(at, path, word, "doubt" if command.appends else "forget")
            else:
                self._doubts.append(self._order + 1)

    def _starts_afresh(self, event: _Event, path: str) -> bool:
        """Whether no line that was known before it is left after it."""
        if isinstance(what := event.what, Fact):
            return any(each.path == path and each.first == 1 and each.reach_end for each in self._reads.lines(what))
        return what.old is None if isinstance(what, Change) else what == "forget"

    def rebuilt(self, path: str) -> KnownFile:
        namesakes = self._events[paths.file_name(path).lower()]
        events = [each for each in namesakes if not each.path or paths.may_be_one_file(each.path, path)]
        events = events[-_MOST_EVENTS:]
        start = next((at for at in reversed(range(len(events))) if self._starts_afresh(events[at], path)), 0)
        file, last = KnownFile(path), events[start].order
        for each in events[:start]:
            if isinstance(each.what, Change) and not _is_any_between(self._discards, each.order, last):
                file.written.update(each.what.new.split("\n"))
        for order, position, named, what in [*events[start:], _Event(self._order + 1, 0, None, "doubt")]:
            if file.written and _is_any_between(self._discards, last, order):
                file.runs, file.written = [], set()
            elif _is_any_between(self._doubts, last, order):
                file.doubt()
            last, is_in_tail = order, position >= self._tail
            if order > self._order:
                break
            if isinstance(what, Change):
                # Under another path, it may be this file or a namesake.
                file.change(what, position, only_removes=is_in_tail or named != path)
                if named != path:
                    file.doubt()
            elif what == "doubt":
                file.doubt()
            elif what == "forget":
                file.runs = []
            elif named == path:
                for shown in [what] if isinstance(what, FileLines) else self._reads.lines(what):
                    if shown.path == path:
                        file.read(shown, position, only_compares=is_in_tail)
        for run in (run for run in file.runs if run.is_doubtful or not file.is_counted):
            run.first, run.is_counted = 1 if run.first == 1 else None, False
        return file


def _is_any_between(orders: list[int], after: int, up_to: int) -> bool:
    return bisect_right(orders, after) != bisect_right(orders, up_to)
