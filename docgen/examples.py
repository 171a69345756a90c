"""One example of each method in the table, as it looks on the wire."""

from typing import Any, NamedTuple


class Example(NamedTuple):
    name: str
    params: dict[str, Any]
    result: dict[str, Any] | None = None


def _conversation(build_output: str) -> list[dict[str, Any]]:
    call = {"id": "c1", "type": "function", "function": {"name": "bash", "arguments": '{"command":"make"}'}}
    return [
        {"role": "user", "content": "Fix the build"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": build_output},
        {"role": "user", "content": "Now run the tests"},
    ]


_KEY = "fix-build"
_HANDLE = "h123456789012345"
_HISTORY = _conversation("cc -c main.c\nmain.c:3: error: expected ';'\n(and 900 lines more)")
_VIEW = {"messages": _conversation(f"[turnfold pruned: bash «make»: ok; recall {_HANDLE}]"), "origins": [0, 1, None, 3]}
_PROCESS_PARAMS = {"sessionKey": _KEY, "format": "openai-chat", "messages": _HISTORY, "contextLimit": 8000}
_STAGES = [{"name": "old-tools", "savedTokens": 7100}]
_TRANSCRIPT = "/state/5f0c2e7a91b34d68a07c1e42/transcript.md"
_PLANNED = {
    "outcome": "planned",
    **_VIEW,
    "tokens": {"before": 7200, "after": 100, "trigger": 6800, "target": 2800},
    "fits": True,
    "needsNativeCompaction": False,
    "warnings": [],
    "plan": {
        "reason": "trigger",
        "stages": _STAGES,
        "firstChangedIndex": 2,
        "rawTailIndex": 3,
        "transcriptPath": _TRANSCRIPT,
    },
}
_STATE = {"compressRejects": 0, "nudge": {"lastNudgeShownTokens": 0, "lastShownByTier": {}}}
_SUMMARY = "Ran make. It failed at main.c:3, where a semicolon is missing."
_IMAGE = {"sessionKey": _KEY, "id": "9f2c41d07be3", "mediaType": "image/gif", "bytes": 14, "width": 1, "height": 1}

EXAMPLES = {
    "compact/process": Example("A long build log is pruned", _PROCESS_PARAMS, {**_PLANNED, "revision": "r1"}),
    "compact/plan": Example(
        "A preview that needs no summary",
        _PROCESS_PARAMS,
        {**_PLANNED, "stages": _STAGES, "summaryJobs": [], "attachmentJobs": []},
    ),
    "compact/replay": Example(
        "The stored plan still holds",
        {"sessionKey": _KEY, "format": "openai-chat", "messages": _HISTORY},
        {"outcome": "replayed", **_VIEW, "warnings": []},
    ),
    "compact/handover": Example(
        "The host keeps only the live request",
        _PROCESS_PARAMS,
        {
            "summary": f"The user wrote: Fix the build (…) recall {_HANDLE}",
            "firstKeptIndex": 3,
            "tokensBefore": 7200,
            "warnings": [],
        },
    ),
    "compact/configure": Example("The user turns summaries off", {"sessionKey": _KEY, "bypassSummaries": True}),
    "archive/recall": Example(
        "The start of the pruned log",
        {"sessionKey": _KEY, "handle": _HANDLE, "limit": 12},
        {"text": "cc -c main.c", "nextOffset": 12, "warnings": []},
    ),
    "archive/search": Example(
        "Where the error was",
        {"sessionKey": _KEY, "query": "main.c error"},
        {"hits": [{"handle": _HANDLE, "snippet": _HISTORY[2]["content"], "offset": 0}], "warnings": []},
    ),
    "session/status": Example(
        "After one plan",
        {"sessionKey": _KEY},
        {
            "exists": True,
            "plans": 1,
            "archivedItems": 1,
            "archivedCharacters": 24800,
            "transcriptPath": _TRANSCRIPT,
            "warnings": [],
        },
    ),
    "session/delete": Example("The conversation is over", {"sessionKey": _KEY}, {"deleted": True, "warnings": []}),
    "kernel/processTurn": Example(
        "Too early for a nudge",
        {**_PROCESS_PARAMS, "contextLimit": 200_000},
        {
            "outcome": "unchanged",
            "messages": _HISTORY,
            "origins": [0, 1, 2, 3],
            "revision": "r1",
            "tokens": {"before": 7200, "after": 7200, "trigger": 181_000, "target": 70_000},
            "fits": True,
            "needsNativeCompaction": False,
            "warnings": [],
            "nudge": {
                "shouldInject": False,
                "tier": None,
                "emergency": False,
                "usage": 0.036,
                "reason": "low-usage",
                "ranges": [],
            },
            "state": _STATE,
        },
    ),
    "kernel/applyCompression": Example(
        "One step becomes a block",
        {"sessionKey": _KEY, "ranges": [{"startRef": "m2", "endRef": "m3", "summary": _SUMMARY}]},
        {
            "blocksCreated": 1,
            "blockIds": ["b1"],
            "tokensCompressed": 7150,
            "errors": [],
            "warnings": [],
            "text": "Compressed into b1. Go on with the task.",
            "state": _STATE,
        },
    ),
    "kernel/rejectionFeedback": Example(
        "The first refusal keeps its detail",
        {"baseText": "ranges must be a list", "state": {"compressRejects": 1}},
        {"text": "ranges must be a list", "compressRejects": 1, "warnings": []},
    ),
    "kernel/decompress": Example(
        "The start of a block's originals",
        {"sessionKey": _KEY, "blockId": "b1", "limit": 12},
        {"text": "## message 1", "nextOffset": 12, "warnings": []},
    ),
    "kernel/tools": Example(
        "One tool, with the host's own words",
        {"format": "anthropic", "names": ["context_status"], "texts": {"tool.context_status": "Shows your context."}},
        {
            "tools": [
                {
                    "name": "context_status",
                    "description": "Shows your context.",
                    "input_schema": {"type": "object", "properties": {}},
                }
            ],
            "systemPrompt": "",
            "warnings": [],
        },
    ),
    "kernel/callTool": Example(
        "The model recalls a pruned result",
        {"sessionKey": _KEY, "name": "recall", "arguments": {"handle": _HANDLE}},
        {"text": _HISTORY[2]["content"], "isError": False, "warnings": []},
    ),
    "host/summarize": Example(
        "A run is summarised",
        {
            "sessionKey": _KEY,
            "key": "5d41402abc4b",
            "prompt": "Summarise this part of a conversation under the headings given. (The run follows.)",
            "sections": ["## Errors", "## Next step"],
            "maxChars": 2000,
        },
        {"text": "## Errors\nmain.c:3 lacked a semicolon.\n## Next step\nRun the tests."},
    ),
    "host/storeAttachment": Example(
        "The host keeps an image", {**_IMAGE, "data": "R0lGODlhAQABAAAAADs="}, {"link": "images/9f2c41d07be3.gif"}
    ),
    "host/priceAttachment": Example("The host prices an image", {**_IMAGE, "model": "gpt-4o"}, {"tokens": 255}),
}
