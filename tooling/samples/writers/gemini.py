"""Gemini contents."""

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import Json, Place, Writer


class Gemini(Writer):
    lists_system_prompt = False

    def system(self, system: System, place: Place) -> Json:
        """There is no system role, so a host says it as the user."""
        return self.prompt(Prompt(system.text), place)

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        return {"role": "user", "parts": [*_text(prompt.text), *map(_image, prompt.images)]}

    def step(self, step: Step, place: Place) -> list[Json]:
        thoughts = [{"text": step.reasoning, "thought": True}] if step.reasoning else []
        calls: list[Json] = [
            {"functionCall": {"id": call.id, "name": call.name, "args": call.input}} for call in step.calls
        ]
        contents: list[Json] = [{"role": "model", "parts": [*thoughts, *_text(step.text), *calls]}]
        if calls:
            calls[0]["thoughtSignature"] = place.signature(step.reasoning)
            contents.append({"role": "user", "parts": [_response(call) for call in step.calls]})
        return contents


def _text(text: str) -> list[Json]:
    return [{"text": text}] if text else []


def _image(image: Image) -> Json:
    return {"inlineData": {"mimeType": image.media_type, "data": image.base64}}


def _response(call: Call) -> Json:
    response: Json = {"id": call.id, "name": call.name, "response": {"error" if call.failed else "output": call.output}}
    if call.images:
        response["parts"] = [_image(image) for image in call.images]
    return {"functionResponse": response}
