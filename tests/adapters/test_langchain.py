import asyncio
import json
from base64 import b64encode
from copy import deepcopy

import pytest
from deepagents import HarnessProfile, create_deep_agent, register_harness_profile
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from pydantic import BaseModel

from tests.adapters.checks import Watch, check_apart, check_held, check_unpruned, hints_in, keys_in
from tests.adapters.pictures import picture
from tests.adapters.provider import ANSWER, OTHER_TASK, TASK, read_file
from turnfold import Attachments, Client
from turnfold.adapters.langchain import TurnfoldMiddleware
from turnfold.adapters.langchain_messages import project

MODELS = {
    "anthropic": lambda **more: ChatAnthropic(model="claude-sonnet-4-6", max_tokens=1000, **more),
    "chat": lambda **more: ChatOpenAI(model="gpt-4.1", use_responses_api=False, stream_usage=True, **more),
    "responses": lambda **more: ChatOpenAI(model="gpt-5", use_responses_api=True, **more),
}
START = {"messages": [{"role": "user", "content": TASK}]}


def agent_of(model, middleware, **more):
    return create_agent(model, [read_file], system_prompt="Be brief.", middleware=[middleware], **more)


def run_sync(agent, config):
    agent.invoke(START, config)


def run_async(agent, config):
    asyncio.run(agent.ainvoke(START, config))


def run_stream(agent, config):
    assert any(
        type(chunk).__name__ == "AIMessageChunk" for chunk, _ in [*agent.stream(START, config, stream_mode="messages")]
    )


def run_async_stream(agent, config):
    async def main():
        return [chunk async for chunk, _ in agent.astream(START, config, stream_mode="messages")]

    assert any(type(chunk).__name__ == "AIMessageChunk" for chunk in asyncio.run(main()))


def finish_task(model, run, provider, client, key):
    watch, config = Watch(client), {"configurable": {"thread_id": key}}
    agent = agent_of(model, TurnfoldMiddleware(**watch.options), checkpointer=InMemorySaver())
    run(agent, config)
    stored = agent.get_state(config).values["messages"]
    watch.check_task(provider, stored[-1].text, [each.content for each in stored if each.type == "tool"])
    assert client.session(key, format="ai-sdk", context_limit=1).status().plans


# Each API's reply is read whole and as a stream. Whether the run is async does not depend on the API.
@pytest.mark.parametrize(
    ("api", "run"),
    [
        *zip(MODELS, [run_sync, run_async, run_sync], strict=True),
        *zip(MODELS, [run_async_stream, run_stream, run_stream], strict=True),
    ],
)
def test_a_long_task_is_finished(api, run, provider, client, request):
    finish_task(MODELS[api](), run, provider, client, request.node.nodeid)


@pytest.mark.parametrize(("api", "version"), [("anthropic", "v1"), ("responses", "v1"), ("responses", "v0")])
def test_each_version_of_content_is_read(api, version, provider, client, request):
    finish_task(MODELS[api](output_version=version), run_sync, provider, client, request.node.nodeid)


def test_the_agent_goes_on_without_a_server(provider, tmp_path):
    provider.reads, watch = 3, Watch(Client(command=[str(tmp_path / "absent")]))
    agent_of(MODELS["chat"](), TurnfoldMiddleware(**watch.options)).invoke(START)
    check_unpruned(provider, watch.warnings)


def test_with_no_thread_each_conversation_has_its_own_archive_and_the_models_window(provider, client):
    views, model = [], MODELS["chat"](profile={"max_input_tokens": 20_000})
    agent = agent_of(model, TurnfoldMiddleware(client=client, on_view=views.append))
    assert "4071" in agent.invoke(START)["messages"][-1].text
    provider.step, provider.reads = 0, 0
    assert agent.invoke(START)["messages"][-1].text == "I do not know."
    assert 10_000 < views[0].tokens.trigger < 20_000


