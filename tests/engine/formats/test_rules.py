from random import Random

import msgspec
import pytest

from tests.engine.formats import examples as ex
from tests.engine.formats.examples import HOUR_MARKER, MARKER, content, opencode, says, text, turn
from tests.engine.test_history import reader_of
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.history import read_history

USER, REPLY, SYSTEM = ({"role": role, "content": "x"} for role in ("user", "assistant", "system"))

CALL, RESULT = says("assistant", ex.tool_use("a")), says("user", ex.tool_result("a"))
SERVER_CALL = ex.tool_use("s", type="server_tool_use")
SERVER_RESULT = ex.tool_result("s", [], type="web_search_tool_result")
COMPACTION = {"type": "compaction", "content": "x", "signature": "c2ln"}
MARKED = text("x", cache_control=MARKER)
RUNNING, DONE = (says("user", ex.tool_result("a", status=status)) for status in ("running", "completed"))
REMINDER = SYSTEM | {"clear_at": "next_user_message"}
ANTHROPIC = [
    ([USER, CALL, RUNNING, *[REPLY, USER] * 3, REPLY, DONE], []),
    ([USER, CALL, RUNNING, REPLY, DONE, REPLY, DONE], ["6 orphan-result"]),
    ([USER, REPLY, {"role": "system", "output_config": {"effort": "low"}}, USER], []),
    ([USER, {"role": "system"}], ["1 empty-content"]),
    ([USER, REMINDER, REMINDER, REPLY, USER, REMINDER], []),
    ([says("user", MARKED), REPLY] * 5 + [USER], ["8 marker-count"]),
    ([USER, USER, REPLY, REPLY, USER], []),
    ([USER, CALL, REPLY, RESULT], []),
    ([USER, CALL, USER], ["1 unanswered-call"]),
    ([USER, REPLY, RESULT], ["2 orphan-result"]),
    ([USER, CALL, says("user", text("x"), ex.tool_result("a"))], ["2 result-order"]),
    ([USER, CALL, RESULT, CALL, RESULT], ["3 duplicate-id"]),
    ([says("user", ex.tool_use("a"))], ["0 misplaced-block"]),
    ([says("user", text("x"), text(""))], ["0 blank-text"]),
    ([USER, says("assistant", ex.THINKING, text("\n")), USER], ["1 blank-text"]),
    ([USER, says("assistant", text("\n"), ex.tool_use("a")), RESULT], []),
    ([says("user")], ["0 empty-content"]),
    ([REPLY, USER], ["0 starts-with-model"]),
    ([USER, REPLY], ["1 ends-with-model"]),
    ([USER, says("assistant", ex.THINKING), USER], ["1 lone-reasoning"]),
    ([USER, SYSTEM, REPLY, USER, SYSTEM], []),
    ([SYSTEM, USER], ["0 system-placement"]),
    ([USER, SYSTEM, USER], ["1 system-placement"]),
    ([USER, REPLY, SYSTEM], ["2 system-placement"]),
    ([USER, says("assistant", SERVER_CALL, SERVER_RESULT), SYSTEM], []),
    ([USER, says("assistant", SERVER_CALL)], []),
    ([USER, says("assistant", SERVER_CALL, ex.tool_use("a")), RESULT, says("assistant", SERVER_RESULT), USER], []),
    ([USER, says("assistant", SERVER_CALL), USER], ["2 pending-server-call"]),
    ([USER, says("assistant", SERVER_RESULT), USER], ["1 orphan-result"]),
    ([says("assistant", COMPACTION), USER], []),
    ([USER, says("assistant", COMPACTION), USER], ["1 compaction-placement"]),
    ([says("user", *[MARKED] * 4), CALL, says("user", ex.tool_result("a", [MARKED]))], ["2 marker-count"]),
    ([says("user", text("x", cache_control=HOUR_MARKER), MARKED)], []),
    ([says("user", MARKED, text("x", cache_control=HOUR_MARKER))], ["0 marker-order"]),
    ([USER, says("assistant", ex.THINKING | {"cache_control": MARKER}, text("x")), USER], ["1 marker-placement"]),
]

