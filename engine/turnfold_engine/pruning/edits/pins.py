"""Which parts a host's pins and protected tools name."""

from collections.abc import Collection, Sequence

from turnfold_engine.base.policy import Policy
from turnfold_engine.history.history import History
from turnfold_protocol.settings import Pin


def pinned_positions(history: History, policy: Policy) -> set[int]:
    pins = [*policy.pins, *(Pin(tool=name) for name in policy.protected_tools)]
    return {at for positions in positions_by_pin(history, pins) for at in positions}


def positions_by_pin(history: History, pins: Sequence[Pin]) -> list[list[int]]:
    """What each pin names. A call, its result and the result's attachments are pinned together."""
    by_id: dict[str | None, list[int]] = {pin.call_id: [] for pin in pins if pin.call_id is not None}
    by_name: dict[str | None, list[int]] = {pin.tool: [] for pin in pins if pin.tool is not None}
    for tool in (tool for turn in history.turns for tool in turn.tools) if by_id or by_name else ():
        if tool.call is not None:
            call = history.parts[tool.call]
            if call.call_id in by_id:
                by_id[call.call_id] += tool.positions
            if call.name in by_name:
                by_name[call.name] += tool.positions
    by_handle = _by_handle(history, {pin.handle for pin in pins if pin.handle})
    return [
        [
            *_of_message(history, pin.index),
            *by_id.get(pin.call_id, ()),
            *by_name.get(pin.tool, ()),
            *by_handle.get(pin.handle, ()),
        ]
        for pin in pins
    ]


def _of_message(history: History, index: int | None) -> range:
    if index is None or index >= len(history.messages):
        return range(0)
    return range(history.starts[index], history.starts[index + 1])


def _by_handle(history: History, handles: Collection[str]) -> dict[str | None, Sequence[int]]:
    """Equal parts share a handle. Only the first is pinned, which is enough and stays the same as the history grows."""
    found: dict[str | None, Sequence[int]] = {}
    waiting, first = set(handles), history.starts[history.first_seen]
    for at, part in enumerate(history.parts[first:] if waiting else (), first):
        if part.handle in waiting:
            tools = history.turns[history.turn_at(at)].tools
            found[part.handle] = next((tool.positions for tool in tools if at in tool.positions), [at])
            waiting.remove(part.handle)
            if not waiting:
                break
    return found
