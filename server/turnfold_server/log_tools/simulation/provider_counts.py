"""Sizes a view as the log's provider would have. A log omits the system prompt, the tools and hidden reasoning."""

from bisect import bisect_right
from collections.abc import Sequence

from turnfold_engine.base.calibration import Scale
from turnfold_server.log_tools.logs.log import Usage
from turnfold_server.log_tools.simulation.recording import Recording

# A count below this share of Turnfold's is of other messages: the host had pruned some, and the log does not say so.
LEAST_PLAUSIBLE = 0.8


class ProviderCounts:
    """What the first count has beyond its messages is taken to be fixed. The rest is in proportion to the messages."""

    def __init__(self, recording: Recording, usage: Sequence[Usage]) -> None:
        own = recording.sizes_before()
        counts = [each for each in usage if each.tokens >= LEAST_PLAUSIBLE * own[each.messages] > 0]
        self._lengths = [each.messages for each in counts]
        self._scales: list[Scale] = []
        for length, tokens, _ in counts:
            fixed = max(0, min(tokens - own[length], counts[0].tokens - own[counts[0].messages]))
            self._scales.append(Scale(fixed, (tokens - fixed) / own[length]))

    def __len__(self) -> int:
        return len(self._scales)

    def scale(self, history_length: int) -> Scale | None:
        """It gives an unpruned history the provider's own count. A request with none takes the scale before it."""
        return self._scales[max(0, bisect_right(self._lengths, history_length) - 1)] if self._scales else None
