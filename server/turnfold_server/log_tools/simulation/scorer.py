"""Scores views: what they cost, and what the agent would have missed in them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from turnfold_engine.base.calibration import Scale
from turnfold_engine.base.models import CachePrices
from turnfold_engine.base.parts import Kind
from turnfold_server.log_tools.simulation.billing import Billing
from turnfold_server.log_tools.simulation.progress import Progress
from turnfold_server.log_tools.simulation.recording import Content, Term, bare_lines
from turnfold_server.log_tools.simulation.results import Figures, Recall

_T = TypeVar("_T")
# In a large window a preset prunes long before the history fills it, so misses count from this size at the latest.
JUDGED_FROM = 64_000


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

    def __init__(
        self, content: Callable[[bytes], Content], room: int, overhead: int = 0, prices: CachePrices | None = None
    ) -> None:
        self.figures = Figures()
        self._content, self._room, self._overhead, self._prices = content, room, overhead, prices or CachePrices()
        self._history, self._view = _Context(content), _Context(content)
        self._progress, self._history_length = Progress(), 0

    def score(
        self, history: Sequence[bytes], view: Sequence[bytes], reply: Sequence[bytes], billing: Billing | None = None
    ) -> RequestScore:
        """With no `billing`, sizes are Turnfold's own and the cache is always warm."""
        billing = billing or Billing(Scale(self._overhead))
        whole, shown, real = self._history, self._view, billing.scale.real
        whole.update(history)
        shown.update(view)
        self._progress.add(map(self._content, history[self._history_length :]))
        self._history_length = len(history)
        if shown.was_rewritten:
            self._progress.forget_view()

        def price(context: "_Context") -> float:
            repeated = real(context.cached_tokens) if self.figures.requests else 0
            return billing.cost(self._prices, real(context.tokens), repeated)

        tokens, missed = real(shown.tokens), frozenset[Term]()
        unquoted = sum(times for prompt, times in whole.prompts.items() if not shown.quotes(prompt))
        self.figures += Figures(
            requests=1,
            overflows=tokens > self._room,
            peak_tokens=tokens,
            priced_tokens=price(shown),
            unpruned_priced_tokens=price(whole),
            rewrites=shown.was_rewritten,
            prompts=Recall(whole.prompts.total(), unquoted),
        )
        if real(whole.tokens) > min(self._room, JUDGED_FROM):
            missed = self._score_needs(list(map(self._content, reply)))
        return RequestScore(tokens, missed)

    def _score_needs(self, reply: Sequence[Content]) -> frozenset[Term]:
        """Adds what the agent needed for this reply, and returns the terms that it could not see."""
        whole, shown = self._history, self._view
        needed = {term for message in reply for term in message.used if whole.terms[term]}
        missed = frozenset(term for term in needed if not shown.terms[term])
        needs, misses = Counter(kind for kind, _ in needed), Counter(kind for kind, _ in missed)
        replaced = (bare_lines(change.old or "") for message in reply for _, change in message.changes)
        edits = [lines for lines in replaced if lines and whole.has_lines(lines)]
        self.figures += Figures(
            names=Recall(needs["name"], misses["name"]),
            lines=Recall(needs["line"], misses["line"]),
            replies=self._progress.replies_in(shown.messages),
            files=self._progress.files_in(shown.messages),
            edits=Recall(len(edits), sum(not shown.has_lines(lines) for lines in edits)),
        )
        return missed


class _Context:
    """What the model reads. From one request to the next, only the messages that differ are counted again."""

    def __init__(self, content: Callable[[bytes], Content]) -> None:
        self._content = content
        self.messages: list[Content] = []
        self.tokens, self.cached_tokens, self.was_rewritten = 0, 0, False
        self.terms: Counter[Term] = Counter()
        self.prompts: Counter[str] = Counter()

    def update(self, raws: Sequence[bytes]) -> None:
        old, new = self.messages, list(map(self._content, raws))
        del new[: max((at for at, message in enumerate(new) if message.hides_past), default=0)]
        differing = (at for at, (was, now) in enumerate(zip(old, new, strict=False)) if was.digest != now.digest)
        same = next(differing, min(len(old), len(new)))
        for message in old[same:]:
            self.tokens -= message.tokens
            _subtract(self.terms, message.terms)
            _subtract(self.prompts, message.prompts)
        self.cached_tokens, self.was_rewritten = self.tokens, same < len(old)
        for message in new[same:]:
            self.tokens += message.tokens
            self.terms.update(message.terms)
            self.prompts.update(message.prompts)
        self.messages = new

    def has_lines(self, lines: Iterable[str]) -> bool:
        return all(any(line in message.lines for message in reversed(self.messages)) for line in lines)

    def quotes(self, prompt: str) -> bool:
        """Word for word, alone or inside a longer text that is not the model's."""
        texts = (part.text for message in self.messages for part in message.dialogue if part.kind is not Kind.REPLY)
        return prompt in self.prompts or any(prompt in text for text in texts)


def _subtract(counts: Counter[_T], removed: Iterable[_T]) -> None:
    for each in removed:
        counts[each] -= 1
        if not counts[each]:
            del counts[each]
