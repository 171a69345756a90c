"""Views that a provider would refuse."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from samples import Step
from tests.faults.chat import lines
from tests.hosting import warning_codes
from tests.promises import seeing
from tests.promises.quirks import with_native_shapes, without_results
from tests.promises.seeing import NUDGE, seen


def call_ids(chat, kind):
    return sorted(part.call_id for part in chat.shown if part.kind == kind)


def test_call_parted_from_its_result_with_room_for_one_of_two(chat):
    calls = [chat.read(3000), chat.read(3000)]
    result = chat.ask("Compare the two.").add(Step(calls=calls)).process(5000)
    assert result["fits"]
    assert call_ids(chat, "call") == call_ids(chat, "result") == ["call_1", "call_2"]


def test_call_parted_from_its_result_by_a_plan_made_while_it_is_pending(chat):
    before = chat.ask("Read them all.").work(12).history
    last = chat.read(100)
    whole = chat.add(Step(calls=[last])).history
    assert chat.process(5000, before + without_results(chat.format, whole[len(before) :]))["outcome"] == "planned"
    assert last.id in call_ids(chat, "call")

    assert chat.process(5000, whole)["outcome"] == "replayed"
    assert chat.view[len(before) - len(whole) :] == whole[len(before) :]
    assert call_ids(chat, "call") == call_ids(chat, "result")


@pytest.mark.parametrize("chat", ["ai-sdk"], indirect=True)
def test_call_parted_from_its_approval(chat):
    history = chat.ask("Read them all.").history
    for number in range(40):
        step = chat.work(1, 200).history[-2:]
        history += with_native_shapes(chat.format, step, number, variant=1)
    assert chat.process(2500, history)["fits"]
    kinds = [block["type"] for message in chat.view for block in message["content"]]
    kept = [kinds.count(f"tool-{kind}") for kind in ("call", "result", "approval-request", "approval-response")]
    assert len(set(kept)) == 1
    assert 0 < kept[0] < 40


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize("bound", [False, True])
def test_reasoning_invalid_after_an_edit(chat, bound, required):
    params = {"reasoning": {"bound": bound, "required": required}}
    chat.ask("Read both.").work(1, 6000, thinking=True).work(1, 100, thinking=True)
    held = seen(chat.format, chat.history)
    written_after = {part.text: held[:at] for at, part in enumerate(held)}
    result = chat.process(5000, **params)
    assert chat.texts("result")[0].startswith("[turnfold pruned: ")
    if bound:
        assert chat.texts("reasoning") == ["Thinking before call_1."]
        assert not seeing.voided_reasoning(chat.shown, written_after)
    else:
        assert chat.texts("reasoning") == ["Thinking before call_1.", "Thinking before call_2."]
    assert ("reasoning-stripped" in warning_codes(result)) == (bound and required)

    # What the model thinks after the edit is signed against it, and stays.
    before = chat.shown
    chat.work(1, 100, thinking=True).process(5000, **params)
    assert chat.shown[: len(before) + 1] == [*before, ("reasoning", "Thinking before call_3.", "", "")]


def test_a_shape_that_the_provider_refuses_from_a_nudge_after_an_assistant_message(chat):
    chat.ask("Read them all.").work(21, 1000).add(Step("All read."))
    assert not chat.turn(32_000)["nudge"]["shouldInject"]
    assert chat.view == chat.history

    assert chat.ask("Now fix it.").turn(32_000)["nudge"]["shouldInject"]
    assert [part.kind for part in chat.shown[-2:]] == ["reply", "prose"]
    assert chat.shown[-1].text.startswith(f"Now fix it.\n\n{NUDGE}")
    assert seeing.violations(chat.format, chat.view) == []


@pytest.mark.parametrize("chat", ["openai-chat"], indirect=True)
def test_a_shape_that_the_provider_refuses_from_a_nudge_where_roles_must_alternate(chat):
    assert chat.ask("Read them all.").work(17, 1000).turn(32_000, model="gemma-3")["nudge"]["shouldInject"]
    chat.ask("Stop, and fix it.").turn(32_000, model="gemma-3")
    assert [message["role"] for message in chat.view] == [message["role"] for message in chat.history]
    assert chat.texts("prose")[-1] == "Stop, and fix it."


@pytest.mark.parametrize("required", [False, True])
def test_a_shape_that_the_provider_refuses_from_a_step_left_with_reasoning_only(chat, required):
    chat.ask("Read them all.").work(60, 200, thinking=True).process(2500, reasoning={"required": required})
    assert len(chat.texts("call")) < 60
    kinds = [part.kind for part in chat.shown]
    assert {kinds[at + 1] for at, kind in enumerate(kinds) if kind == "reasoning"} == {"call"}
    assert seeing.violations(chat.format, chat.view) == []


@pytest.mark.parametrize("chat", ["anthropic"], indirect=True)
def test_a_shape_that_the_provider_refuses_from_cache_markers_out_of_order(chat):
    history = chat.ask("First.").ask("Second.").work(60, 200).history
    for message, ttl in zip(history[1:5], ["1h", "1h", "5m", "5m"], strict=True):
        message["content"][-1]["cache_control"] = {"type": "ephemeral", "ttl": ttl}
    chat.process(2500, history)
    assert [marker["ttl"] for marker in seeing.markers(chat.format, chat.view)][:2] == ["1h", "1h"]
    assert seeing.violations(chat.format, chat.view) == []


def test_unicode(tmp_path):
    """Node cuts an emoji in two, and writes U+2028 as it is."""
    output = f"first\u2028second 😅{lines('log', 3000)}"
    script = Path(__file__).with_name("cut-emoji.mjs")
    given = {"command": [sys.executable, "-m", "turnfold_server", "serve"], "stateDir": str(tmp_path), "output": output}
    done = subprocess.run(["node", script], input=json.dumps(given).encode(), stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout)
    assert result["fits"]
    assert warning_codes(result) == ["surrogate-mended"]
    assert result["messages"][0]["content"] == "first\u2028second \ufffd"
    assert result["origins"][0] is None
    assert result["messages"][-1]["content"].startswith("first\u2028second 😅")
