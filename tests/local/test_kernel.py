"""The kernel's nudges and its feedback on failed calls, under real chat templates. The gateway offers no tools."""

from dataclasses import replace

import pytest

import samples
import turnfold
from tests.gateway.provider import PATHS
from tests.local.relay import Outcome, post
from tests.local.servers import WINDOW
from tests.local.sessions import REPLY_TOKENS, body_for, story

SUMMARY = "Read the code of the ticket, ran its failing test, raised the setting, and saw the tests pass."
FAILURES = 3  # The feedback grows sterner with each.


def in_small_steps(entry):
    """A result of half the window would bring a plan before any nudge."""
    if not isinstance(entry, samples.Step):
        return entry
    return replace(entry, calls=[replace(call, output=call.output[:1500]) for call in entry.calls])


@pytest.mark.parametrize("format_name", PATHS)
def test_a_model_that_is_nudged_and_fails_before_it_compresses_is_never_refused(format_name, llama, tmp_path):
    script, last, nudges, blocks = [], None, 0, 0

    def request():
        nonlocal last
        counts = {"provider_reported_tokens": last.prompt_tokens} if last else {}
        system = script[0].text if format_name == "anthropic" else None
        view = session.process_turn(samples.write(format_name, script), system=system, tools=tools, **counts)
        reply = post(llama, format_name, body_for(format_name, script, view.messages, tools=tools))
        last = Outcome(reply.status_code, reply.text)
        assert last.status == 200, f"{view.nudge}: {last.text}"
        assert 0 < last.prompt_tokens <= WINDOW - REPLY_TOKENS
        return view.nudge

    def compress(start_ref, end_ref):
        call_id = f"compress{len(script)}"
        arguments = {"ranges": [{"start_ref": start_ref, "end_ref": end_ref, "summary": SUMMARY}]}
        result = session.call_tool("compress", arguments, tool_call_id=call_id)
        script.append(samples.Step(calls=[samples.Call(call_id, "compress", arguments, result.text, result.is_error)]))
        return result, request()

    with turnfold.Client(state_dir=tmp_path, tokenizer="estimate") as client:
        options = {"context_limit": WINDOW, "reserve_tokens": REPLY_TOKENS, "model": "local"}
        session = client.session("kernel", format=format_name, **options)
        tools = session.tools().tools
        for entry in map(in_small_steps, story(30)):
            nudge = request() if isinstance(entry, samples.Step) else None
            if nudge and nudge.should_inject and nudge.ranges:
                offered, nudges = nudge.ranges[0], nudges + 1
                for attempt in range(1, FAILURES + 1) if nudges == 1 else ():
                    result, _ = compress("m9000", "m9001")
                    assert (result.is_error, result.state.compress_rejects) == (True, attempt)
                blocks += not compress(offered.start_ref, offered.end_ref)[0].is_error
            script.append(entry)

    assert nudges >= 2
    assert blocks >= nudges - 1  # The failed calls may bring a plan, which takes the offered range away.
