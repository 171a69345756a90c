"""Plays a log's host: sends its requests to a real service, and scores the views that come back."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anyio
from msgspec import Raw
from msgspec.structs import replace

from turnfold_engine.plans.snapshot import from_snapshot
from turnfold_protocol.compact import Base, ProcessParams, StageSaving
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.session import SessionParams
from turnfold_protocol.settings import Preset
from turnfold_server.assembly import open_service
from turnfold_server.config import Config
from turnfold_server.log_tools.logs import Log, LogError
from turnfold_server.log_tools.simulation.billing import Billing
from turnfold_server.log_tools.simulation.examples import MessageStates, miss_examples, preview
from turnfold_server.log_tools.simulation.host import host_requests, host_run
from turnfold_server.log_tools.simulation.input_prices import input_price
from turnfold_server.log_tools.simulation.provider_counts import ProviderCounts
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import LogResult, MessagePreview, Run, RunName, Setup
from turnfold_server.log_tools.simulation.scorer import Scorer
from turnfold_server.log_tools.simulation.verdict import with_bills
from turnfold_server.service import Host, Service
from turnfold_server.tokenizers import open_counter

_KEY = "simulation"
_OF_A_PRESET = ("preset", "trigger_ratio", "target_ratio", "recent_tool_tokens")


@contextmanager
def open_simulator(setup: Setup, config: Config | None = None) -> Iterator["Simulator"]:
    """Its service has a store of its own, which is removed afterwards.

    The user's settings apply, except those that `setup` has, and those that would make the presets alike.
    """
    params, models = (config.params, config.options.get("models", ())) if config else ({}, ())
    settings = {name: value for name, value in params.items() if name not in (*_OF_A_PRESET, *setup.__struct_fields__)}
    with TemporaryDirectory(prefix="turnfold-simulate-") as state_dir:
        options = InitializationOptions(state_dir=state_dir, tokenizer=setup.tokenizer, models=models)
        with closing(open_service(options, Host())) as service:
            yield Simulator(setup, service, Path(state_dir), settings)


class Simulator:
    def __init__(self, setup: Setup, service: Service, state_dir: Path, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._service, self._state_dir, self._counter = service, state_dir, open_counter(setup.tokenizer)
        self.setup = replace(setup, tokenizer=self._counter.name)
        self._billed: set[tuple[float, int]] = set()  # the time and the size of each request of the logs so far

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

        log = log if setup.provider_counts else dataclasses.replace(log, billed=[])
        counts, prices = ProviderCounts(recording, log.usage), setup.prices_for(log)
        requests = host_requests(recording, log, counts, setup, self._repeats(log))
        billings = [request.billing for request in requests]
        new_scorer = partial(Scorer, recording.content, setup.room, prices=prices)
        unpruned = _unpruned(recording, billings, new_scorer())
        runs: dict[RunName, Run] = {"host": host_run(requests, prices, setup.room, unpruned.figures)}
        for preset in setup.presets:
            params = self._params(recording, preset)
            runs[preset] = anyio.run(self._pruned, recording, billings, new_scorer(), params, advance)
        runs["unpruned"] = unpruned
        price = input_price(log.model) if setup.input_price is None else setup.input_price
        figures = with_bills({name: run.figures for name, run in runs.items()}, price)
        return LogResult(
            file=file,
            source=log.source,
            format=log.format,
            model=log.model,
            prices=prices,
            input_price=price,
            counted_requests=len(counts),
            is_recorded=bool(log.billed),
            repeated_requests=sum(billing.is_repeat for billing in billings),
            warnings=log.notices,
            messages=[
                MessagePreview(message.role, sum(message.tokens), preview(message) if setup.log_text else "")
                for message in recording.history.messages
            ],
            history_lengths=recording.reply_indexes,
            runs={name: replace(run, figures=figures[name]) for name, run in runs.items()},
        )

    def _repeats(self, log: Log) -> set[int]:
        """The indexes of the replies that an earlier log has too, as a fork has its parent's."""
        keys = {
            each.messages: (log.times[each.messages], each.tokens) for each in log.billed if each.messages in log.times
        }
        repeats = {index for index, key in keys.items() if key in self._billed}
        self._billed.update(keys.values())
        return repeats

    async def _pruned(
        self,
        recording: Recording,
        billings: list[Billing],
        scorer: Scorer,
        params: ProcessParams,
        advance: Callable[[], None],
    ) -> Run:
        await self._service.delete(SessionParams(session_key=_KEY))  # clears the previous run
        states = MessageStates(recording.history)
        scores, plans, savings = [], 0, Counter[str]()
        view: list[bytes] = []
        for (history, reply), billing in zip(recording.requests(), billings, strict=True):
            unsent = history[params.base.keep if params.base else 0 :]
            is_expired = self.setup.prunes_early and billing.is_cache_cold
            request = replace(params, messages=list(map(Raw, unsent)), cache_expired=is_expired)
            result = await self._service.process(request)
            keep, new = (result.delta.keep, result.delta.messages) if result.delta else (0, result.messages or [])
            # A view cites its transcript, and the folder's random name would move the counts from run to run.
            view[keep:] = [bytes(raw).replace(self._state_dir.name.encode(), b"state") for raw in new]
            scores.append(scorer.score(history, view, reply, billing))
            params = replace(params, base=Base(revision=result.revision, keep=len(history)))
            if billing.is_counted:  # a host passes on the provider's count with its next request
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
            max_request_tokens=self.setup.max_request_tokens,
            bypass_summaries=self.setup.bypass_summaries,
            return_snapshot=True,
            **self._settings,
        )


def _unpruned(recording: Recording, billings: list[Billing], scorer: Scorer) -> Run:
    requests = zip(recording.requests(), billings, strict=True)
    sizes = [scorer.score(history, history, reply, billing).tokens for (history, reply), billing in requests]
    return Run(scorer.figures, sizes)
