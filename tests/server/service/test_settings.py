"""Presets, stages, conventions and what must stay."""

import re
from dataclasses import replace

import anyio
import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import KEY, text_of
from tests.server.service.talk import SUMMARY_STAGES, chat, long_history, prose, stage_names, tool_step, tool_steps
from turnfold_engine.metering.budget import PRESETS
from turnfold_engine.pruning.ladder.stage import Stage
from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.compact import ProcessParams
from turnfold_server.service import Resources, Service
from turnfold_server.stores.sqlite.files import Folders
from turnfold_server.stores.sqlite.records import SqliteRecords
from turnfold_server.tokenizers import open_counter

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def pruned(host, steps, stages=None, **params):
    """The view's text once these steps are old."""
    history = write("anthropic", [Prompt("Go."), *steps, Prompt("Go on."), *tool_steps(100, 140)])
    return text_of(host.process("anthropic", history, 16_000, force=True, stages=stages, **params)["messages"])


def output(number):
    """With its quotes, so that it is found only as a whole result, and not inside a note."""
    return text_of(prose(f"OUT{number}X", 300))


@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_a_preset_is_a_start_that_ratios_override(host, preset):
    def ratios(**params):
        tokens = host.process("anthropic", [], 100_000, preset=preset, **params)["tokens"]
        return tokens["trigger"] / 100_000, tokens["target"] / 100_000

    expected = PRESETS[preset or "light"]
    assert ratios() == pytest.approx((expected.trigger_ratio, expected.target_ratio), abs=0.001)
    assert ratios(triggerRatio=0.7, targetRatio=0.5) == (0.7, 0.5)


def test_old_tools_spares_the_recent_budget(host):
    text = pruned(host, [], ["old-tools"], recentToolTokens=7000)
    assert output(125) in text and output(115) not in text


def test_only_the_stages_named_run_and_the_first_may_be_enough(host):
    history = write("anthropic", WORK)
    for first, second in (("old-tools", "assistant-runs"), ("assistant-runs", "old-tools")):
        result = host.process("anthropic", history, 14_000, stages=[first, second], sessionKey=first)
        assert stage_names(result) == [first]
    idle = host.process("anthropic", history, 12_000, stages=[])
    assert (idle["outcome"], idle["fits"]) == ("unchanged", False)


@pytest.mark.parametrize("stages", [[name] for name in STAGES] + [list(STAGES)[::-1]], ids="+".join)
def test_any_order_of_stages_is_served_and_then_replayed(host, stages):
    made = host.process("anthropic", long_history(), 16_000, stages=stages)
    assert made["fits"] or len(stages) == 1
    assert host.process("anthropic", long_history(), 16_000, stages=stages)["messages"] == made["messages"]


def test_an_embedder_can_add_a_stage(tmp_path):
    def forget_first_step(climb):
        _, turn = next(climb.draft.steps(climb.limits.tail))
        climb.draft.drop(turn.positions)

    resources = Resources(SqliteRecords(tmp_path), Folders(tmp_path), open_counter("estimate"))
    service = Service(replace(resources, stages={"forget": Stage("forget", forget_first_step, "prune")}))
    messages = [text_of(message).encode() for message in write("anthropic", WORK)]
    params = ProcessParams(session_key=KEY, format="anthropic", messages=messages, context_limit=20_000, force=True)
    result = anyio.run(service.process, params)
    service.close()
    assert ([stage.name for stage in result.plan.stages], result.origins[:2]) == (["forget"], [0, 3])


def test_a_convention_teaches_the_stages_a_hosts_own_tools(host):
    def peek(number, first, count):
        lines = "\n".join(prose(f"Line{line}", 20) for line in range(first, first + count))
        return Step(calls=[Call(f"c{number}", "peek", {"doc": "a.txt", "from": first, "count": count}, lines)])

    reads = [peek(0, 1, 10), peek(1, 500, 10), peek(2, 1, 20), tool_step(3, "learn", {"topic": "sql"})]
    outputs = [text_of(step.calls[0].output) for step in reads]
    conventions = {
        "peek": {"kind": "read", "target": "doc", "offset": "from", "limit": "count"},
        "learn": {"kind": "skill", "target": "topic"},
    }
    stages = ["skills", "superseded-reads"]
    assert all(each in pruned(host, reads, stages) for each in outputs)
    text = pruned(host, reads, stages, conventions=conventions)
    assert [each in text for each in outputs] == [False, True, True, False]


def test_an_edit_supersedes_no_read(host):
    steps = [tool_step(0, "read", {"path": "a.py"}), tool_step(1, "edit", {"path": "a.py", "new": "b"})]
    assert output(0) in pruned(host, steps, ["superseded-reads"])


def test_a_stale_failure_loses_its_input_and_keeps_its_telling_line(host):
    error = f"{prose('noise', 100)}\nPermissionError: a.py is read-only\n{prose('more', 100)}"
    failed = Step(calls=[Call("c0", "write", {"path": "a.py", "content": prose("BODY", 300)}, error, failed=True)])
    text = pruned(host, [failed], ["failed-inputs"])
    assert "BODY" not in text and "PermissionError: a.py is read-only" in text


def test_a_convention_can_name_the_todo_tool(host):
    steps = [tool_step(n, "agenda", {"items": [f"task {n}"]}) for n in range(2)]
    text = pruned(host, steps, conventions={"agenda": {"kind": "todo"}})
    assert output(1) in text and output(0) not in text


def test_a_noted_tools_line_outlives_the_summaries(host):
    looks = [tool_step(n, "read", {"path": f"{n}.py"}) for n in range(1, 20)]
    script = [
        Prompt("Ship it."),
        tool_step(0, "get_build", {"to": "eu-west"}),
        *looks,
        Step("Ok."),
        *chat(60, words=200),
    ]
    conventions = {"get_build": {"kind": "search", "target": "to", "note": True}}
    result = host.process("anthropic", write("anthropic", script), 6000, conventions=conventions, stages=SUMMARY_STAGES)
    assert "prefix-summary" in stage_names(result)
    assert re.search(r"get_build[^\"]{0,20}«eu-west»", text_of(result["messages"]))


@pytest.mark.parametrize(
    "params",
    [
        {"pins": [{"index": 4}]},
        {"pins": [{"callId": "c1"}]},
        {"pins": [{"tool": "query"}]},
        {"pins": [4, 9999]},
        {"pins": ["c1"]},
        {"pins": ["query"]},
        {"protectedTools": ["query"]},
    ],
    ids=str,
)
def test_what_is_pinned_stays_and_a_late_pin_brings_it_back(host, params):
    steps = [tool_step(0), tool_step(1, "query"), tool_step(2)]
    assert output(1) not in pruned(host, steps, sessionKey="late")
    for key in ("early", "late"):
        text = pruned(host, steps, sessionKey=key, **params)
        assert [output(n) in text for n in range(3)] == [False, True, False]
