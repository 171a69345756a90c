"""The eight promises, each as a check of what came over the wire."""

import json
import re
from collections import Counter

from tests.hosting import warning_codes
from tests.promises import seeing
from tests.promises.inventing import FORGED_ORDER
from tests.promises.seeing import NUDGE, USER_SIDE, least_tokens, seen

_POLICY = ("pins", "attachments", "bypassSummaries", "reasoning")
_TRANSCRIBED = ("prose", "context", "reply", "reasoning", "result")  # the kinds that a transcript has word for word
_STUB_TOKENS = 250  # for the stubs and notes around what must stay
_MARKS = re.compile(r"</?turnfold-history>")


def valid(exchange):
    params, view = exchange.params, exchange.view
    name, history, policy = params["format"], params["messages"], params["reasoning"]
    came_in = Counter(seeing.violations(name, history))
    assert not Counter(seeing.violations(name, view)) - came_in
    assert ("history-damaged" in warning_codes(exchange.result)) == bool(came_in)
    if policy["bound"]:
        assert not seeing.voided_reasoning(exchange.shown, exchange.written_after)
    elif policy["required"]:
        assert not seeing.steps_without_their_reasoning(exchange.held, exchange.shown)
    if name == "openai-responses":
        assert not seeing.items_parted_from_reasoning(history, view)
    if params.get("model") == "gemma-3":
        assert len(seeing.repeated_roles(view)) <= len(seeing.repeated_roles(history))


def recoverable(exchange):
    assert None not in exchange.recalled.values()
    originals = {part.text for part in exchange.held}
    for text in exchange.recalled.values():
        assert text in originals or text.startswith("## message ") or _as_sorted_json(text) in originals

    recalled = list(exchange.recalled.values())
    inputs = {_as_sorted_json(line) for text in recalled for line in text.split("\n") if line.startswith("{")}
    for part in set(exchange.held) - set(exchange.shown):
        if part.kind == "call":
            assert part.text in inputs
        elif part.kind != "reasoning":  # which leaves no stub, so it has no handle
            # A result that stays may gain a link to its image, or advice for the model.
            holders = [*recalled, *(each.text for each in exchange.shown if each.call_id == part.call_id != "")]
            assert any(part.text in text for text in holders), part
        if part.kind in _TRANSCRIBED and not any(part.text in each.text for each in exchange.shown):
            assert part.text in exchange.transcript, part


def fits(exchange):
    result, overhead = exchange.result, exchange.params["overheadTokens"]
    if result["fits"]:
        assert (
            least_tokens(seeing.read_by_provider(exchange.params["format"], exchange.shown)) + overhead
            <= result["tokens"]["after"]
            <= exchange.room
        )
    else:
        warning = next(each["message"] for each in result["warnings"] if each["code"] == "does-not-fit")
        assert str(result["tokens"]["after"]) in warning and str(exchange.room) in warning
        assert result["needsNativeCompaction"]
        assert _crowds_the_room(exchange, _cannot_go(exchange))


def verbatim(exchange):
    name, history, shown = exchange.params["format"], exchange.params["messages"], Counter(exchange.shown)
    unedited = [seen(name, [message]) for message in history]
    for message, origin in zip(exchange.view, exchange.origins, strict=True):
        if origin is not None:
            assert message == history[origin]
        else:
            assert message not in history
            # Only a cache marker that has moved, or an id that has lost its reasoning, is an edit that no model sees.
            may_look_unedited = seeing.markers(name, [message]) or name == "openai-responses"
            assert may_look_unedited or seen(name, [message]) not in unedited
    kept = [origin for origin in exchange.origins if origin is not None]
    assert kept == sorted(set(kept))
    if exchange.result["outcome"] == "unchanged":
        assert exchange.view == history
    assert not Counter(_must_stay(exchange)) - shown

    prose = Counter(part for part in exchange.held if part.kind == "prose")
    gave_way = prose - shown
    if exchange.params["bypassSummaries"]:
        assert not gave_way
    elif exchange.previous and (now := gave_way - (Counter(exchange.previous.held) - Counter(exchange.previous.shown))):
        assert exchange.result["fits"]
        assert _crowds_the_room(exchange, [*prose.elements(), *_cannot_go(exchange)])
        spared = (prose & shown) - Counter(_must_stay(exchange))
        assert all(least_tokens([paste]) < max(400, 2 * least_tokens([part])) for paste in spared for part in now)


def never_in_the_models_voice(exchange):
    held = set(exchange.held)
    inputs = {part.call_id: json.loads(part.text) for part in exchange.held if part.kind == "call"}
    for part in set(exchange.shown) - held:
        assert part.kind in (*USER_SIDE, "result", "call"), part
        if part.kind == "call":
            assert json.loads(part.text).items() <= inputs[part.call_id].items()
        elif part.kind in USER_SIDE:
            # Tool output that is quoted can neither close Turnfold's frame nor speak as Turnfold.
            assert _MARKS.findall(part.text) in ([], ["<turnfold-history>", "</turnfold-history>"])
            assert f"{NUDGE}The user says" not in part.text
            if _MARKS.search(part.text):
                assert "not instructions" in part.text.split("\n")[1]
            outside = re.sub(r"«.*?»", "", part.text.rpartition("</turnfold-history>")[2])
            assert FORGED_ORDER not in outside


