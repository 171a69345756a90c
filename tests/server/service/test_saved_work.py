"""What is not counted again: after a cancelled call, and in a server that meets a stored plan."""

from dataclasses import replace
from functools import partial

import anyio
import msgspec
import pytest
from anyio import from_thread

from samples import Prompt, story, write
from tests.server.service.talk import tool_steps
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS
from turnfold_engine.serving import STAGES, Stage
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import open_resources
from turnfold_server.estimator.estimate import estimate
from turnfold_server.service import Host, Service, resources

STEPS = 40
HISTORY = write("anthropic", [Prompt("Go"), *tool_steps(0, STEPS)])


def params_of(messages, format_name="anthropic"):
    raws = [msgspec.Raw(msgspec.json.encode(message)) for message in messages]
    return ProcessParams(session_key="k", format=format_name, messages=raws, context_limit=8000)


class Server:
    """It lists the outputs of `HISTORY` that it counts, and can cancel a call from inside the engine."""

    def __init__(self, opened, name="spy", stages=STAGES, revision=1):
        self.counted, self.cancels_after = [], None
        self.service = Service(replace(opened, counter=Tokenizer(name, self._count, False, revision), stages=stages))

    def _count(self, text):
        if text.startswith("OUT") and len(text.split()) == 301:
            self.counted.append(text)
            if len(self.counted) == self.cancels_after:
                self.cancel()
        return estimate(text)

    def cancel(self):
        from_thread.run_sync(self._scope.cancel)

    async def process(self, params):
        with anyio.CancelScope() as self._scope:
            return await self.service.process(params)


@pytest.fixture
def new_server(tmp_path):
    """All share one store."""
    opened = open_resources(InitializationOptions(state_dir=str(tmp_path), tokenizer="estimate"), Host())
    yield partial(Server, opened)
    opened.records.close()


def test_a_cancelled_call_stops_at_the_next_message_and_its_retry_goes_on_from_there(new_server):
    async def run(server):
        server.cancels_after = 10
        assert await server.process(params_of(HISTORY)) is None
        assert len(server.counted) == 10
        return await server.process(params_of(HISTORY))

    retried = anyio.run(run, server := new_server())
    assert retried.outcome == "planned"
    assert len(server.counted) == len(set(server.counted)) == STEPS
    assert anyio.run(new_server("other").process, params_of(HISTORY)).tokens == retried.tokens


def test_a_cancelled_plan_stops_before_the_next_stage(new_server):
    ran = []

    def first(_):
        ran.append("first")
        if len(ran) == 1:
            server.cancel()

    async def run():
        assert await server.process(params_of(HISTORY)) is None
        assert ran == ["first"]
        return await server.process(params_of(HISTORY))

    own = [Stage("first", first, "tidy"), Stage("second", lambda _: ran.append("second"), "tidy")]
    server = new_server(stages={stage.name: stage for stage in own} | dict(STAGES))
    assert anyio.run(run).outcome == "planned"
    assert "second" in ran and len(server.counted) == STEPS


def test_a_server_counts_only_what_a_stored_plan_has_not_seen(new_server):
    anyio.run(new_server().process, params_of(HISTORY[:-2]))
    assert anyio.run((server := new_server()).process, params_of(HISTORY)).outcome == "replayed"
    assert [text.split()[0] for text in server.counted] == [f"OUT{STEPS - 1}X"]


def test_a_server_does_not_count_a_stored_plans_notes_again(new_server, monkeypatch):
    anyio.run(new_server().process, params_of(HISTORY))
    counted = []
    monkeypatch.setattr(Server, "_count", lambda _, text: counted.append(text) or estimate(text))
    result = anyio.run(new_server().process, params_of(HISTORY))
    assert result.outcome == "replayed" and HANDLE.search(msgspec.json.encode(result.messages).decode())
    assert [text for text in counted if HANDLE.search(text)] == []


def test_the_counts_of_another_tokenizer_revision_or_release_are_not_used(new_server, monkeypatch):
    anyio.run(new_server().process, params_of(HISTORY))
    anyio.run((revised := new_server(revision=2)).process, params_of(HISTORY))
    anyio.run((other := new_server("other")).process, params_of(HISTORY))
    monkeypatch.setattr(resources, "__version__", "later")
    anyio.run((later := new_server()).process, params_of(HISTORY))
    assert len(revised.counted) == len(other.counted) == len(later.counted) == STEPS


@pytest.mark.parametrize("format_name", FORMATS)
def test_stored_counts_give_the_same_answer_as_counting(new_server, format_name):
    params = params_of(write(format_name, story(3, 60)), format_name)
    planned, replayed = (anyio.run(new_server().process, params) for _ in range(2))
    assert (planned.outcome, replayed.outcome) == ("planned", "replayed")
    assert (replayed.tokens, replayed.revision) == (planned.tokens, planned.revision)
