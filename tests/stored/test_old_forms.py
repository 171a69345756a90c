"""The migration of format versions 1 and 2, for what their fixtures do not hold."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from samples import Prompt, write
from tests.hosting import KEY, LocalHost, text_of
from tests.resilience.chats import handles_in
from tests.server.service.talk import refusal, tool_steps
from tests.stored.make import SUMMARY, unpack
from turnfold_engine.base.plan import Line, Plan
from turnfold_server.stores.encoding import Damaged, RecordRow, checksum, decoded, encoded
from turnfold_server.stores.sqlite.layout import database_path, folder_of

LONG = write("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 40)])
CEILING = {"ceiling": [99_000, 617]}
INFLATED = {"samples": [[600, 40_000]], "last_figure": 40_000}


def old_row(fields):
    body = json.dumps(fields).encode()
    return checksum(body), body


def lines_of(note):
    return (
        decoded(old_row({"notes": [{"start": 2, "end": 40, "handle": "h1", "text": ""} | note]}), Plan).notes[0].lines
    )


def tokens_with(host, calibration):
    """The sizes of a view, when an earlier version stored this calibration."""
    host.process("anthropic", LONG[:3], 99_000)
    host.process("anthropic", LONG[:3], 99_000, providerReportedTokens=900)
    row = old_row({"plan_ids": [], "rest": {"calibration": {"basis": ["estimate", None], **calibration}}})
    with closing(sqlite3.connect(database_path(folder_of(host.state_dir, KEY)))) as db, db:
        db.execute("UPDATE record SET checksum = ?, body = ?", row)
    host.restart()
    return host.process("anthropic", LONG, 99_000)["tokens"]


@pytest.mark.parametrize("learnt", [CEILING, INFLATED])
def test_what_version_1_learnt_from_the_wrong_view_heals_and_what_version_2_learnt_stays(learnt):
    with LocalHost() as fresh, LocalHost() as first, LocalHost() as second:
        expected = fresh.process("anthropic", LONG, 99_000)["tokens"]
        assert tokens_with(first, learnt) == expected
        assert tokens_with(second, learnt | {"attributed": True}) != expected


def test_a_ceiling_is_not_taken_for_version_1s_once_it_is_saved_again():
    row = decoded(old_row({"plan_ids": [], "rest": {"calibration": CEILING | {"attributed": True}}}), RecordRow)
    assert decoded(encoded(row), RecordRow).rest.calibration.ceiling == (99_000, 617)


def test_a_plausible_sample_of_version_1_stays():
    row = old_row({"plan_ids": [], "rest": {"calibration": {"samples": [[600, 800]], "last_figure": 800} | CEILING}})
    kept = decoded(row, RecordRow).rest.calibration
    assert (kept.samples, kept.last_figure, kept.ceiling) == (((600, 800),), 800, None)


@pytest.mark.parametrize("plan", [Plan(), Plan(id="a", tail=3)])
def test_a_plan_of_todays_version_is_left_alone(plan):
    assert decoded(encoded(plan), Plan) == plan


def test_a_block_keeps_its_whole_summary_and_nothing_that_stood_beside_it():
    text = "<turnfold-history>\nHeading\nBlock b1:\nA long line\n\nA second\nThe user answered\n</turnfold-history>"
    lines = [[2, "summary", "«A long…»", ""], [2, "summary", "«A second»", ""]]
    lasting = [[5, "answer", "The user answered", ""], [7, "link", "[image/png → /a.png]", ""]]
    assert lines_of({"kind": "block", "text": text, "lines": lines, "lasting": lasting}) == (
        Line(2, 40, "summary", "A long line\nA second"),
        Line(7, 8, "link", "[image/png → /a.png]"),
    )


def test_a_summary_in_an_outline_claims_no_work_that_it_did_not_cover():
    lines = [[2, "summary", "A"], [2, "summary", "B"], [4, "check", "x"], [10, "ran", "y"], [20, "summary", "C"]]
    assert lines_of({"kind": "prefix", "lines": lines}) == (
        Line(2, 10, "summary", "A\nB"),
        Line(20, 40, "summary", "C"),
    )


@pytest.mark.parametrize("fields", [[], {"notes": [{}]}, {"digests": 5}, {"edits": {"x": ["drop"]}}])
def test_an_old_row_of_the_wrong_shape_is_damage(fields):
    for kind in (Plan, RecordRow):
        with pytest.raises(Damaged):
            decoded(old_row(fields), kind)


@pytest.fixture(params=[1, 2])
def cases(request, tmp_path):
    return unpack(f"version-{request.param}", tmp_path)


@pytest.fixture
def host(cases, tmp_path):
    with LocalHost(tmp_path / "state") as host:
        yield host


def test_an_altered_snapshot_is_refused(cases, host):
    case = cases["anthropic"]
    prefix, _, body = case["snapshot"].partition(".")
    altered = base64.b64encode(base64.b64decode(body).replace(b'"drop"', b'"stub"', 1)).decode()
    asked = {"format": "anthropic", "messages": case["params"]["messages"]}
    for damaged in (altered, body[:-8], ""):
        error = refusal(host.request, "compact/replay", asked | {"snapshot": f"{prefix}.{damaged}"})
        assert "snapshot is damaged" in error.message


def test_blocks_outlive_a_reworded_last_message(cases, host):
    case = cases["kernel"]
    *earlier, last = case["params"]["messages"]
    reworded = last | {"items": [last["items"][0] | {"output": "Reworded."}]}
    result = host.request(case["method"], case["params"] | {"messages": [*earlier, reworded]})
    assert text_of(result["messages"]).count(SUMMARY) == 2


def test_an_old_view_that_the_host_kept_as_its_history_can_be_pruned_further(cases, host):
    """Claude Code does so. The old notes must not pass for the user's words, which would stay for ever."""
    case = cases["anthropic"]
    history = [*case["view"], *write("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 40)])]
    result = host.request("compact/process", case["params"] | {"messages": history, "force": True})
    assert result["fits"] and all(host.recall(handle, "anthropic") for handle in handles_in(result))
    notes = [message for message in case["view"] if "<turnfold-history>" in text_of([message])]
    assert notes and not any(note in result["messages"] for note in notes)
