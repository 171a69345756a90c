from base64 import b64encode

import pytest
from msgspec import ValidationError

from tests.engine.formats import examples as ex
from tests.engine.formats.examples import content, opencode, opencode_tool, says, text, turn, turn_tool
from turnfold_engine.base.parts import Kind, Media
from turnfold_engine.formats import FORMATS

every_format = pytest.mark.parametrize("name", FORMATS)


def outline(name, message):
    role, parts = FORMATS[name].read(message)
    return role, [" ".join(filter(None, [part.kind, part.call_id, *flags(part), part.text])) for part in parts]


def flags(part):
    held = {"failed": part.outcome == "failed", "fixed": part.fixed, "nested": part.nested}
    return [flag for flag in held if held[flag]]


@every_format
def test_every_format_reads_the_same_conversation_alike(name):
    parts = ex.parts_of(name, ex.conversation(name))
    of = {kind: [part for part in parts if part.kind is kind] for kind in Kind}
    assert [part.text for part in of[Kind.PROSE]] == ["Fix it", "Thanks"]
    assert [part.text for part in of[Kind.REASONING] + of[Kind.REPLY]] == ["Hmm", "Looking"]
    assert [(part.call_id, part.name, part.input) for part in of[Kind.CALL]] == [(i, "read", ex.INPUT) for i in "ab"]
    results = [(part.call_id, part.text, part.outcome == "failed") for part in of[Kind.RESULT]]
    assert results == [("a", "all: test", False), ("b", "No", not name.startswith("openai"))]
    nested = [] if name == "openai-chat" else [("a", True)] * 2
    assert [(part.call_id, part.nested) for part in of[Kind.ATTACHMENT]] == [("", False), *nested]
    assert {(part.media.media_type, part.media.data) for part in of[Kind.ATTACHMENT]} == {("image/png", ex.PNG)}
    assert len(parts) == 9 + len(nested)


SERVER_RESULT = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"encrypted_content": "x"}]}
CUSTOM_CALL = {"id": "a", "type": "custom", "custom": {"name": "patch", "input": "+x"}}
SCREENSHOT = {"type": "computer_screenshot", "image_url": ex.PNG_URL}
APPROVAL = {"type": "tool-approval-request", "approvalId": "p", "toolCallId": "a"}
BASH = {"role": "bashExecution", "command": "make", "output": "Oops", "exitCode": 2}
ARGUMENTS = '{"path":"Makefile","limit":5}'

