import pytest

from tests.server.logs.saving import read


def message(message_id, kind, content, *calls):
    return {"id": message_id, "type": kind, "content": content, "toolCalls": list(calls)}


def call(call_id, result=None):
    return {"id": call_id, "name": "ls", "args": {}, "result": result}


def made(call_id):
    return {"functionCall": {"id": call_id, "name": "ls", "args": {}}}


def response(call_id):
    return {"functionResponse": {"id": call_id, "name": "ls", "response": {"output": "Makefile"}}}


HEADER = {"sessionId": "session", "projectHash": "hash"}
LOOK = message("1", "user", "Look")
LOOKING = message("2", "gemini", "Looking", call("c1", [response("c1")]), call("c2", "Makefile"), call("running"))
CONTENTS = [
    {"role": "user", "parts": [{"text": "Look"}]},
    {"role": "model", "parts": [{"text": "Looking"}, made("c1"), made("c2")]},
    {"role": "user", "parts": [response("c1"), response("c2")]},
]


def test_a_document_gives_the_turns_that_the_model_saw():
    unseen = [message("3", "info", "Request cancelled."), message("4", "user", "/stats")]
    log = read({**HEADER, "messages": [LOOK, {**LOOKING, "model": "gemini-3-pro"}, *unseen]})

    assert (log.source, log.format, log.model, log.messages) == ("Gemini CLI log", "gemini", "gemini-3-pro", CONTENTS)


BOTH = [response("c1"), response("c2")]


@pytest.mark.parametrize(
    "records",
    [
        pytest.param([message("2", "gemini", "Looking"), {"$set": {"lastUpdated": "now"}}, LOOKING], id="rewritten"),
        pytest.param([LOOKING, message("3", "user", "Wrong"), {"$rewindTo": "3"}], id="rewound"),
        pytest.param([LOOKING, message("3", "user", "Wrong"), {"$set": {"messages": [LOOK, LOOKING]}}], id="undone"),
        pytest.param([LOOKING, {"$set": {"messages": [message("9", "user", "Summary")]}}], id="compacted"),
        pytest.param([message("0", "gemini", "Looking"), {**LOOKING, "content": ""}], id="reply in pieces"),
        pytest.param([LOOKING, message("3", "user", BOTH)], id="results recorded twice"),
        pytest.param([message("2", "gemini", "Looking", call("c1", BOTH), call("c2", BOTH))], id="results shared"),
    ],
)
def test_amendments_are_applied(records):
    assert read(HEADER, LOOK, *records).messages == CONTENTS


def test_a_checkpoint_stands_in_for_originals_that_are_elsewhere():
    assert read(HEADER, {"$set": {"messages": [LOOK, LOOKING]}}).messages == CONTENTS


def test_an_image_follows_all_the_results():
    image = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
    looking = message("2", "gemini", "", call("c1", [response("c1"), image]), call("c2", [response("c2")]))

    assert read(HEADER, LOOK, looking).messages[-1]["parts"] == [*BOTH, image]


def test_a_message_of_an_unknown_type_is_left_out_with_a_warning():
    log = read(HEADER | {"messages": [LOOK, message("3", "info", "Saved"), message("4", "aside", "So"), LOOKING]})
    assert (log.messages, log.warnings) == (
        CONTENTS,
        ["Messages in records of the unknown type 'aside' were left out."],
    )
