"""Shapes that only one format has, damage that hosts do, and differences that no model sees."""

from copy import deepcopy

from turnfold_engine.formats import FORMATS


def with_native_shapes(format_name, messages, serial, variant):
    """The messages of one step with calls, with something that the sample writers never add."""
    reply = messages[0]
    match format_name, variant:
        case "anthropic", 0:
            search = {"type": "server_tool_use", "id": f"srv_{serial}", "name": "web_search", "input": {"query": "vat"}}
            found = {"type": "web_search_tool_result", "tool_use_id": search["id"], "content": []}
            _before_calls(reply["content"], "tool_use", search, found)
        case "anthropic", 1:
            messages[-1]["content"].append({"type": "text", "text": f"Meanwhile, mind rule {serial}."})
        case "ai-sdk", 0:
            about = {"toolCallId": f"srv_{serial}", "toolName": "web_search"}
            search = {"type": "tool-call", **about, "input": {"query": "vat"}, "providerExecuted": True}
            found = {"type": "tool-result", **about, "output": {"type": "json", "value": [serial]}}
            _before_calls(reply["content"], "tool-call", search, found)
        case "ai-sdk", 1:
            about = {"approvalId": f"approval_{serial}"}
            asked = {"type": "tool-approval-request", **about, "toolCallId": reply["content"][-1]["toolCallId"]}
            reply["content"].append(asked)
            messages.insert(
                1, {"role": "tool", "content": [{"type": "tool-approval-response", **about, "approved": True}]}
            )
        case "openai-responses", _:
            action = {"type": "search", "query": f"vat {serial}"}
            search = {"type": "web_search_call", "id": f"ws_{serial}", "status": "completed", "action": action}
            _before_calls(messages, "function_call", search)
        case "openai-chat", _:
            messages[1:] = messages[:0:-1]
        case "gemini", _:
            code = {"executableCode": {"language": "PYTHON", "code": f"print({serial})"}}
            reply["parts"].insert(bool(reply["parts"][0].get("thought")), code)
        case "pi", _:
            output = "\n".join(f"shell {serial} line {line}" for line in range(40))
            messages.append({"role": "bashExecution", "command": f"ls {serial}", "output": output, "timestamp": 1})
        case "turns", _:
            reply["items"].append({"kind": "citation", "source": serial, "payload": [serial]})
        case "opencode", _:
            reply["parts"].append({"type": "patch", "hash": str(serial), "files": []})
    return messages


def _before_calls(blocks, call_type, *added):
    at = next(at for at, block in enumerate(blocks) if block["type"] == call_type)
    blocks[at:at] = added


def add_compaction(format_name, messages, summary):
    """Puts the provider's own summary before a step, in the formats that have one."""
    if format_name == "anthropic":
        messages[0]["content"].insert(0, {"type": "compaction", "content": summary})
    elif format_name == "openai-responses":
        messages.insert(0, {"type": "compaction", "encrypted_content": summary})


def without_results(format_name, messages):
    """The messages of one step, as they stand while its calls are running."""
    messages = deepcopy(messages)
    for item in messages[0].get("items", ()):
        if item["kind"] == "tool":
            item["output"] = None
            item.pop("attachments", None)
    for part in messages[0]["parts"] if format_name == "opencode" else ():
        if part["type"] == "tool":
            part["state"] = {"status": "running", "input": part["state"]["input"]}
    return [message for message in messages if FORMATS[format_name].read(message).role == "model"]


def without_calls(format_name, messages):
    """What is left of a step when a host cuts its history in the wrong place."""
    return [message for message in messages if FORMATS[format_name].read(message).role != "model"]


def redressed(format_name, messages, random):
    """A copy with an unknown field, another key order, and cache markers in new places."""
    order = random.choice([list, sorted, reversed])
    copies = [_reordered(message | {"x-host": {"seen": True}}, order) for message in messages]
    if format_name in ("anthropic", "openai-chat", "ai-sdk"):
        places = sorted({*random.choices(range(len(copies)), k=3), len(copies) - 1})
        for number, at in enumerate(places):
            _mark(format_name, copies[at], {"type": "ephemeral", "ttl": "1h" if number < 2 else "5m"})
    return copies


def _mark(format_name, message, marker):
    blocks = message.get("content")
    if isinstance(blocks, list) and blocks and blocks[-1]["type"] in ("text", "tool_use", "tool_result", "tool-result"):
        field = {"providerOptions": {"anthropic": {"cacheControl": marker}}}
        blocks[-1].update(field if format_name == "ai-sdk" else {"cache_control": marker})


def _reordered(value, order):
    if isinstance(value, dict):
        return {key: _reordered(value[key], order) for key in order(value)}
    return [_reordered(inner, order) for inner in value] if isinstance(value, list) else value
