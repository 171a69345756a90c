import pytest

from tests.engine.drafts import draft_of, prompt, steps
from turnfold_engine.base.calibration import Scale
from turnfold_engine.metering.budget import Budget
from turnfold_engine.pruning.ladder.replay_or_plan import limits_of, run_ladder
from turnfold_engine.pruning.ladder.stage import Limits, Stage, StageContext
from turnfold_engine.pruning.ladder.stages import STAGES

BUDGET = Budget(Scale(), fit=10_000, trigger=8000, target=3000, recent_tools=2000, target_ratio=0.3)


def test_the_limits_are_shares_of_the_target_counted_back_from_the_newest_turn():
    limits = limits_of(draft_of([prompt(100), *steps(80)]), BUDGET)
    sizes = {"fit": 10_000, "target": 3000, "notes": 302, "excerpts": 2016, "dialogue": 504, "lasting": 2000}
    assert limits == Limits(tail=79, recent=61, working=78, excess=0, **sizes)


def test_a_large_prompt_raises_the_target_and_shrinks_what_is_kept():
    limits = limits_of(draft_of([prompt(3900), *steps(50)]), BUDGET)
    # The prompt and the newest step leave 4,000 tokens to the trigger, and the shares are taken of half of that.
    assert (limits.notes, limits.excerpts, limits.working) == (240, 1600, 48)
    assert limits.target == 3900 + 100 + 200 + 240 + 1600


def test_a_large_newest_step_leaves_the_notes_a_fiftieth_of_the_room():
    assert limits_of(draft_of([prompt(100), *steps(5), *steps(1, 8500, first=5)]), BUDGET).notes == 200


def test_an_oversized_newest_step_keeps_a_third_of_the_free_room():
    limits = limits_of(draft_of([prompt(100), *steps(5), *steps(1, 20_000, first=5)]), BUDGET)
    assert limits.excess == 20_000 - 9900 // 3


def test_the_tail_reaches_back_to_the_last_two_prompts_if_they_are_near():
    script = [prompt(100), *steps(70), prompt(100), *steps(5, first=70), prompt(100), *steps(5, first=75)]
    assert limits_of(draft_of(script), BUDGET).tail == 71


@pytest.mark.parametrize(("over", "is_merged"), [(100, False), (600, True)])
def test_outlines_are_merged_into_a_prefix_only_if_they_are_well_over_the_target(over, is_merged):
    draft = draft_of([entry for number in range(30) for entry in (prompt(10), *steps(4, first=4 * number))])
    context = StageContext(draft, limits_of(draft, BUDGET), lambda _: None, draft.copy())
    STAGES["assistant-runs"].run(context)
    STAGES["prefix-summary"].run(context._replace(limits=context.limits._replace(target=draft.size - over)))
    assert any(note.kind == "prefix" for note in draft.notes) == is_merged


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
    assert +result.savings == {"a": 3000, "b": 3000}
    assert result.draft.size == start.size - 6000
    assert not start.edits


def test_under_the_target_only_tidy_stages_run():
    result = run(draft_of([prompt(100), *steps(10)]), dropping("a", "tidy", 1, 2), dropping("b", "prune", 2, 3))
    assert +result.savings == {"a": 100}


def test_bypassing_summaries_skips_the_summary_stages():
    stages = dropping("a", "summary", 1, 11), dropping("b", "prune", 11, 16)
    script = [prompt(100), *steps(80)]
    assert +run(draft_of(script), *stages).savings == {"a": 1000, "b": 500}
    assert +run(draft_of(script, bypass_summaries=True), *stages).savings == {"b": 500}


def test_a_last_resort_runs_only_if_the_view_would_not_fit():
    stage = dropping("a", "last-resort", 1, 21)
    assert not +run(draft_of([prompt(100), *steps(90)]), stage).savings
    assert +run(draft_of([prompt(100), *steps(110)]), stage).savings == {"a": 2000}


def test_the_stages_before_a_keep_stage_aim_lower_to_leave_it_room():
    aims = []
    prune = Stage("prune", lambda context: aims.append(context.limits.target), "prune")
    run(draft_of([prompt(100), *steps(80)]), prune, Stage("keep", lambda _: None, "keep"), prune)
    assert aims == [3000 - 2016, 3000]


def test_the_built_in_stages_meet_the_target_and_spare_the_prompt_and_the_tail():
    draft, limits, _ = run(draft_of([prompt(100), *steps(80)]), *STAGES.values())
    assert draft.size <= 3000
    assert min(draft.edits) > 0
    assert max(draft.edits) < draft.history.turn_start(limits.tail)
