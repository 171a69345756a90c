"""Reads from the recent turns which names and files are in use. Tool output has no say in that."""

import math
from collections import defaultdict

from turnfold_engine.base.parts import Kind
from turnfold_engine.history.history import History
from turnfold_engine.history.message import visible_text
from turnfold_engine.history.names import Names, paths_in
from turnfold_engine.history.paths import file_name, may_be_same
from turnfold_engine.pruning.ladder.tuning import TUNING

_READ_CHARS = 10_000
_LIVES_READ = 8  # Older mentions count for too little to be worth reading.
_SPOKEN = (Kind.CALL, Kind.REPLY, Kind.REASONING, Kind.PROSE)


class Attention:
    def __init__(self, history: History, live_request: range) -> None:
        self.names = Names()
        self.mentions: defaultdict[str, float] = defaultdict(float)  # By how often and how recently each was named.
        self._paths: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))  # By name.
        recent = history.turns[-int(_LIVES_READ * TUNING.mention_life) :]
        weighed = [(turn.positions, 1 / (1 + age / TUNING.mention_life)) for age, turn in enumerate(reversed(recent))]
        for positions, score in [*weighed, (live_request, 1.0)]:
            spoken = (history.parts[at] for at in positions if history.parts[at].kind in _SPOKEN)
            text = " ".join(visible_text(part)[:_READ_CHARS] for part in spoken)
            for name in self.names.within(text):
                self.mentions[name] += score
            for path in paths_in(text):
                self._paths[file_name(path)][path] += score

    def of_file(self, path: str) -> float:
        """How much a file has been mentioned. A path to another file of the same name does not count."""
        namesakes = self._paths[file_name(path)]
        return math.sqrt(math.fsum(score for named, score in namesakes.items() if may_be_same(named, path)))
