"""What open models' chat templates ask of a list of messages, whichever API it came through."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from turnfold_engine.formats import FORMATS


class Said(NamedTuple):
    """One message, as a server hands it to a template."""

    role: str  # system, user, result, calls, or reply for a message of the model's with no call
    reasoning: tuple[str, ...] = ()


def as_chat(format_name, messages):
    chat = []
    for message in messages:
        role, parts = FORMATS[format_name].read(message)
        parts = [part for part in parts if not (part.hosted or part.unseen or part.nested)]
        kinds = {part.kind for part in parts}
        if role == "model" and parts:
            reasoning = tuple(part.text for part in parts if part.kind == "reasoning")
            said = Said("calls" if "call" in kinds else "reply", reasoning)
            # In OpenAI's Responses, one message of the model's is several items.
            if format_name == "openai-responses" and chat and chat[-1].role in ("calls", "reply"):
                first = chat.pop()
                said = Said("calls" if first.role == "calls" else said.role, first.reasoning + reasoning)
            chat.append(said)
        chat += [Said("result")] * ("result" in kinds)
        if role in ("system", "user") and kinds - {"result"}:
            chat.append(Said(role))
    return chat


def user_turns(chat):
    return sum(said.role == "user" for said in chat)


def refusals(chat):
    """How often each rule is broken."""
    roles = [said.role for said in chat]
    spoken = [role for role in roles if role != "system"]
    counted = [role for role in roles if role in ("user", "reply")]
    sides = ["model" if role in ("calls", "reply") else role for role in spoken]
    return +Counter(
        {
            "prompts and replies alternate": sum(one == other for one, other in pairwise(["reply", *counted])),
            "neighbours differ": sum(one == other != "result" for one, other in pairwise(sides)),
            "no prompt follows a result": sum(pair == ("result", "user") for pair in pairwise(spoken)),
            "a call follows a prompt or a result": sum(
                role == "calls" and before not in ("user", "result") for before, role in pairwise(["", *spoken])
            ),
            "a system message comes only first": roles[1:].count("system"),
            "there is a prompt": "user" not in roles,
        }
    )


def reasoning_after_last(role, chat):
    """Templates print reasoning only after the last prompt, or only after the last reply."""
    start = max((at for at, said in enumerate(chat) if said.role == role), default=0)
    return {text for said in chat[start:] for text in said.reasoning}


def has_reasoning_fields(messages):
    """A template may want the field in each of the model's messages, though it be empty."""
    replies = [message for message in messages if message.get("role") == "assistant"]
    return all("reasoning_content" in message for message in replies)


def plain_strings(messages):
    """The roles whose content is never a list of blocks."""
    roles = {message.get("role") for message in messages}
    return roles - {message.get("role") for message in messages if isinstance(message.get("content"), list)}
