"""Reads from a fact which lines of which files the model was shown. Where that is not certain, it finds none."""

import re
from collections.abc import Iterator
from itertools import accumulate, count, groupby, pairwise
from operator import sub
from typing import NamedTuple

from turnfold_engine.history import outcomes, paths
from turnfold_engine.history.conventions import Conventions, arguments
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.shell import Command
from turnfold_protocol.settings import Convention

_GUTTER = re.compile(r" *+(\d{1,9})(?:→|\t|(:| ?\|))")  # Only some hosts put a space after a colon or a bar.
_NUMBERED = re.compile(rf"\n{_GUTTER.pattern}(.*)")
_NO_SPACE = re.compile(r"\[[^\]#\n]+#\w{4}\]|\{")  # The others' results begin so.
_SAMPLED_LINES = 12
_HOST_LINE_CAP = 2000  # Hosts cut a read at this many lines, some without saying so.
_HOST_FOOTER = re.compile(r"[\[(](?:\d+ more lines|Showing lines|(End of file)|File has more|Output capped|…\d).*[\])]")
_HOST_CUT = re.compile(r"(?:…|\.\.\. ?\[?|\[\.\.\. ?)\d{1,9} (?:tokens|chars|characters|lines) truncated")
_HOST_WRAPPER = re.compile(r"<persisted-output>|Total output lines: |Warning: truncated output|<warning>")
_COMPLAINT = re.compile(r"\n(?:cat|sed|head|nl|\S*sh): ")
_PATH_SUFFIX = re.compile(r":(?:(\d{1,9})(?:-\d*+|\+\d++)?|raw|([-\d,+]++))\Z")  # Some tools take lines in the path.
_RANGE_ARGUMENTS = ("limit", "end_line", "view_range", "head", "tail", "pages")
_TABLES = (".tsv", ".tab", ".dat")  # A column of ids in one of these looks just like line numbers.
_SED = re.compile(r"(?:\d{1,9},(?:\d{1,9}|\$)p;?)+")
_SED_RANGE = re.compile(r"(\d++),(\d*+)")
_HEAD = re.compile(r"(?:-n)? ?-?(\d{1,9})|")
_HEAD_LINES = 10
_FAR = 10**9


class FileLines(NamedTuple):
    """Consecutive lines of a file, without their numbers."""

    path: str
    first: int | None  # The number of the first line, if that is known.
    lines: list[str]
    reach_end: bool = False  # The file is known to end with them.
    is_counted: bool = True  # If not, the host may have trimmed blank lines from the start of the file.


class Range(NamedTuple):
    """The lines that a call asked for. The file may end sooner."""

    path: str
    first: int | None
    most: int | None = None  # 0 where a read tool was given some limit, and None where all the rest was asked for.
    may_be_numbered: bool = True


class Reads:
    """It remembers each answer by position, so make one for each plan, and ask only of `Work`'s facts."""

    def __init__(self, conventions: Conventions) -> None:
        self._conventions = conventions
        self._ranges: dict[int, list[Range]] = {}
        self._lines: dict[int, list[FileLines]] = {}

    def ranges(self, fact: Fact) -> list[Range]:
        if fact.position not in self._ranges:
            self._ranges[fact.position] = _ranges_asked(fact, self._conventions.of(fact.inner_calls[0]))
        return self._ranges[fact.position]

    def lines(self, fact: Fact) -> list[FileLines]:
        if fact.position not in self._lines:
            self._lines[fact.position] = _lines_shown(fact, ranges) if (ranges := self.ranges(fact)) else []
        return self._lines[fact.position]


def _ranges_asked(fact: Fact, convention: Convention) -> list[Range]:
    """It is empty unless printing known files is all that the call did."""
    if fact.act != "look" or not fact.has_worked or len(fact.inner_calls) > 1 or fact.tool.attachments:
        return []
    if fact.commands:
        return _printed_ranges(fact)
    if fact.kind not in ("read", "skill") or convention.kind != "read":
        return []
    target, given = fact.target, arguments(fact.inner_calls[0])
    lines = given.get("view_range")
    viewed_from = lines[0] if isinstance(lines, list) and lines else 1
    first = given.get(convention.offset) or given.get("start_line") or viewed_from
    is_partial = any(map(given.get, (convention.limit, *_RANGE_ARGUMENTS)))
    if suffix := _PATH_SUFFIX.search(target):
        target, first, is_partial = target[: suffix.start()], None if suffix[2] else int(suffix[1] or 1), True
    first = first if isinstance(first, int) and 0 < first < _FAR and not given.get("tail") else None
    path = paths.resolved(fact.folder, target) if "://" not in target else None
    return [Range(path, first, 0 if is_partial else None)] if path else []


def _printed_ranges(fact: Fact) -> list[Range]:
    ranges: list[Range] = []
    is_piped = False
    for command, folder in fact.placed_commands():
        if command.is_nested or command.joiner not in ("", "\n", ";", "&&", "|"):
            return []
        if command.moves:
            continue
        files, spans = _printed(command)
        if is_piped and not files and spans and ranges[-1][1:3] == (1, None):
            ranges[-1:] = [ranges[-1]._replace(first=first, most=most) for first, most in spans]
        elif not is_piped and len(files) == 1 and spans and (path := paths.in_shell(folder, files[0])):
            is_numbered = command.program in ("cat", "nl") and len(command.arguments) > 1
            ranges += (Range(path, first, most, is_numbered) for first, most in spans)
        else:
            return []
        is_piped = command.joiner == "|"
    return ranges


