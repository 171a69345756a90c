"""OpenAI Chat Completions, whose tool messages hold neither images nor an error flag."""

import json

from samples.script import Call, Prompt, Step, System
from samples.writers.base import Json, Place, Writer, said


class OpenAiChat(Writer):
    def system(self, system: System, place: Place) -> Json:
        return {"role": "system", "content": system.text}

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        images = [{"type": "image_url", "image_url": {"url": image.url}} for image in prompt.images]
        return {"role": "user", "content": [*said(prompt.text), *images] if images else prompt.text}

    def step(self, step: Step, place: Place) -> list[Json]:
        reply: Json = {"role": "assistant", "content": step.text or None}
        if step.reasoning:
            reply["reasoning_content"] = step.reasoning
        if step.calls:
            reply["tool_calls"] = [_call(call) for call in step.calls]
        return [reply, *({"role": "tool", "tool_call_id": call.id, "content": call.output} for call in step.calls)]


def _call(call: Call) -> Json:
    arguments = json.dumps(call.input, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
