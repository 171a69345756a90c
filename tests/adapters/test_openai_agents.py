import asyncio
import inspect
import json
from contextvars import ContextVar

import pytest
from agents import (
    Agent,
    Model,
    ModelSettings,
    ModelTracing,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
)
from agents.mcp import MCPServerStdio, MCPUtil
from agents.models import _run_context
from mcp.types import Tool, ToolAnnotations
from openai import AsyncOpenAI
from pydantic import BaseModel

from tests.adapters.checks import Watch, check_apart, check_held, check_unpruned, hints_in
from tests.adapters.provider import ANSWER, OTHER_TASK, TASK, read_file
from turnfold import AsyncClient, Client
from turnfold.adapters.openai_agents import TurnfoldModel

MODELS = {"responses": lambda: "gpt-5", "chat": lambda: OpenAIChatCompletionsModel("gpt-4.1", AsyncOpenAI())}


def agent_of(api, key, watch):
    model = TurnfoldModel(MODELS[api](), session_key=key, **watch.options)
    return Agent("Reader", instructions="Be brief.", model=model, tools=[function_tool(read_file), *model.tools])


def run_sync(agent, **more):
    return Runner.run_sync(agent, TASK, max_turns=99, **more)


def run_async(agent, **more):
    return asyncio.run(Runner.run(agent, TASK, max_turns=99, **more))


def run_stream(agent, **more):
    async def main():
        result = Runner.run_streamed(agent, TASK, max_turns=99, **more)
        kinds = [event.data.type async for event in result.stream_events() if event.type == "raw_response_event"]
        assert kinds.count("response.created") == kinds.count("response.completed") > 0
        return result

    return asyncio.run(main())


def finish_task(api, run, provider, watch, key):
    session = SQLiteSession(key)
    result = run(agent_of(api, key, watch), session=session)
    stored = asyncio.run(session.get_items())
    session.close()
    watch.check_task(provider, result.final_output, [item["output"] for item in stored if "output" in item])


@pytest.mark.parametrize(
    ("api", "run"), [("responses", run_sync), ("chat", run_async), ("responses", run_stream), ("chat", run_stream)]
)
def test_a_long_task_is_finished(api, run, provider, client, request):
    finish_task(api, run, provider, Watch(client), request.node.nodeid)


def test_two_conversations_at_once_are_kept_apart(provider, client):
    key, watch = ContextVar("key"), Watch(client)
    agent = agent_of("responses", key.get, watch)

    async def converse(task):
        key.set(task)
        return (await Runner.run(agent, task, max_turns=99)).final_output

    async def main():
        return await asyncio.gather(converse(TASK), converse(OTHER_TASK))

    check_apart(provider, asyncio.run(main()), watch.warnings)


def test_after_a_handoff_the_next_agent_recalls_and_gives_structured_output(provider, client):
    class Finding(BaseModel):
        answer: str

    watch = Watch(client)
    second = agent_of("responses", "handoff", watch).clone(name="second", output_type=Finding)
    provider.extra_calls = {12: ("transfer_to_second", {})}
    provider.final_reply = lambda answer: (json.dumps({"answer": answer}),)
    result = run_async(agent_of("responses", "handoff", watch).clone(handoffs=[second]))
    assert (result.last_agent, result.final_output) == (second, Finding(answer=ANSWER))
    assert (provider.faults, watch.warnings, provider.refusals) == ([], [], 1)


def test_an_overflow_that_arrives_inside_the_stream_is_never_seen(provider, client):
    provider.refuses_in_stream = True
    finish_task("responses", run_stream, provider, Watch(client), "in-stream")


def test_a_failed_stream_that_pruning_cannot_mend_is_raised(provider, client):
    provider.refuses_in_stream, provider.window = True, 10
    with pytest.raises(Exception, match="exceeds the context window"):
        run_stream(agent_of("responses", "hopeless", Watch(client)))


