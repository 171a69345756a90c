"""Histories that no careful host would send. They get a view that is no worse, or an error naming the place."""

import json
import re
from collections import Counter
from random import Random

import pytest

from samples import FORMAT_NAMES, write
from tests.hosting import LocalHost
from tests.promises import quirks
from tests.promises.inventing import Inventor
from tests.promises.seeds import seeds
from tests.promises.seeing import handles, seen, violations
from tests.sweeps import swept
from turnfold_engine.formats import FORMATS
from turnfold_protocol.errors import ErrorCode, TurnfoldError

_BATCH_SIZE = 6
_ODD_VALUES = [None, "", " ", 0, True, [], {}, [{}], "text", {"type": "text", "text": ""}]


def lose_a_message(messages, random):
    del messages[random.randrange(len(messages))]


def repeat_a_message(messages, random):
    messages.insert(random.randrange(len(messages)), random.choice(messages))


def swap_two_messages(messages, random):
    at = random.randrange(len(messages) - 1)
    messages[at : at + 2] = messages[at + 1], messages[at]


def reuse_call_ids(messages, random):
    """Some local models number their calls afresh in every reply."""
    messages[:] = json.loads(re.sub(r'"call_\d*(\d)"', r'"call_\1"', json.dumps(messages)))


def change_a_value(messages, random):
    node = random.choice(messages)
    while node:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not isinstance(node[key], dict | list) or random.random() < 0.25:
            node[key] = json.loads(json.dumps(random.choice(_ODD_VALUES)))
            return
        node = node[key]


DAMAGE = [lose_a_message, repeat_a_message, swap_two_messages, reuse_call_ids, change_a_value, change_a_value]


def damaged_history(format_name, random):
    invent = Inventor(random, 4000, reasoning=0.5, images=True)
    script, messages = [], []
    for entry in [invent.prompt, *random.choices([invent.step, invent.reply, invent.prompt], [6, 1, 1], k=16)]:
        script.append(entry())
        chunk = write(format_name, script)[len(write(format_name, script[:-1])) :]
        if getattr(script[-1], "calls", ()) and random.random() < 0.2:
            chunk = quirks.with_native_shapes(format_name, chunk, invent.call_id(), random.randrange(2))
        messages += chunk
    for damage in random.choices(DAMAGE, k=random.randint(1, 3)):
        damage(messages, random)
    return messages


def new_violations(format_name, history, view):
    """In a damaged history, one call can mask a fault in another of the same id, so those are not compared."""
    came_in = Counter(violations(format_name, history))
    calls = Counter(part.call_id for part in seen(format_name, history) if part.kind == "call")
    masked = {call_id for call_id, times in calls.items() if times > 1 and came_in}
    found = FORMATS[format_name].check(view)
    return Counter(violation.rule for violation in found if masked.isdisjoint(violation.detail.split())) - came_in


@pytest.mark.parametrize("batch", swept(seeds()))
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_damage_is_never_made_worse(format_name, batch, tmp_path):
    recalled = []
    with LocalHost(tmp_path) as host:
        for seed in range(batch * _BATCH_SIZE, (batch + 1) * _BATCH_SIZE):
            random, key = Random(f"{format_name}-{seed}"), f"seed-{seed}"
            messages = damaged_history(format_name, random)
            params = {
                "sessionKey": key,
                "method": random.choice(["compact/process", "kernel/processTurn"]),
                "reasoning": {"bound": random.random() < 0.3, "required": random.random() < 0.2},
                "bypassSummaries": random.random() < 0.3,
                "attachments": random.choice([None, {"key": "model", "keepRecentImages": 0}]),
            }
            for limit in (6000, 2500):
                try:
                    view = host.process(format_name, messages, limit, **params)["messages"]
                except TurnfoldError as error:
                    assert error.code == ErrorCode.INVALID_PARAMS, key
                    assert "messages[" in str(error), key
                    break
                assert not new_violations(format_name, messages, view), key
            else:
                recalled += [host.recall(handle, key) for handle in handles(seen(format_name, view))]
    assert any(recalled), "every history was refused, or none was pruned"
