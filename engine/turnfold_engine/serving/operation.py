"""One call into the engine. It does no I/O: it says what it needs, and is given the answer."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, cast

from msgspec.structs import replace

from turnfold_engine.base.originals import Original
from turnfold_engine.base.plan import Note
from turnfold_engine.base.record import Record
from turnfold_engine.history.history import History, read_history, with_prices
from turnfold_engine.history.message import Attachment, Reader
from turnfold_engine.metering.budget import PRESETS
from turnfold_engine.metering.feedback import Feedback
from turnfold_engine.model_text.wording import is_stub
from turnfold_engine.plans.archive import new_originals
from turnfold_engine.pruning.ladder.replay_or_plan import (
    CallState,
    Decision,
    Declined,
    Proposal,
    Served,
    assess,
    conclude,
    keep,
)
from turnfold_engine.pruning.ladder.stage import Link, Options, Stage, StageContext
from turnfold_engine.pruning.ladder.summaries import SECTIONS, SummaryJob, summary_jobs, summary_problem
from turnfold_engine.serving.cache import HeldView, ViewCache
from turnfold_engine.serving.reading import CallReader, Unserved, stored_counts
from turnfold_engine.serving.recording import NO_CAUSE, Cause, for_storing
from turnfold_engine.serving.setup import Setup
from turnfold_engine.serving.unmatched import unmatched_warnings
from turnfold_engine.serving.usage import reported_tokens
from turnfold_protocol.base import Notice
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_protocol.host import AttachmentInfo, SummarizeParams

P = TypeVar("P")
R = TypeVar("R")


class NeedPrices(NamedTuple):
    """Answer with `receive_prices`. An answer holds for every later call with an equal reader."""

    attachments: Sequence[Attachment]
    reader: Reader
    model: str | None


class NeedLinks(NamedTuple):
    """Store these files, and answer with `receive_links`."""

    attachments: Sequence[Attachment]


class NeedSummaries(NamedTuple):
    """Answer with `receive_summaries`. `problem(key, text)` says why a text cannot be used for a job, or gives None."""

    jobs: Sequence[SummarizeParams]
    problem: Callable[[str, str], str | None]
    concurrency: int
    progress_token: int | str | None


class TranscriptUpdate(NamedTuple):
    """The transcript must have the first `wanted` messages of a history, and the handles of some new notes."""

    history: History
    wanted: int
    notes: list[Note]
    known: int  # By the stored plan, it has this many already.


class Update(NamedTuple):
    """What must be stored before a result is given."""

    record: Record | None  # None leaves the record alone.
    originals: Sequence[Original] = ()
    transcript: TranscriptUpdate | None = None


@dataclass(frozen=True)
class Done(Generic[R]):
    """Commit `update`, add `view` to the cache, and give `result` to the host."""

    result: R
    update: Update | None = None
    view: HeldView | None = None


Need: TypeAlias = NeedPrices | NeedLinks | NeedSummaries
Steps: TypeAlias = Generator[Need, None, R]
Proposer: TypeAlias = Callable[[CallState, Link], Proposal | Declined]
Method: TypeAlias = Callable[["Operation[Any]", P], Steps[Done[R]]]


class Bypass(NamedTuple):
    """What `compact/configure` last said of `bypassSummaries`."""

    value: bool = False
    is_newer_than_call: bool = False

    def over(self, stated: bool | None) -> bool:
        return self.value if self.is_newer_than_call or stated is None else stated


class Paths(NamedTuple):
    """Where the server keeps a conversation's files."""

    transcript: str  # It is empty where no transcript is kept.
    attachment: Callable[[AttachmentInfo], str | None]