def test_conversations_that_open_with_the_same_constants_are_kept_apart(provider, client):
    watch = Watch(client)
    agent = create_agent(MODELS["chat"](), [read_file], middleware=[TurnfoldMiddleware(**watch.options)])
    constants = [SystemMessage("Be brief."), HumanMessage("What is 1 + 1?"), AIMessage("2")]
    inputs = [{"messages": [*constants, HumanMessage(task)]} for task in (TASK, OTHER_TASK)]
    results = asyncio.run(agent.abatch(inputs, {"recursion_limit": 99}))
    check_apart(provider, [result["messages"][-1].text for result in results], watch.warnings)
    agent.invoke({"messages": [*results[0]["messages"], HumanMessage("Thanks.")]})
    assert watch.views[-1].outcome == "replayed"


class Finding(BaseModel):
    answer: str


@pytest.mark.parametrize(
    ("strategy", "final_reply"),
    [
        (ToolStrategy, lambda answer: ("Done.", [("Finding", {"answer": answer})])),
        (ProviderStrategy, lambda answer: (json.dumps({"answer": answer}),)),
    ],
    ids=["tool", "provider"],
)
def test_structured_output_is_given(strategy, final_reply, provider, client):
    provider.final_reply, watch = final_reply, Watch(client)
    agent = agent_of(MODELS["chat"](), TurnfoldMiddleware(**watch.options), response_format=strategy(Finding))
    assert agent.invoke(START)["structured_response"] == Finding(answer=ANSWER)
    assert provider.faults == watch.warnings == []


@pytest.mark.parametrize(
    ("setting", "keywords"),
    [
        ("use_previous_response_id", {"use_previous_response_id": True}),
        ("conversation", {"model_kwargs": {"conversation": "conv_1"}}),
    ],
)
def test_a_history_that_openai_holds_is_passed_on_with_a_warning(setting, keywords, provider, client):
    provider.reads, watch = 1, Watch(client)
    agent_of(MODELS["responses"](**keywords), TurnfoldMiddleware(**watch.options)).invoke(START)
    check_held(provider, watch, setting)


def test_a_misspelt_protected_tool_is_told_once(provider, client):
    provider.reads, watch = 1, Watch(client, protected_tools=["readfile"])
    agent_of(MODELS["chat"](), TurnfoldMiddleware(**watch.options)).invoke(START)
    assert len(watch.warnings) == 1 and "the closest tool is 'read_file'" in watch.warnings[0]


def test_a_subagent_has_a_key_of_its_own(provider, client):
    provider.reads, middleware = 0, TurnfoldMiddleware(**Watch(client).options)
    inner, first = agent_of(MODELS["chat"](), middleware), HumanMessage(TASK, id="first")
    outer = StateGraph(MessagesState).add_node("delegate", lambda _: inner.invoke({"messages": [first]}))
    outer.set_entry_point("delegate").compile().invoke(START, {"configurable": {"thread_id": "parent"}})
    sessions = [client.session(key, format="ai-sdk", context_limit=1) for key in ("parent", "parent/first")]
    assert [session.status().exists for session in sessions] == [False, True]


@pytest.mark.parametrize(
    ("keywords", "config", "parent"),
    [({}, {}, "task"), ({}, {"thread_id": "thread"}, "thread"), ({"session_key": "user"}, {"thread_id": "1"}, "user")],
)
def test_the_key_of_a_subagent_that_a_tool_runs_is_under_its_parents(
    keywords, config, parent, provider, client, traffic
):
    def delegate() -> str:
        """Ask another agent."""
        return inner.invoke({"messages": [HumanMessage(OTHER_TASK, id="job")]})["messages"][-1].text

    provider.reads, provider.other.reads, provider.extra_calls = 0, 0, {0: ("delegate", {})}
    middleware = TurnfoldMiddleware(**keywords, **Watch(client).options)
    inner, outer = (create_agent(MODELS["chat"](), tools, middleware=[middleware]) for tools in ([], [delegate]))
    outer.invoke({"messages": [HumanMessage(TASK, id="task")]}, {"configurable": config})
    assert keys_in(traffic) == [parent, f"{parent}/job"]
    searches = [each.params["sessionKey"] for each in traffic if each.method == "kernel/callTool"]
    assert searches == [f"{parent}/job", parent]


