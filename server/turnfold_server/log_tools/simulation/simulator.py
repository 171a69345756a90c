"""Plays a log's host: sends its requests to a real service, and scores the views that come back."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import anyio
from msgspec import Raw
from msgspec.structs import replace

from turnfold_engine.base.calibration import Scale
from turnfold_engine.plans.snapshot import from_snapshot
from turnfold_protocol.compact import Base, ProcessParams, StageSaving
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.session import SessionParams
from turnfold_protocol.settings import Preset
from turnfold_server.assembly import open_service
from turnfold_server.log_tools.logs import Log, LogError
from turnfold_server.log_tools.simulation.examples import MessageStates, miss_examples, preview
from turnfold_server.log_tools.simulation.provider_counts import ProviderCounts
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import LogResult, MessagePreview, Run, RunName, Setup
from turnfold_server.log_tools.simulation.scorer import Scorer
from turnfold_server.service import Host, Service
from turnfold_server.tokenizers import open_counter

_KEY = "simulation"


class _Provider(NamedTuple):
    """How the provider took one request."""

    scale: Scale | None  # None where the log has no counts
    is_cache_cold: bool


@contextmanager
def open_simulator(setup: Setup) -> Iterator["Simulator"]:
    """Its service has a store of its own, which is removed afterwards."""
    with TemporaryDirectory(prefix="turnfold-simulate-") as state_dir:
        options = InitializationOptions(state_dir=state_dir, tokenizer=setup.tokenizer)
        with closing(open_service(options, Host())) as service:
            yield Simulator(setup, service, Path(state_dir))


class Simulator:
    def __init__(self, setup: Setup, service: Service, state_dir: Path) -> None:
        self._service, self._state_dir, self._counter = service, state_dir, open_counter(setup.tokenizer)
        self.setup = replace(setup, tokenizer=self._counter.name)

    def simulate(self, file: str, log: Log, progress: Callable[[int, int], None] = lambda *_: None) -> LogResult:
        """`progress` is told how many of how many requests are done. Raises TurnfoldError for an unusable log."""
        setup, recording = self.setup, Recording(log.format, log.messages, self._counter, log.model)
        if not recording.reply_indexes:
            raise LogError(file, None, "there is no reply of the model's, and so no request to replay")
        done, total = 0, len(recording.reply_indexes) * len(setup.presets)

        def advance() -> None:
            nonlocal done
            done += 1
            progress(done, total)

        counts = ProviderCounts(recording, log.usage if setup.provider_counts else [])
        provider = self._provider(recording, log, counts)
        runs: dict[RunName, Run] = {"unpruned": self._unpruned(recording, provider)}
        for preset in setup.presets:
            runs[preset] = anyio.run(self._pruned, recording, provider, preset, advance)
        return LogResult(
            file=file,
            source=log.source,
            format=log.format,
            model=log.model,
            prices=setup.prices_for(log.model),
            counted_requests=len(counts),
            warnings=log.notices,
            messages=[
                MessagePreview(message.role, sum(message.tokens), preview(message) if setup.log_text else "")
                for message in recording.history.messages
            ],
            history_lengths=recording.reply_indexes,
            runs=runs,
        )

    def _provider(self, recording: Recording, log: Log, counts: ProviderCounts) -> list[_Provider]:
        minutes, indexes = self.setup.cache_minutes, recording.reply_indexes
        times = map(log.times.get, indexes)
        idle = [0, *(0 if before is None or now is None else now - before for before, now in pairwise(times))]
        return [
            _Provider(counts.scale(index), minutes is not None and seconds > 60 * minutes)
            for index, seconds in zip(indexes, idle, strict=True)
        ]

    def _scorer(self, recording: Recording) -> Scorer:
        setup = self.setup
        return Scorer(recording.content, setup.room, setup.overhead_tokens, setup.prices_for(recording.model))

    def _unpruned(self, recording: Recording, provider: list[_Provider]) -> Run:
        scorer, requests = self._scorer(recording), zip(recording.requests(), provider, strict=True)
        sizes = [scorer.score(history, history, reply, *taken).tokens for (history, reply), taken in requests]
        return Run(scorer.figures, sizes)

    async def _pruned(
        self, recording: Recording, provider: list[_Provider], preset: Preset, advance: Callable[[], None]
    ) -> Run:
        await self._service.delete(SessionParams(session_key=_KEY))  # clears the previous run
        scorer, states = self._scorer(recording), MessageStates(recording.history)
        scores, plans, savings = [], 0, Counter[str]()
        view: list[bytes] = []
        params = self._params(recording, preset)
        for (history, reply), taken in zip(recording.requests(), provider, strict=True):
            unsent = history[params.base.keep if params.base else 0 :]
            is_expired = self.setup.prunes_early and taken.is_cache_cold
            request = replace(params, messages=list(map(Raw, unsent)), cache_expired=is_expired)
            result = await self._service.process(request)
            keep, new = (result.delta.keep, result.delta.messages) if result.delta else (0, result.messages or [])
            # A view cites its transcript, and the folder's random name would move the counts from run to run.
            view[keep:] = [bytes(raw).replace(self._state_dir.name.encode(), b"state") for raw in new]
            scores.append(scorer.score(history, view, reply, *taken))
            params = replace(params, base=Base(revision=result.revision, keep=len(history)))
            if taken.scale:  # a host passes on the provider's count with its next request
                params = replace(params, provider_reported_tokens=scores[-1].tokens, reported_for=result.revision)
            if result.plan and result.snapshot:
                plans += 1
                savings.update({stage.name: stage.saved_tokens for stage in result.plan.stages})
                states.update(from_snapshot(result.snapshot), len(scores) - 1)
            advance()
        return Run(
            figures=replace(scorer.figures, plans=plans),
            sizes=[score.tokens for score in scores],
            stages=[StageSaving(name=name, saved_tokens=saved) for name, saved in savings.most_common()],
            changes=states.changes,
            misses=miss_examples(recording, scores) if self.setup.log_text else [],
        )

    def _params(self, recording: Recording, preset: Preset) -> ProcessParams:
        return ProcessParams(
            session_key=_KEY,
            format=recording.history.reader.format.name,
            messages=[],
            model=recording.model,
            preset=preset,
            context_limit=self.setup.context_limit,
            reserve_tokens=self.setup.reserve_tokens,
            overhead_tokens=self.setup.overhead_tokens,
            bypass_summaries=self.setup.bypass_summaries,
            return_snapshot=True,
        )
