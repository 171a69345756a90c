"""Plans, blocks and files outlast changes in the middle of a history, and grow only with it."""

import random
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

import pytest

from samples import FORMAT_NAMES, Prompt, story, write
from tests.hosting import KEY, text_of
from tests.promises.seeing import violations
from tests.resilience.chats import handles_in
from tests.server.service.talk import prose, tool_step, tool_steps
from tests.sweeps import swept
from turnfold_engine.base.alignment import Stretch, shared_stretches
from turnfold_server.stores.sqlite.records import SqliteRecords

SUMMARY = "The first jobs were run one after another, and every one of them finished without an error."


def work(first, end, clock=0, prompt="Run the jobs."):
    system = {"role": "system", "content": f"The time is {clock}."}
    return [system, *write("openai-chat", [Prompt(prompt), *tool_steps(0, end)[first:]])]


def process(host, messages, **params):
    return host.process("openai-chat", messages, 12_000, **params)


def digests(letters):
    return "".join(letter * 8 for letter in letters).encode()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("abcd", "abcde", [(0, 0, 4)]),
        ("abcd", "xbcde", [(1, 1, 3)]),
        ("abcdef", "adefg", [(0, 0, 1), (3, 1, 3)]),
        ("abcd", "abxycd", [(0, 0, 2), (2, 4, 2)]),
        ("abcde", "bcdea", [(1, 0, 4)]),
        ("aybycy", "axydy", [(0, 0, 1)]),
        ("ayyb", "xyyb", [(1, 1, 3)]),
    ],
)
def test_shared_stretches(old, new, expected):
    assert shared_stretches(digests(old), digests(new)) == [Stretch(*each) for each in expected]


def test_a_clock_in_the_system_message_makes_no_plan_and_changes_nothing_else(host):
    first = process(host, work(0, 40))
    for clock in (1, 2, 3):
        later = process(host, work(0, 40 + clock, clock))
        assert later["outcome"] == "replayed"
        assert later["messages"][1 : len(first["messages"])] == first["messages"][1:]
        host.restart()


def test_a_sliding_window_keeps_the_plan_and_writes_each_message_once(host):
    transcript = Path(process(host, work(0, 40))["plan"]["transcriptPath"])
    results = [process(host, work(slid, 40 + slid)) for slid in range(1, 30)]
    assert 1 <= sum(each["outcome"] == "planned" for each in results) <= 3
    headings = [line.partition(": ")[2] for line in transcript.read_text().splitlines() if line.startswith("## ")]
    assert len(headings) == len(set(headings)) > 80
    assert all(host.recall(handle) for handle in handles_in(results[-1]))


def test_side_requests_and_handovers_write_nothing_twice_across_restarts(host):
    transcript = Path(process(host, work(0, 40), ephemeral=True)["plan"]["transcriptPath"])
    written = transcript.read_text()
    for params in ({"ephemeral": True}, {"method": "compact/handover"}, {}):
        host.restart()
        process(host, work(0, 40), **params)
    assert transcript.read_text() == written


@pytest.mark.parametrize("changed", [{"clock": 1}, {"prompt": "Run the other jobs."}, {"first": 2}])
def test_blocks_and_refs_outlast_a_change_before_them(host, changed):
    def turn(messages):
        return host.process("openai-chat", messages, 99_000, method="kernel/processTurn")

    def compress(start, end):
        ranges = [{"startRef": start, "endRef": end, "summary": SUMMARY}]
        return host.request("kernel/applyCompression", {"sessionKey": KEY, "ranges": ranges})["blocksCreated"]

    turn(work(0, 40))
    assert compress("m9", "m24")
    after = turn(work(**{"first": 0, "end": 41} | changed))
    assert SUMMARY in text_of(after["messages"]) and after["outcome"] == "replayed"
    assert compress("m25", "m40")


