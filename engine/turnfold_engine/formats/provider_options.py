"""What the AI SDK's providers note on a part. It is `providerOptions` in the SDK, and `metadata` in OpenCode."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from turnfold_engine.base.parts import Json, Kind, Part
from turnfold_engine.formats.opaque import ciphertext_in, reclassed, signature_length
from turnfold_engine.formats.paths import at, delete_path, get_path
from turnfold_engine.formats.references import citations_of
from turnfold_engine.formats.values import has_gemini_signature, made_by_code

_BINDINGS = ("itemId", "reasoning_details")


def with_options(message: Json, parts: list[Part], field: str) -> list[Part]:
    """The parts of a model's message, with what each one's `field` says of it."""
    noted, reasoning_items = [], set()
    for part in reversed(parts):
        options = get_path(at(message, part.path), field)
        if isinstance(options, dict):
            part = _with_options(part, options)
            # OpenAI's reasoning item has a part for each paragraph of its summary, and each may repeat its ciphertext.
            if part.kind is Kind.REASONING and isinstance(item_id := option(options, "itemId"), str):
                part = replace(part, ciphertext=0) if item_id in reasoning_items else part
                reasoning_items.add(item_id)
        noted.append(part)
    return noted[::-1]


def _with_options(part: Part, options: Json) -> Part:
    signature = signature_length(option(options, "thoughtSignature"))
    match part.kind:
        case Kind.REASONING:
            is_signature = has_gemini_signature(option(options, "reasoning_details"))
            return replace(part, ciphertext=ciphertext_in(options), fixed=is_signature)
        case Kind.REPLY if part.text and option(options, "type") == "compaction":
            return reclassed(part, kind=Kind.COMPACTION, hides_past=True)
        case Kind.REPLY:
            return replace(part, citations=citations_of(options.get("anthropic")), ciphertext=signature)
        case Kind.CALL:
            caller = option(options, "caller")
            call = replace(part, ciphertext=signature, pending=bool(option(options, "async")))
            return made_by_code(call, get_path(caller, "toolId") or get_path(caller, "callerId"))
    return part


def option(options: Any, name: str) -> Any:
    """An option under any provider's name, since a host may name its providers as it likes."""
    providers = options.values() if isinstance(options, dict) else ()
    return next((value for provider in providers if (value := get_path(provider, name)) is not None), None)


def unbind_options(nodes: Iterable[Json], field: str) -> bool:
    """Deletes any provider's item ids and OpenRouter's copies of the reasoning, and says whether there were any."""
    options = [node[field] for node in nodes if isinstance(node.get(field), dict)]
    deleted = [delete_path(provider, name) for each in options for provider in each.values() for name in _BINDINGS]
    return any(deleted)
