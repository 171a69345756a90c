"""Turns a script into native messages."""

from collections.abc import Iterable, Iterator

from samples.script import Entry, Prompt, Step, System
from samples.writers.ai_sdk import AiSdk
from samples.writers.anthropic import Anthropic
from samples.writers.base import Json, Place, Writer, rough_tokens
from samples.writers.gemini import Gemini
from samples.writers.openai_chat import OpenAiChat
from samples.writers.openai_responses import OpenAiResponses
from samples.writers.opencode import OpenCode
from samples.writers.pi import Pi
from samples.writers.turns import Turns

_WRITERS: dict[str, Writer] = {
    "turns": Turns(),
    "anthropic": Anthropic(),
    "openai-chat": OpenAiChat(),
    "openai-responses": OpenAiResponses(),
    "gemini": Gemini(),
    "ai-sdk": AiSdk(),
    "pi": Pi(),
    "opencode": OpenCode(),
}
FORMAT_NAMES = tuple(_WRITERS)


def write(format_name: str, script: Iterable[Entry]) -> list[Json]:
    """The whole history. Each call's input is the script's own object, not a copy."""
    return [message for _, messages in _written(format_name, script) for message in messages]


def requests(format_name: str, script: Iterable[Entry]) -> Iterator[list[Json]]:
    """The history each time that the model is about to be called: a new list, of the same message objects."""
    history: list[Json] = []
    for entry, messages in _written(format_name, script):
        history += messages
        if isinstance(entry, Prompt) or (isinstance(entry, Step) and entry.calls):
            yield list(history)


def _written(format_name: str, script: Iterable[Entry]) -> Iterator[tuple[Entry, list[Json]]]:
    writer = _WRITERS[format_name]
    tokens, prompt_position, leading = 0, 0, True
    for position, entry in enumerate(script):
        place = Place(position, prompt_position, tokens)
        tokens += rough_tokens(entry)
        leading = leading and isinstance(entry, System)
        match entry:
            case System() if writer.lists_system_prompt or not leading:
                yield entry, [writer.system(entry, place)]
            case Prompt():
                prompt_position = position
                yield entry, [writer.prompt(entry, place)]
            case Step():
                yield entry, writer.step(entry, place)
