"""Rebuilds what is known of each file from the reads and edits of it, in order. Nothing is read from disk."""

from collections import Counter
from collections.abc import Container, Iterator
from itertools import compress, count, groupby, repeat
from operator import attrgetter, sub

from msgspec import Struct

from turnfold_engine.history.file_changes import Change
from turnfold_engine.history.file_reads import FileLines

# Text whose place in its file is unknown is numbered from a multiple of this, so it sorts last and stays together.
_UNPLACED = 10**10
LAST_PLACED = _UNPLACED // 2  # An edit can add lines before such a text.
_LEAST_LINE_CHARS = 16  # A shorter line, such as a closing brace, does not tell one place from another.
_TRIED_PLACES = 5
_COMPARED_CHARS = 200  # An excerpt may have only the start of a long line.


class Row(Struct, frozen=True, gc=False):
    text: str
    bare: str  # The text without its indentation.
    position: int  # The part that showed or wrote it last.


def rows_of(lines: list[str], position: int) -> list[Row]:
    return list(map(Row, lines, map(str.strip, lines), repeat(position)))


class KnownFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.rows: dict[int, Row] = {}  # By line number.

    def read(self, shown: FileLines, position: int) -> None:
        self._forget_moved(shown)
        if max(self.rows, default=0) > LAST_PLACED:
            # An edit at an unknown place may have moved the known lines. A read joins only those that it overlaps.
            last = shown.first + len(shown.lines) - 1
            for edge, beyond in ((shown.first, shown.first - 1), (last, last + 1)):
                if edge not in self.rows:
                    self.rows.pop(beyond, None)
            self._forget(set(map(str.strip, shown.lines)), 0)
        self.put(shown.first, shown.lines, position)

    def change(self, change: Change, position: int) -> None:
        if change.old is None or change.is_unknown:
            self.rows = {}
            self.put(1, _whole_lines(change.new), position)
            return
        old, new = change.old.split("\n"), change.new.split("\n")
        places = self._places(old) if change.old.strip() else []
        if len(places) > 1 and not change.is_everywhere:
            places = []
        # Where the edit was placed, the same line elsewhere in the file is another line, and stays.
        is_placed = bool(places) and places[0] <= LAST_PLACED
        for start in sorted(places, reverse=True):
            self._replace(start, old, new, position)
        self._forget(removed_lines(change), LAST_PLACED if is_placed else 0)
        if not places:
            self.put(_next_block(max(self.rows, default=0)), _whole_lines(change.new), position)

    def runs(self) -> Iterator[tuple[int, list[Row]]]:
        """Each run of consecutive lines, with the number of its first, in file order."""
        numbers, start = sorted(self.rows), 0
        for _, run in groupby(map(sub, numbers, count())):
            end = start + len(list(run))
            yield numbers[start], list(map(self.rows.__getitem__, numbers[start:end]))
            start = end

    def put(self, first: int, lines: list[str], position: int) -> None:
        self.rows.update(enumerate(rows_of(lines, position), first))

    def _forget_moved(self, shown: FileLines) -> None:
        """If an end of a read contradicts what is known, an unseen change has moved the lines beyond that end."""
        pairs = zip(map(self.rows.get, count(shown.first)), shown.lines if self.rows else (), strict=False)
        known = [(row, line) for row, line in pairs if row]
        if _starts_differently(known):
            self.rows = {number: row for number, row in self.rows.items() if number >= shown.first}
        if _starts_differently(known[::-1]):
            self.rows = {number: row for number, row in self.rows.items() if number < shown.first}

    def _numbers_of(self, bare_lines: Container[str]) -> list[int]:
        return list(compress(self.rows, map(bare_lines.__contains__, map(attrgetter("bare"), self.rows.values()))))

    def _forget(self, lines: set[str], first: int) -> None:
        """Removes these lines wherever they are, from line number `first` on."""
        for number in self._numbers_of(lines) if lines else ():
            if number >= first and len(self.rows[number].bare) >= _LEAST_LINE_CHARS:
                del self.rows[number]

    def _places(self, old: list[str]) -> list[int]:
        """Where the text that an edit replaces begins. Part of one line may be replaced in several places."""
        if len(old) == 1:
            return [number for number, row in self.rows.items() if old[0] in row.text]
        offsets = {line.strip(): at for at, line in enumerate(old) if len(line.strip()) >= _LEAST_LINE_CHARS}
        offsets = offsets or {line.strip(): at for at, line in enumerate(old) if line.strip()}
        votes = Counter(number - offsets[self.rows[number].bare] for number in self._numbers_of(offsets))
        starts = (start for start, _ in votes.most_common(_TRIED_PLACES) if start > 0)
        return next(([start] for start in starts if self._agrees(start, old)), [])

    def _agrees(self, start: int, old: list[str]) -> bool:
        """Whether no known line contradicts this place. The first and last lines of `old` may be parts of lines."""
        for at, line in enumerate(old):
            if row := self.rows.get(start + at):
                is_end = at in (0, len(old) - 1)
                if not (line.strip() in row.text if is_end else line.strip() == row.bare):
                    return False
        return True

    def _replace(self, start: int, old: list[str], new: list[str], position: int) -> None:
        end = start + len(old)
        first, last = self.rows.get(start), self.rows.get(end - 1)
        before = first.text.rpartition(old[0])[0] if first and old[0] else first.text if first else ""
        after = last.text.partition(old[-1])[2] if last and old[-1] else last.text if last else ""
        if first and len(old) == 1:
            text = first.text.replace(old[0], "\n".join(new))
        else:
            text = before + "\n".join(new) + after
        lines = text.split("\n")
        shift, block_end = len(lines) - len(old), _next_block(start) - LAST_PLACED
        if not (last or old[-1] or new[-1]):
            lines.pop()  # Both texts end where the next line begins, and that line is not known.
        if shift:
            rows = self.rows.items()
            self.rows = {n + shift if end <= n < block_end else n: row for n, row in rows if not start <= n < end}
        self.put(start, lines, position)