@pytest.mark.parametrize("is_async", [False, True])
def test_the_tools_are_offered_once_there_is_a_server(is_async, provider, late_client):
    watch = Watch(late_client)
    agent = agent_of(MODELS["chat"](), TurnfoldMiddleware(**watch.options))
    result = asyncio.run(agent.ainvoke(START)) if is_async else agent.invoke(START)
    watch.check_late(provider, result["messages"][-1].text)


def test_mcps_hint_that_a_tool_only_reads_is_passed_on(provider, client, traffic):
    metadata = {
        "nested": {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}},
        "flat": {"readOnlyHint": False},
        "silent": {"mcp": {"server": {}}},
    }
    tools = [StructuredTool.from_function(read_file, name=name, metadata=each) for name, each in metadata.items()]
    provider.reads = 0
    create_agent(MODELS["chat"](), tools, middleware=[TurnfoldMiddleware(**Watch(client).options)]).invoke(START)
    assert hints_in(traffic) == {"nested": {"readOnlyHint": True}, "flat": {"readOnlyHint": False}}


def test_a_needless_summary_by_langchain_is_told_once(provider, client):
    provider.refused_step, watch = None, Watch(client)
    summariser = SummarizationMiddleware(FakeListChatModel(responses=["A summary."]), trigger=("messages", 24))
    create_agent(MODELS["chat"](), [read_file], middleware=[summariser, TurnfoldMiddleware(**watch.options)]).invoke(
        START
    )
    assert len(watch.warnings) == 1 and "Remove `SummarizationMiddleware`" in watch.warnings[0]


def test_a_needless_summary_by_deep_agents_is_told_once_and_the_advice_stops_it(provider, client):
    def read_log(path: str) -> str:
        """Read a log."""
        return read_file(path)

    def warnings_of_a_run():
        provider.step, watch = 0, Watch(client, context_limit=30_000)
        model = MODELS["chat"](profile={"max_input_tokens": 30_000})
        create_deep_agent(model, [read_log], middleware=[TurnfoldMiddleware(**watch.options)]).invoke(START)
        return watch.warnings

    provider.reads, provider.refused_step, provider.window = 0, None, 100_000
    provider.extra_calls = {step: ("read_log", {"path": f"{step}.log"}) for step in range(16)}
    [warning] = warnings_of_a_run()
    advice = warning.split("`")[-2].replace("PROVIDER", "'openai:gpt-4.1'")
    exec(advice, {"register_harness_profile": register_harness_profile, "HarnessProfile": HarnessProfile})
    assert warnings_of_a_run() == []


def test_an_unknown_window_is_learnt_from_the_overflow(provider, client):
    warnings, model = [], ChatAnthropic(model="unheard-of", max_tokens=1000)
    provider.refused_step = None
    result = agent_of(model, TurnfoldMiddleware(client=client, on_warning=warnings.append)).invoke(START)
    assert ("4071" in result["messages"][-1].text, provider.refusals) == (True, 1)
    assert len(warnings) == 1 and "context_limit" in warnings[0]


def test_an_error_that_pruning_cannot_mend_is_raised(provider, client):
    provider.window = 10
    with pytest.raises(Exception, match="exceeds the context window"):
        agent_of(MODELS["chat"](), TurnfoldMiddleware(**Watch(client).options)).invoke(START)
    assert len(provider.requests) == 1


def test_the_kernel_adds_its_tools_and_nudges(provider, client):
    watch = Watch(client, kernel=True)
    provider.refused_step = None
    agent_of(MODELS["chat"](), TurnfoldMiddleware(**watch.options)).invoke(START)
    assert "compress" in [tool["function"]["name"] for tool in provider.requests[0]["tools"]]
    assert any(view.nudge for view in watch.views) and provider.faults == watch.warnings == []


