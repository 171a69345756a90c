"""What the method reference says beyond the schema: the meaning of each code, and notes on some methods."""

from turnfold_protocol import limits
from turnfold_protocol.errors import ErrorCode

ERRORS = {
    ErrorCode.PARSE_ERROR: "The frame's body is not JSON in UTF-8, or is nested too deeply.",
    ErrorCode.INVALID_REQUEST: "It is no JSON-RPC message, is too large, or comes at the wrong time.",
    ErrorCode.METHOD_NOT_FOUND: "The server has no such method.",
    ErrorCode.INVALID_PARAMS: "The message gives the field's path and what was expected.",
    ErrorCode.INTERNAL_ERROR: "A bug in the server. Its stack is on stderr.",
    ErrorCode.SERVER_NOT_INITIALIZED: "Send `initialize` first.",
    ErrorCode.REQUEST_CANCELLED: "`$/cancelRequest` came in time, and the call changed nothing.",
    ErrorCode.HISTORY_NOT_HELD: "The server no longer has that history in memory. Send it whole, with no `base`.",
    ErrorCode.UNKNOWN_HANDLE: "This conversation has no such handle or block. That is final.",
    ErrorCode.STORE_FAILED: "The store cannot be used. The old plan stands.",
}

# Each row has what is limited, the limit, and the error past it.
LIMITS = [
    ("The size of a frame", f"{limits.MAX_FRAME_BYTES // 2**20} MiB", str(ErrorCode.INVALID_REQUEST.value)),
    ("JSON values in a frame", f"{limits.MAX_VALUES:,}", str(ErrorCode.INVALID_REQUEST.value)),
    ("Messages, or items in any other list", f"{limits.MAX_MESSAGES:,}", str(ErrorCode.INVALID_PARAMS.value)),
    ("Nesting in a message or a tool's arguments", f"{limits.MAX_DEPTH} levels", str(ErrorCode.INVALID_PARAMS.value)),
]
AFTER_LIMITS = (
    "The server goes on serving after each. After a broken frame header, or one that claims over 4 GiB, the next frame "
    "cannot be found: the server says so on stderr, finishes the calls under way and exits with 1."
)

ABOUT_TEXTS = (
    "To change what the model reads in the [kernel](kernel.md), pass `texts: {name: text}` in `kernel`, or to "
    "`kernel/tools` and the tool methods. Those otherwise use the last turn's texts. Write `$$` for a dollar sign. An "
    "unknown name or placeholder is an error. Start the `refused` text with `Error`, "
    "since that is how Turnfold recognises it in a history. The defaults are in "
    "[texts.toml](../../engine/turnfold_engine/data/texts.toml)."
)

METHOD_NOTES = {
    "compact/process": (
        "In place of `system` and `tools`, you can send their size as `overheadTokens` and a hash of them as "
        "`prefixKey`. Turnfold's own hash ignores cache markers, the order of keys, and tools with `defer_loading`. "
        "`summaryConcurrency` is 4 for `auto` and `light`, 6 for `moderate` and 8 for `max`."
    ),
    "compact/replay": (
        "Only a conversation's recent plans are kept, so a history from an old branch may be rejected. "
        "`compact/process` still prunes it. Replaying a snapshot touches no store."
    ),
    "compact/configure": (
        "Turning summaries off cancels the jobs under way. The setting is that conversation's default until this "
        "server exits."
    ),
    "archive/search": (
        "A search covers one conversation's removed text and summaries. Each word is matched anywhere and in any case, "
        "so part of a path or an identifier is found. The whole phrase ranks first, and whole words rank above parts "
        "of words. Hits have all the words, or if there are no such hits, any of them."
    ),
    "session/explain": (
        "It lists the newest 100 plans, and describes the one that was stored last. If the host has since gone back "
        "to an older branch, it may describe the other branch until the host next stores something. Among the stages, "
        "`compress` is a summary that the model wrote in the kernel. `upkeep` is an edit that no stage chose, such as "
        "removing reasoning that another change made invalid. `turnfold explain --json` prints the same result."
    ),
    "session/list": "A conversation is stored from its first plan, or its first report of usage.",
    "session/delete": "A subagent is any conversation whose key is this one, then `/`, then anything.",
    "host/storeAttachment": "After null, an error or a time-out, the file gets no link.",
    "host/priceAttachment": "After null, an error or a time-out, the built-in rule is used.",
}

