"""Hosts also write under the user's role, and a chat may have no tools. The order of roles must outlast both."""

from collections import Counter
from random import Random

import pytest

from samples import FORMAT_NAMES, Prompt, Step, write
from tests.hosting import LocalHost
from tests.promises import templates
from tests.promises.inventing import Inventor
from tests.promises.seeds import seeds
from tests.promises.seeing import violations
from tests.sweeps import swept

_BATCH_SIZE = 3
_WINDOW = 5000
_HOST_TEXTS = ("<task-notification>{}</task-notification>", "<system-reminder>\nBe brief.\n{}\n</system-reminder>")


def rounds(random):
    """Yields what a host adds between two requests. In a tidy history, prompts and replies alternate."""
    invent = Inventor(random, _WINDOW, reasoning=random.choice([0, 1]), images=False)
    calls, untidy = random.choice([0, 3, 12]), random.choice([0, 0, 1])

    def host_text():
        return Prompt(random.choice(_HOST_TEXTS).format(invent.summary(250)))

    def long_reply():
        return Step(invent.summary(400), invent.reply().reasoning)

    choices = {
        (invent.step,): calls,
        (invent.reply, invent.prompt): 1,
        (long_reply, invent.prompt): 2,
        (invent.reply, host_text): 2,
        (invent.step, host_text): 2 * untidy,
        (invent.reply, host_text, invent.prompt): untidy,
        (invent.reply, invent.prompt, host_text): untidy,
        (invent.reply, invent.step): untidy,
    }
    yield [invent.prompt()]
    for makers in random.choices(list(choices), list(choices.values()), k=40):
        yield [make() for make in makers]


@pytest.mark.parametrize("batch", swept(seeds()))
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_view_breaks_no_rule_of_order_that_its_history_keeps(format_name, batch):
    plans = 0
    with LocalHost() as host:
        for seed in range(batch * _BATCH_SIZE, (batch + 1) * _BATCH_SIZE):
            random, script = Random(f"{format_name}-{seed}"), []
            settings = {"sessionKey": str(seed), "bypassSummaries": random.random() < 0.2}
            for number, added in enumerate(rounds(random)):
                script += added
                if random.random() < 0.6:
                    continue
                history = write(format_name, script)
                pins = [{"index": random.randrange(len(history))}] * (random.random() < 0.1)
                result = host.process(format_name, history, _WINDOW, pins=pins, **settings)
                plans += result["outcome"] == "planned"
                before, after = (templates.as_chat(format_name, each) for each in (history, result["messages"]))
                faults = [Counter(violations(format_name, each)) for each in (history, result["messages"])]
                assert not faults[1] - faults[0], (seed, number)
                assert not templates.refusals(after) - templates.refusals(before), (seed, number)
                assert templates.user_turns(after) <= templates.user_turns(before), (seed, number)
    assert plans >= _BATCH_SIZE
