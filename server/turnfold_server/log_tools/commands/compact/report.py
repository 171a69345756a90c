"""What `turnfold compact` did, as data."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Json
from turnfold_engine.formats import FORMATS
from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.base import Notice, Wire
from turnfold_protocol.compact import Outcome, ProcessParams, StageSaving, Tokens
from turnfold_server.cli.stored import text
from turnfold_server.log_tools.commands.arguments import file_name
from turnfold_server.log_tools.commands.compact.destinations import NewLog
from turnfold_server.log_tools.commands.compact.pruning import Pruned
from turnfold_server.log_tools.logs import Log

_UNDERCOUNT_WARNING_RATIO = 1.25


class MessageCounts(Wire, kw_only=True, frozen=True):
    before: int
    after: int


class WrittenLog(Wire, kw_only=True, frozen=True):
    path: str
    session_id: str


class Report(Wire, kw_only=True, frozen=True):
    """What `--json` prints."""

    file: str
    source: str
    format: str
    model: str | None
    tokenizer: str
    outcome: Outcome
    fits: bool
    room: int
    overhead_tokens: int
    tokens: Tokens
    message_counts: MessageCounts
    stages: list[StageSaving]  # in running order
    session_key: str | None  # None where nothing was pruned
    transcript_path: str | None  # None unless this run made a plan
    warnings: list[Notice]
    new_log: WrittenLog | None = None  # with --write-log
    view: Any = None  # unless --output or --write-log took it


def report_of(args: argparse.Namespace, log: Log, pruned: Pruned, new_log: NewLog | None) -> Report:
    params, result = pruned.params, pruned.result
    warnings = [
        *log.notices,
        *_violations(log.format, log.messages),
        *(notice for notice in result.warnings if notice.code != "history-damaged"),
        *(() if args.calibrate else _undercount(log, result.tokens)),
    ]
    return Report(
        file=text(file_name(args.file)),
        source=log.source,
        format=log.format,
        model=params.model,
        tokenizer=pruned.tokenizer,
        outcome=result.outcome,
        fits=result.fits,
        room=params.context_limit - params.reserve_tokens,
        overhead_tokens=params.overhead_tokens,
        tokens=result.tokens,
        message_counts=MessageCounts(before=len(log.messages), after=len(pruned.view)),
        stages=_in_running_order(result.plan.stages, params) if result.plan else [],
        session_key=None if result.outcome == "unchanged" else params.session_key,
        transcript_path=result.plan.transcript_path if result.plan else None,
        warnings=[replace(notice, message=mask(notice.message)) for notice in warnings],
        new_log=new_log and WrittenLog(path=text(str(new_log.path.absolute())), session_id=str(new_log.session)),
    )


def _in_running_order(savings: list[StageSaving], params: ProcessParams) -> list[StageSaving]:
    order = {name: at for at, name in enumerate(params.stages or STAGES)}
    return sorted(savings, key=lambda saving: order.get(saving.name, len(order)))


def _violations(format_name: str, messages: list[Json]) -> Iterator[Notice]:
    """The service takes a history for a request, but a saved conversation normally ends with the model's reply."""
    by_rule = defaultdict(list)
    for violation in FORMATS[format_name].check(messages):
        if violation.rule != "ends-with-model":
            by_rule[violation.rule].append(violation)
    for violations in by_rule.values():
        first = min(violations)
        others = f", and {len(violations) - 1} more like it" if len(violations) > 1 else ""
        message = (
            f"The input already breaks a provider's rule at message {first.message_index}: {first.detail}{others}."
        )
        yield Notice(code="history-damaged", message=message)


def _undercount(log: Log, tokens: Tokens) -> Iterator[Notice]:
    reported = log.usage[-1].tokens if log.usage else 0
    if reported > max(tokens.trigger, _UNDERCOUNT_WARNING_RATIO * tokens.before):
        message = (
            f"The provider counted {reported:,} tokens where Turnfold sees {tokens.before:,}: a log omits the system "
            "prompt, the tools and hidden reasoning. Add --calibrate to go by the provider's count."
        )
        yield Notice(code="usage-higher", message=message)
