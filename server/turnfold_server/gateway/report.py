"""Tells the user what the gateway did. A request's address and body are never printed, and credentials are masked."""

from collections import Counter
from collections.abc import Callable

from turnfold import Preview, View
from turnfold_engine.base.credentials import mask
from turnfold_server.cli.terminal import counted, one_line, with_flags, without_passwords

# The gateway asks about every error, to find the overflows. And it reads the usage itself, so no user could mend that.
_NOT_FOR_USERS = ("not-an-overflow", "usage-ignored")


class Report:
    def __init__(self, write_line: Callable[[str], object]) -> None:
        self._write_line = write_line
        self._warned: set[tuple[str, str]] = set()
        self._passed: Counter[str] = Counter()  # by reason
        self.pruned: dict[str, None] = {}  # the keys whose last view was smaller than the history, in order of use
        self._turns = self._plans = self._retries = self._failures = 0
        self._history_tokens = self._view_tokens = 0
        self._has_told_of_summary = False

    def say(self, text: str) -> None:
        self._write_line(f"turnfold: {one_line(mask(without_passwords(text)))}")

    def warn(self, key: str, message: str, kind: str | None = None) -> None:
        """A conversation's warning is printed once, however many requests it holds for."""
        if (key, kind or message) not in self._warned:
            self._warned.add((key, kind or message))
            self.say(f"{key}: {with_flags(message)}")

    def viewed(self, key: str, view: View | Preview) -> None:
        if view.plan:
            self._plans += 1
            self.say(f"{key}: pruned {view.tokens.before:,} tokens to {view.tokens.after:,} ({view.plan.reason})")
        for warning in view.warnings:
            if warning.code not in _NOT_FOR_USERS:
                self.warn(key, warning.message, warning.code)

    def served(self, key: str, view: View | Preview) -> None:
        self.pruned.pop(key, None)
        if view.tokens.after < view.tokens.before:
            self.pruned[key] = None
        self._turns += 1
        self._history_tokens += view.tokens.before
        self._view_tokens += view.tokens.after

    def passed(self, reason: str) -> None:
        self._passed[reason] += 1
        if self._passed[reason] == 1:
            self.say(f"A request was not pruned, because {reason}.")

    def summarised_early(self, key: str, view_tokens: int, limit: int) -> None:
        message = (
            f"Codex wrote its own summary, although the view had only {view_tokens:,} of {limit:,} tokens. Raise its "
            "model_auto_compact_token_limit and model_context_window, or give a --limit below them."
        )
        if not self._has_told_of_summary:
            self._has_told_of_summary = True
            self.say(f"{key}: {message}")

    def retried(self) -> None:
        self._retries += 1

    def fell_back(self, key: str, *, has_view: bool) -> None:
        self._failures += 1
        self.say(f"{key}: sent {'the last view with the new messages' if has_view else 'the request as it came'}")

    def total(self) -> None:
        counts = [counted(self._turns + self._failures + self._passed.total(), "request"), counted(self._plans, "plan")]
        if self._retries:
            counts.append(f"{counted(self._retries, 'overflow')} retried")
        if self._failures:
            counts.append(counted(self._failures, "failure"))
        if self._passed:
            counts.append(f"{self._passed.total():,} that could not be pruned")
        self.say(f"{', '.join(counts)}; {self._view_tokens:,} tokens sent in place of {self._history_tokens:,}")