def test_an_async_client_can_be_given(provider, tmp_path):
    client = AsyncClient(in_process=True, state_dir=tmp_path, tokenizer="estimate")
    finish_task("responses", run_async, provider, Watch(client), "async-client")
    asyncio.run(client.aclose())


def test_the_agent_goes_on_without_a_server(provider, tmp_path):
    provider.reads, watch = 3, Watch(Client(command=[str(tmp_path / "absent")]))
    run_async(agent_of("responses", "absent", watch))
    check_unpruned(provider, watch.warnings)


def test_the_agent_goes_on_when_the_server_is_lost(provider, tmp_path):
    provider.reads, watch = 3, Watch(client := Client(in_process=True, state_dir=tmp_path, tokenizer="estimate"))
    agent = agent_of("responses", "lost", watch)
    client.close()
    run_async(agent)
    assert "not available now" in provider.histories[-1][-1]["output"] and len(watch.warnings) == 1


@pytest.mark.parametrize("run", [run_async, run_stream])
def test_a_history_that_openai_holds_is_passed_on_with_a_warning(run, provider, client):
    provider.reads, watch = 2, Watch(client)
    run(agent_of("responses", "held", watch), previous_response_id="resp_0")
    check_held(provider, watch, "previous_response_id")


def test_the_tools_are_offered_once_there_is_a_server(provider, late_client):
    watch = Watch(late_client)
    watch.check_late(provider, run_async(agent_of("responses", "late", watch)).final_output)


def test_the_whole_model_interface_reaches_the_wrapped_model(client):
    names = [name for name, member in vars(Model).items() if inspect.isfunction(member) and name[:2] != "__"]
    wrapped = type("Wrapped", (Model,), {name: lambda _, name=name: name for name in names})()
    model = TurnfoldModel(wrapped, session_key="key", **Watch(client).options)
    forwarded = sorted(set(names) - {"get_response", "stream_response"})
    assert [getattr(model, name)() for name in forwarded] == forwarded and "_get_request_settings" in forwarded


@pytest.mark.skipif(not hasattr(Model, "_reports_dispatch"), reason="this release of the SDK charges a turn up front")
@pytest.mark.parametrize("is_stream", [False, True])
def test_the_runner_hears_when_the_wrapped_model_sends(is_stream, provider, client):
    model, sent = TurnfoldModel("gpt-5", session_key="dispatch", **Watch(client).options), []
    arguments = (None, TASK, ModelSettings(), [], None, [], ModelTracing.DISABLED)

    async def main():
        assert model._reports_dispatch(stream=is_stream)
        _run_context.defer_model_dispatch(model, lambda: sent.append(len(provider.requests)))
        return (
            [_ async for _ in model.stream_response(*arguments)] if is_stream else await model.get_response(*arguments)
        )

    asyncio.run(main())
    assert sent == [0]


def test_mcps_hint_that_a_tool_only_reads_is_passed_on(provider, client, traffic):
    listed = Tool(name="lookup", input_schema={"type": "object"}, annotations=ToolAnnotations(read_only_hint=True))
    tool = MCPUtil.to_function_tool(listed, MCPServerStdio({"command": "never-started"}), False)
    provider.reads = 0
    run_async(agent_of("responses", "hint", Watch(client)).clone(tools=[tool]))
    assert hints_in(traffic) == {"lookup": {"readOnlyHint": True}}


def test_a_needless_compaction_is_told(provider, client):
    provider.reads, watch = 0, Watch(client)
    agent = agent_of("responses", "compacted", watch)
    run_async(agent)
    compacted = [{"type": "compaction", "id": "cmp_1", "encrypted_content": "x"}, {"role": "user", "content": TASK}]
    asyncio.run(Runner.run(agent, compacted))
    assert len(watch.warnings) == 1 and "OpenAIResponsesCompactionSession" in watch.warnings[0]


def test_a_missing_window_or_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="context_limit"):
        TurnfoldModel("gpt-5", session_key="key")
    with pytest.raises(TypeError, match="presett"):
        TurnfoldModel(object(), session_key="key", context_limit=1, presett="max")
