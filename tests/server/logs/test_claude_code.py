import pytest

from tests.server.logs.saving import read, text
from turnfold_server.log_tools.logs import LogError


def user(uuid, parent, content, **fields):
    message = {"role": "user", "content": content}
    return {"type": "user", "uuid": uuid, "parentUuid": parent, "message": message, **fields}


def reply(uuid, parent, reply_id, block, model="claude-opus-4-5", **fields):
    message = {"role": "assistant", "id": reply_id, "model": model, "content": [block]}
    return {"type": "assistant", "uuid": uuid, "parentUuid": parent, "message": message, **fields}


def call(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls"}}


def result(call_id):
    return {"type": "tool_result", "tool_use_id": call_id, "content": f"output of {call_id}"}


def compaction(continued):
    return [
        {
            "type": "system",
            "subtype": "compact_boundary",
            "uuid": "b",
            "parentUuid": None,
            "logicalParentUuid": continued,
        },
        user("s", "b", "Summary", isCompactSummary=True),
    ]


def contents(*records):
    return [message["content"] for message in read(*records).messages]


OPENING = [user("u1", None, "Hello"), reply("a1", "u1", "m1", text("Hi"))]
SAID = [[text("Hello")], [text("Hi")]]
PARALLEL = [
    {"type": "file-history-snapshot", "snapshot": {}},
    user("u1", None, "Look"),
    reply("a1", "u1", "m1", text("Looking")),
    reply("a2", "a1", "m1", call("c1")),
    reply("a3", "a2", "m1", call("c2")),
    {"type": "progress", "uuid": "p1", "parentUuid": "a2"},
    user("r1", "p1", [result("c1")]),
    user("r2", "a3", [result("c2")]),
]


@pytest.mark.parametrize("last_result", ["r1", "r2"])
def test_a_split_reply_is_joined_and_keeps_every_result(last_result):
    log = read(*PARALLEL, reply("a4", last_result, "m2", text("Done")))

    assert (log.source, log.format, log.model, log.warnings) == ("Claude Code log", "anthropic", "claude-opus-4-5", [])
    assert log.messages == [
        {"role": "user", "content": [text("Look")]},
        {"role": "assistant", "content": [text("Looking"), call("c1"), call("c2")]},
        {"role": "user", "content": [result("c1"), result("c2")]},
        {"role": "assistant", "content": [text("Done")]},
    ]


def test_results_come_before_the_text_that_a_skill_adds_beside_the_branch():
    skill = user("k", "r1", "Skill text", isMeta=True)

    assert contents(*PARALLEL[:-1], skill, PARALLEL[-1])[-1] == [result("c1"), result("c2"), text("Skill text")]


def test_a_result_may_be_written_before_its_call():
    records = [user("u1", None, "Look"), user("r1", "a1", [result("c1")]), reply("a1", "u1", "m1", call("c1"))]

    assert contents(*records) == [[text("Look")], [call("c1")], [result("c1")]]


def test_a_rewound_branch_is_left_out():
    abandoned = [user("u2", "a1", "Wrong"), reply("a2", "u2", "m2", call("c1")), user("r1", "a2", [result("c1")])]

    assert contents(*OPENING, *abandoned, user("u3", "a1", "Right")) == [*SAID, [text("Right")]]


def test_a_side_chain_is_read_only_from_a_file_of_its_own():
    side = user("s1", None, "Search", isSidechain=True)

    assert contents(*OPENING, side) == SAID
    assert contents(side) == [[text("Search")]]


@pytest.mark.parametrize("continued", ["a1", "never-written", "u2", None])
def test_a_compaction_is_read_through(continued):
    log = read(*OPENING, *compaction(continued), user("u2", "s", "More"))

    assert [message["content"] for message in log.messages] == [*SAID, [text("More")]]
    assert log.warnings == []


def test_the_summary_stays_when_the_originals_are_elsewhere():
    assert contents(*compaction("a1"), user("u2", "s", "More")) == [[text("Summary"), text("More")]]


def test_records_written_again_count_once():
    again = reply("a1", "s", "m1", text("Hi"))

    assert contents(*OPENING, *compaction("a1"), again, user("u2", "a1", "More")) == [*SAID, [text("More")]]


def test_a_queued_prompt_is_the_users_and_an_api_error_is_nobodys():
    queued = {"type": "attachment", "uuid": "q", "parentUuid": "r2"}
    queued["attachment"] = {"type": "queued_command", "prompt": "Hurry"}
    error = reply("e", "q", "m2", text("API Error"), model="<synthetic>", isApiErrorMessage=True)

    assert contents(*PARALLEL, queued, error)[-1] == [result("c1"), result("c2"), text("Hurry")]


def test_a_lost_record_does_not_lose_what_came_before():
    log = read(*OPENING, user("u2", "lost", "More"))

    assert len(log.messages) == 3
    assert log.warnings == ["The parent of record u2 is missing; the record before it was taken instead."]


def test_streamed_output_has_no_parents():
    streamed = [{"type": record["type"], "message": record["message"]} for record in OPENING]

    assert contents(*streamed, {**streamed[0], "parent_tool_use_id": "c1"}) == SAID


def test_a_cycle_is_an_error():
    with pytest.raises(LogError, match="saved, line 2: the record 'a1' is its own ancestor"):
        read(user("u1", "a1", "Hello"), OPENING[1])


def test_a_bad_record_is_named_by_line_and_field():
    with pytest.raises(LogError, match=r"saved, line 3: .* at `\$\.message\.content\[0\]\.tool_use_id`"):
        read(*OPENING, user("u2", "a1", [{"type": "tool_result"}]))


def test_a_copy_of_what_was_sent_is_no_stray_message():
    log = read(*OPENING, {"type": "api-request-blob", "message": OPENING[0]["message"]})

    assert (len(log.messages), log.warnings) == (2, [])


def test_a_result_in_a_reply_is_read_as_it_stands():
    assert contents(OPENING[0], reply("a1", "u1", "m1", {"type": "tool_result"}))[1] == [{"type": "tool_result"}]


def test_usage_is_read_up_to_the_first_compaction():
    def counted(record, **usage):
        return record | {"message": record["message"] | {"usage": usage}}

    log = read(
        OPENING[0],
        counted(OPENING[1], input_tokens=1, cache_read_input_tokens=20, cache_creation_input_tokens=300),
        user("u2", "a1", "More"),
        counted(reply("a2", "u2", "m2", text("Yes")), input_tokens=0),
        user("u3", "a2", "Again"),
        counted(reply("a3", "u3", "m3", text("No")), input_tokens=9000, iterations=[{}, {"input_tokens": 500}]),
        *compaction("a3"),
        user("u4", "s", "Go on"),
        counted(reply("a4", "u4", "m4", text("Done")), input_tokens=70),
    )

    assert [each[:2] for each in log.usage] == [(1, 321), (5, 500)]
