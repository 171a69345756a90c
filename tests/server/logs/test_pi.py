import pytest

from tests.server.logs.saving import read, text
from turnfold_server.log_tools.logs import LogError

HEADER = {"type": "session", "version": 3, "id": "session"}
HELLO = {"role": "user", "content": "Hello", "timestamp": 1}
HI = {"role": "assistant", "content": [text("Hi")], "model": "gpt-5", "timestamp": 2}
MORE = {"role": "user", "content": "More", "timestamp": 3}


def entry(kind, entry_id, parent, **fields):
    return {"type": kind, "id": entry_id, "parentId": parent, "timestamp": "1970-01-01T00:00:05.000Z", **fields}


OPENING = [HEADER, entry("message", "1", None, message=HELLO), entry("message", "2", "1", message=HI)]


def test_the_branch_of_the_last_entry_is_read():
    log = read(
        *OPENING,
        entry("message", "3", "2", message={**MORE, "content": "Wrong"}),
        entry("branch_summary", "4", "2", summary="Tried something", fromId="3"),
        entry("custom", "5", "4", customType="state", data={}),
        entry("custom_message", "6", "5", customType="hint", content="Mind the gap", display=False),
        entry("message", "7", "6", message={"role": "system", "content": "Be brief"}),
    )

    assert (log.source, log.format, log.model) == ("pi log", "pi", "gpt-5")
    assert log.messages == [
        HELLO,
        HI,
        {"role": "branchSummary", "summary": "Tried something", "fromId": "3", "timestamp": 5000},
        {"role": "custom", "customType": "hint", "content": "Mind the gap", "display": False, "timestamp": 5000},
    ]


def test_an_old_session_is_a_sequence():
    hook = {"role": "hookMessage", "content": "Note", "timestamp": 4}
    first, second, third = ({"type": "message", "message": message} for message in (HELLO, HI, hook))
    compaction = {"type": "compaction", "summary": "Greetings", "firstKeptEntryIndex": 2}
    log = read({"type": "session"}, first, second, compaction, third, {"type": "model_change", "modelId": "o3"})

    assert (log.messages, log.model) == ([HELLO, HI, {**hook, "role": "custom"}], "o3")


def test_the_latest_edit_on_the_branch_applies():
    log = read(
        *OPENING,
        entry("message", "3", "2", message=MORE),
        entry("context_edit", "4", "3", targetId="2", replacement=None),
        entry("context_edit", "5", "4", targetId="2", replacement={"content": "Good day"}),
        entry("context_edit", "6", "5", targetId="1", replacement=None),
        entry("context_edit", "7", "5", targetId="3", replacement=None),
    )

    assert log.messages == [HELLO, {**HI, "content": [text("Good day")]}]


@pytest.mark.parametrize(
    ("first_kept", "front"),
    [("2", []), ("1", [{"role": "compactionSummary", "summary": "Before", "tokensBefore": 9, "timestamp": 5000}])],
)
def test_a_summary_stays_only_if_what_it_covers_is_gone(first_kept, front):
    compaction = entry("compaction", "3", "2", summary="Before", firstKeptEntryId=first_kept, tokensBefore=9)

    assert read(*OPENING, compaction, entry("message", "4", "3", message=MORE)).messages == [*front, HELLO, HI, MORE]


def test_a_cycle_is_an_error():
    with pytest.raises(LogError, match="line 2: the record '1' is its own ancestor"):
        read(HEADER, entry("message", "1", "1", message=HELLO))


def test_a_header_alone_is_an_error():
    with pytest.raises(LogError, match="saved: this pi log holds no messages"):
        read(HEADER)


def test_a_hosts_log_has_one_format():
    with pytest.raises(LogError, match="this pi log is in the format pi, not gemini"):
        read(*OPENING, format_name="gemini")
