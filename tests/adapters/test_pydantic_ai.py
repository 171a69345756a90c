import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ImageUrl, Tool, messages
from pydantic_ai.messages import (
    CachePoint,
    CompactionPart,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolAvailabilityDeltaPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolAnnotations

from tests.adapters.checks import Watch, check_apart, check_held, check_unpruned, hints_in, keys_in
from tests.adapters.pictures import picture
from tests.adapters.provider import ANSWER, OTHER_TASK, TASK, read_file
from turnfold import AsyncClient, Attachments, Client
from turnfold.adapters.pydantic_ai import Turnfold
from turnfold.adapters.pydantic_ai_messages import project

HANG_SECONDS = 300
MODELS = ["anthropic:claude-sonnet-4-6", "openai-chat:gpt-4.1", "openai-responses:gpt-6.1-sol"]


def agent_of(model, options):
    settings = {"max_tokens": 1000}
    capabilities = [Turnfold(**options)]
    return Agent(model, instructions="Be brief.", tools=[read_file], capabilities=capabilities, model_settings=settings)


def run_sync(agent):
    return agent.run_sync(TASK)


def run_async(agent):
    return asyncio.run(agent.run(TASK))


def run_stream(agent):
    async def listen(_, events):
        kinds.extend([event.event_kind async for event in events])

    kinds = []
    result = asyncio.run(agent.run(TASK, event_stream_handler=listen))
    assert "part_start" in kinds
    return result


@pytest.mark.parametrize(
    ("model", "run"),
    [*zip(MODELS, [run_sync, run_async, run_async], strict=True), *((model, run_stream) for model in MODELS)],
)
def test_a_long_task_is_finished(model, run, provider, client):
    watch = Watch(client)
    result = run(agent_of(model, watch.options))
    parts = [part for message in result.all_messages() for part in message.parts]
    watch.check_task(provider, result.output, [part.content for part in parts if isinstance(part, ToolReturnPart)])
    assert all(request.get("stream", False) for request in provider.requests) or run is not run_stream
    assert client.session(result.conversation_id, format="ai-sdk", context_limit=1).status().plans


def test_a_later_run_replays_the_plan_from_stored_messages_through_an_overflow(provider, client):
    first = run_async(agent_of(MODELS[0], Watch(client).options))
    stored, before = messages.ModelMessagesTypeAdapter.validate_json(first.all_messages_json()), provider.histories[-1]
    provider.refused_step, provider.refusals, watch = provider.step, 0, Watch(client)

    async def main():
        async with agent_of(MODELS[0], watch.options).run_stream("Thanks.", message_history=stored) as result:
            return await result.get_output()

    assert asyncio.run(main()) == "I do not know."
    assert [view.outcome for view in watch.views] == ["replayed", "planned"]
    assert provider.histories[-2][: len(before)] == before


def test_two_conversations_at_once_are_kept_apart_and_give_structured_output(provider, tmp_path):
    class Finding(BaseModel):
        answer: str

    async def main():
        async with AsyncClient(in_process=True, state_dir=tmp_path, tokenizer="estimate") as client:
            agent = agent_of(MODELS[1], (watch := Watch(client)).options)
            results = await asyncio.gather(*(agent.run(task, output_type=Finding) for task in (TASK, OTHER_TASK)))
        check_apart(provider, [result.output.answer for result in results], watch.warnings)

    provider.final_reply = provider.other.final_reply = lambda answer: ("Done.", [("final_result", {"answer": answer})])
    asyncio.run(main())


def test_cancelling_a_run_cancels_its_summary_and_is_no_failure(provider, tmp_path):
    async def main():
        asked, cancelled = asyncio.Event(), asyncio.Event()

        async def summarize(_):
            if cancelled.is_set():  # or the next run would wait out the server's timeout for each of its summaries
                return
            asked.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        history = []
        for number in range(20):
            history += [ModelRequest([UserPromptPart("Go on.")]), ModelResponse([TextPart(read_file(f"{number}"))])]
        async with AsyncClient(
            in_process=True, summarize=summarize, state_dir=tmp_path, tokenizer="estimate"
        ) as client:
            agent = agent_of(MODELS[1], (watch := Watch(client, bypass_summaries=False)).options)
            run = asyncio.create_task(agent.run(TASK, message_history=history))
            await asyncio.wait([run, asyncio.create_task(asked.wait())], return_when=asyncio.FIRST_COMPLETED)
            assert run.cancel()
            await asyncio.wait_for(cancelled.wait(), HANG_SECONDS)
            assert provider.requests == []
            assert (await agent.run(TASK)).output == ANSWER
        assert run.cancelled() and watch.warnings == []

    asyncio.run(main())


def test_a_history_that_openai_holds_is_passed_on_with_a_warning(provider, client):
    provider.reads, watch = 1, Watch(client)
    agent_of(MODELS[2], watch.options).run_sync(TASK, model_settings={"openai_conversation_id": "conv_1"})
    check_held(provider, watch, "openai_conversation_id")


def test_the_agent_goes_on_without_a_server(provider, tmp_path):
    provider.reads, watch = 3, Watch(Client(command=[str(tmp_path / "absent")]))
    run_async(agent_of(MODELS[1], watch.options))
    check_unpruned(provider, watch.warnings)


def test_an_edited_message_keeps_all_that_was_not_edited(client):
    def image(number):
        return BinaryContent(picture(number), media_type="image/png")

    metadata, link = object(), ImageUrl("https://example.com/picture")
    prompt = UserPromptPart([image(0), "Look", CachePoint(), link, image(1)])
    history = [ModelRequest([SystemPromptPart("Be brief."), prompt], metadata={"own": 1})]
    for number in range(8):
        parts = [
            ThinkingPart("Hmm. " * 300, signature=f"s{number}"),
            TextPart("Shooting.", id="msg_1", provider_name="openai", provider_details={"own": 2}),
            ToolCallPart("shoot", "{}", f"c{number}", provider_name="google", provider_details={"signature": "t"}),
        ]
        result = ToolReturnPart("shoot", [{"taken": True}, image(number + 2)], f"c{number}", metadata=metadata)
        delta = [ToolAvailabilityDeltaPart(tools_added=["crop"])] if number % 4 == 0 else []
        history += [ModelResponse(parts, model_name="own"), ModelRequest([result, *delta])]
    history += [ModelResponse([TextPart("Done.")]), ModelRequest([UserPromptPart("Again.")])]
    before, projected = repr(history), project(history)
    session = client.session("pydantic-edits", format="ai-sdk", context_limit=12_000, attachments=Attachments(key="a"))
    made = session.process(projected.messages, force=True, target_ratio=0.05, stages=["attachments", "reasoning"])
    view = projected.restore(made.messages)

    assert (made.warnings, repr(history)) == ([], before)
    assert (view[0].parts[0], view[0].metadata) == (history[0].parts[0], {"own": 1})
    items = view[0].parts[1].content
    assert items[1:3] == ["Look", CachePoint()] and isinstance(items[0], str) and isinstance(items[4], str)
    text, call = view[1].parts
    assert (text.id, text.provider_details, call, view[1].model_name) == (None, {"own": 2}, history[1].parts[2], "own")
    result, delta = view[2].parts
    assert result.metadata is metadata and not result.files and "taken" in result.content
    assert delta is history[2].parts[1]
    assert all(shown is own for shown, own in zip(view[-3:], history[-3:], strict=True))

    folded = projected.restore(session.process(projected.messages, force=True, target_ratio=0.01).messages)
    kinds = [part.part_kind for message in folded for part in message.parts]
    assert kinds.count("tool-call") == kinds.count("tool-return") < 8
    assert kinds.count("tool-availability-delta") == 2


def test_a_providers_own_tools_and_its_compaction_are_understood(client):
    history = []
    for number in range(12):
        call = messages.NativeToolCallPart("web_search", {"query": "a"}, f"s{number}")
        found = messages.NativeToolReturnPart("web_search", [{"title": "A page " * 300}], f"s{number}")
        history += [ModelRequest([UserPromptPart("Search.")]), ModelResponse([call, found, TextPart("Found it.")])]
    history.append(go_on := ModelRequest([UserPromptPart("Go on.")]))
    session, projected = client.session("pydantic-hosted", format="ai-sdk", context_limit=6000), project(history)
    made = session.process(projected.messages)
    assert (made.outcome, made.fits, made.warnings) == ("planned", True, [])
    kinds = [part.part_kind for message in projected.restore(made.messages) for part in message.parts]
    assert kinds.count("builtin-tool-call") == kinds.count("builtin-tool-return") < 12

    history += [ModelResponse([messages.CompactionPart("We searched.", provider_name="anthropic")]), go_on]
    assert session.plan(project(history).messages).tokens.before < 100


def test_the_tools_are_offered_once_there_is_a_server(provider, late_client):
    watch = Watch(late_client)
    watch.check_late(provider, run_async(agent_of(MODELS[1], watch.options)).output)


def test_the_hint_that_a_tool_only_reads_is_passed_on(provider, client, traffic):
    provider.reads, tool = 0, Tool(read_file, annotations=ToolAnnotations(read_only=True))
    run_async(Agent(MODELS[1], tools=[tool], capabilities=[Turnfold(**Watch(client).options)]))
    assert hints_in(traffic) == {"read_file": {"readOnlyHint": True}}


@pytest.mark.parametrize(("keywords", "parent"), [({}, "task"), ({"session_key": "user"}, "user")])
def test_the_key_of_a_subagent_that_a_tool_runs_is_under_its_parents(keywords, parent, provider, client, traffic):
    async def delegate() -> str:
        """Ask another agent."""
        return (await Agent(MODELS[1], capabilities=[turnfold]).run(OTHER_TASK, conversation_id="job")).output

    provider.reads, provider.other.reads, provider.extra_calls = 0, 0, {0: ("delegate", {})}
    turnfold = Turnfold(**keywords, **Watch(client).options)
    asyncio.run(Agent(MODELS[1], tools=[delegate], capabilities=[turnfold]).run(TASK, conversation_id="task"))
    assert keys_in(traffic) == [parent, f"{parent}/job"]
    searches = [each.params["sessionKey"] for each in traffic if each.method == "kernel/callTool"]
    assert searches == [f"{parent}/job", parent]


def test_a_needless_compaction_is_told(provider, client):
    provider.reads, watch = 0, Watch(client, session_key="compacted")
    agent = agent_of(MODELS[0], watch.options)
    summary = ModelResponse([CompactionPart("We read.", provider_name="anthropic")])
    asyncio.run(agent.run("Go on.", message_history=[*run_async(agent).all_messages(), summary]))
    assert len(watch.warnings) == 1 and "was small" in watch.warnings[0]
