"""Asks the host for summaries: once a job, a few at a time, and never for long."""

from collections import Counter
from collections.abc import Sequence

import anyio
from anyio import to_thread

from turnfold_engine.metering.budget import settings_of
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.summaries import SECTIONS, SummaryJob, summary_problem
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.host import SummarizeParams
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.host import Host
from turnfold_server.service.ledger import RecordTransaction

FAILURES_BEFORE_COOLING = 3
COOLING_SECONDS = 300


def summary_request(session_key: str, job: SummaryJob) -> SummarizeParams:
    return SummarizeParams(
        session_key=session_key, key=job.key, prompt=job.prompt, sections=SECTIONS, max_chars=job.max_chars
    )


def paid_for(ledger: RecordTransaction, jobs: Sequence[SummaryJob], draft: Draft) -> dict[str, str]:
    """Blocks. The stored texts that can stand, by their job's key."""
    return {
        job.key: text for job in jobs if (text := ledger.summary(job.key)) and not summary_problem(text, job, draft)
    }


class SummaryRound:
    """The jobs of one call. Where no text comes, the digest stands."""

    def __init__(
        self, host: Host, ledger: RecordTransaction, conversation: Conversation, params: ProcessParams, draft: Draft
    ) -> None:
        self._host, self._ledger, self._conversation = host, ledger, conversation
        self._params, self._draft = params, draft
        self._slots = anyio.Semaphore(settings_of(params).summary_concurrency)
        self._faults: dict[str, str] = {}
        self.texts: dict[str, str] = {}

    async def run(self, jobs: Sequence[SummaryJob]) -> list[Notice]:
        with anyio.CancelScope() as wait:  # which bypassing summaries cancels
            self._conversation.summary_waits.add(wait)
            try:
                # What is paid for never queues behind a slow model.
                self.texts = await to_thread.run_sync(paid_for, self._ledger, jobs, self._draft)
                if wanted := [job for job in jobs if job.key not in self.texts]:
                    await self._resolve_all(wanted)
            finally:
                self._conversation.summary_waits.discard(wait)
        faults = Counter(self._faults.get(job.key, "the wait ran out") for job in jobs if job.key not in self.texts)
        return [
            Notice(code="summary-failed", message=f"A digest stands for {times} of {len(jobs)} summaries: {fault}.")
            for fault, times in faults.items()
        ]

    async def _resolve_all(self, jobs: Sequence[SummaryJob]) -> None:
        done = 0

        async def resolve(job: SummaryJob) -> None:
            nonlocal done
            async with self._conversation.summary_locks.setdefault(job.key, anyio.Lock()), self._slots:
                await self._resolve(job)
            if (done := done + 1) < len(jobs):
                self._report(done, len(jobs))

        self._report(0, len(jobs))
        try:
            with anyio.move_on_after(self._host.round_seconds):
                async with anyio.create_task_group() as tasks:
                    for job in jobs:
                        tasks.start_soon(resolve, job)
        except* TurnfoldError as failures:  # the store's
            raise failures.exceptions[0] from None
        finally:
            self._report(len(jobs), len(jobs))

    async def _resolve(self, job: SummaryJob) -> None:
        conversation = self._conversation
        if stored := await to_thread.run_sync(paid_for, self._ledger, [job], self._draft):
            self.texts |= stored  # another call has just paid for it
        elif anyio.current_time() < conversation.cool_until:
            self._faults[job.key] = f"the summariser is resting after {FAILURES_BEFORE_COOLING} failures in a row"
        elif (text := await self._ask(job)) is not None:
            conversation.summary_failures = 0
            with anyio.CancelScope(shield=True):  # it has been paid for
                await to_thread.run_sync(self._ledger.save_summary, job.key, text)
            self.texts[job.key] = text
        else:
            conversation.summary_failures += 1
            if conversation.summary_failures >= FAILURES_BEFORE_COOLING:
                conversation.cool_until = anyio.current_time() + COOLING_SECONDS

    async def _ask(self, job: SummaryJob) -> str | None:
        assert self._host.summarize is not None
        try:
            with anyio.fail_after(self._host.timeout_seconds):
                answer = await self._host.summarize(summary_request(self._params.session_key, job))
        except TimeoutError:
            self._faults[job.key] = f"no answer came in {self._host.timeout_seconds:g} s"
            return None
        except Exception:  # the host's own code, whose message may quote the conversation
            self._faults[job.key] = "the host answered with an error"
            return None
        text = (answer and answer.text) or ""
        if fault := summary_problem(text, job, self._draft):
            self._faults[job.key] = fault
            return None
        return text

    def _report(self, done: int, total: int) -> None:
        if self._host.progress and self._params.work_done_token is not None:
            self._host.progress(self._params.work_done_token, done, total)
