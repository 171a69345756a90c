"""A model that uses `compress` badly."""

import json
import re

from samples import Step
from tests.faults.chat import SUMMARY, lines
from tests.hosting import KEY, text_of


def codes(answer):
    return [error["code"] for error in answer["errors"]]


def call_compress(chat, arguments):
    return chat.host.request("kernel/callTool", {"sessionKey": KEY, "name": "compress", "arguments": arguments})


def test_compress_loop(chat):
    arguments = {"ranges": [{"startRef": "m2", "endRef": "m9", "summary": SUMMARY}]}
    chat.ask("Read them all.").work(24, 1000)
    told = []
    for _ in range(5):
        nudge = chat.turn(32_000, protectedTools=["read"])["nudge"]
        assert nudge["usage"] > 0.75
        assert (nudge["shouldInject"], nudge["ranges"]) == (False, [])
        answer = call_compress(chat, arguments)
        told.append(answer["text"])
        chat.add(Step(calls=[chat.call("compress", arguments, answer["text"], failed=answer["isError"])]))
        assert answer["state"]["compressRejects"] == len(told)
    assert ["STOP" in text for text in told] == [False, False, True, True, True]
    assert ["protected" in text for text in told] == [True, True, True, False, False]


def test_stale_refs_of_a_range_compressed_twice(chat):
    result = chat.ask("Read them all.").work(20, 1000).turn(64_000)
    assert chat.compress_as_offered(result)["blockIds"] == ["b1"]
    again, unknown = chat.compress_as_offered(result), chat.compress("m900", "m901")
    assert (codes(again), codes(unknown)) == (["already-covered"], ["unknown-ref"])
    assert again["text"] != unknown["text"]


def test_stale_refs_of_two_identical_messages(chat):
    reply = lines("answer", 2000)
    chat.ask("Again.").add(Step(reply)).ask("Again.").add(Step(reply)).ask("Enough.").work(6, 1000).turn(64_000)
    assert chat.compress("m4", "m4")["blocksCreated"] == 1
    chat.turn(64_000)
    assert [part.text == reply for part in chat.shown[:4]] == [False, True, False, False]
    assert chat.compress("m2", "m2")["blocksCreated"] == 1
    chat.turn(64_000)
    assert [len(text) < 200 for text in chat.texts("reply")] == [True, True]
    assert sorted(re.findall(r"Block (b\d)", "".join(chat.texts("prose")))) == ["b1", "b2"]


def test_compression_that_grows(chat):
    chat.ask("Read them all.").work(1, 1500).work(6, 1000).turn(64_000)
    answer = chat.compress("m2", "m2", lines("summary", 2500))
    assert (answer["blocksCreated"], codes(answer)) == (0, ["no-saving"])
    assert chat.turn(64_000)["outcome"] == "unchanged"


def test_malformed_tool_arguments_as_a_json_string(chat):
    chat.ask("Read them all.").work(20, 1000).turn(64_000)
    answer = call_compress(chat, {"ranges": json.dumps([{"startRef": "m2", "endRef": "m9", "summary": SUMMARY}])})
    assert not answer["isError"]
    chat.turn(64_000)
    assert SUMMARY in text_of(chat.view)


def test_malformed_tool_arguments_cut_in_the_second_entry(chat):
    chat.ask("Read them all.").work(20, 1000).turn(64_000)
    ranges = [{"startRef": start, "endRef": end, "summary": SUMMARY} for start, end in [("m2", "m7"), ("m8", "m13")]]
    answer = call_compress(chat, json.dumps({"ranges": ranges})[:-20])
    assert answer["isError"]
    assert "cut off" in answer["text"]
    assert chat.turn(64_000)["outcome"] == "unchanged"
