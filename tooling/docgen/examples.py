"""One example of each method. Only what a host says is written here: what the server says comes from running it."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from turnfold import Connection
from turnfold_protocol.methods import METHODS

Json = dict[str, Any]
Call = tuple[str, Json]  # a method and its params

STATE_DIR = "/state"  # what the examples show in place of a folder on this machine


class Example(NamedTuple):
    """A call to the server. The conversation is empty before the calls in `after`."""

    name: str
    params: Json
    after: Sequence[Call] = ()


class HostExample(NamedTuple):
    """A host's answer to the first request of its kind that the call `cause` makes the server send."""

    name: str
    cause: Call
    answer: Json


class Exchange(NamedTuple):
    params: Json
    result: Json | None


_SESSION = {"sessionKey": "fix-build"}
_HANDLE = "h413625432082642"  # the digest of the build log
_BUILD_LOG = "".join(f"cc -c src/module_{number}.c -o build/module_{number}.o\n" for number in range(1, 21))
_CALL = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command":"make"}'}}
_HISTORY = [
    {"role": "user", "content": "Fix the build"},
    {"role": "assistant", "content": None, "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": _BUILD_LOG + "main.c:3: error: expected ';'"},
    {"role": "user", "content": "Now run the tests"},
]
_CONVERSATION = {**_SESSION, "format": "openai-chat", "messages": _HISTORY}
_PROCESS = {**_CONVERSATION, "contextLimit": 400}
_PRUNED = [("compact/process", _PROCESS)]

_SMALL_RANGES = {"minCompressRange": 500, "protectRecentMessages": 1, "protectRecentTokens": 0}
_TURN = {**_CONVERSATION, "contextLimit": 200_000, "kernel": _SMALL_RANGES}
_SUMMARY = "Ran make. It failed at main.c:3, where a semicolon is missing."
_COMPRESS = {**_SESSION, "ranges": [{"startRef": "m2", "endRef": "m3", "summary": _SUMMARY}]}

_REPLIES = [
    message
    for number in range(1, 7)
    for message in (
        {"role": "user", "content": f"Explain module {number}"},
        {"role": "assistant", "content": f"Module {number} reads its input and checks each line. " * 60},
    )
]
_WITH_LONG_REPLIES = {**_PROCESS, "messages": [*_REPLIES, _HISTORY[-1]], "contextLimit": 4000, "summaryConcurrency": 1}
_HOST_SUMMARY = (
    "## Decisions\nNone\n## Files and symbols\n- Module 1 reads its input and checks each line.\n"
    "## Errors\nNone\n## What failed\nNone\n## Constraints\nNone\n## Next step\nNone"
)

_GIF = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAAAAACwAAAAAAQABAAAIBAABBAQAOw=="
_WITH_AN_IMAGE = {
    **_PROCESS,
    "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": _GIF}}]}, *_HISTORY],
    "model": "gpt-4o",
    "attachments": {"key": "images", "keepRecentImages": 0},
}

EXAMPLES = {
    "compact/process": Example("A build log is pruned", _PROCESS),
    "compact/plan": Example("A preview that needs no summary", _PROCESS),
    "compact/replay": Example("The stored plan still holds", _CONVERSATION, after=_PRUNED),
    "compact/handover": Example("The host keeps only the live request", _PROCESS),
    "compact/configure": Example("The user turns summaries off", {**_SESSION, "bypassSummaries": True}),
    "archive/recall": Example(
        "The start of the pruned log", {**_SESSION, "handle": _HANDLE, "limit": 20}, after=_PRUNED
    ),
    "archive/search": Example("Where the error was", {**_SESSION, "query": "main.c error"}, after=_PRUNED),
    "session/status": Example("After one plan", _SESSION, after=_PRUNED),
    "session/explain": Example("Where the build log went", {**_SESSION, "query": _HANDLE}, after=_PRUNED),
    "session/list": Example("One conversation is stored", {"prefix": _SESSION["sessionKey"]}, after=_PRUNED),
    "session/delete": Example("The conversation is over", _SESSION, after=_PRUNED),
    "session/deletePrefix": Example("A user leaves", {"prefix": _SESSION["sessionKey"]}, after=_PRUNED),
    "kernel/processTurn": Example("Too early for a nudge", _TURN),
    "kernel/applyCompression": Example("One step becomes a block", _COMPRESS, after=[("kernel/processTurn", _TURN)]),
    "kernel/rejectionFeedback": Example(
        "The first rejection keeps its detail", {"baseText": "ranges must be a list", "state": {"compressRejects": 1}}
    ),
    "kernel/decompress": Example(
        "The start of a block's originals",
        {**_SESSION, "blockId": "b1", "limit": 80},
        after=[("kernel/processTurn", _TURN), ("kernel/applyCompression", _COMPRESS)],
    ),
    "kernel/tools": Example(
        "One tool, with the host's own words",
        {"format": "anthropic", "names": ["context_status"], "texts": {"tool.context_status": "Shows your context."}},
    ),
    "kernel/callTool": Example(
        "The model recalls a pruned result",
        {**_SESSION, "name": "recall", "arguments": {"handle": _HANDLE}},
        after=_PRUNED,
    ),
}

HOST_EXAMPLES = {
    "host/summarize": HostExample(
        "A long reply is summarised", ("compact/process", _WITH_LONG_REPLIES), {"text": _HOST_SUMMARY}
    ),
    "host/storeAttachment": HostExample(
        "The host keeps an image", ("compact/process", _WITH_AN_IMAGE), {"link": "images/screenshot.gif"}
    ),
    "host/priceAttachment": HostExample(
        "The host prices an image", ("compact/process", _WITH_AN_IMAGE), {"tokens": 255}
    ),
}


def run_examples(command: Sequence[str]) -> dict[str, Exchange]:
    """Runs every example against the server that `command` starts, and gives the exchanges by method."""
    with tempfile.TemporaryDirectory() as state_dir:
        options = {"stateDir": state_dir, "tokenizer": "estimate"}
        env = {"PYTHONPATH": str(Path(__file__).parents[1])}
        with Connection(command, options=options, env=env) as server:
            exchanges = {method: _call(server, method, example) for method, example in EXAMPLES.items()}
        handlers = {method: partial(_answer, exchanges, method) for method in HOST_EXAMPLES}
        with Connection(command, options=options, env=env, handlers=handlers) as server:
            for example in HOST_EXAMPLES.values():
                server.request("session/delete", _SESSION)
                server.request(*example.cause)
    return {method: Exchange(*_with_neutral_paths(each, state_dir)) for method, each in exchanges.items()}


@cache
def published_examples() -> dict[str, Exchange]:
    """The exchanges that the docs show. They are the same on every machine."""
    return run_examples([sys.executable, "-m", "docgen.server"])


def _answer(exchanges: dict[str, Exchange], method: str, params: Json) -> Json:
    answer = HOST_EXAMPLES[method].answer
    exchanges.setdefault(method, Exchange(params, answer))
    return answer


def _call(server: Connection, method: str, example: Example) -> Exchange:
    server.request("session/delete", _SESSION)
    for call in example.after:
        server.request(*call)
    if METHODS[method].result is None:
        server.notify(method, example.params)
        return Exchange(example.params, None)
    return Exchange(example.params, server.request(method, example.params))


def _with_neutral_paths(exchange: Exchange, state_dir: str) -> Any:
    folder = json.dumps(state_dir + os.sep).strip('"')
    return json.loads(json.dumps(exchange).replace(folder, f"{STATE_DIR}/"))
