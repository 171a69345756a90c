"""What becomes of refusals for bytes and images, of other errors, and of usage that cannot be true."""

import pytest

from samples import Prompt, write
from tests.hosting import text_of, warning_codes
from tests.resilience.chats import handles_in
from tests.server.service.talk import shot, tool_steps

WORK = [Prompt("Run the jobs."), *tool_steps(0, 40)]


def pictures(count):
    messages = []
    for number in range(count):
        image = {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": shot(number).data},
        }
        messages += [{"role": "user", "content": [image]}, {"role": "assistant", "content": f"Picture {number}."}]
    return [*messages, {"role": "user", "content": "And now?"}]


def images_in(result):
    return text_of(result["messages"]).count('"type": "image"')


@pytest.mark.parametrize("attachments", [None, {"key": "k"}])
def test_a_limit_on_images_is_met_and_kept_after_a_restart(host, attachments):
    def process(count, **params):
        return host.process("anthropic", pictures(count), 10**6, attachments=attachments, **params)

    assert images_in(process(12)) == 12
    result = process(12, overflowError={"message": "12 images, exceeding the maximum of 10"})
    assert result["retry"] and images_in(result) <= 5
    assert all(host.recall(handle).startswith("data:image/png") for handle in handles_in(result))
    host.restart()
    later = [process(count) for count in range(13, 25)]
    assert max(map(images_in, later)) == 10
    assert sum(each["outcome"] == "planned" for each in later) <= 2


def test_a_limit_on_bytes_holds_for_later_views(host):
    def process(steps, **params):
        history = write("anthropic", [WORK[0], *tool_steps(0, steps)])
        return host.process("anthropic", history, 10**6, preset="light", **params)

    assert len(text_of(process(200)["messages"])) > 150_000
    assert process(200, overflowError={"message": "The body exceeds 150000 bytes"})["retry"]
    assert all(len(text_of(process(steps)["messages"])) < 150_000 for steps in (200, 300, 400))


def test_an_error_that_is_not_taken_for_an_overflow_warns_unless_the_host_knows_better(host):
    messages, error = write("anthropic", WORK), {"message": "E1234", "status": 400}
    result = host.process("anthropic", messages, 99_000, overflowError=error)
    assert (result["retry"], warning_codes(result)) == (False, ["not-an-overflow"])
    assert host.process("anthropic", messages, 99_000, overflowError=error | {"isOverflow": True})["retry"]


@pytest.mark.parametrize(("is_calibrated", "times"), [(True, 4), (True, 9), (False, 9)])
def test_usage_summed_over_several_requests_is_ignored_with_a_warning(host, is_calibrated, times):
    messages = write("anthropic", WORK)
    true = host.process("anthropic", messages, 99_000)["tokens"]["after"]
    host.process("anthropic", messages, 99_000, providerReportedTokens=true if is_calibrated else 0)
    result = host.process("anthropic", messages, 99_000, providerReportedTokens=times * true)
    assert (result["tokens"]["after"], warning_codes(result)) == (true, ["usage-ignored"])
