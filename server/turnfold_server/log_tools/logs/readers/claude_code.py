"""A Claude Code transcript: a tree of records, with each block of a reply in a record of its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from turnfold_engine.base.parts import Json
from turnfold_server.log_tools.logs.branches import Link, live_branch
from turnfold_server.log_tools.logs.log import Compaction, Log, times_from, usage_from
from turnfold_server.log_tools.logs.records import Record, unknown_type_warnings

SOURCE = "Claude Code log"
USAGE_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MESSAGE_TYPES = ("user", "assistant")


class _Header(Struct, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | UnsetType | None = UNSET
    logical_parent_uuid: str | None = None
    subtype: str | None = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    started_by_call: str | None = field(default=None, name="parent_tool_use_id")  # a side chain in streamed output


class _Message(Struct):
    role: Literal["user", "assistant"]
    content: str | list[Json]
    id: str | None = None
    model: str | None = None


@dataclass(frozen=True, eq=False)
class Entry:
    position: int
    record: Record
    header: _Header
    message: _Message | None

    @property
    def role(self) -> str | None:
        return self.message.role if self.message else None

    @property
    def reply_id(self) -> str | None:
        return self.message.id if self.message else None

    @property
    def blocks(self) -> list[Json]:
        content = self.message.content if self.message else []
        return [{"type": "text", "text": content}] if isinstance(content, str) and content else list(content or [])

    @property
    def answers(self) -> set[str]:
        return {block["tool_use_id"] for block in self.blocks if self.role == "user" and is_result(block)}


def recognises(records: list[Record]) -> bool:
    return any(record.get("type") in _MESSAGE_TYPES and record.get("message") is not None for record in records)


def read(records: list[Record], format_name: str | None) -> Log:
    live, warnings = live_entries(records)
    sent = [entry for at, entry in enumerate(live) if not (entry.header.is_compact_summary and at > 0)]
    models = (entry.message.model for entry in reversed(sent) if entry.message)
    model = next((model for model in models if model and model != "<synthetic>"), None)
    warnings += unknown_type_warnings(records, (*_MESSAGE_TYPES, "api-request-blob"))  # which repeats what was sent
    groups = _grouped(sent)
    usages = [_usage(group[0]) for group in groups]
    counts = (
        (at, usage.tokens(*USAGE_FIELDS), usage.tokens("cache_read_input_tokens")) for at, usage in enumerate(usages)
    )
    hour, minutes = (
        sum(usage.child("cache_creation").tokens(f"ephemeral_{life}_input_tokens") for usage in usages)
        for life in ("1h", "5m")
    )
    indexes = {entry: at for at, group in enumerate(groups) for entry in group}
    compactions = [
        Compaction(indexes[before] + 1, "".join(str(block.get("text", "")) for block in entry.blocks))
        for before, entry in pairwise(live)
        if entry.header.is_compact_summary and before in indexes
    ]
    return Log(
        SOURCE,
        "anthropic",
        [_joined(group) for group in groups],
        warnings,
        model,
        billed=usage_from(counts),
        compactions=compactions,
        has_hour_cache=hour > minutes,
        times=times_from(group[0].record.time("timestamp") for group in groups),
        records=records,
    )


def live_entries(records: list[Record]) -> tuple[list[Entry], list[str]]:
    """The records of the live branch that hold something for the model, and any warnings."""
    entries = _main_chain(records)
    leaf = max((entry.position for entry in entries if entry.message), default=-1)
    positions, warnings = live_branch(list(_links(entries)), leaf)
    live = _with_parallel_calls(entries, positions)
    return [entry for entry in live if entry.blocks and not entry.header.is_api_error_message], warnings


def _main_chain(records: list[Record]) -> list[Entry]:
    """The records that take part in the tree. A subagent's own file has nothing but its side chain."""
    headed = [(record, record.as_shape(_Header)) for record in records]
    in_tree = [(record, header) for record, header in headed if header.uuid or header.type in _MESSAGE_TYPES]
    main = [(record, header) for record, header in in_tree if not (header.is_sidechain or header.started_by_call)]
    entries: dict[str | int, Entry] = {}
    for record, header in main or in_tree:
        # A resumed session writes records again, perhaps under a new parent. The first copy has the original one.
        entry = Entry(len(entries), record, header, _message(record, header))
        entries.setdefault(header.uuid or entry.position, entry)
    return list(entries.values())


def _message(record: Record, header: _Header) -> _Message | None:
    attachment = record.child("attachment")
    if header.type in _MESSAGE_TYPES:
        message = record.child("message")
    elif attachment.get("type") == "queued_command":  # what the user typed while the agent was working
        message = Record({"role": "user", "content": attachment.get("prompt")}, record.line, attachment.path)
    else:
        return None
    message.as_message("anthropic")
    return message.as_shape(_Message)


def _links(entries: list[Entry]) -> Iterator[Link]:
    """A compaction starts a new tree, which is joined here to the one before it."""
    earlier: set[str | None] = set()
    for entry in entries:
        header, parent = entry.header, entry.header.parent_uuid
        if header.subtype == "compact_boundary":
            continued = header.logical_parent_uuid
            parent = continued if continued and continued in earlier else UNSET
        earlier.add(header.uuid)
        yield Link(header.uuid, parent, entry.record.line)


def _with_parallel_calls(entries: list[Entry], positions: list[int]) -> list[Entry]:
    """Each result hangs from its own call, so the branch passes through only one of a reply's results."""
    branch = [entries[position] for position in positions]
    on_branch = set(branch)
    answered = {call_id for entry in branch for call_id in entry.answers}
    children = defaultdict(list)
    for entry in entries:
        if entry not in on_branch and entry.header.parent_uuid:
            children[entry.header.parent_uuid].append(entry)

    def belongs(child: Entry, parent: Entry, reply_id: str | None) -> bool:
        if child.role == "assistant":
            return reply_id is not None and child.reply_id == reply_id
        if child.role == "user":
            return bool(
                child.answers - answered or (child.header.is_meta and parent.answers and parent not in on_branch)
            )
        return True

    found, reply_id = [], None
    for entry in branch:
        reply_id = entry.reply_id if entry.role == "assistant" else reply_id
        subtree = [entry]
        for parent in subtree:
            subtree += [
                child for child in children.pop(parent.header.uuid or "", []) if belongs(child, parent, reply_id)
            ]
        found += subtree
    return found


def _grouped(entries: list[Entry]) -> list[list[Entry]]:
    """One group for each reply, and one for all that follows it."""
    groups: list[list[Entry]] = []
    reply: list[Entry] = []
    for entry in entries:
        if entry.role == "assistant" and reply and entry.reply_id and entry.reply_id == reply[0].reply_id:
            reply.append(entry)
        elif entry.role == "assistant":
            reply = [entry]
            groups.append(reply)
        elif groups and groups[-1] is not reply:
            groups[-1].append(entry)
        else:
            groups.append([entry])
    return groups


def _joined(group: list[Entry]) -> Json:
    blocks = [block for entry in sorted(group, key=lambda entry: entry.position) for block in entry.blocks]
    return {"role": group[0].role, "content": sorted(blocks, key=lambda block: not is_result(block))}


def _usage(entry: Entry) -> Record:
    """That of the last pass, if a reply took several: the totals add them all up."""
    usage = entry.record.child("message").child("usage")
    if isinstance(passes := usage.get("iterations"), list) and passes:
        return Record(passes[-1], usage.line)
    return usage


def is_result(block: Json) -> bool:
    return block.get("type") == "tool_result"