CALL, RESULT = ex.chat_calls(ex.chat_call("a")), ex.chat_result("a")
SIGNED = ex.chat_calls(ex.chat_call("a", extra_content={"google": {"thought_signature": "c2ln"}}))
OPENAI_CHAT = [
    ([SYSTEM, REPLY, USER, USER, CALL, RESULT, CALL, RESULT, REPLY], []),
    ([USER, CALL, USER, RESULT], ["1 unanswered-call", "3 orphan-result"]),
    ([USER, CALL, REPLY], ["1 unanswered-call"]),
    ([USER, CALL, RESULT, RESULT], ["3 orphan-result"]),
    ([USER, ex.chat_calls(ex.chat_call("a"), ex.chat_call("a")), RESULT], ["1 duplicate-id"]),
    ([USER, REPLY | {"content": None}], ["1 empty-content"]),
    ([USER, REPLY | {"tool_calls": []}], ["1 empty-calls"]),
    ([USER, REPLY | {"content": None, "reasoning": "x"}, USER], ["1 lone-reasoning"]),
    ([USER, CALL, ex.chat_result("a", [ex.IMAGES["openai-chat"]])], ["2 misplaced-block"]),
    ([USER, SIGNED, RESULT, CALL, RESULT], ["3 missing-signature"]),
    ([says("user", *[MARKED] * 5)], ["0 marker-count"]),
]

CALL, RESULT = ex.function_call("a"), ex.function_output("a")
OPENAI_RESPONSES = [
    ([USER, CALL | {"async": True}, REPLY, USER], []),
    ([USER, CALL, *[SYSTEM, REPLY, USER] * 3, RESULT], []),
    ([USER, ex.REASONING_ITEM, CALL, SYSTEM, RESULT], []),
    ([USER, CALL], ["1 unanswered-call"]),
    ([USER, RESULT], ["1 orphan-result"]),
    ([USER, CALL, CALL, RESULT], ["2 duplicate-id"]),
    ([USER | {"id": "msg_1"}, REPLY | {"id": "msg_1"}], ["1 duplicate-id"]),
    ([USER, ex.REASONING_ITEM, USER], ["1 lone-reasoning"]),
    ([says("user")], ["0 empty-content"]),
]

ASKS, TELLS = content("user", {"text": "x"}), content("model", {"text": "x"})
CALL, RESULT = content("model", ex.gemini_call("a")), content("user", ex.gemini_result("a"))
SIGNED = content("model", ex.gemini_call("a", thoughtSignature="c2ln"))
TWO_CALLS = content("model", ex.gemini_call("a"), ex.gemini_call("b"))
GEMINI = [
    ([{"parts": [{"text": "x"}]}, TELLS, ASKS | {"role": None}], []),
    ([ASKS, CALL, content("user", ex.gemini_result("a", willContinue=True)), TELLS, RESULT], []),
    ([ASKS, ASKS, TELLS, TELLS, ASKS, CALL, RESULT], []),
    ([ASKS, content("model", *[ex.gemini_call(None)] * 2), content("user", *[ex.gemini_result(None)] * 2)], []),
    (
        [ASKS, content("model", *[ex.gemini_call(None)] * 2), content("user", ex.gemini_result(None))],
        ["1 unanswered-call"],
    ),
    ([ASKS, TWO_CALLS, RESULT], ["1 unanswered-call"]),
    ([ASKS, RESULT], ["1 orphan-result"]),
    ([ASKS, TWO_CALLS, content("user", ex.gemini_result("b"), ex.gemini_result("a"))], ["2 result-order"]),
    ([CALL, RESULT], ["0 call-placement"]),
    ([ASKS, TELLS, CALL, RESULT], ["2 call-placement"]),
    ([content("user", ex.gemini_call("a"))], ["0 misplaced-block"]),
    ([ASKS, SIGNED, RESULT, CALL, RESULT], ["3 missing-signature"]),
    ([ASKS, CALL, RESULT, ASKS, SIGNED, RESULT], []),
    ([ASKS, content("model", {"toolCall": {"id": "s"}}), ASKS, SIGNED, RESULT], ["1 missing-signature"]),
    ([ASKS, content("model", {"text": "", "thoughtSignature": "c2ln"}), ASKS], []),
    ([content("user", {"text": ""})], ["0 blank-text"]),
    ([content("user")], ["0 empty-content"]),
    ([ASKS, content("model", {"text": "x", "thought": True}), ASKS], ["1 lone-reasoning"]),
    ([ASKS, TELLS], ["1 ends-with-model"]),
]

