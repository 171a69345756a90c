"""One `compact/process` or `compact/plan` call. The engine and the stores run in a worker thread."""

from anyio import to_thread
from msgspec.structs import replace

from turnfold_engine import archive
from turnfold_engine.decision import Decision, Proposal, attachment_jobs, conclude, jobs_of, keep, propose
from turnfold_engine.ladder.planner import chosen_stages
from turnfold_engine.ladder.summaries import fault_in
from turnfold_engine.models import profile
from turnfold_engine.plans.snapshot import to_snapshot
from turnfold_engine.policy import Policy, resolve_policy
from turnfold_engine.reading.history import History, read_history, with_prices
from turnfold_engine.reading.message import Attachment
from turnfold_engine.report import stage_savings, view_fields
from turnfold_engine.standing import Served, Standing, assess
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import PlanResult, ProcessParams, ProcessResult
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.host import AttachmentInfo
from turnfold_server.service.attachments import host_prices, store_all
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources
from turnfold_server.service.storage import UNSAVED, Change, Conflict, Saved
from turnfold_server.service.summaries import SummaryRound, summary_request

_MOST_CONFLICTS = 20


class Call:
    def __init__(self, resources: Resources, conversation: Conversation, params: ProcessParams) -> None:
        self._resources, self._conversation, self._params = resources, conversation, params
        self._key = params.session_key
        self._configured = conversation.configured
        self._reader = resources.reader(params.format, params)
        self._stages = chosen_stages(resources.stages, params.stages)
        self._policy = resolve_policy(params, profile(params.model, resources.models), Policy())
        self._transcript_path = resources.files.transcript_path(self._key)
        self._links: dict[str, str | None] = {}
        self._saved = UNSAVED
        self._inherit: str | None = None
        self._base: Served | None = None
        self._history: History | None = None

    async def preview(self) -> PlanResult:
        standing, proposal = await to_thread.run_sync(self._propose)
        jobs, files = [], []
        if isinstance(proposal, Proposal):
            jobs, files = await to_thread.run_sync(jobs_of, standing, proposal), attachment_jobs(standing, proposal)
            decision = await to_thread.run_sync(conclude, standing, proposal, [], {})
        else:
            decision = keep(standing, proposal)
        return PlanResult(
            **view_fields(standing, decision, self._base and self._base.view),
            stages=stage_savings(standing, decision),
            summary_jobs=[summary_request(self._key, job) for job in jobs],
            attachment_jobs=[each.info for each in files],
        )

    async def process(self) -> ProcessResult:
        if self._resources.host.price_attachment:
            await self._ask_prices()
        conflicts = 0
        while conflicts < _MOST_CONFLICTS:
            standing, decision = await self._decide()
            if standing.policy.bypass_summaries != self._bypass_summaries:
                continue
            try:
                await self._commit(standing, decision)
            except Conflict:
                conflicts += 1
                continue
            served = decision.served
            return ProcessResult(
                **view_fields(standing, decision, self._base and self._base.view),
                revision=str(served.revision),
                snapshot=to_snapshot(served.plan) if self._params.return_snapshot and served.plan.edits else None,
            )
        raise TurnfoldError(ErrorCode.STORE_FAILED, "Other servers keep changing this conversation. Try again.")

    @property
    def _bypass_summaries(self) -> bool:
        stated = self._params.bypass_summaries
        overridden = self._conversation.configured != self._configured
        return self._conversation.bypass_summaries if overridden or stated is None else stated

    async def _decide(self) -> tuple[Standing, Decision]:
        resources = self._resources
        while True:
            standing, proposal = await to_thread.run_sync(self._propose)
            if not isinstance(proposal, Proposal):
                return standing, keep(standing, proposal)
            unstored = [each for each in attachment_jobs(standing, proposal) if each.info.id not in self._links]
            assumed = {each.info.id: self._link(each.info) for each in unstored}
            self._links |= await store_all(resources.host, resources.files, self._key, unstored)
            if assumed.items() <= self._links.items():
                break

        summaries = SummaryRound(
            resources.host,
            resources.records,
            self._conversation,
            self._params,
            lambda text, job: fault_in(text, job, proposal.climbed.draft),
        )
        jobs = await to_thread.run_sync(jobs_of, standing, proposal) if resources.host.summarize else []
        if jobs and not self._bypass_summaries:
            standing.warnings.extend(await summaries.run(jobs))
        return standing, await to_thread.run_sync(conclude, standing, proposal, jobs, summaries.texts)

    def _propose(self) -> tuple[Standing, Proposal | Notice | None]:
        conversation, params, records = self._conversation, self._params, self._resources.records
        history = self._read()
        known, in_use = conversation.records
        self._saved = records.load(self._key, known)
        record = in_use if self._saved is known else self._saved.record
        self._inherit = params.fork_of if self._saved.version is None else None
        if self._inherit:
            record = records.load(self._inherit).record

        last = conversation.last_ephemeral if params.ephemeral else conversation.last
        policy = replace(self._policy, bypass_summaries=self._bypass_summaries)
        standing = assess(params, policy, history, record, last, self._transcript_path)
        if failed := sum(link is None for link in self._links.values()):
            message = f"{failed} attachment(s) could not be stored, and were not replaced by links."
            standing.warnings.append(Notice(code="attachment-not-stored", message=message))
        return standing, propose(standing, self._stages, self._link, self._transcript_path)

    def _read(self) -> History:
        if self._history is None:
            raws, base = list(map(bytes, self._params.messages)), self._params.base
            if base is None:
                self._history = read_history(self._reader, self._conversation.closest(raws), 0, raws)
            else:
                self._base = self._held(base.revision, base.keep)
                self._history = read_history(self._reader, self._base.history, base.keep, raws)
        prices = {name: price for name, price in self._prices.items() if price is not None}
        return with_prices(self._history, prices) if prices else self._history

    def _held(self, revision: str, keep: int) -> Served:
        if (served := self._conversation.revisions.get(revision)) is None:
            raise TurnfoldError(ErrorCode.HISTORY_NOT_HELD, "That revision is not held. Send the whole history.")
        if keep > len(served.history.messages):
            raise invalid_params(
                "base.keep", f"Expected at most {len(served.history.messages)}, that revision's length"
            )
        return served

    @property
    def _prices(self) -> dict[str, int | None]:
        reader, prices = self._conversation.prices
        return prices if reader == self._reader else {}

    async def _ask_prices(self) -> None:
        history = await to_thread.run_sync(self._read)
        known = self._prices
        unasked: dict[str, Attachment] = {each.info.id: each for each in history.attachments.values()}
        if wanted := [each for name, each in unasked.items() if name not in known]:
            self._conversation.prices = (
                self._reader,
                known | await host_prices(self._resources.host, self._params, wanted),
            )

    def _link(self, info: AttachmentInfo) -> str | None:
        """Until a file has been stored, the server's own path stands in for its link."""
        return self._links.get(info.id, self._resources.files.attachment_path(self._key, info))

    async def _commit(self, standing: Standing, decision: Decision) -> None:
        """Nothing waits after the write, so a call that is cancelled has changed nothing."""
        conversation, params, served, saved = self._conversation, self._params, decision.served, self._saved
        record = standing.record.using(served.plan)
        saves_record = not params.ephemeral and record.needs_saving(saved.record)
        if saves_record or decision.reason or self._inherit:
            change = Change(record if saves_record else None, saved.version, inherit=self._inherit)
            version = await to_thread.run_sync(self._write, standing, decision, change)
            saved = Saved(record, version) if saves_record else saved
        conversation.hold(served)
        if params.ephemeral:
            conversation.last_ephemeral = served
        else:
            conversation.records, conversation.last = (saved, record), served
            conversation.room, conversation.overhead = (
                params.context_limit - params.reserve_tokens,
                params.overhead_tokens,
            )

    def _write(self, standing: Standing, decision: Decision, change: Change) -> str | None:
        files, (history, plan, _), stored = self._resources.files, decision.served, standing.stored
        if decision.reason:
            continues = stored.plan.transcript_path == self._transcript_path and files.has_transcript(self._key)
            first = min(stored.plan.transcribed, stored.shared) if continues else 0
            files.append_transcript(self._key, archive.transcript(history, first))
        originals = archive.newly_removed(history, stored, plan)
        if change.record is None and not originals and not change.inherit:
            return change.expected
        return self._resources.records.commit(self._key, change._replace(originals=originals))
