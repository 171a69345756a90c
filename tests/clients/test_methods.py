import inspect

import pytest

import turnfold
from tests.clients.histories import building, talking
from turnfold import AsyncSession, CompressRange, ErrorCode, Session, TurnfoldError, options
from turnfold_protocol import compact, kernel
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.methods import METHODS

LAUNCHING = {"in_process", "transport", "command", "env", "process_id", "max_restarts", "frozen_after", "timeout"}
SUMMARY = "Ran make on the first parts. Each gave warnings of an unused variable in util.c."


def test_each_method_is_in_both_sessions():
    served = {method.name.split("/")[1].lower() for method in METHODS.values() if method.served_by == "server"}
    names = [name for name in vars(Session) if not name.startswith("_")]
    assert {name.replace("_", "") for name in names} - {"lastview"} == served - {"list", "deleteprefix"}
    assert all(inspect.iscoroutinefunction(getattr(AsyncSession, name)) for name in names)


@pytest.mark.parametrize(
    ("keywords", "params", "set_elsewhere", "own"),
    [
        (options.ProcessOptions, compact.ProcessParams, {"base", "work_done_token"}, {"append_only", "on_progress"}),
        (options.TurnOptions, kernel.TurnParams, {"base", "work_done_token"}, {"append_only", "on_progress"}),
        (options.ReplayOptions, compact.ReplayParams, set(), set()),
        (options.ToolOptions, kernel.ToolRunParams, set(), set()),
        (options.ClientOptions, InitializationOptions, {"host"}, LAUNCHING),
    ],
)
def test_keywords_follow_the_protocol(keywords, params, set_elsewhere, own):
    fields = set(params.__struct_fields__) - {"session_key", "format", "messages"} - set_elsewhere
    assert set(keywords.__annotations__) == fields | own


def test_a_misspelt_keyword_is_refused(client, session):
    with pytest.raises(TypeError, match="tokeniser"):
        turnfold.Client(tokeniser="estimate")
    with pytest.raises(TypeError, match="reserve"):
        client.session("key", format="turns", context_limit=1000, reserve=5)
    with pytest.raises(TypeError, match="forced"):
        session.process([], forced=True)


def test_a_call_overrides_the_sessions_defaults(client, traffic):
    session = client.session("defaults", format="openai-chat", context_limit=9000, preset="max", backstop=False)
    session.process(building(1), context_limit=8000, pins=[turnfold.Pin(call_id="c0"), 0])
    params = traffic[-1].params
    assert (params["contextLimit"], params["preset"], params["pins"]) == (8000, "max", [{"callId": "c0"}, 0])
    assert "backstop" not in params
    session.process_turn(building(1))
    assert (traffic[-1].params["contextLimit"], traffic[-1].params["backstop"]) == (9000, False)


def test_the_ladder_and_the_archive(session):
    history = building(20)
    assert session.replay(history).messages is None
    preview = session.plan(history)
    assert not session.status().exists
    view = session.process(history, return_snapshot=True)
    assert view.messages == preview.messages == session.replay(history).messages
    handle = session.search("marker2x").hits[0].handle
    assert session.recall(handle, offset=1, limit=7).text == "arker2x"
    assert "Fix the build" in session.handover(history).summary

    assert session.delete().deleted
    assert session.replay(history, snapshot=view.snapshot).messages[0] is history[0]
    with pytest.raises(TurnfoldError) as raised:
        session.recall(handle)
    assert raised.value.code == ErrorCode.UNKNOWN_HANDLE


def test_usage_that_a_retry_repeats_is_not_pinned_on_the_pruned_view(session):
    reported = session.process(building(7)).tokens.after
    pruned = session.process(building(8), provider_reported_tokens=reported)
    retried = session.process(building(8), provider_reported_tokens=reported)
    assert (pruned.outcome, retried.tokens.after) == ("planned", pruned.tokens.after)


def test_configure_outranks_the_sessions_default(client):
    session = client.session("configured", format="openai-chat", context_limit=15_000, bypass_summaries=False)
    session.configure(bypass_summaries=True)
    assert session.process(talking()).messages == talking()


def test_the_kernel(session):
    history = building(7)
    assert [tool["function"]["name"] for tool in session.tools(["recall"]).tools] == ["recall"]
    turn = session.process_turn(history)
    assert turn.nudge.should_inject and turn.origins[-1] is None
    offered = turn.nudge.ranges[0]
    done = session.apply_compression(
        [CompressRange(start_ref=offered.start_ref, end_ref=offered.end_ref, summary=SUMMARY)]
    )
    assert "marker0x" in session.decompress(done.block_ids[0]).text
    assert SUMMARY in str(session.process_turn(history).messages)
    assert session.call_tool("compress", "{", tool_call_id="t1").is_error
    assert session.rejection_feedback("No").compress_rejects == 1
    assert "STOP" in session.rejection_feedback("No", state=turnfold.HostState(compress_rejects=3)).text
