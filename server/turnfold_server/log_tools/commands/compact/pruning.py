"""From a log and the command's arguments to a view."""

import argparse
import hashlib
from typing import NamedTuple

import msgspec
from msgspec import Raw

from turnfold_engine.base.models import profile
from turnfold_engine.base.parts import Json
from turnfold_protocol.compact import ProcessParams, ProcessResult
from turnfold_protocol.settings import Reasoning
from turnfold_server.cli.arguments import usage_error
from turnfold_server.cli.pruning import pruning_params
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.logs.claude_code_writer import as_sent, without_thinking
from turnfold_server.log_tools.logs.readers import claude_code
from turnfold_server.log_tools.logs.readers.request_body import overhead_texts, requires_reasoning
from turnfold_server.service import Service
from turnfold_server.tokenizers import open_counter

_UNLIMITED_WINDOW = 2**40


class Pruned(NamedTuple):
    params: ProcessParams
    result: ProcessResult
    view: list[Json]
    tokenizer: str


async def prune(args: argparse.Namespace, log: Log, service: Service) -> Pruned:
    params = _params(args, log)
    if args.calibrate:
        await _calibrate(params, log, service)
    result = await service.process(params)
    view = [msgspec.json.decode(message) for message in result.messages or ()]
    if args.write_log and profile(params.model).bound:
        view = without_thinking(view)
    return Pruned(params, result, as_sent(view) if log.source == claude_code.SOURCE else view, service.tokenizer)


def _params(args: argparse.Namespace, log: Log) -> ProcessParams:
    messages = [Raw(msgspec.json.encode(message)) for message in log.messages]
    overhead = args.overhead
    if overhead is None:
        overhead = sum(map(open_counter(args.tokenizer).count, overhead_texts(log.body))) if log.body else 0
    return ProcessParams(
        session_key=args.key or _key(log, calibrated=args.calibrate),
        ephemeral=args.key is None,  # the originals are stored but not the plan, so each run starts afresh
        format=log.format,
        messages=messages,
        model=args.model or log.model,
        reasoning=Reasoning(required=True) if log.body and requires_reasoning(log.body) else None,
        context_limit=args.limit,
        reserve_tokens=args.reserve,
        overhead_tokens=overhead,
        **pruning_params(args),
    )


def _key(log: Log, *, calibrated: bool) -> str:
    """A key that depends only on the messages. A calibrated run stores its calibration, so it has another key."""
    content = msgspec.json.encode([log.messages, calibrated], order="sorted")
    return f"compact-{hashlib.sha256(content).hexdigest()[:12]}"


async def _calibrate(params: ProcessParams, log: Log, service: Service) -> None:
    """Tells the service of the first and the last request that the provider counted, as a host would have."""
    if not params.ephemeral:
        raise usage_error("--calibrate cannot be combined with --key")
    if not log.usage:
        raise usage_error(f"--calibrate: found no provider's counts in this {log.source}")
    figure, revision = 0, None
    # Each figure goes with the call after its own. In a smaller window, a large one would be taken for a mistake.
    for usage in [*dict.fromkeys([log.usage[0], log.usage[-1]]), log.usage[-1]]:
        request = ProcessParams(
            session_key=params.session_key,
            format=params.format,
            messages=params.messages[: usage.messages],
            model=params.model,
            context_limit=_UNLIMITED_WINDOW,
            overhead_tokens=params.overhead_tokens,
            provider_reported_tokens=figure,
            reported_for=revision,
        )
        figure, revision = usage.tokens, (await service.process(request)).revision
