import pytest

from tests.server.stores.filled import Filled
from turnfold_protocol.session import ExplainedPlan, ExplainedStage
from turnfold_server.cli.explain import _plan_lines


@pytest.fixture
def store(tmp_path, capsys):
    store = Filled(tmp_path / "state é", capsys)
    store.add("chat", "\x1b[2Jwombat")
    return store


def test_it_shows_each_plan_and_note(store):
    status, shown, _ = store.run("explain", "chat")
    answer = store.json("explain", "chat")
    [plan] = answer["plans"]
    assert status == 0 and "\x1b" not in shown
    assert "(just now)" in shown and f"the view passed the trigger of {plan['trigger']:,} tokens" in shown
    assert f"saving {plan['tokensBefore'] - plan['tokensAfter']:,}" in shown
    assert all(f"{stage['name']} {abs(stage['savedTokens']):,}" in shown for stage in plan["stages"])
    assert all(note["text"].splitlines()[1] in shown for note in answer["notes"])


def test_a_stage_that_makes_the_view_larger_is_not_shown_as_a_saving():
    stages = [ExplainedStage(name="working-set", saved_tokens=-40), ExplainedStage(name="old-tools", saved_tokens=90)]
    lines = _plan_lines(ExplainedPlan(number=1, current=True, history_messages=9, stages=stages))
    assert lines[-2:] == ["  Saved by  old-tools 90", "  Added by  working-set 40"]


def test_it_shows_an_item_by_words_or_by_handle(store):
    [item] = store.json("explain", "chat", "wombat", "line", "--limit", "1")["items"]
    status, shown, _ = store.run("explain", "chat", item["handle"])
    assert status == 0 and "\x1b" not in shown
    assert shown.startswith(item["handle"]) and f"{item['stage']}, in plan 1" in shown


def test_words_that_find_nothing_are_a_failure(store):
    status, shown, error = store.run("explain", "chat", "numbat")
    assert (status, shown) == (1, "") and "nothing that has left the view matches" in error
