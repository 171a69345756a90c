"""One call that gives a view. The engine and the stores run in a worker thread; only the waiting is done here."""

from typing import Any

from anyio import to_thread
from msgspec.structs import replace

from turnfold_engine.base.models import profile
from turnfold_engine.base.policy import Policy, resolve_policy
from turnfold_engine.plans.snapshot import to_snapshot
from turnfold_engine.pruning.handover import cut_warnings, handover_text, propose_cut
from turnfold_engine.pruning.ladder.replay_or_plan import (
    CallState,
    Decision,
    Proposal,
    Served,
    assess,
    attachment_jobs,
    chosen_stages,
    conclude,
    jobs_of,
    keep,
    propose,
)
from turnfold_engine.serving.results import stage_savings, view_fields
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import HandoverResult, PlanResult, ProcessParams, ProcessResult
from turnfold_server.service.attachments import Links
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.intake import Intake
from turnfold_server.service.ledger import RecordTransaction, despite_conflicts
from turnfold_server.service.resources import Resources
from turnfold_server.service.summaries import SummaryRound, paid_for, summary_request


class Call:
    """The ladder's. A subclass changes what is proposed, or adds to the decision before it is committed."""

    def __init__(self, resources: Resources, conversation: Conversation, params: ProcessParams) -> None:
        self._resources, self._conversation, self._params = resources, conversation, params
        self._configured = conversation.configured
        self._intake = Intake(resources, conversation, params)
        self._ledger = RecordTransaction(resources, conversation, params.session_key)
        self._stages = chosen_stages(resources.stages, params.stages)
        self._policy = resolve_policy(params, profile(params.model, resources.models), Policy())
        self._links = Links(resources.host, resources.files, params.session_key)

    async def process(self) -> ProcessResult:
        return ProcessResult(**await self._served())

    async def preview(self) -> PlanResult:
        standing, proposal = await to_thread.run_sync(self._stand_and_propose)
        jobs, texts, files = [], {}, []
        if isinstance(proposal, Proposal):
            jobs, files = await to_thread.run_sync(jobs_of, standing, proposal), attachment_jobs(standing, proposal)
            if self._resources.host.summarize:
                texts = await to_thread.run_sync(paid_for, self._ledger, jobs, proposal.ladder.draft)
            decision = await to_thread.run_sync(conclude, standing, proposal, jobs, texts)
        else:
            decision = keep(standing, proposal)
        return PlanResult(
            **view_fields(standing, decision, self._intake.base),
            stages=stage_savings(standing, decision),
            summary_jobs=[summary_request(self._params.session_key, job) for job in jobs if job.key not in texts],
            attachment_jobs=[each.info for each in files],
        )

    def stand(self) -> CallState:
        """Blocks."""
        conversation, params = self._conversation, self._params
        history, record = self._intake.history(), self._ledger.load(params.fork_of)
        last = conversation.last_ephemeral if params.ephemeral else conversation.last
        policy = replace(self._policy, bypass_summaries=self._bypass_summaries)
        return assess(params, policy, history, record, last, self._ledger.transcript_path)

    async def commit(self, standing: CallState, served: Served | None) -> None:
        """With no view, the plans stay as they are stored."""
        record, stored = standing.record.using(served.plan) if served else standing.record, standing.stored
        made = (stored, served) if served and served.plan.id not in ("", stored.plan.id) else None
        await self._ledger.commit(None if self._params.ephemeral else record, made)

    def _propose(self, standing: CallState) -> Proposal | Notice | None:
        return propose(standing, self._stages, self._links.link, self._ledger.transcript_path)

    async def _finish(self, standing: CallState, decision: Decision) -> tuple[CallState, Decision]:
        return standing, decision

    async def _served(self) -> dict[str, Any]:
        """The fields of a `ProcessResult`."""
        standing, decision = await despite_conflicts(self._decide_and_commit)
        self._conversation.remember(decision.served, self._params)
        plan = decision.served.plan
        return view_fields(standing, decision, self._intake.base) | {
            "revision": str(decision.served.revision),
            "snapshot": to_snapshot(plan) if self._params.return_snapshot and not plan.is_empty else None,
        }

    async def _decide_and_commit(self) -> tuple[CallState, Decision]:
        await self._intake.ask_prices()
        self._links.forget_own()
        while True:
            standing, decision = await self._finish(*await self._decide())
            if standing.policy.bypass_summaries == self._bypass_summaries:  # it can change during any wait
                await self.commit(standing, decision.served)
                return standing, decision

    @property
    def _bypass_summaries(self) -> bool:
        stated = self._params.bypass_summaries
        overridden = self._conversation.configured != self._configured
        return self._conversation.bypass_summaries if overridden or stated is None else stated

    async def _decide(self) -> tuple[CallState, Decision]:
        host = self._resources.host
        standing, proposal = await self._propose_with_links()
        standing.warnings.extend(self._links.warnings)
        if not isinstance(proposal, Proposal):
            return standing, keep(standing, proposal)

        summaries = SummaryRound(host, self._ledger, self._conversation, self._params, proposal.ladder.draft)
        jobs = await to_thread.run_sync(jobs_of, standing, proposal) if host.summarize else []
        if jobs and not self._bypass_summaries:
            standing.warnings.extend(await summaries.run(jobs))
        return standing, await to_thread.run_sync(conclude, standing, proposal, jobs, summaries.texts)

    async def _propose_with_links(self) -> tuple[CallState, Proposal | Notice | None]:
        """Write first, link afterwards: it proposes again until every link in the proposal is a real one."""
        while True:
            standing, proposal = await to_thread.run_sync(self._stand_and_propose)
            if not isinstance(proposal, Proposal) or await self._links.confirm(attachment_jobs(standing, proposal)):
                return standing, proposal

    def _stand_and_propose(self) -> tuple[CallState, Proposal | Notice | None]:
        standing = self.stand()
        return standing, self._propose(standing)


class HandoverCall(Call):
    """Archives what the host is about to cut, and leaves the record alone."""

    def __init__(self, resources: Resources, conversation: Conversation, params: ProcessParams) -> None:
        super().__init__(resources, conversation, replace(params, ephemeral=True))

    async def hand_over(self) -> HandoverResult:
        standing, decision = await despite_conflicts(self._decide_and_commit)
        cut, before = decision.served, standing.budget.scale.real(standing.served.history.tokens_from(0))
        if cut.plan is standing.served.plan:
            return HandoverResult(summary="", first_kept_index=0, tokens_before=before, warnings=standing.warnings)
        return HandoverResult(
            summary=await to_thread.run_sync(handover_text, cut),
            first_kept_index=cut.plan.tail,
            tokens_before=before,
            warnings=standing.warnings + cut_warnings(cut),
        )

    def _propose(self, standing: CallState) -> Proposal | None:
        return propose_cut(standing, self._ledger.transcript_path)
