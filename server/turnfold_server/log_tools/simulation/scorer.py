"""Scores views: what they cost, and which names and lines the agent went on to use but could not see."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from turnfold_server.log_tools.simulation.recording import Content, Term
from turnfold_server.log_tools.simulation.results import Figures, Recall, price

_T = TypeVar("_T")


class RequestScore(NamedTuple):
    """The size of one request's view, and the terms that the next reply used but the view lacked."""

    tokens: int
    missed: frozenset[Term]


class Scorer:
    """One for each conversation and pruner. Give it the requests in order, each message as its JSON.

    scorer = Scorer(recording.content, room=64_000)
    for history, reply in recording.requests():
        scorer.score(history, prune(history), reply)
    scorer.figures.cost
    """

    def __init__(self, content: Callable[[bytes], Content], room: int, overhead: int = 0) -> None:
        self.figures = Figures()
        self._content, self._room = content, room
        self._history, self._view = _Context(content, overhead), _Context(content, overhead)

    def score(self, history: Sequence[bytes], view: Sequence[bytes], reply: Sequence[bytes]) -> RequestScore:
        whole, shown = self._history, self._view
        whole.update(history)
        shown.update(view)
        used = (term for raw in reply for term in self._content(raw).used) if whole.tokens > self._room else ()
        needed = {term for term in used if whole.terms[term]}
        missed = frozenset(term for term in needed if not shown.terms[term])
        needs, misses = Counter(kind for kind, _ in needed), Counter(kind for kind, _ in missed)
        unquoted = sum(times for prompt, times in whole.prompts.items() if not shown.quotes(prompt))
        self.figures += Figures(
            requests=1,
            overflows=shown.tokens > self._room,
            peak_tokens=shown.tokens,
            priced_tokens=price(shown.tokens, shown.cached_tokens),
            unpruned_priced_tokens=price(whole.tokens, whole.cached_tokens),
            rewrites=shown.was_rewritten,
            names=Recall(needs["name"], misses["name"]),
            lines=Recall(needs["line"], misses["line"]),
            prompts=Recall(whole.prompts.total(), unquoted),
        )
        return RequestScore(shown.tokens, missed)


class _Context:
    """What the model reads. From one request to the next, only the messages that differ are counted again."""

    def __init__(self, content: Callable[[bytes], Content], overhead: int) -> None:
        self._content = content
        self._messages: list[Content] = []
        self.tokens, self.cached_tokens, self.was_rewritten = overhead, 0, False
        self.terms: Counter[Term] = Counter()
        self.prompts: Counter[str] = Counter()

    def update(self, raws: Sequence[bytes]) -> None:
        old, new = self._messages, list(map(self._content, raws))
        del new[: max((at for at, message in enumerate(new) if message.hides_past), default=0)]
        differing = (at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was.digest != now.digest)
        same = next(differing, min(len(old), len(new)))
        for message in old[same:]:
            self.tokens -= message.tokens
            _subtract(self.terms, message.terms)
            _subtract(self.prompts, message.prompts)
        self.cached_tokens, self.was_rewritten = self.tokens if old else 0, same < len(old)
        for message in new[same:]:
            self.tokens += message.tokens
            self.terms.update(message.terms)
            self.prompts.update(message.prompts)
        self._messages = new

    def quotes(self, prompt: str) -> bool:
        """Word for word, alone or inside a longer user-side text."""
        return prompt in self.prompts or any(prompt in text for text in self.prompts)


def _subtract(counts: Counter[_T], removed: Iterable[_T]) -> None:
    for each in removed:
        counts[each] -= 1
        if not counts[each]:
            del counts[each]