# The meaning of each value of a field, by the names of the type and the field.
VALUES = {
    ("Notice", "code"): {
        "does-not-fit": "The view has too many tokens or bytes.",
        "history-damaged": "The history itself breaks a [provider's rule](formats.md#the-providers-rules).",
        "surrogate-mended": "Half of a UTF-16 surrogate pair was read as U+FFFD.",
        "unknown-field": "A param was ignored. It is often a typo.",
        "usage-ignored": "The usage was not understood, or [cannot be true](counting.md#learning-from-usage).",
        "not-an-overflow": "`overflowError` reads as another kind of error, so nothing was pruned for it.",
        "pin-unmatched": "A pin or a protected tool matches nothing in the history or in `tools`.",
        "plan-deferred": "Pruning was put off because of the model's [reasoning](ladder.md#reasoning).",
        "reasoning-stripped": "Pruning removed reasoning that the provider requires, so that the view would fit.",
        "reasoning-voided": "A handover's cut makes the remaining reasoning invalid. Remove it, or have it dropped.",
        "summary-failed": "A model's [summary](ladder.md#summaries-by-a-model) was not used.",
        "attachment-not-stored": "An [attachment](ladder.md#attachments) could not be stored, so it got no link.",
        "protected-kept": "Protected content stayed out of a range that the model compressed.",
        "not-recorded": "`session/explain` lists a plan from an [earlier version](storage.md#upgrading).",
        "kept-for-fork": "`session/delete` left [files that a fork cites](storage.md#forks).",
    },
    ("Convention", "kind"): {
        "read": "The tool shows a file.",
        "search": "It searches or lists.",
        "run": "It runs a command.",
        "edit": "It changes files. The change is read from arguments named like `old…` and `new…`, or from a patch.",
        "poll": "It reports on a job, whose id is in an argument such as `session_id`.",
        "script": "It runs a script that calls other tools as `tools.name({…})`, like Codex's `exec`.",
        "ask": "It asks the user a question.",
        "tell": "It says something to the user, and waits for no answer.",
        "plan": "It asks the user to approve a plan.",
        "agent": "It starts a subagent and returns its report.",
        "skill": "It loads a skill.",
        "todo": "It keeps the whole todo list.",
        "task-create": "It adds one task to the todo list.",
        "task-update": "It updates one task.",
        "other": "It does none of these.",
        "instruction": "This is no tool, but a [text from the host](ladder.md#text-from-the-host), such as a reminder.",
        "notice": "This is a text from the host that reports something, such as the end of a job.",
    },
    ("ExplainedItem", "place"): {
        "shown": "It is in the view, whole.",
        "stubbed": "It is replaced by the stub in `shownAs`.",
        "truncated": "It is shortened to the text in `shownAs`.",
        "linked": "It is replaced by the link in `shownAs`.",
        "removed": "It is out of the view. `note` names the note that stands for it, if there is one.",
        "folded": "It is out of the view, and covered by the fold that `note` names.",
        "unknown": "It may come from another branch of the history, a side request or a handover.",
    },
    ("Nudge", "reason"): {
        "growth": "There is a nudge, and the view is under `maxContextLimitPct`.",
        "pressure": "There is a nudge, and the view is under `emergencyThresholdPct`.",
        "emergency": "There is a nudge, and the view is past `emergencyThresholdPct`.",
        "low-usage": "There is none, because the view is too small.",
        "little-growth": "The view has grown too little since the last nudge.",
        "little-pending": "Too little can be compressed.",
        "nothing-pending": "Nothing can be compressed.",
        "already-shown": "This is a retry, and its view already has the nudge.",
        "calls-pending": "The history does not end with a result or a prompt that could carry it.",
        "no-room": "The nudge would make the view too large.",
        "side-request": "The call is `ephemeral`.",
    },
    ("RangeRefusal", "code"): {
        "unknown-ref": "This history has no such ref.",
        "already-covered": "The range has already been summarised or removed.",
        "protected": "Too little is left once the protected content is set aside.",
        "range-too-small": "The range has fewer than `minCompressRange` characters.",
        "summary-too-short": "The summary has fewer than `minSummaryChars` characters.",
        "summary-too-long": "The summary has more than `maxSummaryChars` characters.",
        "no-saving": "The block would be no smaller than the range.",
        "unreadable": "The arguments are ambiguous or were cut off.",
    },
}
