import pytest

from tests.server.logs.saving import read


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
