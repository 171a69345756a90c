"""Anthropic Messages."""

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import Json, Place, Writer, said


class Anthropic(Writer):
    lists_system_prompt = False

    def system(self, system: System, place: Place) -> Json:
        return {"role": "system", "content": system.text}

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        return {"role": "user", "content": [*said(prompt.text), *map(_image, prompt.images)]}

    def step(self, step: Step, place: Place) -> list[Json]:
        blocks: list[Json] = []
        if step.reasoning:
            blocks.append(
                {"type": "thinking", "thinking": step.reasoning, "signature": place.signature(step.reasoning)}
            )
        blocks += said(step.text)
        blocks += [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.input} for call in step.calls]
        messages = [{"role": "assistant", "content": blocks}]
        if step.calls:
            messages.append({"role": "user", "content": [_result(call) for call in step.calls]})
        return messages


def _image(image: Image) -> Json:
    return {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}


def _result(call: Call) -> Json:
    content = [*said(call.output), *map(_image, call.images)] if call.images else call.output
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": call.failed}
