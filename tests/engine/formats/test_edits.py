from itertools import count

import pytest

from tests.engine.formats import examples as ex
from tests.engine.formats.examples import HOUR_MARKER, MARKER, content, opencode, opencode_tool, says, text
from tests.provider_types import assert_provider_accepts
from turnfold_engine.base.parts import Kind
from turnfold_engine.formats import FORMATS

REMOVE = ("remove",)


def seen(name, messages):
    return [
        (p.kind, p.call_id, p.error_flag, p.input if p.kind is Kind.CALL else p.text)
        for p in ex.parts_of(name, messages)
    ]


def valid_view(name, edit):
    view = ex.edited(name, ex.conversation(name), edit)
    assert list(FORMATS[name].check(view)) == []
    assert_provider_accepts(name, [view])
    return view


def only(kind, *edit):
    return lambda part: edit if part.kind is kind else None


@pytest.mark.parametrize("name", FORMATS)
class TestEveryFormat:
    @pytest.mark.parametrize(
        "unwanted",
        [
            lambda kind, call_id: kind is Kind.REASONING,
            lambda kind, call_id: kind is Kind.REPLY,
            lambda kind, call_id: kind is Kind.ATTACHMENT,
            lambda kind, call_id: call_id == "a",
            lambda kind, call_id: call_id != "",
        ],
        ids=["reasoning", "reply", "attachments", "first call", "all calls"],
    )
    def test_remove(self, name, unwanted):
        view = valid_view(name, lambda part: REMOVE if unwanted(part.kind, part.call_id) else None)
        assert seen(name, view) == [each for each in seen(name, ex.conversation(name)) if not unwanted(*each[:2])]

    @pytest.mark.parametrize(
        ("kind", "method", "value"),
        [(Kind.PROSE, "set_text", "New"), (Kind.RESULT, "set_text", "New"), (Kind.CALL, "set_input", {"limit": 5})],
    )
    def test_rewrite(self, name, kind, method, value):
        expected = [(*each[:3], value) if each[0] is kind else each for each in seen(name, ex.conversation(name))]
        assert seen(name, valid_view(name, only(kind, method, value))) == expected

    def test_links_stand_in_order(self, name):
        numbers = count()
        view = valid_view(name, lambda part: ("set_link", f"[{next(numbers)}]") if part.media else None)
        parts = ex.parts_of(name, view)
        assert not any(part.media for part in parts)
        assert [part.text for part in parts[:2]] == ["Fix it", "[0]"]
        result = next(part for part in parts if part.kind is Kind.RESULT)
        assert result.text == ("all: test" if name == "openai-chat" else "all: test\n[1]\n[2]")

    def test_new_text_replaces_links_too(self, name):
        edits = {Kind.ATTACHMENT: ("set_link", "[link]"), Kind.RESULT: ("set_text", "New")}
        parts = ex.parts_of(name, valid_view(name, lambda part: edits.get(part.kind)))
        assert [part.text for part in parts if part.kind is Kind.RESULT] == ["New", "New"]


IMAGE = ex.IMAGES["anthropic"]
STUB, TRIM = only(Kind.RESULT, "set_text", "New"), only(Kind.CALL, "set_input", {})
SKIP = "skip_thought_signature_validator"
BASH = {"role": "bashExecution", "command": "make"}
PATCH = {"type": "custom_tool_call", "call_id": "a", "name": "patch"}


def remove_first_call(part):
    return REMOVE if part.call_id == "a" else None


def signed(signature):
    return {"extra_content": {"google": {"thought_signature": signature}}}


