"""The messages that OpenCode hands to a plugin."""

from itertools import count

from samples.script import Call, Image, Prompt, Step, System
from samples.writers.base import MODEL, Json, Place, Writer, make_id, rough_output_tokens, said

_SESSION = make_id("ses", 0)
_MODEL = {"providerID": "anthropic", "modelID": MODEL}


class OpenCode(Writer):
    lists_system_prompt = False

    def system(self, system: System, place: Place) -> Json:
        """There is no system role, so OpenCode adds synthetic user text."""
        return _from_user([{"type": "text", "text": system.text, "synthetic": True}], place)

    def prompt(self, prompt: Prompt, place: Place) -> Json:
        return _from_user([*said(prompt.text), *map(_file, prompt.images)], place)

    def step(self, step: Step, place: Place) -> list[Json]:
        finish = "tool-calls" if step.calls else "stop"
        parts: list[Json] = [{"type": "step-start"}]
        if step.reasoning:
            metadata = {"anthropic": {"signature": place.signature(step.reasoning)}}
            parts.append({"type": "reasoning", "text": step.reasoning, "metadata": metadata, "time": _span(place)})
        parts += said(step.text)
        parts += [
            {"type": "tool", "callID": call.id, "tool": call.name, "state": _state(call, place)} for call in step.calls
        ]
        parts.append({"type": "step-finish", "reason": finish, "cost": 0, "tokens": _tokens(step, place)})
        info = {
            "role": "assistant",
            "parentID": make_id("msg", place.prompt_position),
            **_MODEL,
            "mode": "build",
            "agent": "build",
            "path": {"cwd": "/shop", "root": "/shop"},
            "cost": 0,
            "tokens": _tokens(step, place),
            "time": {"created": place.milliseconds, "completed": place.milliseconds + 1_000},
            "finish": finish,
        }
        return [_message(info, parts, place)]


def _from_user(parts: list[Json], place: Place) -> Json:
    info = {"role": "user", "agent": "build", "model": dict(_MODEL), "time": {"created": place.milliseconds}}
    return _message(info, parts, place)


def _message(info: Json, parts: list[Json], place: Place) -> Json:
    numbers = count()
    for part in parts:
        for owned in [part, *part.get("state", {}).get("attachments", [])]:
            owned.update(id=place.id("prt", next(numbers)), sessionID=_SESSION, messageID=place.id("msg"))
    return {"info": {"id": place.id("msg"), "sessionID": _SESSION, **info}, "parts": parts}


def _file(image: Image) -> Json:
    return {"type": "file", "mime": image.media_type, "url": image.url}


def _span(place: Place) -> Json:
    return {"start": place.milliseconds, "end": place.milliseconds + 1_000}


def _tokens(step: Step, place: Place) -> Json:
    cache = {"read": place.tokens_before, "write": 0}
    return {"input": 0, "output": rough_output_tokens(step), "reasoning": 0, "cache": cache}


def _state(call: Call, place: Place) -> Json:
    state: Json = {"input": call.input, "time": _span(place)}
    if call.failed:
        return {"status": "error", **state, "error": call.output}  # an error cannot hold images
    if call.images:
        state["attachments"] = [_file(image) for image in call.images]
    return {"status": "completed", **state, "output": call.output, "title": call.name, "metadata": {}}
