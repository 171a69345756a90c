"""The one choice within a budget: of all that could be kept, take what is worth most for each token.

A *topic* is something that a view could say, such as a reply, a call or a file. Its *options* are its ever longer
forms, or its pieces. Sizes are estimates, so that no text is written for a topic until it is chosen.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from turnfold_engine.model_text.note_text import Entry
from turnfold_engine.pruning.ladder.tuning import TUNING

_GROWTH = 2.5  # Each form of a text is this many times as long as the last.


class Tier(IntEnum):
    """What cannot be had again is chosen first, in this order, and may raise the target."""

    USER = 4  # The user's words, answers and refusals.
    BASIS = 3  # What the live request rests on.
    LEDGER = 2
    STATE = 1
    ORDINARY = 0


class Topic:
    def __init__(self, write: Callable[[list[int]], Entry], tokens: int = 0, *, is_nested: bool = True) -> None:
        """`write` is given the keys of the options that were chosen. `tokens` is paid once, with the first of them.

        Each option of a nested topic adds to the one before it.
        """
        self.write, self.tokens, self.is_nested = write, tokens, is_nested


class Option(NamedTuple):
    tier: Tier
    worth: float  # for each token
    tokens: int
    topic: Topic
    key: int = 0


def ready(entry: Entry, worth: float, tier: Tier = Tier.ORDINARY) -> Option:
    """The option of an entry that has only one form, and is written already."""
    return Option(tier, worth, len(entry.text.encode()) // 3 + 2, Topic(lambda _: entry))


def forms(
    topic: Topic, tier: Tier, worth: float, chars: range, tokens_per_char: float, decay: float = _GROWTH
) -> Iterator[Option]:
    """Ever longer forms of a text, whose keys are lengths in `chars`. What each adds is worth `decay` times less."""
    shown, length = 0, chars.start
    while shown < chars.stop and (tier or worth >= TUNING.least):
        length = chars.stop if length * 1.3 >= chars.stop else length
        yield Option(tier, worth, int((length - shown) * tokens_per_char) + 1, topic, length)
        shown, length, worth = length, int(length * _GROWTH), worth / decay


def select(options: Iterable[Option], budget: int, essential_budget: int) -> list[Option]:
    """The options that fit, best first. Essential ones use up no more than their share of `budget`."""
    chosen: list[Option] = []
    begun: set[Topic] = set()
    ended: set[Topic] = set()
    essential = ordinary = 0
    for option in sorted(options, key=lambda option: option[:2], reverse=True):
        tier, _, tokens, topic, _ = option
        tokens += 0 if topic in begun else topic.tokens
        left = essential_budget - essential if tier else budget - min(essential, int(budget * TUNING.shared)) - ordinary
        if tokens > left or topic in ended:
            ended.update([topic] * topic.is_nested)
            continue
        chosen.append(option)
        begun.add(topic)
        essential, ordinary = (essential + tokens, ordinary) if tier else (essential, ordinary + tokens)
    return chosen


def tokens_of(options: Sequence[Option]) -> int:
    return sum(option.tokens for option in options) + sum(each.tokens for each in {x.topic for x in options})


def written(chosen: Sequence[Option]) -> list[Entry]:
    keys: dict[Topic, list[int]] = {}
    for option in chosen:
        keys.setdefault(option.topic, []).append(option.key)
    return [topic.write(sorted(own)) for topic, own in keys.items()]
