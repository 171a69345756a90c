"""Keyword arguments. Each is the protocol's field of that name, unless a comment says what it is."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TypedDict

from turnfold.results import Progress
from turnfold.transports import Transport
from turnfold_protocol.compact import Refusal
from turnfold_protocol.kernel import HostState, KernelSettings
from turnfold_protocol.lifecycle import Retention
from turnfold_protocol.settings import Attachments, Convention, ModelRule, Pin, Preset, Reasoning, Recovery


class ClientOptions(TypedDict, total=False):
    state_dir: str | PathLike[str] | None
    store: str | None
    namespace: str | None
    tokenizer: str
    recovery: Recovery
    retention: Retention
    host_timeout_ms: int
    models: Sequence[ModelRule]
    in_process: bool  # runs the server in a thread of this process
    transport: Transport | None  # any other way to reach a server
    command: Sequence[str]  # starts the server; by default, the one installed with this package
    env: Mapping[str, str] | None  # added to the server's environment
    process_id: int | None  # the server exits when it dies; by default, this process
    max_restarts: int  # the most restarts allowed within three minutes
    timeout: float | None  # the seconds that a call waits for its answer
    frozen_after: float | None  # a server that neither answers nor works for this many seconds is replaced; default 3


class PolicyOptions(TypedDict, total=False):
    model: str | None
    reasoning: Reasoning | None
    system: object
    tools: object
    prefix_key: str | None
    conventions: dict[str, Convention] | None
    pins: Sequence[Pin | int | str] | None
    protected_tools: Sequence[str] | None
    attachments: Attachments | None
    bypass_summaries: bool | None


class LadderOptions(PolicyOptions, total=False):
    reserve_tokens: int
    overhead_tokens: int
    max_request_tokens: int | None
    preset: Preset
    trigger_ratio: float | None
    target_ratio: float | None
    recent_tool_tokens: int | None
    summary_concurrency: int | None
    summary_guidance: str
    summaries_allowed: bool
    stages: Sequence[str] | None
    fork_of: str | None
    host_name: str | None
    project: str | None
    recovery: Recovery | None
    return_snapshot: bool
    append_only: bool  # the host has changed no message since the last call, so the client compares none


class _KernelOptions(TypedDict, total=False):
    kernel: KernelSettings
    backstop: bool


class SessionOptions(LadderOptions, _KernelOptions, total=False):
    """Defaults for each call of a session."""


class ProcessOptions(LadderOptions, total=False):
    context_limit: int
    usage: object
    provider_reported_tokens: int
    reported_for: str | None
    overflow_error: Refusal | None
    force: bool
    cache_expired: bool
    ephemeral: bool
    on_progress: Callable[[Progress], object] | None  # receives the progress of the summaries


class TurnOptions(ProcessOptions, _KernelOptions, total=False):
    state: HostState | None


class ReplayOptions(PolicyOptions, total=False):
    snapshot: str | None
    allow_regrown: bool


class TextOptions(TypedDict, total=False):
    state: HostState | None
    texts: dict[str, str] | None


class ToolOptions(TextOptions, total=False):
    tool_call_id: str | None
    revision: str | None


def check_names(options: Mapping[str, object], known: type) -> None:
    """`**options` takes any name, and a misspelt one must not pass in silence."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument {min(unknown)!r}")
