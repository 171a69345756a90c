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
_VIEW = {"messages": _conversation(f"[bash make: pruned, recall {_HANDLE}]"), "origins": [0, 1, None, 3]}
_PROCESS_PARAMS = {"sessionKey": _KEY, "format": "openai-chat", "messages": _HISTORY, "contextLimit": 8000}
_STAGES = [{"name": "old-tools", "savedTokens": 7100}]
_TRANSCRIPT = "/state/transcripts/fix-build.md"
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
    "compact/configure": Example("The user turns summaries off", {"sessionKey": _KEY, "bypassSummaries": True}),
    "archive/recall": Example(
        "The start of the pruned log",
        {"sessionKey": _KEY, "handle": _HANDLE, "limit": 12},
        {"text": "cc -c main.c", "nextOffset": 12, "warnings": []},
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
