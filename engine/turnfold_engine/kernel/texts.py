"""Every word that the kernel says to the model. Written for a weak one: short, concrete, no false hope."""

from collections.abc import Mapping
from string import Template

from turnfold_protocol.errors import invalid_params

DEFAULTS = {
    "system.compress": (
        "Your context has a size limit. When a [turnfold] notice lists ranges, call `compress` once with those ranges "
        "and your summary of each, then go on with the task. Without a notice, do not call it."
    ),
    "system.recall": (
        "Older parts of this conversation may be shortened. Nothing is lost: `recall` gives the original behind a "
        "handle (h and 15 digits), and `search_context` finds a handle. Text marked turnfold is not from the user."
    ),
    "tool.compress": (
        "Replace finished parts of the conversation with your summary of them. Use only ranges that a [turnfold] "
        "notice or context_status listed. The user's messages are kept for you."
    ),
    "tool.compress.summary": "What you will still need: decisions, exact paths and names, errors, what is left to do.",
    "tool.recall": "Get back the exact text of something that was pruned or compressed.",
    "tool.search_context": "Search what was pruned or compressed. Gives handles for recall.",
    "tool.context_status": "Show how full the context is and which ranges can be compressed.",
    "nudge.ranges": (
        "[turnfold] Context is $usage full. Call compress now for the work below, then go on with the task.\n"
        "$ranges\n"
        "In each summary, write what you will still need: decisions, exact paths, errors, what is left to do.\n"
        "Arguments: $example"
    ),
    "nudge.blocks": (
        "[turnfold] Context is $usage full. Call compress now to merge your summaries below into a shorter one, "
        "then go on with the task.\n$ranges\nArguments: $example"
    ),
    "nudge.repeat": "[turnfold] Context is $usage full. Call compress for $refs, then go on with the task.",
    "nudge.full": "[turnfold] Context is $usage full. Keep outputs small and go on with the task.",
    "done": "Compressed into $blocks. Go on with the task.",
    "refused": "Error: nothing was compressed.",
    "refused.partly": "These ranges were left as they are:",
    "refused.retry": "Ranges that work now: $refs.",
    "refused.final": "No range can be compressed now. Do not call compress again. Go on with the task.",
    "stop": "STOP calling compress: it keeps failing. Go on with the user's task.",
    "stop.short": "STOP. Do not call compress. Go on with the user's task.",
    "error.unreadable": "The arguments could not be read: $cause. Their form is $example",
    "error.unknown-ref": "$ref does not exist.",
    "error.already-covered": "$ref is already compressed.",
    "error.protected": "$range is protected: recent messages, the user's words and the todo list always stay.",
    "error.range-too-small": "$range is too small to compress: $size characters, and the least is $limit.",
    "error.summary-too-short": "Your summary of $range is too short: $size characters. Write at least $limit.",
    "error.summary-too-long": "Your summary of $range is too long: $size characters. Write at most $limit.",
    "error.no-saving": "Your summary of $range is not shorter than the range. Write a much shorter one.",
    "error.unknown-tool": "Error: there is no tool named $name. There are: $names.",
    "error.missing-argument": "Error: give the argument `$name`.",
    "recall.miss": "Error: nothing is stored under $handle. Do not try it again; search_context finds handles.",
    "recall.more": "\n[turnfold] There is more. To read on, call recall with offset $offset.",
    "recall.file": "Error: $handle is an image or a file, and recall shows only text. Do not try it again.",
    "recall.end": "[turnfold] There is no more text.",
    "search.hits": "$hits\nTo read on, call recall with a handle and its offset.",
    "search.none": "Nothing that was pruned matches. Do not repeat this search.",
    "status": "Context is $usage full: $tokens of $room tokens.",
    "status.ranges": "Ranges that can be compressed:\n$ranges",
    "status.none": "Nothing can be compressed now.",
}
EXAMPLE = '{"ranges": [{"startRef": "$start", "endRef": "$end", "summary": "<a few sentences>"}]}'
_STOP_AT = 3


class Texts:
    def __init__(self, replacements: Mapping[str, str] | None, field: str = "texts") -> None:
        for name, text in (replacements or {}).items():
            if name not in DEFAULTS:
                raise invalid_params(field, f"Unknown text {name[:40]!r}; expected one of {', '.join(DEFAULTS)}")
            if not text.strip():
                raise invalid_params(f"{field}.{name}", "Expected some text, since providers refuse a blank one")
        self._texts = DEFAULTS | dict(replacements or {})

    def __call__(self, text_name: str, /, **values: object) -> str:
        return Template(self._texts[text_name]).safe_substitute(values)

    def feedback(self, detail: str, rejects: int) -> str:
        """Weak models take an unchanging error for an order to retry, and its detail feeds the loop."""
        if rejects < _STOP_AT:
            return detail
        return f"{detail}\n{self('stop')}" if rejects == _STOP_AT else self("stop.short")


def example(start: str = "m2", end: str = "m9") -> str:
    return Template(EXAMPLE).substitute(start=start, end=end)
