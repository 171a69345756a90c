"""Rebuilds what is known of each file from the reads and edits of it, in order. Nothing is read from disk."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, repeat

from msgspec import Struct

from turnfold_engine.history.file_changes import Change, Reading

# Text whose place in its file is unknown is numbered from a multiple of this, so it sorts last and stays together.
UNPLACED = 10**10
LEAST_LINE_CHARS = 16  # A shorter line, such as a closing brace, does not tell one place from another.
_TRIED_PLACES = 5


class Row(Struct, frozen=True, gc=False):
    text: str
    position: int  # The part that showed or wrote it last.


class KnownFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.rows: dict[int, Row] = {}  # By line number.

    def read(self, reading: Reading, position: int) -> None:
        if reading.first < UNPLACED:
            self._forget({line.strip() for line in reading.lines}, UNPLACED)
        self._put(reading.first, reading.lines, position)

    def change(self, change: Change, position: int) -> None:
        new = change.new.split("\n")
        if change.old is None:
            self.rows = {}
            self._put(1, new, position)
            return
        old = change.old.split("\n")
        places = self._places(old) if change.old.strip() else []
        if len(places) > 1 and not change.is_everywhere:
            places = []
        # Where the edit was placed, the same line elsewhere in the file is another line, and stays.
        is_placed = bool(places) and places[0] < UNPLACED
        for start in sorted(places, reverse=True):
            self._replace(start, old, new, position)
        self._forget(removed_lines(change), UNPLACED if is_placed else 0)
        if not places:
            self._put((max(self.rows, default=0) // UNPLACED + 1) * UNPLACED, new, position)

    def runs(self) -> Iterator[tuple[int, list[Row]]]:
        """Each run of consecutive lines, with the number of its first, in file order."""
        first, run = 0, list[Row]()
        for number in sorted(self.rows):
            if run and number != first + len(run):
                yield first, run
                run = []
            first = first if run else number
            run.append(self.rows[number])
        if run:
            yield first, run

    def _put(self, first: int, lines: list[str], position: int) -> None:
        self.rows.update(zip(count(first), map(Row, lines, repeat(position))))

    def _forget(self, lines: set[str], first: int) -> None:
        """Removes these lines wherever they are, from line number `first` on."""
        for number in [number for number in self.rows if number >= first] if lines else ():
            if (text := self.rows[number].text.strip()) in lines and len(text) >= LEAST_LINE_CHARS:
                del self.rows[number]

    def _places(self, old: list[str]) -> list[int]:
        """Where the text that an edit replaces begins. Part of one line may be replaced in several places."""
        if len(old) == 1:
            return [number for number, row in self.rows.items() if old[0] in row.text]
        offsets = {line.strip(): at for at, line in enumerate(old) if len(line.strip()) >= LEAST_LINE_CHARS}
        offsets = offsets or {line.strip(): at for at, line in enumerate(old) if line.strip()}
        votes = Counter(n - offsets[text] for n, row in self.rows.items() if (text := row.text.strip()) in offsets)
        starts = (start for start, _ in votes.most_common(_TRIED_PLACES) if start > 0)
        return next(([start] for start in starts if self._agrees(start, old)), [])

    def _agrees(self, start: int, old: list[str]) -> bool:
        """Whether no known line contradicts this place. The first and last lines of `old` may be parts of lines."""
        for at, line in enumerate(old):
            if row := self.rows.get(start + at):
                is_end = at in (0, len(old) - 1)
                if not (line.strip() in row.text if is_end else line.strip() == row.text.strip()):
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
        shift, block_end = len(lines) - len(old), (start // UNPLACED + 1) * UNPLACED - UNPLACED // 2
        if shift:
            rows = self.rows.items()
            self.rows = {n + shift if end <= n < block_end else n: row for n, row in rows if not start <= n < end}
        self._put(start, lines, position)


class KnownFiles:
    def __init__(self) -> None:
        self._by_name: dict[str, list[KnownFile]] = {}

    def __iter__(self) -> Iterator[KnownFile]:
        return (file for files in self._by_name.values() for file in files)

    def at(self, path: str) -> KnownFile:
        path = path.removeprefix("./")
        namesakes = self._by_name.setdefault(file_name(path), [])
        same = [file for file in namesakes if file.path == path]
        same = same or [file for file in namesakes if is_same_file(file.path, path)]
        if len(same) != 1:
            namesakes.append(KnownFile(path))
            return namesakes[-1]
        same[0].path = max(same[0].path, path, key=len)
        return same[0]


def is_same_file(path: str, other: str) -> bool:
    """Whether one path ends with the other, as an absolute and a relative path to one file do."""
    return path == other or path.endswith(f"/{other}") or other.endswith(f"/{path}")


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def removed_lines(change: Change) -> set[str]:
    """The lines that an edit took out of its file, without their indentation."""
    old, new = ({line.strip() for line in text.split("\n")} for text in (change.old or "", change.new))
    return {line for line in old - new if len(line) >= LEAST_LINE_CHARS}
