"""One reply in the shape of each API: as a whole body, and as the events of a stream."""

import json
from collections.abc import Sequence
from typing import NamedTuple


class Reply(NamedTuple):
    number: int
    model: str
    prompt_tokens: int
    text: str
    calls: Sequence[tuple[str, dict]] = ()

    def numbered_calls(self):
        return [(f"{self.number}_{at}", name, arguments) for at, (name, arguments) in enumerate(self.calls)]

    @property
    def thought(self):
        return f"Thinking about step {self.number}. " * 10

    @property
    def signature(self):
        return f"signature-{self.number}"


def anthropic(reply):
    blocks = [
        {"type": "thinking", "thinking": reply.thought, "signature": reply.signature},
        {"type": "text", "text": reply.text},
    ]
    for number, name, arguments in reply.numbered_calls():
        blocks.append({"type": "tool_use", "id": f"call_{number}", "name": name, "input": arguments})
    # Most of the prompt is reported as read from the cache, which a careless sum would miss.
    usage = {"input_tokens": 10, "cache_read_input_tokens": reply.prompt_tokens - 10, "output_tokens": 20}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{reply.number}", "type": "message", "role": "assistant", "model": reply.model, "usage": usage}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "thinking":
            start = block | {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": reply.thought},
                {"type": "signature_delta", "signature": reply.signature},
            ]
        elif block["type"] == "text":
            start, deltas = block | {"text": ""}, [{"type": "text_delta", "text": reply.text}]
        else:
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks}, events


def chat(reply):
    message = {"role": "assistant", "content": reply.text}
    for index, (number, name, arguments) in enumerate(reply.numbered_calls()):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": f"call_{number}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    usage = {"prompt_tokens": reply.prompt_tokens, "completion_tokens": 20, "total_tokens": reply.prompt_tokens + 20}
    head = {"id": f"chatcmpl-{reply.number}", "created": 1, "model": reply.model, "object": "chat.completion.chunk"}
    end = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    events = [
        head | {"choices": [{"index": 0, "delta": message}]},
        head | {"choices": [end | {"delta": {}}], "usage": usage},
    ]
    return head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}, events


def response_head(number, model):
    fields = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": [], "status": "in_progress"}
    return {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model} | fields


def responses(reply):
    number, text = reply.number, {"type": "output_text", "text": reply.text, "annotations": []}
    items = [
        {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": reply.signature},
        {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [text]},
    ]
    for call_number, name, arguments in reply.numbered_calls():
        call = {"call_id": f"call_{call_number}", "name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "id": f"fc_{call_number}", "status": "completed"} | call)
    usage = {
        "input_tokens": reply.prompt_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.prompt_tokens + 20,
    }
    head = response_head(number, reply.model)
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        at, start, deltas = {"output_index": index, "item_id": item["id"]}, item, []
        if item["type"] == "message":
            start = item | {"content": []}
            deltas = [{"type": "response.output_text.delta", "content_index": 0, "delta": reply.text, "logprobs": []}]
        elif item["type"] == "function_call":
            start = item | {"arguments": ""}
            deltas = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
        events.append({"type": "response.output_item.added", "output_index": index, "item": start})
        events += [delta | at for delta in deltas]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    body = head | {"status": "completed", "output": items, "usage": usage}
    events.append({"type": "response.completed", "response": body})
    return body, [event | {"sequence_number": at} for at, event in enumerate(events)]
