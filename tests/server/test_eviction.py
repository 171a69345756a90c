import anyio
import pytest

from samples import story, write
from tests.hosting import LocalHost
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.service import conversations

MESSAGES = write("anthropic", story(1, 30))


def too_many(monkeypatch):
    monkeypatch.setattr(conversations, "_MOST_CONVERSATIONS", 1)


def too_large(monkeypatch):
    monkeypatch.setattr(conversations, "_MOST_BYTES", 1000)


def an_hour_later(monkeypatch):
    clock = anyio.current_time
    monkeypatch.setattr(anyio, "current_time", lambda: clock() + 3600)


@pytest.mark.parametrize("cause", [too_many, too_large, an_hour_later])
def test_an_idle_history_leaves_memory_and_its_plan_stays(monkeypatch, cause):
    with LocalHost() as host:
        first = host.process("anthropic", MESSAGES, 12_000)
        base = {"revision": first["revision"], "keep": len(MESSAGES)}
        host.process("anthropic", MESSAGES, 12_000, sessionKey="other")
        assert host.process("anthropic", [], 12_000, base=base)["outcome"] == "replayed"

        cause(monkeypatch)
        host.process("anthropic", MESSAGES, 12_000, sessionKey="other")
        with pytest.raises(TurnfoldError) as raised:
            host.process("anthropic", [], 12_000, base=base)
        assert raised.value.code == ErrorCode.HISTORY_NOT_HELD
        again = host.process("anthropic", MESSAGES, 12_000)
        assert (again["outcome"], again["messages"]) == ("replayed", first["messages"])
