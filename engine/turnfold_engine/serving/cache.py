"""The views of one conversation that a process served lately. Another server may have served later ones."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.pruning.ladder.floor import FailedAttempt
from turnfold_engine.pruning.ladder.replay_or_plan import Served
from turnfold_engine.pruning.ladder.stage import Options
from turnfold_engine.serving.reading import Unserved
from turnfold_protocol.kernel import KernelSettings

_KEPT_VIEWS = 4  # A retry or a side request can come between two calls that share a base.


class HeldView(NamedTuple):
    """A view, with what the model's tools need in order to work on it."""

    revision: str
    served: Served
    options: Options
    kernel: KernelSettings
    stated_bypass: bool | None
    record: Record  # This is the record as the call left it.
    failed_attempt: FailedAttempt | None


class ViewCache(NamedTuple):
    views: tuple[HeldView, ...] = ()  # The latest comes first.
    unserved: Unserved | None = None  # What a cancelled call had read. The next view replaces it.

    def with_view(self, view: HeldView) -> "ViewCache":
        """However many side requests come, the last main view stays."""
        name = (view.revision, view.options.ephemeral)
        views = [view, *(held for held in self.views if (held.revision, held.options.ephemeral) != name)]
        if len(views) > _KEPT_VIEWS:
            del views[-2 if views[-1] is self.last and view.options.ephemeral else -1]
        return ViewCache(tuple(views))

    @property
    def last(self) -> HeldView | None:
        """The latest view that was not for a side request."""
        return next((held for held in self.views if not held.options.ephemeral), None)

    @property
    def size_in_bytes(self) -> int:
        unserved = sum(len(each.raw) for each in self.unserved.messages) if self.unserved else 0
        return unserved + max((held.served.history.sizes[-1] for held in self.views), default=0)

    def served(self, *, ephemeral: bool) -> list[Served]:
        return [held.served for held in self.views if held.options.ephemeral == ephemeral]

    def named(self, revision: str) -> HeldView | None:
        return next((held for held in self.views if held.revision == revision), None)

    def closest(self, raws: Sequence[bytes]) -> History | None:
        """The held history that seems to share most with these messages."""

        def shared(history: History) -> int:
            indexes = range(min(len(raws), len(history.messages)))
            return bisect_left(indexes, True, key=lambda index: raws[index] != history.messages[index].raw)

        return max((held.served.history for held in self.views), key=shared, default=None)

    def texts(self, given: dict[str, str] | None) -> Texts:
        """A call's own replacements, or else those of the last turn."""
        return Texts(self.last.kernel.texts if given is None and self.last else given)

    def for_tool(self, revision: str | None, record: Record) -> HeldView | None:
        """The view that a model's tool call is about, or None if this process cannot be sure that it holds it."""
        main = [held for held in self.views if not held.options.ephemeral and revision in (None, held.revision)]
        if not main or revision is not None:
            return next(iter(main), None)
        # A history with no step, such as a request for a title, has nothing to compress.
        with_steps = (held for held in main if any(turn.role == "step" for turn in held.served.history.turns))
        held = next(with_steps, main[0])
        stored_since = _histories_in(record) - _histories_in(main[0].record)
        return held if all(map(held.served.history.digests.startswith, stored_since)) else None


def _histories_in(record: Record) -> set[bytes]:
    return {plan.digests for plan in record.plans} | {branch.digests for branch in record.kernel.refs.branches}
