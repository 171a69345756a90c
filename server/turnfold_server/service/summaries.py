"""Asks the host for summaries: once a job, a few at a time, and never for long."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import anyio
from anyio import to_thread

from turnfold_engine.serving import NeedSummaries
from turnfold_protocol.base import Notice
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.host import SummarizeParams
from turnfold_server.service.activity import Bill, Tally
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.host import Host
from turnfold_server.service.transaction import RecordTransaction

FAILURES_BEFORE_COOLING = 3
COOLING_SECONDS = 300
_CLAIM_POLL_SECONDS = 0.2
_CLAIM_MARGIN = 1.2  # A claim outlasts the wait for the host, so that there is time to save the answer.


class Summaries:
    """Answers one call's needs with texts by job key, and a warning for each kind of failure."""

    def __init__(self, host: Host, conversation: Conversation, transaction: RecordTransaction) -> None:
        self._host, self._conversation, self._transaction = host, conversation, transaction
        self._problems: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    async def stored(self, need: NeedSummaries) -> tuple[dict[str, str], list[Notice]]:
        return await self._load(need, need.jobs) if self._host.summarize else {}, []

    async def write(self, need: NeedSummaries) -> tuple[dict[str, str], list[Notice]]:
        self._texts = {}
        with anyio.CancelScope() as wait:
            self._conversation.summary_waits.add(wait)  # Turning on `bypassSummaries` cancels it.
            try:
                # What is paid for never queues behind a slow model.
                self._texts = await self._load(need, need.jobs)
                if wanted := [job for job in need.jobs if job.key not in self._texts]:
                    await self._write_all(need, wanted)
            finally:
                self._conversation.summary_waits.discard(wait)
        missing = (job.key for job in need.jobs if job.key not in self._texts)
        problems = Counter(self._problems.get(key, "the wait ran out") for key in missing)
        return self._texts, [
            Notice(
                code="summary-failed", message=f"An outline stands for {times} of {len(need.jobs)} summaries: {why}."
            )
            for why, times in problems.items()
        ]

    async def _load(self, need: NeedSummaries, jobs: Sequence[SummarizeParams]) -> dict[str, str]:
        def load() -> dict[str, str]:
            found = {job.key: self._transaction.summary(job.key) for job in jobs}
            return {key: text for key, text in found.items() if text and not need.problem(key, text)}

        return await to_thread.run_sync(load)

    async def _write_all(self, need: NeedSummaries, jobs: Sequence[SummarizeParams]) -> None:
        done, slots = 0, anyio.Semaphore(need.concurrency)

        def report(count: int) -> None:
            if self._host.progress and need.progress_token is not None:
                self._host.progress(need.progress_token, count, len(jobs))

        async def write(job: SummarizeParams) -> None:
            nonlocal done
            async with self._conversation.summary_locks.setdefault(job.key, anyio.Lock()), slots, self._claimed(job):
                await self._write_one(need, job)
            if (done := done + 1) < len(jobs):
                report(done)

        report(0)
        try:
            with anyio.move_on_after(self._host.round_seconds):
                async with anyio.create_task_group() as tasks:
                    for job in jobs:
                        tasks.start_soon(write, job)
        except* TurnfoldError as store_failures:
            raise store_failures.exceptions[0] from None
        finally:
            report(len(jobs))

    @asynccontextmanager
    async def _claimed(self, job: SummarizeParams) -> AsyncIterator[None]:
        """Waits for any other server that has asked its own host for this summary."""
        seconds = _CLAIM_MARGIN * self._host.timeout_seconds
        while not await to_thread.run_sync(self._transaction.claim_summary, job.key, seconds):
            await anyio.sleep(_CLAIM_POLL_SECONDS)
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._transaction.release_summary, job.key)

    async def _write_one(self, need: NeedSummaries, job: SummarizeParams) -> None:
        conversation = self._conversation
        if stored := await self._load(need, [job]):
            self._texts |= stored  # Another call has just paid for it.
        elif anyio.current_time() < conversation.cool_until:
            self._problems[job.key] = f"the summariser is resting after {FAILURES_BEFORE_COOLING} failures in a row"
        elif (text := await self._ask(need, job)) is not None:
            conversation.summary_failures = 0
            with anyio.CancelScope(shield=True):  # It has been paid for, so it is saved even if the call is cancelled.
                await to_thread.run_sync(self._transaction.save_summary, job.key, text)
            self._texts[job.key] = text
        else:
            conversation.summary_failures += 1
            if conversation.summary_failures >= FAILURES_BEFORE_COOLING:
                conversation.cool_until = anyio.current_time() + COOLING_SECONDS

    async def _ask(self, need: NeedSummaries, job: SummarizeParams) -> str | None:
        assert self._host.summarize is not None
        try:
            with anyio.fail_after(self._host.timeout_seconds):
                answer = await self._host.summarize(job)
        except TimeoutError:
            self._problems[job.key] = f"no answer came in {self._host.timeout_seconds:g} s"
            return None
        except Exception:  # The host's own message may quote the conversation, so it is not passed on.
            self._problems[job.key] = "the host answered with an error"
            return None
        text = (answer and answer.text) or ""
        self._conversation.unbilled = self._conversation.unbilled.plus(Tally(bill=Bill.for_writing(job.prompt, text)))
        if problem := need.problem(job.key, text):
            self._problems[job.key] = problem
            return None
        return text