READINGS = [
    ("anthropic", says("user", ex.tool_result("a", None)), "tool", ["result a"]),
    ("anthropic", says("user", ex.tool_result("a", "x"), text("y")), "user", ["result a x", "prose y"]),
    (
        "anthropic",
        says("user", ex.tool_result("a", [text("x"), {"type": "z"}])),
        "tool",
        ['result a fixed x\n{"type":"z"}'],
    ),
    ("anthropic", says("system", text("")), "system", ["system"]),
    ("anthropic", says("assistant", {"type": "redacted_thinking", "data": "x"}), "model", ["reasoning"]),
    ("anthropic", says("assistant", {"type": "compaction", "content": "So far"}), "model", ["compaction So far"]),
    (
        "anthropic",
        says("assistant", {"type": "compaction", "content": None}),
        "model",
        ['opaque {"type":"compaction"}'],
    ),
    (
        "anthropic",
        says("assistant", SERVER_RESULT),
        "model",
        ['result s fixed {"content":[{}],"tool_use_id":"s","type":"web_search_tool_result"}'],
    ),
    ("anthropic", says("user", {"type": "z", "blob": "QUJD" * 99}), "user", ['opaque {"blob":"","type":"z"}']),
    ("openai-chat", {"role": "developer", "content": "x"}, "system", ["system x"]),
    ("openai-chat", ex.chat_calls(CUSTOM_CALL, content="", reasoning_content=""), "model", ["call a +x"]),
    ("openai-chat", ex.chat_calls(reasoning="x", reasoning_details=[{"text": "x"}]), "model", ["reasoning x"]),
    ("openai-chat", ex.chat_calls(reasoning_details=[{"summary": "x"}, {"data": "y"}]), "model", ["reasoning x"]),
    ("openai-chat", ex.chat_calls(refusal="No"), "model", ['opaque {"refusal":"No"}']),
    ("openai-chat", ex.chat_calls(function_call={"name": "f", "arguments": "{"}), "model", ["call f {"]),
    ("openai-chat", {"role": "function", "name": "f", "content": "x"}, "tool", ["result f x"]),
    ("openai-responses", {"id": "msg_1"}, "model", ['opaque {"id":"msg_1"}']),
    (
        "openai-responses",
        {"type": "web_search_call", "id": "ws_1"},
        "model",
        ['result fixed {"type":"web_search_call"}'],
    ),
    (
        "openai-responses",
        {"type": "compaction", "encrypted_content": "x"},
        "model",
        ['compaction {"type":"compaction"}'],
    ),
    ("openai-responses", {"type": "compaction_trigger"}, "system", ['opaque {"type":"compaction_trigger"}']),
    ("openai-responses", {"type": "shell_call", "call_id": "a", "action": {"x": 1}}, "model", ['call a fixed {"x":1}']),
    (
        "openai-responses",
        {"type": "tool_search_output", "call_id": "a", "tools": []},
        "tool",
        ['result a fixed {"tools":[]}'],
    ),
    ("openai-responses", {"type": "local_shell_call_output", "id": "a", "output": "x"}, "tool", ["result a x"]),
    (
        "openai-responses",
        {"type": "apply_patch_call_output", "call_id": "a", "status": "failed", "output": "x"},
        "tool",
        ["result a failed x"],
    ),
    (
        "openai-responses",
        {"type": "computer_call_output", "call_id": "a", "output": SCREENSHOT},
        "tool",
        ["result a fixed", "attachment a fixed nested"],
    ),
    ("gemini", content("model", {"text": None, "function_call": {"name": "ls"}}), "model", ["call ls {}"]),
    ("gemini", content("user", ex.gemini_result("a", response={"z": 1, "y": 2})), "tool", ['result a {"y":2,"z":1}']),
    (
        "gemini",
        content("model", {"toolCall": {"id": "s"}, "thoughtSignature": "x"}),
        "model",
        ["call s fixed {}"],
    ),
    ("ai-sdk", says("tool", ex.sdk_result("a", "error-json", {"z": 1})), "tool", ['result a failed {"z":1}']),
    ("ai-sdk", says("tool", ex.sdk_result("a", "execution-denied")), "tool", ["result a failed"]),
    (
        "ai-sdk",
        says("assistant", ex.sdk_call("a", providerExecuted=True), ex.sdk_result("a", "json", [1])),
        "model",
        [f"call a fixed {ARGUMENTS}", "result a fixed [1]"],
    ),
    ("pi", BASH, "user", ['call fixed {"command":"make"}', "result failed Oops"]),
    ("pi", BASH | {"excludeFromContext": True}, "user", []),
    ("pi", {"role": "branchSummary", "summary": "x"}, "user", ["context x"]),
    ("pi", {"role": "custom", "content": "x", "details": 1}, "user", ["context x"]),
    ("pi", {"role": "memo", "timestamp": 1}, "user", ['opaque {"role":"memo"}']),
    ("opencode", opencode("user", text("x", ignored=True), text("y", synthetic=True)), "user", ["context y"]),
    ("opencode", opencode("user", {"type": "file", "mime": "text/plain", "url": "file:///a"}), "user", []),
    ("opencode", opencode("user", {"type": "compaction"}), "user", ["context What did we do so far?"]),
    ("opencode", opencode("assistant", {"type": "patch"}, {"type": "z"}), "model", ['opaque {"type":"z"}']),
    ("opencode", opencode("assistant", opencode_tool("a", "running")), "model", [f"call a {ARGUMENTS}"]),
    (
        "opencode",
        opencode("assistant", opencode_tool("a", output="x", time={"compacted": 1}, attachments=[{}])),
        "model",
        [f"call a {ARGUMENTS}", "result a [Old tool result content cleared]"],
    ),
    ("turns", turn("assistant", turn_tool("a")), "model", [f"call a {ARGUMENTS}"]),
    ("turns", turn("assistant", turn_tool("a", output=[1])), "model", [f"call a {ARGUMENTS}", "result a [1]"]),
    ("turns", turn("user", {"kind": "opaque", "payload": 1}), "user", ['opaque {"kind":"opaque"}']),
]


