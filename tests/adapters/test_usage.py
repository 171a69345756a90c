"""Each library's own usage object, made from a provider's reply of which most was read from the cache."""

import asyncio

import pytest
from agents import Agent, Runner
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from pydantic_ai import Agent as PydanticAgent

from tests.adapters import replies, test_openai_agents, test_pydantic_ai
from tests.adapters.checks import Watch
from tests.adapters.provider import APIS, TASK, read_file
from turnfold.adapters.langchain import TurnfoldMiddleware

CLAUDE = "claude-sonnet-4-6"
PROMPT = read_file("1.log")


def from_litellm():
    import litellm  # here, since it takes seconds and only this file and one example need it

    return litellm.completion(f"anthropic/{CLAUDE}", [{"role": "user", "content": PROMPT}]).usage


USAGES = {
    "litellm": from_litellm,
    "langchain": lambda: ChatAnthropic(model=CLAUDE, max_tokens=1000).invoke(PROMPT).usage_metadata,
    "pydantic-ai request": lambda: asyncio.run(PydanticAgent(f"anthropic:{CLAUDE}").run(PROMPT)).response.usage,
    "pydantic-ai run": lambda: asyncio.run(PydanticAgent(f"anthropic:{CLAUDE}").run(PROMPT)).usage,
    "agents run": lambda: asyncio.run(Runner.run(Agent("Reader", model="gpt-5"), PROMPT)).context_wrapper.usage,
}


@pytest.mark.parametrize("name", USAGES)
def test_cached_tokens_are_counted_once(name, provider, client):
    provider.reads = 0
    session = client.session(name, format="anthropic", context_limit=100_000)
    view = session.process([{"role": "user", "content": PROMPT[:4000]}], usage=USAGES[name]())
    assert (view.tokens.after, view.warnings) == (provider.sizes[0], [])


def anthropic_after_a_search(reply):
    body, events = replies.anthropic(reply._replace(prompt_tokens=reply.prompt_tokens * 2))
    call = {"type": "server_tool_use", "id": f"srv_{reply.number}", "name": "web_search", "input": {"query": "a"}}
    found = {"type": "web_search_tool_result", "tool_use_id": call["id"], "content": []}
    body["content"][1:1] = [call, found]
    return body, events


def responses_after_a_search(reply):
    body, events = replies.responses(reply._replace(prompt_tokens=reply.prompt_tokens * 2))
    action = {"type": "search", "query": "a"}
    body["output"].insert(1, {"type": "web_search_call", "id": f"ws_{reply.number}", "action": action})
    return body, events


def run_langchain(watch):
    model = ChatAnthropic(model=CLAUDE, max_tokens=1000)
    create_agent(model, [read_file], middleware=[TurnfoldMiddleware(**watch.options)]).invoke({"messages": [TASK]})


def run_pydantic_ai(watch):
    asyncio.run(test_pydantic_ai.agent_of(f"anthropic:{CLAUDE}", watch.options).run(TASK))


def run_agents(watch):
    asyncio.run(Runner.run(test_openai_agents.agent_of("responses", "searching", watch), TASK))


@pytest.mark.parametrize("run", [run_langchain, run_pydantic_ai, run_agents])
def test_a_count_that_includes_the_providers_own_search_is_not_taken_for_the_view(run, provider, client, monkeypatch):
    monkeypatch.setitem(APIS, "messages", ("anthropic", anthropic_after_a_search))
    monkeypatch.setitem(APIS, "responses", ("openai-responses", responses_after_a_search))
    provider.reads, watch = 3, Watch(client)
    run(watch)
    assert watch.warnings == [] and watch.views[-1].tokens.after < 1.3 * provider.sizes[-1]
