"""The message formats. Each reads, edits and checks one API's messages, and is listed in `FORMATS` by name."""

from turnfold_engine.formats.ai_sdk import AiSdk
from turnfold_engine.formats.anthropic import Anthropic
from turnfold_engine.formats.base import Format
from turnfold_engine.formats.gemini import Gemini
from turnfold_engine.formats.openai_chat import OpenAIChat
from turnfold_engine.formats.openai_responses import OpenAIResponses
from turnfold_engine.formats.opencode import OpenCode
from turnfold_engine.formats.pi import Pi
from turnfold_engine.formats.rules import Clue, Clues, Reading, Violation, check_distant, gather_clues
from turnfold_engine.formats.turns import Turns

__all__ = ["FORMATS", "Clue", "Clues", "Format", "Reading", "Violation", "check_distant", "gather_clues"]

FORMATS: dict[str, Format] = {
    codec.name: codec
    for codec in (Turns(), Anthropic(), OpenAIChat(), OpenAIResponses(), Gemini(), AiSdk(), Pi(), OpenCode())
}