@pytest.mark.parametrize(("name", "message", "role", "parts"), READINGS)
def test_reading(name, message, role, parts):
    assert outline(name, message) == (role, parts)


def shell_output(*outcomes):
    chunks = [{"stdout": "out", "stderr": "err", "outcome": outcome} for outcome in outcomes]
    return {"type": "shell_call_output", "call_id": "a", "output": chunks}


EXIT_0, EXIT_2 = ({"type": "exit", "exit_code": code} for code in (0, 2))
PI_RESULT = {"role": "toolResult", "toolCallId": "a", "content": [], "isError": False}
OUTCOMES = [
    ("anthropic", says("user", ex.tool_result("a", "x")), "unstated"),
    ("anthropic", says("user", ex.tool_result("a", "x", is_error=False)), "succeeded"),
    ("anthropic", says("user", ex.tool_result("a", "x", status="failed")), "failed"),
    ("anthropic", says("user", ex.tool_result("a", "x", status="running", is_error=False)), "unstated"),
    ("openai-chat", ex.chat_result("a"), "unstated"),
    ("openai-responses", shell_output(EXIT_0), "succeeded"),
    ("openai-responses", shell_output(EXIT_2, EXIT_0), "failed"),
    ("openai-responses", shell_output({"type": "timeout"}), "failed"),
    ("pi", PI_RESULT, "succeeded"),
    ("pi", PI_RESULT | {"details": {"exitCode": 1}}, "failed"),
    ("opencode", opencode("assistant", opencode_tool("a", output="x", metadata={"exit": 0})), "succeeded"),
    ("opencode", opencode("assistant", opencode_tool("a", output="x", metadata={"exit": 2})), "failed"),
]


@pytest.mark.parametrize(("name", "message", "outcome"), OUTCOMES)
def test_a_result_has_the_outcome_that_its_fields_state(name, message, outcome):
    assert ex.parts_of(name, [message])[-1].outcome == outcome


def test_a_rewritten_shell_output_keeps_its_shape_and_its_failure():
    codec, message = FORMATS["openai-responses"], shell_output(EXIT_2, EXIT_0)
    [part] = codec.read(message).parts
    assert part.text == "out\nerr\nout\nerr"
    codec.set_text(message, part, "cut")
    assert message["output"] == [{"stdout": "cut", "stderr": "", "outcome": EXIT_2}]


def test_an_approval_is_named_on_both_sides():
    response = {"type": "tool-approval-response", "approvalId": "p", "approved": True}
    parts = ex.parts_of("ai-sdk", [says("assistant", APPROVAL), says("tool", response)])
    assert [(part.kind, part.call_id, part.name) for part in parts] == [(Kind.OPAQUE, "a", "p"), (Kind.OPAQUE, "", "p")]


@pytest.mark.parametrize("arguments", ['{"path": "Make', "[" * 100_000], ids=["cut", "deep"])
def test_unparsable_arguments_are_free_text(arguments):
    [part] = ex.parts_of("openai-responses", [ex.function_call("a", arguments=arguments)])
    assert part.input == part.text == arguments


