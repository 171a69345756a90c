"""One conversation in every format, and the builders that it is made with.

The user asks and attaches an image. The model reasons, replies and makes two calls. The first result holds two
images and the second is an error. The user thanks it.
"""

import json
from copy import deepcopy

from turnfold_engine.formats import FORMATS

PNG = "iVBORw0KGgo="
PNG_URL = f"data:image/png;base64,{PNG}"
INPUT = {"path": "Makefile", "limit": 5}
MARKER = {"type": "ephemeral"}
HOUR_MARKER = {"type": "ephemeral", "ttl": "1h"}


def spelled(name, marker=MARKER):
    """A marker as a part holds it."""
    return {("providerOptions", "anthropic", "cacheControl") if name == "ai-sdk" else ("cache_control",): marker}


def says(role, *blocks, **fields):
    return {"role": role, "content": list(blocks), **fields}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool_use(call_id, **fields):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": INPUT, **fields}


def tool_result(call_id, content="all: test", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def chat_call(call_id, **fields):
    return {"id": call_id, "type": "function", "function": {"name": "read", "arguments": json.dumps(INPUT)}, **fields}


def chat_calls(*calls, **fields):
    return {"role": "assistant", "content": None, "tool_calls": list(calls), **fields}


def chat_result(call_id, content="all: test"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def function_call(call_id, **fields):
    return {"type": "function_call", "call_id": call_id, "name": "read", "arguments": json.dumps(INPUT), **fields}


def function_output(call_id, output="all: test"):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def content(role, *parts):
    return {"role": role, "parts": list(parts)}


def gemini_call(call_id, **fields):
    return {"functionCall": {"id": call_id, "name": "read", "args": INPUT}, **fields}


def gemini_result(call_id, **fields):
    return {"functionResponse": {"id": call_id, "name": "read", "response": {"output": "all: test"}, **fields}}


def sdk_call(call_id, **fields):
    return {"type": "tool-call", "toolCallId": call_id, "toolName": "read", "input": INPUT, **fields}


def sdk_result(call_id, kind="text", value="all: test"):
    return {"type": "tool-result", "toolCallId": call_id, "toolName": "read", "output": {"type": kind, "value": value}}


def sdk_marker(marker=MARKER):
    return {"providerOptions": {"anthropic": {"cacheControl": marker}}}


def pi_call(call_id):
    return {"type": "toolCall", "id": call_id, "name": "read", "arguments": INPUT}


def pi_result(call_id, *blocks, **fields):
    return says("toolResult", *blocks, toolCallId=call_id, toolName="read", timestamp=3, **fields)


def opencode(role, *parts, **info):
    ids = {"sessionID": "ses_1", "messageID": "msg_0123456789abCDEFGHIJKLMNOP"}
    return {
        "info": {"id": ids["messageID"], "sessionID": "ses_1", "role": role, "time": {"created": 7}, **info},
        "parts": [{"id": f"prt_{index}", **ids, **part} for index, part in enumerate(parts)],
    }


def opencode_tool(call_id, status="completed", **state):
    return {"type": "tool", "callID": call_id, "tool": "read", "state": {"status": status, "input": INPUT, **state}}


def turn(role, *items, **fields):
    return {"role": role, "items": list(items), **fields}


def turn_text(words):
    return {"kind": "text", "text": words}


def turn_tool(call_id, **fields):
    return {"kind": "tool", "callId": call_id, "name": "read", "input": INPUT, **fields}


THINKING = {"type": "thinking", "thinking": "Hmm", "signature": "c2ln"}
REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hmm"}]}
IMAGES = {
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
    "openai-chat": {"type": "image_url", "image_url": {"url": PNG_URL}},
    "openai-responses": {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": PNG}},
    "ai-sdk": {"type": "file", "data": {"type": "data", "data": PNG}, "mediaType": "image/png"},
    "pi": {"type": "image", "data": PNG, "mimeType": "image/png"},
    "opencode": {"type": "file", "mime": "image/png", "url": PNG_URL},
    "turns": {"kind": "attachment", "mediaType": "image/png", "data": PNG},
}


def conversation(name):
    image = IMAGES[name]
    match name:
        case "anthropic":
            messages = [
                says("user", text("Fix it"), image),
                says("assistant", THINKING, text("Looking"), tool_use("a"), tool_use("b")),
                says(
                    "user", tool_result("a", [text("all: test"), image, image]), tool_result("b", "No", is_error=True)
                ),
                {"role": "user", "content": "Thanks"},
            ]
        case "openai-chat":  # its results hold neither images nor an error flag
            messages = [
                says("user", text("Fix it"), image),
                chat_calls(chat_call("a"), chat_call("b"), content="Looking", reasoning_content="Hmm"),
                chat_result("a", [text("all: test")]),
                chat_result("b", "No"),
                {"role": "user", "content": "Thanks"},
            ]
        case "openai-responses":
            messages = [
                says("user", text("Fix it", type="input_text"), image),
                REASONING_ITEM,
                says("assistant", text("Looking", type="output_text"), type="message", id="msg_1", phase="commentary"),
                function_call("a", id="fc_1"),
                function_call("b", id="fc_2"),
                function_output("a", [text("all: test", type="input_text"), image, image]),
                function_output("b", "No"),
                {"role": "user", "content": "Thanks"},
            ]
        case "gemini":
            calls = gemini_call("a", thoughtSignature="c2ln"), gemini_call("b")
            messages = [
                content("user", {"text": "Fix it"}, image),
                content("model", {"text": "Hmm", "thought": True}, {"text": "Looking"}, *calls),
                content("user", gemini_result("a", parts=[image, image]), gemini_result("b", response={"error": "No"})),
                content("user", {"text": "Thanks"}),
            ]
        case "ai-sdk":
            first = sdk_result("a", "content", [text("all: test"), image, image])
            messages = [
                says("user", text("Fix it"), image),
                says("assistant", text("Hmm", type="reasoning"), text("Looking"), sdk_call("a"), sdk_call("b")),
                says("tool", first, sdk_result("b", "error-text", "No")),
                {"role": "user", "content": "Thanks"},
            ]
        case "pi":
            messages = [
                says("user", text("Fix it"), image, timestamp=1),
                says("assistant", THINKING, text("Looking"), pi_call("a"), pi_call("b"), timestamp=2),
                pi_result("a", text("all: test"), image, image, details={"lines": 1}),
                pi_result("b", text("No"), isError=True),
                {"role": "user", "content": "Thanks", "timestamp": 4},
            ]
        case "opencode":
            tools = (
                opencode_tool("a", output="all: test", attachments=[image, image]),
                opencode_tool("b", "error", error="No"),
            )
            reply = {"type": "step-start"}, text("Hmm", type="reasoning"), text("Looking")
            messages = [
                opencode("user", text("Fix it"), image),
                opencode("assistant", *reply, *tools, {"type": "step-finish"}),
                opencode("user", text("Thanks")),
            ]
        case "turns":
            tools = (
                turn_tool("a", output="all: test", attachments=[image, image], payload=17),
                turn_tool("b", output="No", isError=True),
            )
            messages = [
                turn("user", turn_text("Fix it"), image),
                turn("assistant", {"kind": "reasoning", "text": "Hmm"}, turn_text("Looking"), *tools, payload={"n": 1}),
                turn("user", turn_text("Thanks")),
            ]
    return decoded(messages)


def decoded(value):
    """A copy in which no object appears twice, as after decoding."""
    return json.loads(json.dumps(value))


def parts_of(name, messages):
    return [part for message in messages for part in FORMATS[name].read(message).parts]


def edited(name, messages, edit):
    """Does as the engine does. `edit(part)` gives None, or a method's name and its further arguments."""
    codec, view = FORMATS[name], []
    for message in decoded(messages):
        parts = codec.read(deepcopy(message)).parts
        edits = [edit(part) for part in parts]
        for part, wanted in reversed(list(zip(parts, edits, strict=True))):
            if wanted:
                getattr(codec, wanted[0])(message, part, *wanted[1:])
        if not parts or any(wanted != ("remove",) for wanted in edits):
            view.append(message)
    return view
