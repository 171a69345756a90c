"""Warns of pins and protected tools that name nothing, since the host believes that they keep something."""

from difflib import get_close_matches
from typing import Any

from turnfold_engine.base.parts import Kind
from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History
from turnfold_engine.pruning.edits.pins import positions_by_pin
from turnfold_protocol.base import Notice
from turnfold_protocol.decoding import shorten
from turnfold_protocol.settings import Pin

_MOST_WARNINGS = 10
_TOOL_GROUPS = ("function", "toolSpec", "tools", "functionDeclarations", "function_declarations")


def unmatched_warnings(history: History, policy: Policy, tools: Any) -> list[Notice]:
    """A tool that the request's `tools` define is no mistake, though the model has yet to call it."""
    pins = {f"pins[{at}]": pin for at, pin in enumerate(policy.pins)}
    pins |= {f"protectedTools[{at}]": Pin(tool=name) for at, name in enumerate(policy.protected_tools)}
    found = positions_by_pin(history, list(pins.values()))
    if all(found):
        return []
    defined = _tool_names(tools)
    unmatched = [path for path, named in zip(pins, found, strict=True) if not named and pins[path].tool not in defined]
    return [
        Notice(code="pin-unmatched", message=f"`{path}` keeps nothing: {_problem(pins[path], history, defined)}.")
        for path in unmatched[:_MOST_WARNINGS]
    ]


def _problem(pin: Pin, history: History, defined: set[str]) -> str:
    if pin.handle is not None:
        return f"no part of the history has the handle {shorten(pin.handle)!r}. A note's own handle cannot be pinned"
    if pin.index is not None:
        return f"there is no message {pin.index}, counting from 0, in a history of {len(history.messages)}"
    if pin.tool is None:
        return f"no call has the id {shorten(pin.call_id or '')!r}"
    problem = f"no call has the {'name' if pin.call_id is None else 'name or id'} {shorten(pin.tool)!r}"
    names = {name.lower(): name for name in sorted(defined | {x.name for x in history.parts if x.kind is Kind.CALL})}
    for closest in get_close_matches(shorten(pin.tool).lower(), names, n=1):
        problem += f"; the closest tool is {shorten(names[closest])!r}"
    return problem


def _tool_names(tools: Any) -> set[str]:
    """The names in a provider's list of definitions, or the keys of a map of them, as the AI SDK has."""
    if isinstance(tools, list):
        return {name for entry in tools for name in _tool_names(entry)}
    if not isinstance(tools, dict):
        return set()
    own = {tools["name"]} if isinstance(tools.get("name"), str) else set()
    inner = _tool_names([tools[group] for group in _TOOL_GROUPS if group in tools])
    return own | inner or set(tools)
