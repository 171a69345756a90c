"""Fails if views of a long, made-up session become worse to work from, or dearer."""

import json

import pytest

from samples import story, write

# The most that may be missed. With no excerpts, about 14% of names and 55% of lines are.
MOST_MISSED = {"prompts": 0, "replies": 0, "files": 0, "edits": 0.12, "names": 0.09, "lines": 0.32}


@pytest.mark.parametrize(("flags", "most_cost"), [([], 0.3), (["--bypass-summaries"], 0.33)])
def test_a_long_session_keeps_what_the_agent_needs_at_a_low_cost(simulate, save, flags, most_cost):
    log = save(write("anthropic", story(seed=1, steps=240)))
    status, out, _ = simulate(log, "--json", "--limit", "32k", "--preset", "light", *flags)
    figures = json.loads(out)["total"]["light"]
    assert (status, figures["overflows"]) == (0, 0)
    assert figures["cost"] <= most_cost
    missed = {name: figures[name]["missed"] / figures[name]["needed"] for name in MOST_MISSED}
    assert {name: share for name, share in missed.items() if share > MOST_MISSED[name]} == {}
