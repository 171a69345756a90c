"""A history remembers what its scans found, and that changes no result."""

import random

import msgspec
import pytest

import samples
from tests.engine.drafts import READER, history_of, prompt, steps
from turnfold_engine.base.plan import DROP, Edit, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.history import read_history
from turnfold_engine.pruning.edits.draft import Draft


def test_a_longer_history_searches_only_its_last_turns_unless_the_arguments_change():
    searched = []

    def find(history, first, role):
        searched.append(len(history.turns) - first)
        return [(turn.start, role) for turn in history.turns[first:] if turn.role == role]

    raws = [message.raw for message in history_of([prompt(10), *steps(51)]).messages]
    short = read_history(READER, None, 0, raws[:-2])
    assert len(short.scan(find, "step")) == 50
    long = read_history(READER, short, 0, raws)
    assert len(long.scan(find, "step")) == 51
    assert len(short.scan(find, "step")) == 50
    assert long.scan(find, "user") == [(0, "user")]
    assert searched == [51, 2, 0, 52]


def facts(draft):
    shown = draft.turns_shown(0, len(draft.history.turns))
    leaving = draft.leaving_together(shown[::2])
    work = [(fact.position, fact.ending, fact.folder, fact.source.position) for fact in draft.work.facts]
    return (
        draft.pinned,
        draft.protected,
        draft.prompts,
        draft.host_texts,
        draft.tokens,
        draft.size,
        shown,
        leaving,
        work,
    )


@pytest.mark.parametrize("name", ["anthropic", "openai-chat", "openai-responses", "gemini"])
def test_a_draft_is_the_same_after_appends_and_rewinds_as_from_a_fresh_reading(name):
    reader, chance = READER._replace(format=FORMATS[name]), random.Random(name)
    branches = [[msgspec.json.encode(x) for x in samples.write(name, samples.story(seed, 40))] for seed in (1, 2)]
    history, raws, edits = None, [], {}
    for _ in range(60):
        keep = len(raws) if chance.random() < 0.8 else max(0, len(raws) - chance.randrange(6))
        raws = raws[:keep] + chance.choice(branches)[keep : keep + chance.randint(1, 4)]
        history = read_history(reader, history, 0, raws)
        if chance.random() < 0.2 or max(edits, default=0) >= len(history.parts):
            edits = {at: chance.choice([DROP, Edit("stub", "gone")]) for at in range(len(history.parts) // 2)}
        fresh, plan = read_history(reader, None, 0, raws), Plan(edits=edits)
        assert facts(Draft(history, Policy(), plan, "")) == facts(Draft(fresh, Policy(), plan, ""))
