"""Reads from the recent turns which names, files and lines are in use, and which are out of date."""

import math
from collections import defaultdict

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history.file_changes import changes_of, may_write
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import Names, paths_in
from turnfold_engine.history.outcomes import has_failed
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.known_files import bare_lines, file_name, is_same_file, removed_lines

_TURNS_READ = 200
_READ_CHARS = 20_000
_SPOKEN = (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE)  # Tool output has no say in what is in use.
_FADE_TURNS = 10  # A mention of this age scores half as much as a new one.
_EDIT_SCORE = 2


class Attention:
    def __init__(self, draft: Draft) -> None:
        self.names = Names()
        self.mentions: defaultdict[str, float] = defaultdict(float)  # By how often and how recently each was named.
        self._paths: defaultdict[str, dict[str, float]] = defaultdict(dict)  # The same for paths, by file name.
        self.written: set[str] = set()  # The lines that edits put into files.
        self.removed: dict[str, int] = {}  # The position of the last edit that took each line out of a file.
        self.commands: dict[str, int] = {}  # The position of the last run of each command.
        self._writers: dict[str, int] = {}  # The position of the last command that may have changed each file.
        self._conventions = draft.conventions
        parts, recent = draft.history.parts, draft.history.turns[-_TURNS_READ:]
        for age, turn in zip(reversed(range(len(recent))), recent, strict=True):
            for part in parts[turn.start : turn.end]:
                if part.kind in _SPOKEN:
                    self._note_mentions(part, 1 / (1 + age / _FADE_TURNS))
            for tool in turn.tools:
                if tool.call is not None and tool.result is not None:
                    self._note_call(tool.call, parts[tool.call], parts[tool.result])

    def of_file(self, path: str) -> float:
        """How much a file has been mentioned. A path to another file of the same name does not count."""
        namesakes = self._paths.get(file_name(path), {})
        return math.fsum(score for named, score in namesakes.items() if is_same_file(named, path))

    def last_command_on(self, path: str) -> int:
        """The position of the last command that may have changed a file, or 0."""
        return max((at for named, at in self._writers.items() if is_same_file(named, path)), default=0)

    def _note_mentions(self, part: Part, score: float) -> None:
        text = visible_text(part)[:_READ_CHARS]
        if part.kind is Kind.CALL and self._conventions.kind(part) == "edit":
            score *= _EDIT_SCORE
        for name in self.names.within(text):
            self.mentions[name] += score
        for path in paths_in(text):
            namesakes = self._paths[file_name(path)]
            namesakes[path] = namesakes.get(path, 0) + score

    def _note_call(self, position: int, call: Part, result: Part) -> None:
        changes = list(changes_of(self._conventions, call))
        if changes and not has_failed(result):
            for change in changes:
                self.removed |= dict.fromkeys(removed_lines(change), position)
                self.written |= bare_lines(change.new)
        elif self._conventions.kind(call) == "run":
            command = self._conventions.target(call)
            self.commands[command] = position
            if may_write(command):
                self._writers |= dict.fromkeys(paths_in(command[:_READ_CHARS]), position)
