"""What each pruner costs and forgets, by the measures of `turnfold simulate`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

import msgspec

import turnfold
from bench.measuring import client
from bench.peers import LangChain, Pruner, cliff_compaction
from bench.workloads import FORMAT, Workload
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_protocol.settings import Preset
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Figures
from turnfold_server.log_tools.simulation.scorer import Scorer

_COLUMNS = ("Overflows", "Rewrites", "Cost", *(f"{name} missed" for name in Figures().recalls))
HEADING = f"| Pruner | {' | '.join(_COLUMNS)} |\n|---|{'--:|' * len(_COLUMNS)}"
_keys = map(str, count())


def rows(chats: Sequence[Workload], limit: int, counter: Tokenizer) -> Iterator[str]:
    recordings = [Recording(FORMAT, chat.messages, counter) for chat in chats]
    with client() as started:
        pruners: dict[str, Callable[[Workload], Pruner]] = {
            "Turnfold `light`": partial(_turnfold, started, limit, "light", False),
            "Turnfold `moderate`": partial(_turnfold, started, limit, "moderate", False),
            "Turnfold `max`": partial(_turnfold, started, limit, "max", False),
            "Turnfold `light`, `bypassSummaries`": partial(_turnfold, started, limit, "light", True),
            "LangChain `ClearToolUsesEdit`": lambda chat: LangChain(chat.messages, limit).prune,
            "CliffCompaction": lambda chat: cliff_compaction(limit),
        }
        for name, pruner_for in pruners.items():
            pairs = zip(chats, recordings, strict=True)
            total = sum((_score(chat, recording, pruner_for(chat), limit) for chat, recording in pairs), Figures())
            missed = " | ".join(f"{each.share_missed:.1%}" for each in total.recalls.values())
            yield f"| {name} | {total.overflows:,} | {total.rewrites:,} | {total.cost:.3f} | {missed} |"


def _turnfold(started: turnfold.Client, limit: int, preset: Preset, bypass: bool, chat: Workload) -> Pruner:
    session = started.session(next(_keys), format=FORMAT, context_limit=limit, preset=preset, bypass_summaries=bypass)
    return lambda history: session.process(history).messages


def _score(chat: Workload, recording: Recording, prune: Pruner, limit: int) -> Figures:
    scorer = Scorer(recording.content, limit)
    raws = {id(message): raw for message, raw in zip(chat.messages, recording.raws, strict=True)}
    for history, reply in recording.requests():
        view = prune(chat.messages[: len(history)])
        scorer.score(history, [raws.get(id(message)) or msgspec.json.encode(message) for message in view], reply)
    return scorer.figures
