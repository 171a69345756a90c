from tests.server.logs.saving import read, text


def message(message_id, role, *parts, **info):
    return {"info": {"id": message_id, "role": role, **info}, "parts": list(parts)}


def export(*messages, **info):
    return {"info": {"id": "ses_1", **info}, "messages": list(messages)}


def tool(**time):
    state = {"status": "completed", "input": {}, "output": "Makefile", "time": time}
    return {"type": "tool", "id": "prt_2", "callID": "c1", "tool": "bash", "state": state}


HELLO = message("1", "user", text("Hello"), summary={"diffs": []})
HI = message("2", "assistant", text("Hi"), tool(), modelID="kimi-k2")
MORE = message("6", "user", text("More"))
COMPACTION = [
    message("3", "user", {"type": "compaction", "auto": True}),
    message("4", "assistant", text("We greeted."), summary=True),
    message("5", "user", {**text("Continue"), "synthetic": True}),
]


def test_a_compaction_is_read_through():
    log = read(export(HELLO, HI, *COMPACTION, MORE))

    assert (log.source, log.format, log.model, log.body) == ("OpenCode export", "opencode", "kimi-k2", None)
    assert log.messages == [HELLO, HI, MORE]


def test_the_summary_stays_when_the_originals_are_elsewhere():
    assert read(export(*COMPACTION, HI, *COMPACTION, MORE)).messages == [*COMPACTION, HI, MORE]


def test_an_output_that_the_host_hid_comes_back():
    assert read(export(HELLO, {**HI, "parts": [text("Hi"), tool(compacted=5)]})).messages == [HELLO, HI]


def test_what_was_undone_is_left_out():
    assert read(export(HELLO, HI, MORE, revert={"messageID": "6"})).messages == [HELLO, HI]
    assert read(export(HELLO, HI, MORE, revert={"messageID": "2", "partID": "prt_2"})).messages == [
        HELLO,
        {**HI, "parts": [text("Hi")]},
    ]
