from samples import Step
from tests.engine.drafts import draft_of, prompt, steps
from turnfold_engine.base.calibration import Scale
from turnfold_engine.metering.budget import Budget
from turnfold_engine.pruning.ladder.limits import least_reply_tokens, limits_of
from turnfold_engine.pruning.ladder.run import run_ladder
from turnfold_engine.pruning.ladder.stage import Stage
from turnfold_engine.pruning.ladder.stages import STAGES

BUDGET = Budget(Scale(), fit=10_000, trigger=8000, target=3000, recent_tools=2000, nominal=3000)


def test_a_small_prompt_leaves_the_target_as_it_is():
    limits = limits_of(draft_of([prompt(50), *steps(80)]), BUDGET)
    assert (limits.fit, limits.target, limits.recent, limits.excess) == (10_000, 3000, 61, 0)
    assert limits.recent < limits.tail < 80


def test_a_large_prompt_raises_the_target_but_by_no_more_than_half_the_way_to_the_trigger():
    limits = limits_of(draft_of([prompt(3900), *steps(50)]), BUDGET)
    assert limits.target == 3900 + 100 + limits.chosen
    assert 1000 < limits.chosen <= (8000 - 4000) / 2


def test_a_large_newest_step_leaves_some_room_for_notes():
    assert limits_of(draft_of([prompt(100), *steps(5), *steps(1, 8500, first=5)]), BUDGET).chosen >= 200


def test_an_oversized_newest_step_keeps_a_third_of_the_free_room():
    limits = limits_of(draft_of([prompt(100), *steps(5), *steps(1, 20_000, first=5)]), BUDGET)
    assert limits.excess == 20_000 - 9900 // 3


def test_the_tail_reaches_back_to_the_last_two_prompts_if_they_are_near():
    script = [prompt(100), *steps(70), prompt(100), *steps(2, 40, first=70), prompt(100), *steps(8, 40, first=72)]
    assert limits_of(draft_of(script), BUDGET).tail == 71


def run(draft, *stages):
    return run_ladder(draft, BUDGET, stages, lambda _: None)


def dropping(name, rank, first, end):
    """A stage that drops the steps numbered from `first` up to `end`."""

    def drop(context):
        history = context.draft.history
        context.draft.drop(range(history.turn_start(first), history.turn_start(end)))

    return Stage(name, drop, rank)


def test_stages_run_in_order_until_the_target_is_met_and_leave_the_first_draft_alone():
    start = draft_of([prompt(100), *steps(80)])
    stages = [dropping("a", "prune", 1, 31), dropping("b", "prune", 21, 61), dropping("c", "prune", 61, 71)]
    result = run(start, *stages, dropping("d", "last-resort", 71, 72))
    assert +result.draft.savings == {"a": 3000, "b": 3000}
    assert result.draft.size == start.size - 6000
    assert not start.edits


def test_under_the_target_only_tidy_stages_run():
    result = run(draft_of([prompt(100), *steps(10)]), dropping("a", "tidy", 1, 2), dropping("b", "prune", 2, 3))
    assert +result.draft.savings == {"a": 100}


def test_bypassing_summaries_skips_the_summary_stages():
    stages = dropping("a", "summary", 1, 11), dropping("b", "prune", 11, 16)
    script = [prompt(100), *steps(80)]
    assert +run(draft_of(script), *stages).draft.savings == {"a": 1000, "b": 500}
    assert +run(draft_of(script, bypass_summaries=True), *stages).draft.savings == {"b": 500}


def test_a_last_resort_runs_only_if_the_view_would_not_fit():
    stage = dropping("a", "last-resort", 1, 21)
    assert not +run(draft_of([prompt(100), *steps(90)]), stage).draft.savings
    assert +run(draft_of([prompt(100), *steps(110)]), stage).draft.savings == {"a": 2000}


def test_the_built_in_stages_meet_the_target_and_spare_the_prompt_and_the_tail():
    draft, limits, _ = run(draft_of([prompt(100), *steps(80)]), *STAGES.values())
    assert draft.size <= 3000
    assert sum(draft.savings.values()) == draft_of([prompt(100), *steps(80)]).size - draft.size
    assert min(draft.edits) > 0
    assert max(draft.edits) < draft.history.turn_start(limits.tail)


def test_a_reply_that_ends_in_a_question_counts_for_more_of_what_must_stay():
    scripts = ([prompt(10), Step(f"{'word ' * 300}Shall I{mark}"), prompt(10)] for mark in ".?")
    assert [least_reply_tokens(draft, draft.history.turns[1]) for draft in map(draft_of, scripts)] == [40, 80]
