"""Turnfold's own form."""

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import Json, Place, Writer


class Turns(Writer):
    def system(self, system: System, place: Place) -> Json:
        return {"role": "system", "items": _prose("text", system.text)}

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        return {"role": "user", "items": [*_prose("text", prompt.text), *map(_attachment, prompt.images)]}

    def step(self, step: Step, place: Place) -> list[Json]:
        items = [*_prose("reasoning", step.reasoning), *_prose("text", step.text), *map(_tool, step.calls)]
        return [{"role": "assistant", "items": items}]


def _prose(kind: str, text: str) -> list[Json]:
    return [{"kind": kind, "text": text}] if text else []


def _attachment(image: Image) -> Json:
    return {"kind": "attachment", "mediaType": image.media_type, "data": image.base64}


def _tool(call: Call) -> Json:
    item: Json = {
        "kind": "tool",
        "callId": call.id,
        "name": call.name,
        "input": call.input,
        "output": call.output,
        "isError": call.failed,
    }
    if call.images:
        item["attachments"] = [_attachment(image) for image in call.images]
    return item