def test_an_edited_message_keeps_all_that_was_not_edited(client):
    def image(number):
        return {"type": "image", "base64": b64encode(picture(number)).decode(), "mime_type": "image/png"}

    artifact, caption = object(), {"type": "text", "text": "Look", "cache_control": {"type": "ephemeral"}}
    history = [HumanMessage([image(0), caption, image(1)], name="ada", id="first")]
    for number in range(8):
        call = {"id": f"c{number}", "name": "shoot", "args": {}}
        content = [
            {"type": "thinking", "thinking": "Hmm. " * 300, "signature": f"s{number}"},
            {"type": "text", "text": "Shooting.", "extras": {"kept": number}},
            {"type": "tool_use", "id": call["id"], "name": "shoot", "input": {}, "caller": {"type": "direct"}},
        ]
        history += [
            AIMessage(content, tool_calls=[call], additional_kwargs={"own": 1}, response_metadata={"own": 2}),
            ToolMessage(["Taken.", image(number + 2)], tool_call_id=call["id"], artifact=artifact),
            AIMessage("Done."),
            HumanMessage("Again."),
        ]
    contents = deepcopy([each.content for each in history])
    projected = project(history)
    session = client.session("langchain-edits", format="ai-sdk", context_limit=12_000, attachments=Attachments(key="a"))
    made = session.process(projected.messages, force=True, target_ratio=0.05, stages=["attachments", "reasoning"])
    view = projected.restore(made.messages)

    assert (made.warnings, [each.content for each in history]) == ([], contents)
    assert [block["type"] for block in view[0].content] == ["text"] * 3
    assert (view[0].content[1], view[0].name, view[0].id) == (caption, "ada", "first")
    assert (view[1].content, view[1].tool_calls) == (contents[1][1:], history[1].tool_calls)
    assert (view[1].additional_kwargs, view[1].response_metadata) == ({"own": 1}, {"own": 2})
    assert view[2].artifact is artifact and view[2].content.startswith("Taken.\n") and "base64" not in view[2].content
    # How far the plan reaches depends on the length of the links, and so of the temporary folder's path.
    unedited = [(shown, own) for shown, own in zip(view, history, strict=True) if shown == own]
    assert view[-3:] == history[-3:] and all(shown is own for shown, own in unedited)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "tool_use", "id": "c", "name": "write", "input": {}, "partial_json": '{"text": "bulk"}'},
        {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "write", "arguments": '{"text": "bulk"}'},
        {"type": "tool_call", "id": "c", "name": "write", "args": {"text": "bulk"}},
    ],
)
def test_a_trimmed_or_removed_call_changes_wherever_it_is_repeated(block):
    raw = {"tool_calls": [{"id": "c", "function": {"name": "write", "arguments": '{"text": "bulk"}'}}]}
    call = {"id": "c", "name": "write", "args": {"path": "a", "text": "bulk"}}
    projected = project([AIMessage(["Writing.", block], tool_calls=[call], additional_kwargs=raw)])
    edited = deepcopy(projected.messages)
    edited[0]["content"][1]["input"] = {"path": "a"}
    [trimmed] = projected.restore(edited)
    assert "bulk" not in json.dumps(trimmed.model_dump()) and trimmed.tool_calls[0]["args"] == {"path": "a"}
    del edited[0]["content"][1]
    [removed] = projected.restore(edited)
    assert "write" not in json.dumps(removed.model_dump()) and removed.text == "Writing."


def test_a_providers_own_tools_and_its_compaction_are_understood(client):
    def searched(number):
        found = [{"type": "web_search_result", "title": "A page " * 300, "encrypted_content": "x" * 400}]
        return [
            {"type": "thinking", "thinking": "Hmm.", "signature": "s"},
            {"type": "server_tool_use", "id": f"s{number}", "name": "web_search", "input": {"query": "a"}},
            {"type": "web_search_tool_result", "tool_use_id": f"s{number}", "content": found},
            {"type": "text", "text": "Found it."},
        ]

    history = [each for number in range(12) for each in (HumanMessage("Search."), AIMessage(searched(number)))]
    history.append(HumanMessage("Go on."))
    session, projected = client.session("langchain-hosted", format="ai-sdk", context_limit=6000), project(history)
    made = session.process(projected.messages)
    assert (made.outcome, made.fits, made.warnings) == ("planned", True, [])
    for reply in (each for each in projected.restore(made.messages) if each.type == "ai"):
        kinds = [block["type"] for block in reply.content]
        assert ("server_tool_use" in kinds) == ("web_search_tool_result" in kinds)

    history += [AIMessage([{"type": "compaction", "content": "We searched."}]), HumanMessage("Go on.")]
    assert session.plan(project(history).messages).tokens.before < 100
