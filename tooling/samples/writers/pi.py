"""The messages that pi hands to its `context` hook."""

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import MODEL, Json, Place, Writer, rough_output_tokens, said


class Pi(Writer):
    lists_system_prompt = False

    def system(self, system: System, place: Place) -> Json:
        """There is no system role, so an extension would add a custom message."""
        return {
            "role": "custom",
            "customType": "reminder",
            "content": system.text,
            "display": False,
            "timestamp": place.milliseconds,
        }

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        content = [*said(prompt.text), *map(_image, prompt.images)]
        return {"role": "user", "content": content, "timestamp": place.milliseconds}

    def step(self, step: Step, place: Place) -> list[Json]:
        blocks: list[Json] = []
        if step.reasoning:
            signature = place.signature(step.reasoning)
            blocks.append({"type": "thinking", "thinking": step.reasoning, "thinkingSignature": signature})
        blocks += said(step.text)
        blocks += [
            {"type": "toolCall", "id": call.id, "name": call.name, "arguments": call.input} for call in step.calls
        ]
        reply = {
            "role": "assistant",
            "content": blocks,
            "api": "anthropic-messages",
            "provider": "anthropic",
            "model": MODEL,
            "usage": _usage(step, place),
            "stopReason": "toolUse" if step.calls else "stop",
            "timestamp": place.milliseconds,
        }
        return [reply, *(_result(call, place) for call in step.calls)]


def _image(image: Image) -> Json:
    return {"type": "image", "data": image.base64, "mimeType": image.media_type}


def _usage(step: Step, place: Place) -> Json:
    tokens = {"input": 0, "output": rough_output_tokens(step), "cacheRead": place.tokens_before, "cacheWrite": 0}
    return {**tokens, "totalTokens": sum(tokens.values()), "cost": dict.fromkeys([*tokens, "total"], 0)}


def _result(call: Call, place: Place) -> Json:
    return {
        "role": "toolResult",
        "toolCallId": call.id,
        "toolName": call.name,
        "content": [*said(call.output), *map(_image, call.images)],
        "details": {"lines": call.output.count("\n") + 1},
        "isError": call.failed,
        "timestamp": place.milliseconds + 1_000,
    }
