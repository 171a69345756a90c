"""Reads from a call and its result which lines of which files the model was shown."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise, takewhile
from typing import NamedTuple

from turnfold_engine.base.parts import Part
from turnfold_engine.history.conventions import Conventions, arguments
from turnfold_engine.history.file_changes import folder_of, path_from, without_folder_change
from turnfold_engine.history.outcomes import output_lines

_GUTTER = re.compile(r" *+(\d{1,9})(?:→|\t|(:| ?\|))")  # Only some hosts put a space after a colon or a bar.
_SAMPLED_LINES = 12
_HOST_FOOTER = re.compile(r"[\[(](?:\d+ more lines|Showing lines|End of file) .*[\])]")
_PATH_SUFFIX = re.compile(r":(?:(\d{1,9})(?:[-+]\d*+)?|raw)\Z")  # Some read tools take the lines as part of the path.
_HOST_CUT = re.compile(r"(?:…|\.\.\. ?\[?|\[\.\.\. ?)\d{1,9} (?:tokens|chars|characters|lines) truncated")

_NEXT_COMMAND = re.compile(r" && |; |\n")
_PATH = r"""["']?(?P<path>[\w./~@+\[\]-]++)["']?"""
_SED = r"""sed -n ["']?(?P<ranges>(?:\d{1,9},(?:\d{1,9}|\$)p;?)++)["']?"""
_RANGE = re.compile(r"(\d++),(\d*+)")
_HEAD = r"(?P<head>head(?: -n)?(?: -?(?P<count>\d{1,9}))?)"
_HEAD_LINES = 10
_PRINTS = [
    re.compile(rf"{_SED} {_PATH}"),
    re.compile(rf"(?:cat|(?P<numbered>cat -n|nl -ba)) {_PATH}(?: \| (?:{_SED}|{_HEAD}))?"),
    re.compile(rf"{_HEAD} {_PATH}"),
]
_DIFF = re.compile(r"git (?:--no-pager )?diff\b[^;&\n]*+")
# These compare with something other than the files as they are now, or print no plain lines.
_OTHER_DIFF = re.compile(r"\.\.|--(?:cached|staged|no-index|color|word)| -R\b|\^!|\| (?!head\b|cat\b)")
_OPTION_OR_FILE = re.compile(r"-.*|.*(?:\.[A-Za-z]\w*|/)|\.")  # Any other argument may name a commit.
_HUNK = re.compile(r"@@ -[\d,]++ \+(\d{1,9})")


class FileLines(NamedTuple):
    """Consecutive lines of a file, without their numbers."""

    path: str
    first: int  # The number of the first line.
    lines: list[str]


class _Range(NamedTuple):
    """The lines that a call asked for. The file may end sooner."""

    path: str
    first: int
    most: int | None = None
    may_be_numbered: bool = True


def reads_of(conventions: Conventions, call: Part, result: Part) -> list[FileLines]:
    """What a read, a plain shell command or a diff showed of the files as they were. It is empty for other output."""
    inner, *others = conventions.calls_in(call)
    convention, target = conventions.of(inner), conventions.target(inner)
    if others or not target:
        return []
    if convention.kind == "read":
        first = arguments(inner).get(convention.offset) or arguments(inner).get("start_line")
        if suffix := _PATH_SUFFIX.search(target):
            target, first = target[: suffix.start()], int(suffix[1] or 1)
        return _shown([_Range(target, first if isinstance(first, int) and 0 < first < 10**9 else 1)], result.text)
    if convention.kind != "run":
        return []
    command = without_folder_change(target).replace(" 2>/dev/null", "").replace(" 2>&1", "")
    if _is_working_tree_diff(command) and not folder_of(conventions, inner).startswith(".."):
        return list(_new_sides(output_lines(result.text)))
    ranges = [each._replace(path=path_from(conventions, inner, each.path)) for each in _printed_ranges(command)]
    return _shown(ranges, result.text) if ranges else []


def _printed_ranges(command: str) -> list[_Range]:
    """It is empty unless printing files is all that the command does."""
    ranges = []
    for each in _NEXT_COMMAND.split(command):
        if not (found := next(filter(None, (pattern.fullmatch(each) for pattern in _PRINTS)), None)):
            return []
        named = found.groupdict()
        asked = named.get("ranges") or (f"1,{named['count'] or _HEAD_LINES}" if named.get("head") else "1,")
        for first, last in _RANGE.findall(asked):
            most = int(last) - int(first) + 1 if last else None
            ranges.append(_Range(found["path"], int(first), most, bool(named.get("numbered"))))
    return ranges


def _shown(ranges: list[_Range], output: str) -> list[FileLines]:
    """Divides the output among the ranges. It is empty if there is more than one way to do that."""
    lines, is_one_file = output_lines(output), len({each.path for each in ranges}) == 1
    if lines and _HOST_FOOTER.fullmatch(lines[-1]):
        del lines[-2 if lines[-2:-1] == [""] else -1 :]
    if ranges[0].may_be_numbered and _is_numbered(lines[:_SAMPLED_LINES]):
        runs = list(_numbered_runs(lines))
        if is_one_file:
            return [FileLines(ranges[0].path, *run) for run in runs]
        is_as_asked = [first for first, _ in runs] == [each.first for each in ranges]
        return [FileLines(each.path, *run) for each, run in zip(ranges, runs, strict=True)] if is_as_asked else []

    if " truncated" in output:
        # Where a host cut out the middle, the numbers of the lines after it are not known.
        lines = lines[: next((at for at, line in enumerate(lines) if _is_cut(line)), None)]
    counts = [each.most or len(lines) for each in ranges]
    # A range comes up short where its file ends, and then no later range of that file has any lines.
    is_in_order = all(one.most and one.first + one.most <= other.first for one, other in pairwise(ranges))
    if not (is_one_file and is_in_order) and sum(counts) != len(lines):
        return []
    return [
        FileLines(each.path, each.first, lines[end - count : end])
        for each, count, end in zip(ranges, counts, accumulate(counts), strict=True)
    ]


def _is_numbered(sample: list[str]) -> bool:
    """Lines that begin with a time or an id look alike, but their numbers seldom count up by one."""
    numbers = [int(gutter[1]) for gutter in map(_GUTTER.match, sample) if gutter]
    in_sequence = sum(number + 1 == following for number, following in pairwise(numbers))
    return len(numbers) * 2 > len(sample) and in_sequence * 2 >= len(numbers) - 1


def _numbered_runs(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each run of lines with consecutive numbers, and the number of its first."""
    gutters = list(filter(None, map(_GUTTER.match, lines)))
    texts = [gutter.string[gutter.end() :] for gutter in gutters]
    if gutters[0][2] and all(text[:1] in " " for text in texts):
        texts = [text[1:] for text in texts]
    start = 0
    for offset, run in groupby(int(gutter[1]) - at for at, gutter in enumerate(gutters)):
        end = start + len(list(run))
        yield offset + start, texts[start:end]
        start = end


def _is_working_tree_diff(command: str) -> bool:
    if not _DIFF.fullmatch(command) or _OTHER_DIFF.search(command):
        return False
    given = command.partition(" diff")[2].partition("|")[0].partition(" -- ")[0].split()
    return sum(not _OPTION_OR_FILE.fullmatch(each.strip("\"'")) for each in given) < 2


def _new_sides(diff: list[str]) -> Iterator[FileLines]:
    """The lines that each hunk leaves in its file."""
    path = ""
    for at, line in enumerate(diff):
        if line.startswith("diff ") or _is_cut(line):
            path = ""
        elif line.startswith("+++ b/") and diff[at - 1].startswith("--- "):
            path = line.removeprefix("+++ b/").rstrip("\t")
        elif path and (header := _HUNK.match(line)):
            hunk = takewhile(_is_in_hunk, map(diff.__getitem__, range(at + 1, len(diff))))
            yield FileLines(path, int(header[1]), [each[1:] for each in hunk if each[:1] in " +"])


def _is_in_hunk(line: str) -> bool:
    return line[:1] in " +-\\" and not _is_cut(line)


def _is_cut(line: str) -> bool:
    return " truncated" in line and bool(_HOST_CUT.search(line))
