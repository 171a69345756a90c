"""The ladder runs for a view that is too large only if it could make it fit, or save much."""

from bisect import bisect_left

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import LocalHost
from turnfold_engine.pruning.ladder import replay_or_plan

LIMIT = 8000


def talkative(first, end, output=20):
    calls = (Call(f"c{n}", "bash", {"command": f"make t{n}"}, "word " * output) for n in range(first, end))
    return [Step(text="word " * 100, calls=[call]) for call in calls]


@pytest.fixture
def send(monkeypatch):
    """Gives the result, and whether the ladder ran."""
    runs, run_ladder = [], replay_or_plan.run_ladder
    monkeypatch.setattr(replay_or_plan, "run_ladder", lambda *given: runs.append(1) or run_ladder(*given))

    def process(script, limit=LIMIT, **params):
        runs.clear()
        return host.process("anthropic", write("anthropic", script), limit, **params), bool(runs)

    with LocalHost() as host:
        yield process


def test_small_steps_after_a_plan_that_could_not_fit_run_no_stage_and_a_large_one_is_pruned(send):
    script = [Prompt("Go"), *talkative(0, 100)]
    assert send(script, bypassSummaries=True)[0]["outcome"] == "planned"
    for number in range(100, 110):
        script += talkative(number, number + 1)
        result, has_run = send(script, bypassSummaries=True)
        assert (result["outcome"], result["fits"], has_run) == ("replayed", False, False)
    script += [*talkative(110, 111, output=2000), *talkative(111, 112)]
    assert send(script, bypassSummaries=True)[0]["outcome"] == "planned"


@pytest.mark.parametrize("change", [{"bypassSummaries": False}, {"bypassSummaries": True, "limit": 17_000}])
def test_it_is_planned_again_once_it_could_fit(send, change):
    script = [Prompt("Go"), *talkative(0, 100)]
    assert not send(script, bypassSummaries=True)[0]["fits"]
    result, has_run = send([*script, *talkative(100, 101, output=5000), *talkative(101, 102)], **change)
    assert result["fits"] and has_run


def test_a_request_that_is_too_large_is_truncated_as_soon_as_another_follows(send):
    script = [Prompt("word " * 2 * LIMIT), *talkative(0, 1)]
    result, has_run = send(script)
    assert not result["fits"] and not has_run
    assert send([*script, Step(text="Done."), Prompt("Next")])[0]["fits"]


@pytest.mark.parametrize("bypass", [False, True])
def test_a_view_that_only_just_cannot_fit_runs_the_ladder_seldom_and_is_what_a_new_server_would_give(send, bypass):
    def step(number):
        return Step(text="Next.", calls=[Call(f"c{number}", "bash", {"command": f"make t{number}"}, "ok")])

    def opening(words):
        return [Prompt("Go"), *map(step, range(20)), Step(text="Done."), Prompt("word " * words), step(20)]

    def is_too_large(words):
        return not send(opening(words), bypassSummaries=bypass, sessionKey=str(words))[0]["fits"]

    script = opening(bisect_left(range(LIMIT), True, key=is_too_large) + 10)
    runs = 0
    with LocalHost() as restarted:
        for number in range(21, 37):
            script.append(step(number))
            result, has_run = send(script, bypassSummaries=bypass)
            runs += has_run
            restarted.restart()
            fresh = restarted.process("anthropic", write("anthropic", script), LIMIT, bypassSummaries=bypass)
            assert not result["fits"] and (result["outcome"], result["tokens"]) == (fresh["outcome"], fresh["tokens"])
    assert runs <= 4
