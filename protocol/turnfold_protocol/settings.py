"""What a host can say about how its conversation is pruned."""

from typing import Annotated, Literal

from msgspec import Meta

from turnfold_protocol.base import Count, Positive, Wire

Preset = Literal["auto", "light", "moderate", "max"]
ToolKind = Literal[
    "read", "edit", "run", "skill", "todo", "task-create", "task-update", "other",
    "search", "ask", "tell", "plan", "agent", "poll", "script", "instruction", "notice",
]  # fmt: skip
ImageRule = Literal[
    "claude", "claude-4.7", "gpt-4o", "gpt-5", "gpt-5.2", "gpt-5.5", "gpt-5.6", "gemini-2.5", "gemini-3"
]


class Reasoning(Wire, kw_only=True, frozen=True):
    """How the provider treats reasoning that is sent back. An absent field follows the model."""

    bound: Annotated[bool | None, Meta(description="A signature covers all that precedes it.")] = None
    required: Annotated[bool | None, Meta(description="A step that stays must keep its reasoning.")] = None


class ModelRule(Wire, kw_only=True, frozen=True):
    """Facts about a family of models. For each fact, the first matching rule that states it wins."""

    pattern: Annotated[str, Meta(description="A regular expression, searched for in `model`, ignoring case.")]
    bound: bool | None = None
    required: bool | None = None
    alternate: Annotated[bool | None, Meta(description="It has no effect: every view keeps the order of roles.")] = None
    images: ImageRule | None = None


class Convention(Wire, kw_only=True, frozen=True):
    """What one of the host's tools does. For an `instruction` or a `notice`, the key is how that text begins."""

    kind: ToolKind = "other"
    target: Annotated[str | None, Meta(description="The argument that names what it works on.")] = None
    offset: Annotated[str, Meta(description="For a read, the argument with its first line.")] = "offset"
    limit: Annotated[str, Meta(description="For a read, the argument with its number of lines.")] = "limit"
    note: Annotated[bool, Meta(description="Each call is recorded as an act, whatever its kind.")] = False


class Pin(Wire, kw_only=True, frozen=True):
    """Content that must stay word for word. Give one of the four."""

    index: Annotated[Count | None, Meta(description="A message's index in the history.")] = None
    call_id: str | None = None
    tool: str | None = None
    handle: Annotated[
        str | None, Meta(description="As a stub or a search gives it. A note's own cannot be pinned.")
    ] = None


class Attachments(Wire, kw_only=True, frozen=True):
    """Has plans replace older images and files with links."""

    key: Annotated[str, Meta(description="Change it with the model or with retention rules, to plan again.")]
    keep_recent_images: Count = 2
    max_bytes: Annotated[Positive | None, Meta(description="A budget for the size of the view's JSON.")] = None


class Recovery(Wire, kw_only=True, frozen=True):
    """The ways in which the agent can get back what was pruned. A view names only these."""

    tool: Annotated[bool, Meta(description="It has the `recall` tool.")] = True
    command: Annotated[
        str | None,
        Meta(description="It can run this shell command, such as `turnfold recall`, with a key and a handle after it."),
    ] = None
    files: Annotated[bool, Meta(description="It can read the files in `stateDir`.")] = True
