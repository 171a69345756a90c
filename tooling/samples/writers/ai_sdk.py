"""The Vercel AI SDK's ModelMessage, as it looks with an Anthropic model."""

from samples.script import Call, Prompt, Step, System
from samples.writers.base import Json, Place, Writer, said


class AiSdk(Writer):
    def system(self, system: System, place: Place) -> Json:
        return {"role": "system", "content": system.text}

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        images = [{"type": "image", "image": image.base64, "mediaType": image.media_type} for image in prompt.images]
        return {"role": "user", "content": [*said(prompt.text), *images]}

    def step(self, step: Step, place: Place) -> list[Json]:
        parts: list[Json] = []
        if step.reasoning:
            options = {"anthropic": {"signature": place.signature(step.reasoning)}}
            parts.append({"type": "reasoning", "text": step.reasoning, "providerOptions": options})
        parts += said(step.text)
        parts += [_about(call, "tool-call") | {"input": call.input} for call in step.calls]
        messages = [{"role": "assistant", "content": parts}]
        if step.calls:
            results = [_about(call, "tool-result") | {"output": _output(call)} for call in step.calls]
            messages.append({"role": "tool", "content": results})
        return messages


def _about(call: Call, kind: str) -> Json:
    return {"type": kind, "toolCallId": call.id, "toolName": call.name}


def _output(call: Call) -> Json:
    if call.failed:
        return {"type": "error-text", "value": call.output}  # an error cannot hold images
    if not call.images:
        return {"type": "text", "value": call.output}
    images = [{"type": "image-data", "data": image.base64, "mediaType": image.media_type} for image in call.images]
    return {"type": "content", "value": [*said(call.output), *images]}
