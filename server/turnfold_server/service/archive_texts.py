"""Words an archived text or a hit, for the `recall` and `search_context` tools and for `turnfold search`."""

import json
import re
from collections.abc import Mapping

from turnfold_engine.base.credentials import mask
from turnfold_engine.serving import plain_name, quoted, unwrapped
from turnfold_protocol.archive import Hit, HitCall

_SNIPPET_CHARS = 1700
_TARGET_CHARS = _RESULT_CHARS = 120
_JSON = re.compile(r'\s*(?:\[\s*)*(?:\{\s*)?"')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_LINE_BREAK = re.compile(r"\n[ \t]*")


def readable(text: str) -> str:
    """An original without MCP's wrappers and JSON's escapes.

    Indented JSON may be a file that the model means to edit, so it keeps its escapes unless they hide lines.
    """
    text = unwrapped(text)
    if "\\" not in text or not _JSON.match(text) or ("\n " in text and "\\n" not in text):
        return text
    return _STRING.sub(_unescaped, text)


def _unescaped(string: re.Match[str]) -> str:
    try:
        inside = json.loads(string[0]).encode().decode() if "\\" in string[0] else None
    except ValueError:  # It was cut short, or has half a surrogate pair.
        return string[0]
    return string[0] if inside is None else f'"{readable(inside)}"'


def hit_line(hit: Hit, results: Mapping[str, str]) -> str:
    """`results` has texts by handle, so that a call is shown with the start of what it returned."""
    snippet = quoted(_LINE_BREAK.sub("\n", hit.snippet.strip()), _SNIPPET_CHARS)
    source = f", {source_of(hit)}" if hit.calls or hit.speaker else ""
    answered = [call for call in hit.calls if call.result and call.result != hit.handle]
    returned = (
        f"; {plain_name(call.tool)} returned {call.result} {quoted(results[call.result or ''], _RESULT_CHARS)}"
        for call in answered
    )
    return f"{hit.handle} (at offset {hit.offset}){source}: {snippet}{''.join(dict.fromkeys(returned))}"


def source_of(hit: Hit) -> str:
    if not hit.calls:
        return f"from the {hit.speaker}" if hit.speaker else ""
    calls = ", ".join(dict.fromkeys(_call(call, hit) for call in hit.calls))
    count = len(hit.calls) + hit.more_calls
    side = "result" if hit.calls[0].result == hit.handle else "input"
    return f"{side} of {calls}" if count == 1 else f"{side} of {count} calls, such as {calls}"


def _call(call: HitCall, hit: Hit) -> str:
    target = "" if call.target in hit.snippet else f" {quoted(mask(call.target), _TARGET_CHARS)}"
    return (plain_name(call.tool) or "a tool") + target
