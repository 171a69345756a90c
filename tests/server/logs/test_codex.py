import sys

import pytest

from tests.server.logs.saving import as_lines, read
from turnfold_server.log_tools.commands.arguments import load_log
from turnfold_server.log_tools.logs import LogError, read_log

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def message(role, words):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": words}]}


def line(kind, **payload):
    return {"type": kind, "payload": payload}


def lines(*items):
    return [line("response_item", **item) for item in items]


HELLO, HI, MORE = message("user", "Hello"), message("assistant", "Hi"), message("user", "More")
ENVIRONMENT = message("user", "<environment_context>\n<cwd>/shop</cwd>\n</environment_context>")
OPENING = [
    line("session_meta", id="session"),
    *lines(ENVIRONMENT, HELLO),
    line("event_msg", type="user_message", message="Hello"),
    line("turn_context", model="gpt-5-codex"),
    line("event_msg", type="agent_message", message="Hi"),
    *lines({"type": "ghost_snapshot"}, HI),
]


def test_events_add_nothing():
    log = read(*OPENING)

    assert (log.source, log.format, log.model) == ("Codex log", "openai-responses", "gpt-5-codex")
    assert log.messages == [ENVIRONMENT, HELLO, HI]


def test_a_compaction_is_read_through():
    summarising = lines({"type": "reasoning", "summary": []}, message("assistant", "We greeted."))
    compacted = line("compacted", message="Summary:\nWe greeted.", replacement_history=[HELLO])

    assert read(*OPENING, *summarising, compacted, *lines(MORE)).messages == [ENVIRONMENT, HELLO, HI, MORE]


@pytest.mark.parametrize("compaction", [{"message": "Hello"}, {"message": "", "replacement_history": [HELLO]}])
def test_the_summary_stays_when_the_originals_are_elsewhere(compaction):
    assert read(line("compacted", **compaction), *lines(HI)).messages == [HELLO, HI]


@pytest.mark.parametrize(("turns", "kept"), [(0, 6), (1, 3), (2, 1), (9, 1)])
def test_rolled_back_turns_are_left_out(turns, kept):
    rollback = line("event_msg", type="thread_rolled_back", num_turns=turns)
    later = [MORE, ENVIRONMENT, HI]

    assert read(*OPENING, *lines(*later), rollback).messages == [ENVIRONMENT, HELLO, HI, *later][:kept]


def test_the_first_rollouts_had_bare_items():
    assert read({"id": "session"}, {"record_type": "state"}, HELLO, HI).messages == [HELLO, HI]


def count(tokens):
    return line("event_msg", type="token_count", info={"last_token_usage": {"input_tokens": tokens}})


TURN = line("turn_context")
CALL = {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "ok"}


@pytest.mark.parametrize(
    "records",
    [
        [*lines(HELLO), TURN, count(10), *lines(CALL, OUTPUT), TURN, count(10), count(20), *lines(HI)],
        [*lines(HELLO), TURN, *lines(CALL, OUTPUT), count(10), count(10), *lines(HI), count(20)],
    ],
    ids=["counts first", "counts last"],
)
def test_each_count_goes_with_its_request(records):
    assert read(*records).usage == [(1, 10, 0), (3, 20, 0)]


def test_counts_of_other_messages_are_left_out():
    undone = [*lines(MORE, HI), count(30), line("event_msg", type="thread_rolled_back", num_turns=1)]
    compacted = [line("compacted", message="We greeted."), *lines(MORE, HI), count(5)]

    log = read(*lines(HELLO, HI), count(10), *undone, *compacted)
    assert (log.usage, len(log.billed), len(log.compactions)) == ([(1, 10, 0)], 2, 1)


def test_a_compressed_log_is_read():
    data = zstd.compress(as_lines(OPENING))

    assert read_log(data, "saved") == read(*OPENING)
    with pytest.raises(LogError, match="saved: the file is compressed with Zstandard, but damaged"):
        read_log(data[:-5], "saved")


def fork_of(rollout_id, records):
    return line("session_meta", history_base={"thread_id": rollout_id, "end_byte_offset": len(as_lines(records))})


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zstd.compress(as_lines(records)) if path.suffix == ".zst" else as_lines(records))
    return str(path)


def test_a_fork_is_read_with_what_it_inherits(tmp_path):
    second = [fork_of("first", OPENING), *lines(MORE)]
    save(tmp_path / "archived_sessions/rollout-1-first.jsonl.zst", [*OPENING, *lines(message("user", "Later"))])
    save(tmp_path / "sessions/01/rollout-2-first_second.jsonl", [*second, *lines(message("user", "Undone"))])

    log = load_log(save(tmp_path / "sessions/02/rollout-3-third.jsonl", [fork_of("second", second), *lines(HI)]))

    assert (log.messages, log.model, log.warnings) == ([ENVIRONMENT, HELLO, HI, MORE, HI], "gpt-5-codex", [])


@pytest.mark.parametrize(
    ("name", "parent", "cause"),
    [
        ("other", OPENING, "it is neither beside this log nor"),
        ("first", OPENING[:2], "it ends before the place"),
        ("first", [line("session_meta", id="a longer id"), *OPENING[1:]], "it is damaged or has been changed"),
    ],
)
def test_a_fork_whose_start_cannot_be_had_says_so(tmp_path, name, parent, cause):
    save(tmp_path / f"rollout-1-{name}.jsonl", parent)

    log = load_log(save(tmp_path / "fork.jsonl", [fork_of("first", OPENING), *lines(MORE)]))

    (warning,) = log.warnings
    assert log.messages == [MORE]
    assert "starts in the Codex log 'first'" in warning and cause in warning
