import json
from contextlib import suppress
from random import Random
from uuid import UUID

import pytest

from tests.server.logs.saving import read, text
from tests.server.logs.test_claude_code import OPENING, PARALLEL, call, compaction, reply, result, user
from tests.server.logs.test_files import SOUND_FILES, damaged
from turnfold_server.log_tools.logs import LogError, read_log
from turnfold_server.log_tools.logs.claude_code_writer import as_sent, without_thinking, write_log

SESSION = UUID(int=7)


def written(log, view=None):
    view = as_sent(view or log.messages)
    data = write_log(log, view, SESSION)
    assert read_log(data, "new").messages == view
    return [json.loads(line) for line in data.splitlines()]


def test_branches_and_compactions_become_one_chain_of_a_new_session():
    abandoned = user("x", "r2", "Never mind")
    records = written(read(*PARALLEL, abandoned, *compaction("r2"), reply("a4", "s", "m2", text("Done"))))

    assert [record["type"] for record in records] == ["user", *["assistant"] * 3, "user", "user", "assistant"]
    assert [record["parentUuid"] for record in records] == [None, *(record["uuid"] for record in records[:-1])]
    assert [record["sourceToolAssistantUUID"] for record in records[4:6]] == [each["uuid"] for each in records[2:4]]
    assert {record["sessionId"] for record in records} == {str(SESSION)}


def test_time_only_moves_forward():
    times = ["2026-03-02T09:00:05.000Z", "2026-03-02T10:00:01+01:00", "soon", "2026-03-02T09:01:00.000Z"]
    records = written(read(*(user(f"u{n}", f"u{n - 1}", f"{n}", timestamp=time) for n, time in enumerate(times))))

    assert [record["timestamp"][14:] for record in records] == ["00:05.000Z", "00:05.001Z", "00:05.002Z", "01:00.000Z"]


def test_only_a_whole_result_keeps_its_copy_for_display():
    log = read(*PARALLEL[:-2], *(record | {"toolUseResult": "copy", "cwd": "shop"} for record in PARALLEL[-2:]))
    stubbed = {"role": "user", "content": [result("c1") | {"content": "pruned"}, result("c2")]}

    records = written(log, [*log.messages[:2], stubbed])[-2:]

    assert [(record.get("toolUseResult"), record["cwd"]) for record in records] == [(None, "shop"), ("copy", "shop")]


def test_the_title_and_the_latest_settings_carry_over():
    modes = [{"type": "permission-mode", "permissionMode": mode} for mode in ("default", "plan")]
    stale = {"type": "last-prompt", "leafUuid": "a1"}

    records = written(read(*modes, {"type": "ai-title", "aiTitle": "Greet"}, *OPENING, stale))

    assert records[2:] == [
        {"type": "permission-mode", "permissionMode": "plan", "sessionId": str(SESSION)},
        {"type": "custom-title", "customTitle": "Greet (compacted)", "sessionId": str(SESSION)},
    ]


def test_a_reply_that_only_thought_goes_with_its_thinking():
    thought = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}
    view = [{"role": "assistant", "content": [thought]}, {"role": "assistant", "content": [thought, call("c1")]}]

    assert without_thinking(view) == [{"role": "assistant", "content": [call("c1")]}]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_can_be_read_can_be_written_and_read_back(seed):
    random, logs = Random(seed), []
    for _ in range(300):
        with suppress(LogError):
            logs.append(read_log(damaged(SOUND_FILES["claude-code"], random), "saved"))

    assert len([written(log) for log in logs if log.records]) > 20