def _printed(command: Command) -> tuple[list[str], list[tuple[int, int | None]]]:
    """The files that a command reads, and the first line and the length of each span that it prints unchanged."""
    match command.program, command.arguments:
        case ("cat", [file] | ["-n", file]) | ("nl", ["-ba", file]):
            return [file], [(1, None)]
        case "sed", ["-n", script, *files] if _SED.fullmatch(script):
            # It prints in the file's order, and twice what is in two spans.
            ends = sorted((int(first), int(last or _FAR)) for first, last in _SED_RANGE.findall(script))
            if all(before < first <= last for (_, before), (first, last) in pairwise([(0, 0), *ends])):
                return files, [(first, last - first + 1 if last < _FAR else None) for first, last in ends]
        case "head", words:
            files = [word for word in words[-1:] if not _HEAD.fullmatch(word)]
            if found := _HEAD.fullmatch(" ".join(words[: len(words) - len(files)])):
                return files, [(1, int(found[1] or _HEAD_LINES))]
    return [], []


def _lines_shown(fact: Fact, ranges: list[Range]) -> list[FileLines]:
    """Divides the output among the ranges. It is empty if there is more than one way to do that."""
    output, asked, is_one_file = fact.output, ranges[0], len({each.path for each in ranges}) == 1
    if outcomes.is_pointer(fact.result) or (fact.commands and _COMPLAINT.search(f"\n{output}")):
        return []
    lines = outcomes.output_lines(output.replace("\r\n", "\n"))
    if not lines or _HOST_WRAPPER.match(lines[0]) or outcomes.stated_folder(output):
        return []
    is_capped = len(lines) >= _HOST_LINE_CAP or "(truncated) ---" in output
    is_whole = asked.most is None and len(ranges) == 1 and not is_capped
    if footer := _HOST_FOOTER.fullmatch(lines[-1]):
        del lines[-2 if lines[-2:-1] == [""] else -1 :]
        is_whole = bool(footer[1])
    if asked.may_be_numbered and _is_numbered(lines[:_SAMPLED_LINES]):
        runs = list(_numbered_runs(lines, is_spaced=not _NO_SPACE.match(output)))
        if not is_one_file:
            is_as_asked = [first for first, _ in runs] == [each.first for each in ranges]
            return [FileLines(each.path, *run) for each, run in zip(ranges, runs, strict=True)] if is_as_asked else []
        if asked.first not in (None, runs[0][0], runs[0][0] - 1) or asked.path.endswith(_TABLES):
            return []
        return [FileLines(asked.path, *run, is_whole and len(run[1]) == len(lines)) for run in runs]
    if not fact.commands and len(lines) < 2:
        return []  # It may as well be a message from the host.

    is_cut = " truncated" in output and any(map(_HOST_CUT.search, lines))
    if is_cut:  # Where a host cut out the middle, the numbers of the lines after it are not known.
        lines = lines[: max(0, next(at for at, line in enumerate(lines) if _HOST_CUT.search(line)) - 1)]
    # A host may trim blank lines from a shell's output, so spans that come up short may have lost their start.
    is_full = all(each.most for each in ranges) and sum(each.most or 0 for each in ranges) == len(lines)
    is_counted = is_full or not fact.commands or outcomes.printed(output).endswith("\n")
    if len(ranges) == 1:
        is_short = bool(fact.commands) and len(lines) < (asked.most or 0) - _SAMPLED_LINES
        first = asked.first if is_counted or asked.first == 1 else None
        return [FileLines(asked.path, first, lines, (is_whole or is_short) and not is_cut, is_counted or not first)]
    counts = [each.most or len(lines) for each in ranges]
    # A range comes up short where its file ends, and then no later range of that file has any lines.
    in_order = (one.most and (one.first or 0) + one.most <= (other.first or 0) for one, other in pairwise(ranges))
    if not (is_full or (is_counted and is_one_file and all(in_order))):
        return []
    spans = zip(ranges, counts, accumulate(counts), strict=True)
    return [FileLines(each.path, each.first, lines[end - length : end]) for each, length, end in spans]


def _is_numbered(sample: list[str]) -> bool:
    """Lines that begin with a time or an id look alike, but their numbers seldom count up by one."""
    numbers = [int(gutter[1]) for gutter in map(_GUTTER.match, sample) if gutter]
    in_sequence = sum(number + 1 == following for number, following in pairwise(numbers))
    gaps = sample.count("…")  # A host may show only a file's outline.
    return (len(numbers) + gaps) * 2 > len(sample) and bool(numbers) and (in_sequence + gaps) * 2 >= len(numbers) - 1


def _numbered_runs(lines: list[str], *, is_spaced: bool) -> Iterator[tuple[int, list[str]]]:
    """Each run of lines with consecutive numbers, and the number of its first."""
    numbers, signs, texts = zip(*_NUMBERED.findall("\n".join(["", *lines])), strict=True)
    if is_spaced and signs[0] and all(text[:1] in " " for text in texts):
        texts = tuple([text[1:] for text in texts])
    start = 0
    for offset, run in groupby(map(sub, map(int, numbers), count())):
        end = start + len(list(run))
        yield offset + start, list(texts[start:end])
        start = end