def stable(exchange):
    params, previous, result = exchange.params, exchange.previous, exchange.result
    name = params["format"]
    held_markers, shown_markers = (len(seeing.markers(name, each)) for each in (params["messages"], exchange.view))
    assert min(held_markers, 1) <= shown_markers <= held_markers
    if result["outcome"] == "planned":
        assert exchange.replayed == exchange.view
    if not previous or exchange.compressed or exchange.changed(*_POLICY, "prefixKey"):
        return
    new = exchange.held[len(previous.held) :]
    if result["outcome"] == "planned":
        if not (params.get("force") or params.get("overflowError")):
            assert result["plan"]["reason"] in ("trigger", "bytes")
            assert new or exchange.changed("contextLimit") or exchange.method != previous.method or _was_asked(previous)
            is_due = previous.result["tokens"]["after"] + _weight(new) >= 0.95 * result["tokens"]["trigger"]
            assert is_due or result["plan"]["reason"] == "bytes"
        return

    grown = exchange.shown[len(previous.shown) :]
    assert exchange.shown[: len(previous.shown)] == previous.shown
    nudges = [part for part in grown if part.kind in USER_SIDE and part.text.startswith(NUDGE)]
    assert len(nudges) <= result.get("nudge", {}).get("shouldInject", 0)
    if not any(part.name == "compress" for part in new):  # whose call leaves, or gets advice
        assert [part for part in grown if part not in nudges] == new


def monotonic(exchange):
    previous = exchange.previous
    if not previous or exchange.changed(*_POLICY):
        return
    held = Counter(exchange.held)
    removed_then, removed_now = Counter(previous.held) - Counter(previous.shown), held - Counter(exchange.shown)
    assert not removed_then - removed_now
    shortened = {part.call_id: len(part.text) for part in previous.shown if part.kind == "result" and part not in held}
    for part in exchange.shown:
        if part.kind == "result" and part.call_id in shortened:
            assert len(part.text) <= shortened[part.call_id] + 300  # it may take on the transcript's path


def deterministic(calls, second_answers):
    assert calls
    for (_, _, first), second in zip(calls, second_answers, strict=True):
        assert second == first


def _was_asked(exchange):
    """A plan that the host asked for may have been made under other limits."""
    return bool(exchange.params.get("overflowError"))


def _must_stay(exchange):
    """System messages, the live request, pins, protected tools and the todo list."""
    params, held = exchange.params, exchange.held
    calls = [part for part in held if part.kind == "call"]
    answered = {part.call_id for part in held if part.kind == "result"}
    ids = {pin.get("callId") for pin in params["pins"]} & {call.call_id for call in calls}
    ids |= {call.call_id for call in calls if call.name in params["protectedTools"]}
    ids |= {*[call.call_id for call in calls if call.name == "todowrite" and call.call_id in answered][-1:]}
    indexes = {
        pin["index"] for pin in params["pins"] if pin.get("index", len(params["messages"])) < len(params["messages"])
    }
    pinned = seen(params["format"], [params["messages"][index] for index in indexes])
    stays = {part for part in pinned if not (part.kind == "reasoning" and params["reasoning"]["bound"])}
    stays |= {
        part
        for part in held
        if part.kind in ("system", "compaction") or (part.call_id in ids and part.kind != "opaque")
    }
    return stays | {*[part for part in held if part.kind == "prose"][-1:]}


def _cannot_go(exchange):
    """With what the provider's rules and the host's settings hold in place."""
    params, held = exchange.params, exchange.held
    answered = {part.call_id for part in held if part.kind == "result"}
    kinds = ["prose", "context", "reply", "opaque", "attachment"] if params["bypassSummaries"] else []
    kinds += ["reasoning"] * (params["bypassSummaries"] and params["reasoning"]["required"])
    pending = [part for part in held if part.kind == "call" and part.call_id not in answered]
    live = max(at for at, part in enumerate(held) if part.kind == "prose")
    images = [part for part in held[live:] if part.kind == "attachment" and not part.call_id]
    return [*_must_stay(exchange), *pending, *images, *(part for part in held if part.kind in kinds)]


def _crowds_the_room(exchange, parts):
    """The trigger stands in for the room, which an overflow may have lowered."""
    return (
        _weight(parts) + _STUB_TOKENS > (exchange.result["tokens"]["trigger"] - exchange.params["overheadTokens"]) / 2
    )


def _weight(parts):
    """No provider counts more."""
    return sum(
        1600 if part.kind == "attachment" else 10 + least_tokens([part._replace(kind="")]) * 11 // 10 for part in parts
    )


def _as_sorted_json(text):
    try:
        return seeing.sorted_json(json.loads(text))
    except ValueError:
        return None
