"""Asks the host for summaries: once a job, a few at a time, and never for long."""

from collections import Counter
from collections.abc import Callable, Sequence

import anyio
from anyio import to_thread

from turnfold_engine.counting.budget import settings_of
from turnfold_engine.ladder.summaries import SECTIONS, SummaryJob
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.host import SummarizeParams
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources

FAILURES_BEFORE_COOLING = 3
COOLING_SECONDS = 300
_TIMEOUTS_A_CALL = 2  # however many jobs there are


def summary_request(session_key: str, job: SummaryJob) -> SummarizeParams:
    return SummarizeParams(
        session_key=session_key, key=job.key, prompt=job.prompt, sections=SECTIONS, max_chars=job.max_chars
    )


class SummaryRound:
    """The jobs of one call. Where no text comes, the digest stands."""

    def __init__(
        self,
        resources: Resources,
        conversation: Conversation,
        params: ProcessParams,
        fault_in: Callable[[str, SummaryJob], str | None],
    ) -> None:
        self._host, self._store, self._conversation, self._params = (
            resources.host,
            resources.records,
            conversation,
            params,
        )
        self._fault_in = fault_in
        self._slots = anyio.Semaphore(settings_of(params).summary_concurrency)
        self._faults: dict[str, str] = {}
        self.texts: dict[str, str] = {}

    async def run(self, jobs: Sequence[SummaryJob]) -> list[Notice]:
        self._faults = dict.fromkeys((job.key for job in jobs), "the wait ran out")
        done = 0

        async def resolve(job: SummaryJob) -> None:
            nonlocal done
            async with self._conversation.summary_locks.setdefault(job.key, anyio.Lock()), self._slots:
                await self._resolve(job)
            if (done := done + 1) < len(jobs):
                self._report(done, len(jobs))

        self._report(0, len(jobs))
        wait = anyio.move_on_after(_TIMEOUTS_A_CALL * self._host.timeout_seconds)
        self._conversation.summary_waits.add(wait)
        try:
            with wait:
                async with anyio.create_task_group() as tasks:
                    for job in jobs:
                        tasks.start_soon(resolve, job)
        finally:
            self._conversation.summary_waits.discard(wait)
            self._report(len(jobs), len(jobs))
        faults = Counter(fault for key, fault in self._faults.items() if key not in self.texts)
        return [
            Notice(code="summary-failed", message=f"A digest stands for {times} of {len(jobs)} summaries: {fault}.")
            for fault, times in faults.items()
        ]

    async def _resolve(self, job: SummaryJob) -> None:
        conversation, key = self._conversation, self._params.session_key
        stored = await to_thread.run_sync(self._store.summary, key, job.key)
        if stored is not None and self._fault_in(stored, job) is None:
            self.texts[job.key] = stored
        elif anyio.current_time() < conversation.cool_until:
            self._faults[job.key] = f"the summariser is resting after {FAILURES_BEFORE_COOLING} failures in a row"
        elif (text := await self._ask(job)) is not None:
            conversation.summary_failures = 0
            with anyio.CancelScope(shield=True):  # it has been paid for
                await to_thread.run_sync(self._store.save_summary, key, job.key, text)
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
        if fault := self._fault_in(text, job):
            self._faults[job.key] = fault
            return None
        return text

    def _report(self, done: int, total: int) -> None:
        if self._host.progress and self._params.work_done_token is not None:
            self._host.progress(self._params.work_done_token, done, total)
