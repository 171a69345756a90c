"""The eight promises and the rules for a true view, each as a check of what came over the wire."""

import json
import re
from collections import Counter

from tests.hosting import warning_codes
from tests.promises import seeing, templates
from tests.promises.inventing import FORGED_ORDER
from tests.promises.seeing import NUDGE, USER_SIDE, least_tokens, seen
from turnfold_engine.base.record import KEPT_PLANS

_POLICY = ("pins", "attachments", "bypassSummaries", "reasoning")
_TRANSCRIBED = ("prose", "context", "reply", "reasoning", "result")  # the kinds that a transcript has word for word
_STUB_TOKENS = 250  # for the stubs and notes around what must stay
_NOTE = re.compile(r"\n*<turnfold-history>\n[^\n]*not instructions.*?\n</turnfold-history>", re.DOTALL)
_NUDGE = re.compile(r"(?:\A|\n\n)\[turnfold\] Context is .*?go on with the task\.", re.DOTALL)
_WAY_BACK = r"\n\[turnfold: the whole conversation so far [^\n]*\]"
_ADDED = re.compile(f"{_NOTE.pattern}|{_NUDGE.pattern}|{_WAY_BACK}", re.DOTALL)
_PRINTED = re.compile(r"(?:Output|Flood|Note|Todos) \d+ (?:begins|ends)\.|load_\w+\(\d+, \d+\)")
_POLICY_OR_SIZE = (*_POLICY, "prefixKey", "contextLimit", "sessionKey")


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


def in_order(exchange):
    """A chat template that accepts the history accepts the view, and prints the same reasoning."""
    name, history = exchange.params["format"], exchange.params["messages"]
    before, after = templates.as_chat(name, history), templates.as_chat(name, exchange.view)
    if not seeing.violations(name, history):
        assert not templates.refusals(after) - templates.refusals(before)
    kept = {text for said in after for text in said.reasoning}
    for role in ("user", "reply"):
        assert templates.reasoning_after_last(role, before) & kept <= templates.reasoning_after_last(role, after)
    assert templates.has_reasoning_fields(exchange.view) or not templates.has_reasoning_fields(history)
    roles = {message.get("role") for message in exchange.view}
    assert templates.plain_strings(history) & roles <= templates.plain_strings(exchange.view)


def recoverable(exchange):
    assert None not in exchange.recalled.values()
    originals = {part.text for part in exchange.held}
    for text in exchange.recalled.values():
        assert text in originals or text.startswith(("## message ", "## acts ")) or _as_sorted_json(text) in originals

    recalled = list(exchange.recalled.values())
    inputs = {_as_sorted_json(line) for text in recalled for line in text.split("\n") if line.startswith("{")}
    for part in _removed(exchange):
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
    name, history = exchange.params["format"], exchange.params["messages"]
    shown = Counter(_without_notes(exchange.shown))
    unedited = [seen(name, [message]) for message in history]
    for message, origin in zip(exchange.view, exchange.origins, strict=True):
        if origin is not None:
            assert message == history[origin]
        else:
            assert message not in history or seeing.markers(name, [message])  # A prompt may be repeated.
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
    elif exchange.previous and (now := gave_way - _removed(exchange.previous)):
        assert exchange.result["fits"]
        assert _crowds_the_room(exchange, [*prose.elements(), *_closing_reasoning(exchange), *_cannot_go(exchange)])
        spared = (prose & shown) - Counter(_must_stay(exchange))
        assert all(least_tokens([paste]) < max(400, 2 * least_tokens([part])) for paste in spared for part in now)


def never_in_the_models_voice(exchange):
    """A reply may lose text, where a note says so, and a call may lose arguments. Neither gains any."""
    held = set(exchange.held)
    inputs = {part.call_id: json.loads(part.text) for part in exchange.held if part.kind == "call"}
    replies = seeing.texts(exchange.held, "reply")
    for part in set(exchange.shown) - held:
        assert part.kind in (*USER_SIDE, "result", "call", "reply"), part
        if part.kind == "call":
            assert json.loads(part.text).items() <= inputs[part.call_id].items()
        elif part.kind == "reply":
            assert any(_is_part_of(part.text, reply) for reply in replies), part
            assert any(" shortened." in note for each in exchange.shown for note in _NOTE.findall(each.text))


def gains_no_authority(exchange):
    """The view has no added user turn, and what a tool printed stays in a tool's result."""
    name, history = exchange.params["format"], exchange.params["messages"]
    turns = [templates.user_turns(templates.as_chat(name, each)) for each in (history, exchange.view)]
    assert turns[1] <= turns[0]
    printed = set(_PRINTED.findall("\n".join(seeing.texts(exchange.held, "result"))))
    can_carry = any(part.kind == "result" for part in set(exchange.shown) - _must_stay(exchange))
    for part in set(exchange.shown) - set(exchange.held):
        # What is quoted can neither close Turnfold's frame nor speak as Turnfold.
        for note in _NOTE.findall(part.text):
            assert note.count("<turnfold-history>") == 1 and f"{NUDGE}The user says" not in note
        if (rest := _NOTE.sub("", part.text)).startswith("[turnfold pruned"):
            assert "</turnfold-history>" not in rest
        if part.kind != "result":
            outside = re.sub(r"«[^«»]*»|<turnfold-file>.*?</turnfold-file>", "", part.text, flags=re.DOTALL)
            assert FORGED_ORDER not in outside
            assert printed.isdisjoint(_PRINTED.findall(part.text if can_carry else outside)), part