URL = "https://example.com/a"
PLAIN = Media("text/plain", b64encode("é".encode()).decode())
MEDIA = [
    ("anthropic", {"type": "document", "source": {"type": "text", "data": "é"}}, PLAIN),
    ("anthropic", {"type": "document", "source": {"type": "url", "url": URL}}, Media("application/pdf", url=URL)),
    ("anthropic", {"type": "image", "source": {"type": "file", "file_id": "f"}}, Media("image/*", url="f")),
    (
        "openai-chat",
        {"type": "image_url", "image_url": {"url": URL, "detail": "low"}},
        Media("image/*", url=URL, detail="low"),
    ),
    (
        "openai-chat",
        {"type": "input_audio", "input_audio": {"data": "QQ==", "format": "wav"}},
        Media("audio/wav", "QQ=="),
    ),
    ("openai-chat", {"type": "file", "file": {"file_data": "data:text/plain,%C3%A9"}}, PLAIN),
    (
        "openai-responses",
        {"type": "input_file", "file_id": "f", "filename": "a"},
        Media("application/octet-stream", url="f", name="a"),
    ),
    ("gemini", {"inline_data": {"mime_type": "image/png", "data": "-_-_"}}, Media("image/png", "+/+/")),
    ("gemini", {"fileData": {"mimeType": "video/mp4", "fileUri": URL}}, Media("video/mp4", url=URL)),
    ("ai-sdk", {"type": "image", "image": URL}, Media("image/*", url=URL)),
    ("ai-sdk", {"type": "image", "image": ex.PNG_URL}, Media("image/png", ex.PNG)),
    ("ai-sdk", {"type": "file", "data": {"openai": "f"}, "mediaType": "image"}, Media("image/*", url="f")),
    ("ai-sdk", {"type": "file", "data": {"type": "text", "text": "é"}, "mediaType": "text/plain"}, PLAIN),
    ("turns", {"kind": "attachment", "mediaType": "image/png", "url": URL}, Media("image/png", url=URL)),
]


@pytest.mark.parametrize(("name", "block", "media"), MEDIA)
def test_media(name, block, media):
    message = {"gemini": content, "turns": turn}.get(name, says)("user", block)
    assert [part.media for part in ex.parts_of(name, [message])] == [media]


REFUSALS = [
    ("anthropic", {"content": "x"}, "Expected `user | assistant | system`, but the field is missing - at `$.role`"),
    ("anthropic", ex.chat_result("a"), "got 'tool' - at `$.role`"),
    ("anthropic", ex.chat_calls(ex.chat_call("a"), content="x"), "got one of openai-chat - at `$.tool_calls`"),
    ("anthropic", {"role": "user", "content": 1}, "Expected `str | array`, got `int` - at `$.content`"),
    ("anthropic", says("user", "x"), "Expected `object`, got `str` - at `$.content[0]`"),
    ("anthropic", says("user", ex.tool_result("a", [text(1)])), "got `int` - at `$.content[0].content[0].text`"),
    ("openai-chat", says("assistant", ex.tool_use("a")), "got 'tool_use' of anthropic - at `$.content[0].type`"),
    ("openai-chat", ex.chat_calls(ex.chat_call(1)), "Expected `str`, got `int` - at `$.tool_calls[0].id`"),
    ("openai-chat", says("tool", ex.sdk_result("a")), "missing - at `$.tool_call_id`"),
    ("openai-responses", ex.function_call("a", arguments={}), "Expected `str`, got `object` - at `$.arguments`"),
    ("gemini", says("user", text("x")), "Expected `array`, but the field is missing - at `$.parts`"),
    ("ai-sdk", says("tool", ex.sdk_result("a") | {"output": "x"}), "got `str` - at `$.content[0].output`"),
    ("ai-sdk", says("user", {"type": "image", "image": {"0": 137}}), "got `object` - at `$.content[0].image`"),
    ("pi", ex.chat_result("a") | {"timestamp": 1}, "got 'tool' - at `$.role`"),
    ("opencode", opencode("assistant", opencode_tool("a")), "missing - at `$.parts[0].state.output`"),
    ("turns", turn("user", turn_tool("a")), "got 'tool' - at `$.items[0].kind`"),
]


@pytest.mark.parametrize(("name", "message", "ending"), REFUSALS)
def test_a_refusal_names_the_field(name, message, ending):
    with pytest.raises(ValidationError) as refusal:
        FORMATS[name].read(message)
    assert str(refusal.value).endswith(ending)


@pytest.mark.parametrize(("name", "other"), [(name, other) for name in FORMATS for other in FORMATS if name != other])
def test_a_conversation_in_another_format_is_refused(name, other):
    with pytest.raises(ValidationError):
        ex.parts_of(name, ex.conversation(other))
