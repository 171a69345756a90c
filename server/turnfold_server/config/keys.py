"""The keys of the config file. They are the protocol's fields, so a new param is a new key."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, structs

from turnfold_protocol.base import Wire
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.lifecycle import InitializationOptions

Group = Literal["params", "options", "host_options"]


class HostOptions(Wire, kw_only=True, frozen=True):
    """What the gateway and the plugins act on themselves."""

    cache_minutes: Annotated[
        Annotated[float, Meta(gt=0, le=525_600)] | None,
        Meta(description="How long the provider's prompt cache lasts when idle. A longer pause may prune early."),
    ] = None
    kernel: Annotated[
        bool, Meta(description="In pi, Oh My Pi and OpenCode, let the model compress its own context.")
    ] = False


class Key(NamedTuple):
    name: str
    wire_name: str
    group: Group
    type: Any
    default: Any


# These describe one conversation, one request or the host's own abilities, so no user could set them once for all.
_NOT_PREFERENCES = {
    "model", "reasoning", "system", "tools", "prefix_key", "pins", "attachments", "base", "reserve_tokens",
    "overhead_tokens", "usage", "provider_reported_tokens", "reported_for", "overflow_error", "summary_concurrency",
    "summary_guidance", "summaries_allowed", "force", "cache_expired", "ephemeral", "fork_of", "return_snapshot",
    "work_done_token", "host", "host_name", "project", "host_timeout_ms", "recovery",
}  # fmt: skip
_GROUPS: dict[Group, type[Wire]] = {
    "params": ProcessParams,
    "host_options": HostOptions,
    "options": InitializationOptions,
}

KEYS = {
    field.name: Key(field.name, field.encode_name, group, field.type, field.default)
    for group, struct in _GROUPS.items()
    for field in structs.fields(struct)
    if not field.required and field.name not in _NOT_PREFERENCES
}