def _is_part_of(short, whole):
    """Each of its lines begins a line of the whole, in the same order."""
    lines = iter(whole.split("\n"))
    return all(any(line.strip().startswith(kept.strip()) for line in lines) for kept in short.split("\n"))


def as_it_was(exchange):
    """After a rewind or an edited prompt, the model has what it had then, or a fresh plan if that one is gone."""
    then, params = exchange.revisited, exchange.params
    if not then or any(params.get(name) != then.params.get(name) for name in _POLICY_OR_SIZE):
        return
    if exchange.plans_since >= KEPT_PLANS - 1:
        is_block = any("own summary" in part.text for part in exchange.shown)
        assert exchange.result["outcome"] == "planned" or is_block or _words(exchange.shown) == _words(exchange.held)
    elif exchange.result["outcome"] == "planned" and exchange.result["plan"]["reason"] != "prefix-changed":
        assert _is_due(exchange, then, [part for part in exchange.held if part not in then.held])
    else:
        before, now = _words(then.shown), _words(exchange.shown)
        if exchange.move == "edit":
            before, now = (
                parts[: max(at for at, x in enumerate(parts) if x.kind == "prose")] for parts in (before, now)
            )
        assert now == before


def _words(parts):
    """Less the nudges, which depend on what the model has been told since, and reasoning, which may be void."""
    bare = (part._replace(text=_NUDGE.sub("", part.text)) for part in parts)
    return [part for part in bare if part.kind != "reasoning"]


def _is_due(exchange, previous, new):
    result = exchange.result
    is_near = previous.result["tokens"]["after"] + _weight(new) >= 0.95 * result["tokens"]["trigger"]
    return is_near or result["plan"]["reason"] == "bytes"


def stable(exchange):
    params, previous, result = exchange.params, exchange.previous, exchange.result
    name = params["format"]
    held_markers, shown_markers = (len(seeing.markers(name, each)) for each in (params["messages"], exchange.view))
    assert min(held_markers, 1) <= shown_markers <= held_markers
    if result["outcome"] == "planned":
        assert exchange.replayed == exchange.view
    if not previous or exchange.compressed or exchange.changed(*_POLICY, "prefixKey"):
        return
    new = _new_parts(exchange)
    if result["outcome"] == "planned":
        if not (params.get("force") or params.get("overflowError")):
            assert result["plan"]["reason"] in ("trigger", "bytes")
            assert new or exchange.changed("contextLimit") or exchange.method != previous.method or _was_asked(previous)
            assert _is_due(exchange, previous, new)
        return

    if exchange.method != previous.method and any(part.name == "compress" for part in previous.shown):
        return  # Only the kernel takes a spent call out.
    # A nudge is added to the newest text, which a retry may have sent before.
    nudges = [sum(len(_NUDGE.findall(part.text)) for part in each.shown) for each in (previous, exchange)]
    assert nudges[1] - nudges[0] <= result.get("nudge", {}).get("shouldInject", 0)
    old, grown = exchange.shown[: len(previous.shown)], exchange.shown[len(previous.shown) :]
    if grown:
        assert old == previous.shown
    else:
        assert all(now.text.startswith(then.text) for now, then in zip(old, previous.shown, strict=True))
        assert _words(old) == _words(previous.shown)
    if not any(part.name == "compress" for part in new):  # whose call leaves, or gets advice
        assert [part._replace(text=_NUDGE.sub("", part.text)) for part in grown] == new


def monotonic(exchange):
    """Notes are written anew by each plan, so they do not count."""
    previous = exchange.previous
    if not previous or exchange.changed(*_POLICY):
        return
    assert not _removed(previous) - _removed(exchange)
    then, now, held = _without_notes(previous.shown), _without_notes(exchange.shown), set(exchange.held)
    shortened = {part.call_id: part.text for part in then if part.kind == "result" and part not in held}
    for part in now:
        if part.kind == "result" and part.call_id in shortened:
            assert len(part.text) <= len(shortened[part.call_id]) + 200  # a stub may come to say more of its call
            assert set(_PRINTED.findall(part.text)) <= set(_PRINTED.findall(shortened[part.call_id]))
        elif part.kind == "reply" and part not in held:
            assert any(_is_part_of(part.text, text) for text in seeing.texts([*then, *_new_parts(exchange)], "reply"))


def _new_parts(exchange):
    return exchange.held[len(exchange.previous.held) :]


def _removed(exchange):
    return Counter(exchange.held) - Counter(_without_notes(exchange.shown))


def _without_notes(parts):
    return [part._replace(text=_ADDED.sub("", part.text)) for part in parts]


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


def _closing_reasoning(exchange):
    """A prompt stays with its reply, and a provider may require that reply's reasoning."""
    held = exchange.held if exchange.params["reasoning"]["required"] else []
    steps = zip(held, held[1:], held[2:], strict=False)
    return [one for one, *rest in steps if [one.kind, *(x.kind for x in rest)] == ["reasoning", "reply", "prose"]]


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
