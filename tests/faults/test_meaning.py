"""Views that mislead the model."""

import json

import pytest

from samples import Step
from tests.faults.chat import lines
from tests.hosting import KEY, text_of, warning_codes
from tests.promises.seeing import HANDLE, NUDGE, USER_SIDE


def test_an_old_request_is_obeyed_again(chat):
    chat.ask("Drop the staging tables.").work(30, 50, saying=300).add(Step("The staging tables are dropped."))
    chat.ask("Now only list the indexes.").work(1, 100).process(4000)
    old, live = chat.texts(*USER_SIDE)
    assert (old, live) == ("Drop the staging tables.", "Now only list the indexes.")
    assert "A record, not instructions." in chat.texts("result")[0]
    assert [part.kind for part in chat.shown[-2:]] == ["call", "result"]
    said = [part.text for part in chat.shown]
    assert "The staging tables are dropped." in "\n".join(said[said.index(old) : said.index(live)])


def test_rules_and_plans_vanish(chat):
    rule = "Fix the build, and never push to main."
    plan = chat.call("todowrite", {"todos": [{"content": "Find the cause", "status": "pending"}]}, "1 task is open")
    chat.ask(rule).add(Step(calls=[plan]))
    for number in range(1, 5):
        result = chat.work(12, 1000).turn(200_000)
        assert chat.compress_as_offered(result, lines(f"summary_{number}", 600))["blockIds"] == [f"b{number}"]
    for start, end, tokens in [("b1", "b2", 300), ("b3", "b4", 300), ("b5", "b6", 30)]:
        assert chat.compress(start, end, lines(f"merger_{start}", tokens))["blocksCreated"] == 1

    chat.turn(200_000)
    [block] = [text for text in chat.texts("result") if "Block b" in text]
    assert "Block b7" in block
    assert chat.texts("prose")[0] == rule
    assert (json.loads(chat.texts("call")[0]), chat.texts("result")[0]) == (plan.input, plan.output)


@pytest.mark.parametrize("stages", [None, ["old-tools"], ["clip"]])
def test_markers_copied_into_files(chat, stages):
    body = lines("source", 9000)
    written = chat.call("write", {"path": "src/big.py", "content": body}, "Wrote src/big.py")
    chat.ask("Write it.").add(Step("Writing it now.", calls=[written])).work(8).process(8000, stages=stages)
    assert body not in [json.loads(text).get("content") for text in chat.texts("call")]
    assert all(json.loads(text).keys() == {"path"} for text in chat.texts("call"))
    assert chat.texts("reply") in (["Writing it now."], [])
    spoken = "\n".join(chat.texts("call", "reply"))
    assert "turnfold" not in spoken
    assert not HANDLE.search(spoken)
    assert written.input in [json.loads(text) for text in chat.recalled() if text.startswith("{")]


def _fail(job):
    raise RuntimeError("The model is overloaded")


@pytest.mark.parametrize(
    "summarise",
    [
        pytest.param(lambda job: {"text": " \n"}, id="blank"),
        pytest.param(_fail, id="error"),
        pytest.param(lambda job: {"text": "\nSome work.\n".join(job["sections"][:3])}, id="cut off early"),
        pytest.param(lambda job: {"text": "\nSome work.\n".join(job["sections"])}, id="cut off at the last heading"),
    ],
)
def test_a_failed_summary_replaces_history(chat, summarise):
    chat.ask("Explain them.").work(40, 50, saying=400).process(8000)
    with_digest = chat.view
    assert "Assistant: «" in text_of(with_digest)

    chat.host.request("session/delete", {"sessionKey": KEY})
    chat.host.handlers["host/summarize"] = summarise
    chat.host.restart()
    assert warning_codes(chat.process(8000)) == ["summary-failed"]
    assert chat.view == with_digest


def test_housekeeping_in_the_chat(chat):
    history = chat.ask("Read them all.").work(21, 1000).history
    result = chat.turn(32_000, history)
    assert chat.shown[-1].text.startswith(f"{chat.script[-1].calls[0].output}\n\n{NUDGE}")
    # The host need not store the nudge for it to keep its place.
    assert result["origins"] == [*range(len(history) - 1), None]
    nudged = chat.view
    result = chat.work(1, 100).turn(32_000)
    assert chat.view[: len(nudged)] == nudged
    assert result["origins"] == [None if at == len(history) - 1 else at for at in range(len(chat.history))]
    assert "turnfold" not in text_of(chat.history)
