"""The peers, in this process, with their triggers where Turnfold's default has its own."""

from collections.abc import Callable
from typing import Any

from cliffcompaction.config import Config
from cliffcompaction.dialects.openai_chat import DIALECT
from cliffcompaction.engine import Engine
from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately

from turnfold_engine.base.parts import Json

Pruner = Callable[[list[Json]], list[Json]]

_TRIGGER_RATIO = 0.85


class LangChain:
    """Its host holds LangChain's own message objects, so making them is no part of its time."""

    def __init__(self, chat_messages: list[Json], limit: int) -> None:
        self._messages: list[Any] = convert_to_messages(chat_messages)
        self._edit = ClearToolUsesEdit(trigger=int(_TRIGGER_RATIO * limit))

    def edited(self, length: int) -> list[Any]:
        """The edit alone. Its middleware would also copy the history deeply first."""
        messages = self._messages[:length]
        self._edit.apply(messages, count_tokens=count_tokens_approximately)
        return messages

    def prune(self, history: list[Json]) -> list[Json]:
        triples = zip(history, self._messages, self.edited(len(history)), strict=False)
        return [sent if after is before else sent | {"content": after.content} for sent, before, after in triples]


def cliff_compaction(limit: int) -> Pruner:
    """Its engine, with no proxy and no parsing."""
    engine = Engine(Config(threshold_tokens=int(_TRIGGER_RATIO * limit)))

    def prune(history: list[Json]) -> list[Json]:
        body = engine.prepare({"model": "benchmark", "messages": history}, DIALECT).outgoing_body()
        return list(body["messages"])

    return prune