class KnownFiles:
    def __init__(self) -> None:
        self._by_name: dict[str, list[KnownFile]] = {}

    def __iter__(self) -> Iterator[KnownFile]:
        return (file for files in self._by_name.values() for file in files)

    def at(self, path: str) -> KnownFile:
        path = path.removeprefix("./")
        namesakes = self._by_name.setdefault(file_name(path), [])
        same = [file for file in namesakes if file.path == path]
        # Two relative paths that differ, such as `README.md` and `docs/README.md`, are two files.
        others = (file for file in namesakes if _is_absolute(file.path) != _is_absolute(path))
        same = same or [file for file in others if is_same_file(file.path, path)]
        if len(same) != 1:
            namesakes.append(KnownFile(path))
            return namesakes[-1]
        same[0].path = max(same[0].path, path, key=len)
        return same[0]


def is_same_file(path: str, other: str) -> bool:
    """Whether one path ends with the other, as a file's path and a mention of its name do."""
    return path == other or path.endswith(f"/{other}") or other.endswith(f"/{path}")


def _next_block(number: int) -> int:
    """The first multiple of `_UNPLACED` after the one that a line number belongs to."""
    return ((number + LAST_PLACED) // _UNPLACED + 1) * _UNPLACED


def _starts_differently(pairs: list[tuple[Row, str]]) -> bool:
    """Whether a row and its line differ before two agree that are too long to agree by chance."""
    for row, line in pairs:
        if row.bare[:_COMPARED_CHARS] != line.strip()[:_COMPARED_CHARS]:
            return True
        if len(row.bare) >= _LEAST_LINE_CHARS:
            break
    return False


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:2] == ":"


def _whole_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def removed_lines(change: Change) -> set[str]:
    """The lines that an edit took out of its file, without their indentation."""
    old, new = (set(map(str.strip, text.split("\n"))) for text in (change.old or "", change.new))
    return {line for line in old - new if len(line) >= _LEAST_LINE_CHARS}


def bare_lines(text: str) -> set[str]:
    """The lines without their indentation or a patch's signs."""
    return set(map(str.strip, text.split("\n"), repeat("+- \t\r")))


def significant_lines(text: str) -> set[str]:
    return {line for line in bare_lines(text) if len(line) >= _LEAST_LINE_CHARS}