class Operation(Generic[R]):
    """Runs one of the functions in `methods.py`.

    Call `start`, then `next_event` until it gives `Done`, answering each need in between. Call `start` again if the
    record or the bypass setting changes before the update is committed. The messages are read only once.
    """

    def __init__(
        self,
        method: Method[P, R],
        params: P,
        setup: Setup,
        paths: Paths,
        cache: ViewCache,
        now: int,
        check: Callable[[], None],
    ) -> None:
        """`now` is in seconds since 1970. It is only recorded, and decides nothing.

        `check` is called before each new message and each stage. It raises to stop the operation.
        """
        self._method: Method[Any, R] = method
        self._params = params
        self.setup, self.cache, self._paths, self._now, self._check = setup, cache, paths, now, check
        self.base: Served | None = None  # The view that the request's `base` names.
        self._history: History | None = None
        self._reader: CallReader | None = None
        self._prices: dict[str, int] = {}

    def start(self, record: Record, bypass: Bypass) -> None:
        self.record, self._bypass = record, bypass
        self._stated_bypass: bool | None = None
        self._links: dict[str, str | None] = {}  # By attachment id. None stands for one that could not be stored.
        self._can_link = True
        self._summaries: Mapping[str, str] = {}
        self._warnings: list[Notice] = []
        self.files_stored: list[Attachment] = []
        self.summaries_missing: list[SummarizeParams] = []
        self._steps = self._method(self, self._params)

    def next_event(self) -> Need | Done[R]:
        try:
            return next(self._steps)
        except StopIteration as stop:
            return cast("Done[R]", stop.value)

    def receive_prices(self, prices: Mapping[str, int | None]) -> None:
        self._prices = {name: price for name, price in prices.items() if price is not None}

    def receive_links(self, links: Mapping[str, str | None]) -> None:
        """None is a file that could not be stored. One that is left out timed out, so no more are asked for."""
        self._links |= links

    def receive_summaries(self, texts: Mapping[str, str], warnings: list[Notice]) -> None:
        """The outline stays for any job that is left out."""
        self._summaries = texts
        self._warnings += warnings

    def is_outdated_by(self, bypass: Bypass) -> bool:
        return bypass.over(self._stated_bypass) != self._bypass.over(self._stated_bypass)

    @property
    def unserved(self) -> Unserved | None:
        """What the cache should keep for a retry, if the call is cancelled."""
        return self._reader.so_far if self._reader else self.cache.unserved

    # The rest is for `methods.py`.

    def assess_request(self, params: ProcessParams) -> Steps[CallState]:
        """Reads the request's messages, has them priced, and finds the plan in force."""
        options = self.setup.options(params, self._paths.transcript)
        history = self._history = self._history or self._read(params)
        if self.setup.host_prices and history.attachments:
            yield NeedPrices(list(history.attachments.values()), history.reader, params.model)
            history = with_prices(history, self._prices)
        figure, warnings = reported_tokens(params)
        self._warnings += warnings + unmatched_warnings(history, options.policy, params.tools)
        feedback = Feedback(figure, params.reported_for, params.overflow_error)
        return self.assess(options, params.bypass_summaries, history, feedback)

    def assess(self, options: Options, stated_bypass: bool | None, history: History, feedback: Feedback) -> CallState:
        self._stated_bypass = stated_bypass
        options = options._replace(policy=replace(options.policy, bypass_summaries=self._bypass.over(stated_bypass)))
        state = assess(options, history, self.record, feedback, self.cache.served(ephemeral=options.ephemeral))
        return state._replace(failed_attempt=self.cache.last.failed_attempt) if self.cache.last else state

    def decide(
        self, state: CallState, params: ProcessParams, propose: Proposer, *, lists_jobs: bool = False
    ) -> Steps[Decision]:
        """Replays or plans. A file is stored before a view links to it, so it proposes again if a link was a guess.

        With `lists_jobs`, summary jobs are made even for a host that writes no summaries.
        """
        stages = [self._checked(stage) for stage in state.options.stages]
        stoppable = state._replace(options=state.options._replace(stages=stages))
        proposal = propose(stoppable, self._link)
        while isinstance(proposal, Proposal) and (files := self._unstored_files(state, proposal)):
            guessed = {each.info.id: self._link(each.info) for each in files}
            yield NeedLinks(files)
            self.files_stored += files
            if guessed.items() <= self._links.items():
                break
            self._can_link &= guessed.keys() <= self._links.keys()
            self._links = dict.fromkeys(guessed) | self._links
            proposal = propose(stoppable, self._link)
        if failed := sum(link is None for link in self._links.values()):
            message = f"{failed} attachment(s) could not be stored, and were not replaced by links."
            self._warnings.append(Notice(code="attachment-not-stored", message=message))

        if isinstance(proposal, Proposal):
            is_wanted = (self.setup.host_summarizes or lists_jobs) and params.summaries_allowed
            jobs = (yield from self._ask_for_summaries(state, proposal, params)) if is_wanted else []
            decision = conclude(state, proposal, jobs, self._summaries)
        else:
            decision = keep(state, proposal)
        state.warnings.extend(self._warnings)
        return decision

    def update(
        self,
        state: CallState,
        served: Served | None,
        cause: Cause = NO_CAUSE,
        originals: Sequence[Original] = (),
    ) -> Update:
        """What to store for a view. With no view, the plans stay as they are."""
        record = None if state.options.ephemeral else state.record
        if record and served:
            record = record.using(for_storing(state, served, cause, self._now, self.setup.counting_basis))
        if served is None or served.plan.id in ("", state.stored.plan.id):
            return Update(record)
        history, plan, _ = served
        earlier, transcript = state.stored.plan, None
        own, written = self._paths.transcript, min(earlier.transcribed, state.stored.shared)
        # A fork cites its parent's file until it plans, but what it removes before that goes in its own.
        if own and plan.transcript_path and (plan.transcript_path == own or plan.transcribed > written):
            known = written if earlier.transcript_path == own else 0
            # An agent with no `recall` tool looks a note's handle up in the transcript.
            handles = {"", *(note.handle for note in earlier.notes)}
            notes = [note for note in plan.notes if note.handle not in handles and not plan.policy.recovery.tool]
            transcript = TranscriptUpdate(history, plan.transcribed, notes, known)
        return Update(record, [*new_originals(history, state.stored, plan), *originals], transcript)

    def _read(self, params: ProcessParams) -> History:
        reader, raws, base = self.setup.reader(params.format, params), list(map(bytes, params.messages)), params.base
        if base is None:
            earlier, kept = self.cache.closest(raws), 0
        elif (held := self.cache.named(base.revision)) is None:
            raise TurnfoldError(ErrorCode.HISTORY_NOT_HELD, "That revision is not held. Send the whole history.")
        elif base.keep > (length := len(held.served.history.messages)):
            raise invalid_params("base.keep", f"Expected at most {length}, that revision's length")
        else:
            self.base, earlier, kept = held.served, held.served.history, base.keep
        counted = stored_counts(self.record.plans, self.setup.counting_basis, earlier)
        self._reader = CallReader(reader, self.cache.unserved, counted, self._check)
        history = read_history(reader, earlier, kept, raws, self._reader.read)
        return replace(history, counted=counted) if counted else history

    def _checked(self, stage: Stage) -> Stage:
        def run(context: StageContext) -> None:
            self._check()
            stage.run(context)

        return stage._replace(run=run)

    def _link(self, info: AttachmentInfo) -> str | None:
        """Until a file has been stored, the server's own path is the guess at its link."""
        if info.id in self._links or not self._can_link:
            return self._links.get(info.id)
        return self._paths.attachment(info)

    def _unstored_files(self, state: CallState, proposal: Proposal) -> list[Attachment]:
        draft = proposal.draft
        edits = ((at, draft.edits[at]) for at in draft.history.attachments if at in draft.edits)
        linked = {at for at, edit in edits if edit.action == "link" and not is_stub(edit.text)}
        linked.update(line.position for note in draft.notes for line in note.lines if line.section == "link")
        fresh = (draft.history.attachments[at] for at in sorted(linked - state.served.plan.edits.keys()))
        return list({each.info.id: each for each in fresh if each.info.id not in self._links}.values())

    def _ask_for_summaries(
        self, state: CallState, proposal: Proposal, params: ProcessParams
    ) -> Steps[list[SummaryJob]]:
        draft, guidance = proposal.draft, params.summary_guidance
        jobs = {job.key: job for job in summary_jobs(state.served.plan, draft, state.budget, guidance)}
        requests = [
            SummarizeParams(
                session_key=params.session_key, key=key, prompt=job.prompt, sections=SECTIONS, max_chars=job.max_chars
            )
            for key, job in jobs.items()
        ]
        if requests:
            concurrency = params.summary_concurrency or PRESETS[params.preset].summary_concurrency
            token = params.work_done_token
            yield NeedSummaries(requests, lambda key, text: summary_problem(text, jobs[key], draft), concurrency, token)
        self.summaries_missing = [request for request in requests if request.key not in self._summaries]
        return list(jobs.values())
