"""What a request's headers say of who sent it, and why."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import msgspec

# A turn is a step of the conversation. A count asks for a turn's size. A side request is any other, as for a title.
Purpose = Literal["turn", "count", "side"]

_CLAUDE_CODE_TURNS = ("main", "subagent", "workflow")
_CREDENTIAL = re.compile(r"authorization|key|.*(api|subscription)[-_]?key|.*-(user-id|account-id|organization|project)")


class Caller(NamedTuple):
    host: str
    purpose: Purpose | None = "turn"  # None when a host that names its conversations has not said.
    key: str | None = None  # The host's name for the conversation. A subagent's is under its session's.
    parent: str | None = None  # The key of the conversation that the host says this one was started from.
    compaction: Literal["automatic", "manual"] | None = None  # If the request is for the host's own summary.
    credentials: tuple[tuple[str, str], ...] = ()  # They are read only where there is no key.


def caller_of(headers: Mapping[str, str], query: Mapping[str, str]) -> Caller:
    if name := headers.get("x-turnfold-conversation"):
        return Caller("gateway", key=f"named-{name}")
    if headers.get("thread-id"):
        return _codex(headers)
    if headers.get("x-claude-code-session-id"):
        return _claude_code(headers)
    credentials = sorted(field for field in (*headers.items(), *query.items()) if _CREDENTIAL.fullmatch(field[0]))
    return Caller("gateway", credentials=tuple(credentials))


def _codex(headers: Mapping[str, str]) -> Caller:
    try:
        metadata = msgspec.json.decode(headers["x-codex-turn-metadata"], type=dict[str, Any])
    except (KeyError, msgspec.DecodeError):
        metadata = {}
    spawned_by = headers.get("x-codex-parent-thread-id")
    root = spawned_by and headers.get("session-id", spawned_by)

    def key_of(thread: object) -> str:
        return f"codex-{root}/{thread}" if root and root != thread else f"codex-{thread}"

    kind, parent = metadata.get("request_kind", "turn"), spawned_by or metadata.get("forked_from_thread_id")
    is_turn = kind == "turn" and headers.get("x-openai-subagent") != "guardian"
    caller = Caller("codex", "turn" if is_turn else "side", key_of(headers["thread-id"]), parent and key_of(parent))
    match metadata:
        case {"request_kind": "compaction", "compaction": {"trigger": "manual"}}:
            return caller._replace(compaction="manual")
        case {"request_kind": "compaction"}:
            return caller._replace(compaction="automatic")
    return caller


def _claude_code(headers: Mapping[str, str]) -> Caller:
    session, agent = f"claude-code-{headers['x-claude-code-session-id']}", headers.get("x-claude-code-agent-id")
    purpose: Purpose | None = None
    # Claude Code sends this header only with CLAUDE_CODE_GATEWAY_HINT_HEADERS=1.
    if request_class := headers.get("x-claude-code-request-class"):
        purpose = "turn" if request_class in _CLAUDE_CODE_TURNS else "side"
    return Caller("claude-code", purpose, f"{session}/{agent}" if agent else session, session if agent else None)
