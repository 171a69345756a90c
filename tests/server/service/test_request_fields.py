"""`system`, `tools` and `usage`: the provider's own fields, in place of figures that the host works out."""

import pytest

from samples import Prompt, write
from tests.hosting import warning_codes
from tests.server.service.talk import prose, tool_steps
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.serving.prefix import prefix_of
from turnfold_engine.serving.usage import reported_tokens
from turnfold_protocol.compact import PolicyParams, ProcessParams

WORK = write("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 4, reasoning="Think."), Prompt("Go on.")])
WORDS = Tokenizer("words", lambda text: len(text.split()), exact=False)
MARK = {"cache_control": {"type": "ephemeral"}}
SYSTEM = prose("SYSTEM", 1000)
TOOL = {"name": "bash", "description": prose("TOOL", 500), "input_schema": {"type": "object", "properties": {}}}
ANTHROPIC = {"input_tokens": 6000, "cache_read_input_tokens": 2500, "cache_creation_input_tokens": 500}

# Each is a prompt of 9,000 tokens, of which fewer than half were cached, so that a sum cannot pass for the whole.
USAGES = {
    "anthropic": ANTHROPIC | {"output_tokens": 7, "iterations": None},
    "anthropic, uncached": {"input_tokens": 9000, "cache_read_input_tokens": None},
    "anthropic, no search": ANTHROPIC | {"server_tool_use": {"web_search_requests": 0}, "iterations": []},
    "anthropic, iterations": {
        "input_tokens": 18_000,
        "server_tool_use": {"web_search_requests": 1},
        "iterations": [
            {"type": "message"} | ANTHROPIC,
            {"type": "advisor_message", "input_tokens": 70},
            {"type": "message", "input_tokens": 12_000},
        ],
    },
    "openai chat": {"prompt_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 3000}},
    "openai responses": {"input_tokens": 9000, "input_tokens_details": {"cached_tokens": 3000}},
    "openai agents": {"requests": 2, "input_tokens": 9900, "request_usage_entries": [{}, {"input_tokens": 9000}]},
    "gemini": {"promptTokenCount": 9000, "cachedContentTokenCount": 3000, "toolUsePromptTokenCount": 40},
    "gemini, python": {"prompt_token_count": 9000, "cached_content_token_count": 3000},
    "litellm": {"prompt_tokens": 9000, "cache_read_input_tokens": 2500, "cache_creation_input_tokens": 500},
    "bedrock": {
        "inputTokens": 6000,
        "outputTokens": 7,
        "totalTokens": 9007,
        "cacheReadInputTokens": 2500,
        "cacheWriteInputTokens": 500,
    },
    "bedrock's names, whole": {"inputTokens": 9000, "outputTokens": 7, "totalTokens": 9007, "cacheReadInputTokens": 30},
    "ai sdk": {"inputTokens": 9000, "inputTokenDetails": {"cacheReadTokens": 3000}, "cachedInputTokens": 3000},
    "ai sdk record": {"inputTokens": 9000, "cachedInputTokens": 2500, "cacheWriteTokens": 500},
    "ai sdk 5, input without the cache": {"inputTokens": 10, "cachedInputTokens": 8990},
    "ai sdk provider": {"inputTokens": {"total": 9000, "noCache": 6000, "cacheRead": 3000}},
    "langchain": {"input_tokens": 9000, "input_token_details": {"cache_read": 2500, "cache_creation": 500}},
    "pydantic ai": {"input_tokens": 9000, "cache_read_tokens": 2500, "cache_write_tokens": 500, "details": ANTHROPIC},
    "pi": {"input": 6000, "output": 7, "cacheRead": 2500, "cacheWrite": 500, "totalTokens": 9007, "cost": {"input": 1}},
    "opencode": {"input": 6000, "output": 7, "cache": {"read": 2500, "write": 500}},
}


def reported(**fields):
    return reported_tokens(ProcessParams(session_key="k", format="turns", messages=[], context_limit=1, **fields))


def prefix(system=None, tools=None):
    return prefix_of(PolicyParams(system=system, tools=tools), WORDS)


@pytest.mark.parametrize("name", USAGES)
def test_each_usage_gives_the_whole_prompt_with_cached_tokens_counted_once(name):
    assert reported(usage=USAGES[name]) == (9000, [])


@pytest.mark.parametrize(
    "usage",
    [{}, 9000, [1], {"tokens": 5}, {"input_tokens": "9"}, {"input": True}, {"input": -1}, {"requests": 3, "input": 9}],
)
def test_a_usage_that_is_not_understood_gives_a_warning(host, usage):
    assert warning_codes(host.process("anthropic", WORK, 99_000, usage=usage)) == ["usage-ignored"]


def test_a_sum_over_the_providers_own_searches_is_no_size_of_a_view():
    assert reported(usage=ANTHROPIC | {"server_tool_use": {"web_search_requests": 2}}) == (0, [])


def test_usage_calibrates_the_count_unless_a_figure_is_stated(host):
    assert host.process("anthropic", WORK, 99_000, usage=ANTHROPIC)["tokens"]["after"] == 9000
    result = host.process("anthropic", WORK, 99_000, usage={}, providerReportedTokens=9500)
    assert (result["tokens"]["after"], result["warnings"]) == (9500, [])


def test_the_system_prompt_and_tools_are_counted_unless_the_overhead_is_stated(host):
    def size(**params):
        return host.process("anthropic", WORK, 99_000, **params)["tokens"]["after"]

    assert size(system=SYSTEM, tools=[TOOL]) - size() == pytest.approx(1500, rel=0.25)
    assert size(system=SYSTEM, tools=[TOOL], overheadTokens=70) - size() == 70


def test_a_new_system_prompt_voids_bound_reasoning_unless_the_key_is_stated(host):
    def outcome(**params):
        return host.process("anthropic", WORK, 99_000, reasoning={"bound": True}, **params)["outcome"]

    assert outcome(system="One.", prefixKey="k") == outcome(system="Two.", prefixKey="k") == "unchanged"
    assert outcome(system="One.", sessionKey="b") == outcome(system="One.", sessionKey="b") == "unchanged"
    assert outcome(system="Two.", sessionKey="b") == "planned"


def test_a_new_system_prompt_keeps_the_plan_of_a_model_whose_reasoning_is_not_bound(host):
    first, second = (host.process("anthropic", WORK, 1200, system=system) for system in ("One.", "Two."))
    assert (first["outcome"], first["revision"]) == ("planned", second["revision"])


@pytest.mark.parametrize(
    ("system", "tools"),
    [
        ([{"type": "text", "text": SYSTEM} | MARK], [TOOL]),
        ([{"text": SYSTEM}, {"cachePoint": {"type": "default"}}], [TOOL, {"cachePoint": {"type": "default"}}]),
        ({"role": "system", "content": SYSTEM, "providerOptions": {"anthropic": {"cacheControl": {}}}}, [TOOL | MARK]),
        ({"parts": [{"text": SYSTEM}]}, [dict(reversed(TOOL.items()))]),
        (SYSTEM, [TOOL, {"name": "later", "defer_loading": True}]),
    ],
)
def test_markers_and_the_order_of_keys_change_neither_the_key_nor_the_count(system, tools):
    assert prefix(system, tools) == prefix(SYSTEM, [TOOL])


def test_any_change_that_the_model_sees_changes_the_key():
    other, marker_as_property = TOOL | {"name": "sh"}, TOOL | {"input_schema": {"type": "object", "properties": MARK}}
    tools = [[], [TOOL], [other], [TOOL, other], [other, TOOL], [marker_as_property]]
    assert len({prefix(system, each).key for system in ("", "a", "b") for each in tools}) == 18
    assert prefix().key is None


def test_the_same_tools_are_counted_once_while_the_system_prompt_changes():
    counted = []
    tokenizer = Tokenizer("spy", lambda text: counted.append(text) or 1, exact=False)
    for day in range(5):
        prefix_of(PolicyParams(system=f"Day {day}", tools=[TOOL]), tokenizer)
    assert sum("TOOL" in text for text in counted) == 1
