"""OpenAI Responses, as sent with `store: false`."""

import json

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import Json, Place, Writer, said


class OpenAiResponses(Writer):
    def system(self, system: System, place: Place) -> Json:
        return {"type": "message", "role": "developer", "content": said(system.text, "input_text")}

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        content = [*said(prompt.text, "input_text"), *map(_image, prompt.images)]
        return {"type": "message", "role": "user", "content": content}

    def step(self, step: Step, place: Place) -> list[Json]:
        items = []
        if step.reasoning:
            items.append(_reasoning(step, place))
        if step.text:
            items.append(_message(step, place))
        items += [_call(call, place.id("fc", number)) for number, call in enumerate(step.calls)]
        return [*items, *map(_output, step.calls)]


def _image(image: Image) -> Json:
    return {"type": "input_image", "image_url": image.url, "detail": "auto"}


def _reasoning(step: Step, place: Place) -> Json:
    return {
        "type": "reasoning",
        "id": place.id("rs"),
        "summary": said(step.reasoning, "summary_text"),
        "encrypted_content": place.signature(step.reasoning),
    }


def _message(step: Step, place: Place) -> Json:
    return {
        "type": "message",
        "id": place.id("msg"),
        "role": "assistant",
        "status": "completed",
        "phase": "commentary" if step.calls else "final_answer",
        "content": [{"type": "output_text", "text": step.text, "annotations": []}],
    }


def _call(call: Call, item_id: str) -> Json:
    arguments = json.dumps(call.input, ensure_ascii=False)
    return {"type": "function_call", "id": item_id, "call_id": call.id, "name": call.name, "arguments": arguments}


def _output(call: Call) -> Json:
    output = [*said(call.output, "input_text"), *map(_image, call.images)] if call.images else call.output
    return {"type": "function_call_output", "call_id": call.id, "output": output}
