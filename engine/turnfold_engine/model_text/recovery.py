"""Tells the model how to get back what was pruned, naming only the ways that it has.

Plans always say "recall" before a handle. For an agent with no such tool, the word is replaced when a view is rendered.
"""

import re

from turnfold_engine.model_text import wording
from turnfold_protocol.settings import Recovery

_RECALL = re.compile(r"\brecall (?=h\d{15}\b)")


def reworded(text: str, recovery: Recovery) -> str:
    return text if recovery.tool else _RECALL.sub("id ", text)


def way_back(transcript_path: str, recovery: Recovery) -> str:
    """The lines that a view has once. `recovery.command` must already end with the conversation's key."""
    lines = ""
    if transcript_path and recovery.files:
        lines += wording.citation(transcript_path)
        if not recovery.tool:
            lines += "\n[turnfold: to read the original behind an id (h and 15 digits), search that file for the id]"
    if recovery.command:
        lines += f"\n[turnfold: this shell command prints the original behind an id: {recovery.command} ID]"
    return lines
