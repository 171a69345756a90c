import pytest

from tests.engine.formats import examples as ex
from tests.engine.formats.examples import says, text
from tests.provider_types import assert_provider_accepts

BAD_MESSAGES = [
    ("anthropic", ex.chat_result("a")),
    ("anthropic", says("user", {"type": "text"})),
    ("anthropic", says("user", ex.tool_result("a", [text(1)]))),
    ("openai-chat", ex.chat_calls({"id": "a", "type": "function", "function": {"name": "read", "arguments": {}}})),
    ("openai-chat", ex.chat_result("a", [ex.IMAGES["openai-chat"]])),
    ("openai-responses", says("user", text("x"))),
    ("openai-responses", says("assistant", {"type": "output_text"})),
    ("openai-responses", ex.function_output("a", [{"type": "input_text"}])),
    ("openai-responses", ex.function_call("a", id="fc_1", arguments={})),
    ("gemini", ex.content("user", ex.gemini_result("a", response="x"))),
    ("gemini", ex.content("user", text("x"))),
    ("ai-sdk", says("tool", ex.sdk_result("a") | {"output": "x"})),
    ("ai-sdk", says("system", text("x"))),
]


@pytest.mark.parametrize(("name", "bad"), BAD_MESSAGES)
def test_the_types_refuse_a_bad_message(name, bad):
    assert_provider_accepts(name, [ex.conversation(name)])
    with pytest.raises(AssertionError, match="types refuse"):
        assert_provider_accepts(name, [ex.conversation(name), [bad]])