def test_a_block_over_a_rewritten_step_is_undone_and_another_stays(host):
    messages = work(0, 40)
    host.process("openai-chat", messages, 99_000, method="kernel/processTurn")
    spans = [("m3", "m20", "First"), ("m21", "m40", "Second")]
    ranges = [{"startRef": start, "endRef": end, "summary": f"{name}: {SUMMARY}"} for start, end, name in spans]
    host.request("kernel/applyCompression", {"sessionKey": KEY, "ranges": ranges})
    messages[5] = messages[5] | {"content": "Redacted."}
    after = host.process("openai-chat", messages, 99_000, method="kernel/processTurn")
    text = text_of(after["messages"])
    assert ("First: " in text, "Second: " in text, "Redacted." in text) == (False, True, True)
    assert after["plan"]["reason"] == "prefix-changed"


@pytest.mark.parametrize("seed", swept([4, 0, 1, 2, 3, 5], quick=1))
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_views_stay_valid_while_turns_are_deleted_and_replaced(host, format_name, seed):
    chance = random.Random(seed)
    script, spare = list(story(seed, 90, prompts_every=5)), list(story(seed + 50, 30, prompts_every=5))
    params = {"reasoning": {"bound": seed % 2 == 1}, "bypassSummaries": seed % 3 == 2}
    for end in range(30, 70, 4):
        at = chance.randrange(2, end - 2)
        script[at : at + chance.randrange(3)] = chance.choice([[], [Prompt(f"Mind rule {end}.")], [tool_step(end)]])
        messages = write(format_name, [*script[:end], spare[0]])
        result = host.process(format_name, messages, 14_000, **params)
        assert set(violations(format_name, result["messages"])) <= set(violations(format_name, messages))
        assert all(host.recall(handle) is not None for handle in handles_in(result))


def test_a_rolling_summary_lists_only_what_is_new_and_still_recalls_all(host):
    handles = []
    for end in (100, 130):
        result = process(host, work(0, end), stages=["prefix-summary"])
        records = SqliteRecords(host.state_dir)
        [note] = records.load(KEY).record.plans[0].notes
        handles.append(records.originals(KEY, [note.handle])[note.handle])
        records.close()
    first, second = handles
    assert result["outcome"] == "planned" and len(second.text) < len(first.text) / 2
    assert host.recall(second.handle).startswith(host.recall(first.handle))
    assert len(host.recall(second.handle)) > 1.2 * len(host.recall(first.handle))


def test_a_change_of_policy_under_bypass_does_not_bring_back_the_hosts_older_texts(host):
    messages = write("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 30)])
    for number, message in enumerate(messages[2::2]):
        state = prose(f"REMINDER{number}X", 300)
        reminder = f"<system-reminder>The state of the queue, for your information, is now:\n{state}</system-reminder>"
        message["content"] = [*message["content"], {"type": "text", "text": reminder}]
    params = {"bypassSummaries": True, "recentToolTokens": 0, "force": True}
    before = host.process("anthropic", messages, 60_000, **params)
    after = host.process("anthropic", messages, 60_000, bypassSummaries=True, prefixKey="new")
    assert "REMINDER0X" not in text_of(before["messages"])
    assert (after["outcome"], after["messages"]) == ("replayed", before["messages"])


def test_a_working_set_goes_when_a_result_that_it_quotes_is_rewritten(host):
    messages = write("openai-chat", story(3, 60))
    assert "<turnfold-file>" in text_of(host.process("openai-chat", messages, 24_000)["messages"])
    records = SqliteRecords(host.state_dir)
    plan = records.load(KEY).record.plans[0]
    records.close()
    [note] = [note for note in plan.notes if note.kind == "working-set"]
    starts = list(accumulate(plan.part_counts))
    sources = (bisect_right(starts, position) for position in note.sources)
    index = next(at for at in sources if messages[at]["role"] == "tool")
    messages[index] = messages[index] | {"content": "Redacted."}
    after = host.process("openai-chat", messages, 999_000)
    assert after["plan"]["reason"] == "prefix-changed"
    assert "<turnfold-file>" not in text_of(after["messages"])
