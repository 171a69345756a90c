"""State that is lost, stale or crossed."""

import json
import re

from samples import FORMAT_NAMES, Call, Prompt, Step, write
from tests.faults.chat import Chat, lines, sweep_formats
from tests.hosting import KEY, text_of
from tests.promises.seeing import NUDGE, handles
from turnfold import Connection
from turnfold_engine.base.record import KEPT_PLANS


def test_cache_lost_on_every_request(chat):
    assert chat.ask("Read them all.").work(20).process(8000)["outcome"] == "planned"
    view, length = chat.view, len(chat.history)
    assert chat.work(1, 100).process(8000)["outcome"] == "replayed"
    assert chat.view == view + chat.history[length:]


@sweep_formats
def test_cache_lost_on_every_request_when_a_view_is_sent_back_as_history(chat):
    chat.ask("Read them all.").work(20).process(8000)
    view = chat.view
    assert chat.process(8000, view)["outcome"] == "unchanged"

    # A host that goes on like this must not pile up stubs of stubs, nor lose its request among Turnfold's notes.
    for _ in range(40):
        length = len(chat.history)
        assert chat.process(8000, chat.view + chat.work(1).history[length:])["fits"]
        assert chat.texts("prose")[0] == "Read them all."
    assert not any(text.startswith("[turnfold pruned: ") for text in chat.recalled())
    assert all(text.count("[turnfold pruned: ") <= 1 for text in chat.texts("result"))


@sweep_formats
def test_cache_lost_on_every_request_when_max_bytes_is_out_of_reach(chat):
    params = {"attachments": {"key": "model", "maxBytes": 100}}
    assert chat.ask("Read them all.").work(40).process(32_000, **params)["outcome"] == "planned"
    for _ in range(4):
        result = chat.work(1).process(32_000, **params)
        assert (result["outcome"], result["fits"]) == ("replayed", False)


@sweep_formats
def test_cache_lost_on_a_retry_when_the_nudge_itself_crossed_the_trigger(chat):
    kernel = {"protectRecentTokens": 0, "minCompressRange": 500}
    chat.ask("Read them all.").add(Step(calls=[chat.call("skill", {"name": "read"}, lines("advice", 3000))]))
    size = chat.work(8, 200).process(4000, stages=["skills"])["tokens"]["after"]
    crossed = 0
    for limit in range(int(size * 1.14), int(size * 1.24), 20):
        result = chat.turn(limit, kernel=kernel, sessionKey=str(limit), forkOf=KEY)
        crossed += result["tokens"]["after"] >= result["tokens"]["trigger"]
        assert chat.turn(limit, kernel=kernel, sessionKey=str(limit))["messages"] == result["messages"]
    assert crossed


def test_a_nudge_that_is_sent_back_as_history_is_not_the_live_request(chat):
    request = lines("requirement", 3000)
    assert chat.ask(request).work(18, 1000).turn(32_000)["nudge"]["shouldInject"]
    assert f"\n\n{NUDGE}" in chat.shown[-1].text
    assert not chat.process(2500, chat.view)["fits"]
    assert chat.texts("prose")[0] == request


def test_state_lost_on_fork_under_new_ids(chat):
    """A fork has new message ids and times. The ids of calls stay, since the model has seen them."""
    chat.ask("Read them all.").work(20).process(8000)
    before = chat.shown
    renamed = json.loads(re.sub(r'"(msg|prt|ses|fc)_0', r'"\1_f', json.dumps(chat.history)).replace("17724", "17725"))
    renamed = [message | {"uuid": str(at)} for at, message in enumerate(renamed)]
    assert chat.process(8000, renamed, sessionKey="fork", forkOf=KEY)["outcome"] == "replayed"
    assert chat.shown == before
    assert chat.recalled("fork") == chat.recalled()


def test_state_lost_on_a_kill(tmp_path):
    options = {"stateDir": str(tmp_path), "tokenizer": "estimate"}
    script = Chat(None, "turns").ask("Read them all.").work(20).script
    calls = [
        {"sessionKey": name, "format": name, "messages": write(name, script), "contextLimit": 8000}
        for name in FORMAT_NAMES
    ]
    with Connection(options=options) as server:
        views = [server.request("compact/process", params)["messages"] for params in calls]
        server.process.kill()
    with Connection(options=options) as server:
        results = [server.request("compact/process", params) for params in calls]
    assert [(result["outcome"], result["messages"]) for result in results] == [("replayed", view) for view in views]