REQUEST = {"type": "tool-approval-request", "approvalId": "p", "toolCallId": "a"}
APPROVED = says("tool", {"type": "tool-approval-response", "approvalId": "p", "approved": True})
HOSTED = says("assistant", ex.sdk_call("a", providerExecuted=True))
AI_SDK = [
    ([SYSTEM, USER, says("assistant", ex.sdk_call("a"), REQUEST), APPROVED], []),
    ([USER, says("assistant", ex.sdk_call("a"), REQUEST), USER], ["1 unanswered-call"]),
    ([USER, REPLY, APPROVED], ["2 orphan-approval"]),
    ([USER, HOSTED, says("assistant", ex.sdk_result("a")), USER], []),
    ([USER, says("tool", ex.sdk_result("a"))], ["1 orphan-result"]),
    ([says("user", ex.sdk_result("a"))], ["0 misplaced-block"]),
    ([says("user")], ["0 empty-content"]),
    ([USER | ex.sdk_marker(), USER | ex.sdk_marker(HOUR_MARKER)], ["1 marker-order"]),
]

CALL = says("assistant", ex.pi_call("a"))
PI = [
    ([USER, CALL, ex.pi_result("a"), {"role": "bashExecution", "command": "x", "output": ""}], []),
    ([USER, CALL | {"stopReason": "aborted"}, says("assistant", stopReason="error"), USER], []),
    ([USER, CALL, USER], ["1 unanswered-call"]),
    ([USER, ex.pi_result("a")], ["1 orphan-result"]),
    ([USER, says("assistant"), USER], ["1 empty-content"]),
    ([says("user", ex.pi_call("a"))], ["0 misplaced-block"]),
]

ASKS = opencode("user", text("x"))
OPENCODE = [
    ([ASKS, opencode("assistant", ex.opencode_tool("a", output="x"))], []),
    ([ASKS, opencode("assistant", ex.opencode_tool("a", "running")), opencode("assistant", error={"n": 1}), ASKS], []),
    ([ASKS, opencode("assistant", text("x"))], ["1 ends-with-model"]),
    ([ASKS, opencode("assistant", {"type": "step-start"}, text("x", type="reasoning")), ASKS], ["1 lone-reasoning"]),
    ([opencode("user")], ["0 empty-content"]),
]

ASKS = turn("user", ex.turn_text("x"))
TURNS = [
    ([ASKS, turn("assistant", ex.turn_tool("a", output=""))], []),
    ([ASKS, turn("assistant", ex.turn_tool("a")), ASKS], ["1 unanswered-call"]),
    ([turn("assistant", ex.turn_text("x")), ASKS], ["0 starts-with-model"]),
    ([turn("user", ex.turn_text(" "))], ["0 blank-text"]),
    ([turn("user")], ["0 empty-content"]),
]

CASES = {
    "anthropic": ANTHROPIC,
    "openai-chat": OPENAI_CHAT,
    "openai-responses": OPENAI_RESPONSES,
    "gemini": GEMINI,
    "ai-sdk": AI_SDK,
    "pi": PI,
    "opencode": OPENCODE,
    "turns": TURNS,
}


@pytest.mark.parametrize(
    ("name", "messages", "expected"),
    [(name, *case) for name in FORMATS for case in [(ex.conversation(name), []), ([], []), *CASES[name]]],
)
def test_check(name, messages, expected):
    assert [f"{position} {rule}" for position, rule, _ in sorted(FORMATS[name].check(messages))] == expected


@pytest.mark.parametrize("name", FORMATS)
def test_a_history_has_the_same_violations_whether_it_came_whole_or_by_steps(name):
    random, reader = Random(name), reader_of(name)
    runs = [[msgspec.json.encode(message) for message in messages] for messages, _ in CASES[name]]
    for _ in range(25):
        raws = [raw for run in random.choices(runs, k=6) for raw in run]
        history, length = None, 0
        while length < len(raws):
            keep = max(0, length - random.choice([0, 0, 0, 2]))
            length = min(len(raws), keep + random.randint(1, 2))
            history = read_history(reader, history, keep, raws[keep:length])
            assert history.violations == sorted(FORMATS[name].check([*map(msgspec.json.decode, raws[:length])]))
        assert history == read_history(reader, None, 0, raws)
