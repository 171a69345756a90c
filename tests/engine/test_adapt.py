import pytest

from tests.engine.drafts import history_of, prompt, steps
from turnfold_engine.base.plan import DROP, Edit, Note, Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.plans.matching import match
from turnfold_engine.pruning.edits.adapt import Adapted, adapt
from turnfold_protocol.settings import Pin

SCRIPT = [prompt(100), *steps(6)]  # step n has its call at position 2n + 1 and its result at 2n + 2
STUB = Edit("stub", "pruned")
STUBBED = Plan(digests=history_of(SCRIPT).digests, edits={2: STUB, 4: STUB, 6: STUB})


def adapted(plan, script, **policy):
    history = history_of(script)
    return adapt(match(plan, history), history, Policy(**policy))


@pytest.fixture
def folded():
    """The first four steps have one note, which the fourth's result carries."""
    note = Note("run", 1, 9, "h000000000000001", "Earlier steps", at=8, call_id="c3", made_at=13)
    return Plan(digests=STUBBED.digests, edits=dict.fromkeys(range(1, 7), DROP) | {8: STUB}, notes=(note,))


def test_a_plan_is_unchanged_for_a_history_that_only_grew():
    assert adapted(STUBBED, [*SCRIPT, *steps(1, first=6)]) == Adapted(STUBBED)


def test_a_branch_keeps_the_edits_in_the_shared_messages():
    plan, reason, _ = adapted(STUBBED, [*SCRIPT[:3], *steps(3, first=10)])
    assert (plan.edits, plan.length, reason) == ({2: STUB, 4: STUB}, 5, None)


def test_a_rewind_restores_the_result_that_the_model_must_now_answer():
    plan, *why = adapted(STUBBED, SCRIPT[:3])
    assert (plan.edits, why) == ({2: STUB}, ["prefix-changed", 4])


def test_a_branch_inside_a_fold_undoes_the_whole_fold(folded):
    plan, *why = adapted(folded, [*SCRIPT[:3], *steps(3, first=10)])
    assert (plan.is_empty, why) == (True, ["prefix-changed", 1])


def test_bypassing_summaries_undoes_them(folded):
    plan, *why = adapted(folded, SCRIPT, bypass_summaries=True)
    assert (plan.is_empty, why) == (True, ["summaries-bypassed", 1])


def test_a_new_pin_restores_only_its_own_result():
    plan, *why = adapted(STUBBED, SCRIPT, pins=(Pin(call_id="c1"),))
    assert (plan.edits, why) == ({2: STUB, 6: STUB}, ["policy-changed", 4])


def test_a_note_moves_off_a_result_that_is_now_pinned(folded):
    plan, *_ = adapted(folded, SCRIPT, pins=(Pin(call_id="c3"),))
    [note] = plan.notes
    assert 8 not in plan.edits and note.at not in (8, *plan.edits)


def test_reasoning_that_becomes_bound_is_removed_from_the_first_edit_on():
    script = [prompt(100), *steps(4, reasoning="Hmm")]  # reasoning is at positions 1, 4, 7 and 10
    plan, *why = adapted(Plan(digests=history_of(script).digests, edits={6: STUB}), script, bound=True)
    assert (plan.edits, why) == ({6: STUB, 7: DROP, 10: DROP}, ["policy-changed", 7])