def test_state_lost_on_a_rewind_into_a_block(chat):
    chat.ask("Read them all.")
    for summary in ("The first part. " * 5, "The second part. " * 5):
        assert chat.compress_as_offered(chat.work(12, 1000).turn(200_000), summary)["blocksCreated"] == 1
    chat.turn(200_000)
    whole, view = list(chat.script), chat.view

    del chat.script[13:]
    chat.ask("Try another way.").turn(200_000)
    assert "The first part." in text_of(chat.view)
    assert "The second part." not in text_of(chat.view)
    assert chat.texts("result")[1:] == [step.calls[0].output for step in whole[8:13]]

    chat.script = whole
    chat.turn(200_000)
    assert chat.view == view


def test_state_lost_on_a_rewind_past_a_change_of_model(chat):
    """The todo list that a later one replaced is the latest again."""
    first, second = (chat.call("todowrite", {"todos": [lines(name, 100)]}, lines(name, 100)) for name in "ab")
    chat.ask("Read them all.").work(1, 6000).add(Step(reasoning="A plan.", calls=[first])).work(6, thinking=True)
    chat.process(8000, stages=["reasoning", "old-tools"])
    chat.add(Step(calls=[second])).process(8000, reasoning={"required": True})
    chat.script.pop()
    chat.process(8000, reasoning={"required": True})
    assert first.output in chat.texts("result")


def test_state_lost_on_a_rewind_to_a_time_without_edits(chat):
    """Edits that the rewound view lacked must not come back with the next step."""
    chat.ask("Read them all.").work(1, 6000).work(1, 100).process(5000, stages=["old-tools"])
    assert chat.process(64_000, pins=["read"])["outcome"] == "unchanged"
    chat.work(20, 1000).process(64_000)
    assert chat.process(64_000, force=True)["outcome"] == "planned"
    del chat.script[6:]
    assert chat.process(64_000)["outcome"] == "unchanged"
    assert chat.work(1, 100).process(64_000)["outcome"] == "unchanged"


def test_the_host_compacts_too(chat):
    chat.ask("Read them all.").work(20).process(8000)
    chat.script[:-1] = [Prompt("Summary of the conversation so far: twenty files were read.")]
    assert chat.process(8000)["outcome"] == "unchanged"
    assert chat.view == chat.history
    [hit, *_] = chat.host.request("archive/search", {"sessionKey": KEY, "query": "file_3 holds"})["hits"]
    assert chat.host.recall(hit["handle"]) == lines("file_3", 500)


def test_dead_handles(chat):
    chat.ask("Read both.").work(1, 6000).work(1, 100).process(5000)
    chat.host.restart()
    own, whole_range = sorted(chat.recalled(), key=len)
    assert own == lines("file_1", 6000) and own in whole_range


def test_dead_handles_when_a_pin_brings_back_the_result_of_a_trimmed_call(chat):
    edit = chat.call("edit", {"path": "a.py", "oldText": lines("old", 3000)}, "Error: no match", failed=True)
    pin = len(chat.ask("Fix it.").add(Step(calls=[edit])).history) - 1
    chat.work(6).process(7000, stages=["failed-inputs"])
    assert json.loads(chat.texts("call")[0]) == {"path": "a.py"}
    chat.process(64_000, pins=[pin])
    assert (json.loads(chat.texts("call")[0]), chat.texts("result")[0]) == (edit.input, edit.output)


def test_dead_handles_when_the_host_respells_a_calls_arguments(chat):
    arguments = {"path": "a.py", "content": lines("source", 3000)}
    for key, spelling in ((KEY, arguments), ("other", dict(reversed(arguments.items())))):
        chat.script = [Prompt("Write it."), Step(calls=[Call("call_1", "write", spelling, "Done")]), Step("Written.")]
        chat.ask("Go on.").process(2000, sessionKey=key)
    # A plan may name an input that was archived in its earlier spelling.
    assert handles(chat.shown)
    assert all(chat.host.recall(handle) for handle in handles(chat.shown))


def test_two_histories_under_one_key(chat):
    chat.ask("Read them all.").work(20).process(8000)
    view, side = chat.view, Chat(chat.host, chat.format)
    for number in range(KEPT_PLANS + 1):
        side.script = []
        assert side.ask(f"Title {number}?").process(8000)["outcome"] == "unchanged"
        assert side.work(4).process(2000)["outcome"] == "planned"
        assert "Read them all." not in text_of(side.view)
    assert chat.process(8000)["outcome"] == "replayed"
    assert chat.view == view