EDITS = {
    "a reply keeps its reasoning field, which some templates require": (
        "openai-chat",
        {"role": "assistant", "content": "x", "reasoning_content": "y"},
        only(Kind.REASONING, "remove"),
        {"role": "assistant", "content": "x", "reasoning_content": ""},
    ),
    "a result keeps its nested marker and its other fields": (
        "anthropic",
        says("user", ex.tool_result("a", [text("x"), IMAGE, text("y", cache_control=MARKER)], toolset_name="t")),
        STUB,
        says("user", ex.tool_result("a", [IMAGE, text("New", cache_control=MARKER)], toolset_name="t")),
    ),
    "a link keeps the marker": (
        "anthropic",
        says("user", IMAGE | {"cache_control": MARKER}),
        only(Kind.ATTACHMENT, "set_link", "New"),
        says("user", text("New", cache_control=MARKER)),
    ),
    "reasoning fields go together": (
        "openai-chat",
        {"role": "assistant", "content": "x", "reasoning": "y", "reasoning_content": "", "reasoning_details": [{}]},
        only(Kind.REASONING, "remove"),
        {"role": "assistant", "content": "x"},
    ),
    "the next chat call stands in for a signed one": (
        "openai-chat",
        ex.chat_calls(ex.chat_call("a", **signed("c2ln")), ex.chat_call("b")),
        remove_first_call,
        ex.chat_calls(ex.chat_call("b", **signed(SKIP))),
    ),
    "the next gemini call stands in for a signed one": (
        "gemini",
        content("model", ex.gemini_call("a", thoughtSignature="c2ln"), ex.gemini_call("b")),
        remove_first_call,
        content("model", ex.gemini_call("b", thoughtSignature=SKIP)),
    ),
    "free text becomes empty": ("openai-responses", PATCH | {"input": "+x"}, TRIM, PATCH | {"input": ""}),
    "broken arguments become an object": (
        "openai-responses",
        ex.function_call("a", arguments="{"),
        TRIM,
        ex.function_call("a", arguments="{}"),
    ),
    "a JSON error stays an error": (
        "ai-sdk",
        says("tool", ex.sdk_result("a", "error-json", [1])),
        STUB,
        says("tool", ex.sdk_result("a", "error-text", "New")),
    ),
    "a message's marker leaves with its last part": (
        "ai-sdk",
        says("assistant", text("x"), ex.sdk_call("a"), **ex.sdk_marker()),
        remove_first_call,
        says("assistant", text("x"), providerOptions={"anthropic": {}}),
    ),
    "a shell command's output": ("pi", BASH | {"output": "x"}, STUB, BASH | {"output": "New"}),
    "a host's summary": (
        "pi",
        {"role": "compactionSummary", "summary": "x"},
        only(Kind.CONTEXT, "set_text", "New"),
        {"role": "compactionSummary", "summary": "New"},
    ),
    "hidden output shows again, without its attachments": (
        "opencode",
        opencode("assistant", opencode_tool("a", output="x", time={"compacted": 1}, attachments=[{}])),
        STUB,
        opencode("assistant", opencode_tool("a", output="New", time={})),
    ),
    "a compaction part becomes text": (
        "opencode",
        opencode("user", {"type": "compaction"}),
        only(Kind.CONTEXT, "set_text", "New"),
        opencode("user", text("New", synthetic=True)),
    ),
    "payloads stay": (
        "turns",
        ex.turn("assistant", ex.turn_tool("a", output="x", payload=[1]), payload=2),
        STUB,
        ex.turn("assistant", ex.turn_tool("a", output="New", payload=[1]), payload=2),
    ),
}


@pytest.mark.parametrize(("name", "before", "edit", "after"), EDITS.values(), ids=EDITS)
def test_edit(name, before, edit, after):
    assert ex.edited(name, [before], edit) == [after]


UNBINDINGS = [
    ("openai-responses", ex.function_call("a", id="fc_1"), ex.function_call("a")),
    ("openai-responses", {"type": "item_reference", "id": "msg_1"}, None),
    ("openai-responses", {"type": "web_search_call", "id": "ws_1"}, None),
    (
        "ai-sdk",
        says("assistant", *[text("x", providerOptions={"openai": {"itemId": "msg_1", "phase": "p"}})] * 2),
        says("assistant", *[text("x", providerOptions={"openai": {"phase": "p"}})] * 2),
    ),
    ("ai-sdk", {"role": "assistant", "content": "x"}, None),
    (
        "opencode",
        opencode("assistant", text("x", metadata={"openai": {"itemId": "msg_1"}})),
        opencode("assistant", text("x", metadata={"openai": {}})),
    ),
]


@pytest.mark.parametrize(("name", "before", "after"), UNBINDINGS)
def test_unbind(name, before, after):
    message = ex.decoded(before)
    assert (FORMATS[name].unbind(message), message) == (after is not None, after or before)


MARKED = text("y", cache_control=MARKER)
MARKINGS = [
    ("anthropic", {"role": "user", "content": "y"}, says("user", MARKED)),
    (
        "anthropic",
        says("assistant", text("y"), text(""), ex.THINKING),
        says("assistant", MARKED, text(""), ex.THINKING),
    ),
    ("anthropic", says("user", text("y"), MARKED), says("user", MARKED, MARKED)),
    ("anthropic", says("user", text("y"), text("z", cache_control=HOUR_MARKER)), None),
    ("anthropic", says("user", ex.tool_result("a", [MARKED])), None),
    ("openai-chat", ex.chat_result("a", "y"), ex.chat_result("a", [MARKED])),
    ("openai-chat", ex.chat_calls(ex.chat_call("a"), content=""), None),
    ("ai-sdk", says("assistant", ex.sdk_call("a")), says("assistant", ex.sdk_call("a", **ex.sdk_marker()))),
    ("ai-sdk", {"role": "system", "content": "y"}, {"role": "system", "content": "y", **ex.sdk_marker()}),
    ("ai-sdk", says("user", text("y"), **ex.sdk_marker()), None),
    ("pi", says("user", text("y")), None),
]


@pytest.mark.parametrize(("name", "before", "after"), MARKINGS)
def test_mark(name, before, after):
    message = ex.decoded(before)
    assert (FORMATS[name].mark(message, ex.spelled(name)), message) == (after is not None, after or before)
    assert seen(name, [message]) == seen(name, [before])
    if after:
        assert ex.spelled(name) in [part.marker for part in ex.parts_of(name, [message])]
