import msgspec
import pytest

from samples import FORMAT_NAMES, Call, Prompt, Step, story, write
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Figures, Recall
from turnfold_server.log_tools.simulation.scorer import Scorer

TEN_A_PART = Tokenizer("flat", lambda text: 6, exact=True)  # and four around each
LINE = "total = add_shipping(subtotal)"
MESSAGES = write(
    "anthropic",
    [
        Prompt("Fix the total"),
        Step(calls=[Call("c1", "read", {"file_path": "cart"}, f"1\t{LINE}\n2\tunused_name")]),
        Step(calls=[Call("c2", "bash", {"command": "ls"}, "nothing")]),
        Step(calls=[Call("c3", "edit", {"file_path": "cart", "old": LINE, "new": "brand_new_name"}, "done")]),
    ],
)


def scored(prune, room=40, overhead=0, messages=MESSAGES):
    """The three requests have histories of 10, 30 and 50 tokens."""
    recording = Recording("anthropic", messages, TEN_A_PART)
    scorer = Scorer(recording.content, room, overhead)
    scores = [scorer.score(history, prune(history), reply) for history, reply in recording.requests()]
    return scorer.figures, scores


def user(text):
    return msgspec.json.encode({"role": "user", "content": text})


def prompt_and_last_step(history):
    return history[:1] + history[1:][-2:]


def test_no_pruning_overflows_and_misses_nothing():
    figures, scores = scored(list)
    price = 1.25 * 50 + 0.1 * (10 + 30)
    assert [score.tokens for score in scores] == [10, 30, 50]
    assert figures == Figures(
        requests=3,
        overflows=1,
        peak_tokens=50,
        priced_tokens=price,
        unpruned_priced_tokens=price,
        names=Recall(needed=1),
        lines=Recall(needed=1),
        prompts=Recall(needed=3),
        edits=Recall(needed=1),
    )


def test_a_cut_costs_a_rewrite_and_loses_what_the_next_call_used():
    figures, scores = scored(prompt_and_last_step)
    assert (figures.overflows, figures.rewrites, figures.peak_tokens) == (0, 1, 30)
    assert figures.cost == pytest.approx((1.25 * 50 + 0.1 * 20) / (1.25 * 50 + 0.1 * 40))
    assert (figures.names, figures.lines) == (Recall(1, 1), Recall(1, 1))
    assert scores[-1].missed == {("name", "add_shipping"), ("line", LINE)}


def test_an_excerpt_that_the_pruner_wrote_counts_as_in_view():
    figures, _ = scored(lambda history: [*prompt_and_last_step(history), user(f"Earlier:\n7: {LINE}")])
    assert (figures.names, figures.lines) == (Recall(1, 0), Recall(1, 0))


def test_an_edit_is_missed_if_any_line_that_it_replaces_is():
    listing = Call("c1", "read", {"file_path": "cart"}, "1\tif total:\n2\t    pay()")
    edit = Call("c3", "edit", {"file_path": "cart", "old": "if total:\n    pay()", "new": "pay()"}, "done")
    script = [Prompt("Fix it"), Step(calls=[listing]), Step(calls=[Call("c2", "ls", {}, "")]), Step(calls=[edit])]

    def edits(excerpt):
        prune = lambda history: [*prompt_and_last_step(history), user(excerpt)]  # noqa: E731
        return scored(prune, messages=write("anthropic", script))[0].edits

    assert (edits("if total:\npay()"), edits("if total:")) == (Recall(1, 0), Recall(1, 1))


PROPOSAL = f"I see **two** ways. {'One is slow. ' * 30}{'One is dear. ' * 30}Shall I take the second?"
DIALOGUE = write("anthropic", [Prompt("Plan it"), Step(PROPOSAL), Prompt("Yes"), Step("Done")])


@pytest.mark.parametrize(
    ("texts", "missed"),
    [
        ([PROPOSAL, "Yes"], 0),
        ([f"It said: {PROPOSAL[:200].replace('*', '')}…", "Yes"], 0),
        ([f"It said: …{PROPOSAL[-200:]}", "Yes"], 0),
        ([PROPOSAL[200:-200], "Yes"], 1),
        (["Yes", PROPOSAL], 1),
        ([PROPOSAL], 1),
    ],
)
def test_a_reply_needs_its_start_or_its_end_ahead_of_its_answer(texts, missed):
    figures, _ = scored(lambda history: list(map(user, texts)), room=20, messages=DIALOGUE)
    assert figures.replies == Recall(1, missed)


def test_a_changed_file_is_missed_once_its_name_leaves_the_view():
    def change(name, result):
        return Step(calls=[Call(name, "write", {"file_path": f"src/{name}.py", "content": "pass"}, result)])

    script = [Prompt("Go"), change("cart", "done"), change("tax", "done"), Step("Done")]
    figures, _ = scored(prompt_and_last_step, room=20, messages=write("anthropic", script))
    assert figures.files == Recall(needed=1 + 2, missed=1)


def test_needs_count_only_past_the_window():
    figures, _ = scored(prompt_and_last_step, room=50)
    assert figures.names == figures.lines == Recall(0, 0)


def test_overhead_takes_room_and_is_cached_after_the_first_request():
    figures, _ = scored(list, room=130, overhead=100)
    assert (figures.overflows, figures.peak_tokens) == (1, 150)
    assert figures.priced_tokens == pytest.approx(1.25 * 150 + 0.1 * (110 + 130))


@pytest.mark.parametrize(("text", "missed"), [("They said: Fix the total.", 0), ("Fix the…", 3)])
def test_a_prompt_must_be_there_word_for_word(text, missed):
    figures, _ = scored(lambda history: [user(text), *history[1:]])
    assert figures.prompts == Recall(3, missed)


def test_a_hosts_notice_is_no_prompt():
    notice = Prompt("<task-notification>The build is done.</task-notification>")
    messages = write("anthropic", [Prompt("Build it"), Step("Waiting"), notice, Step("Done")])
    assert scored(lambda history: history[:1], messages=messages)[0].prompts == Recall(2, 0)


@pytest.mark.parametrize(("result", "missed"), [("Earlier, the user said: Plan it", 0), ("Plan it (a file)", 1)])
def test_a_prompt_counts_in_a_result_only_if_the_pruner_put_it_there(result, missed):
    def step(text):
        return Step(calls=[Call("c1", "bash", {"command": "ls"}, text)])

    messages = write("anthropic", [Prompt("Plan it"), step("Plan it (a file)"), Step("Done")])
    view = list(map(msgspec.json.encode, write("anthropic", [Prompt("Go"), step(result)])))
    figures, _ = scored(lambda history: view if history[1:] else history, messages=messages)
    assert figures.prompts == Recall(2, missed)


def test_key_order_is_no_rewrite():
    def reordered(history):
        order = "sorted" if len(history) == 3 else None
        return [msgspec.json.encode(msgspec.json.decode(raw), order=order) for raw in history]

    assert scored(reordered)[0] == scored(list)[0]


def test_what_a_providers_compaction_hides_is_not_counted():
    compaction = {"role": "assistant", "content": [{"type": "compaction", "content": "So far"}]}
    messages = [*MESSAGES[:3], compaction, {"role": "user", "content": "Go on"}, *MESSAGES[3:5]]
    figures, scores = scored(list, messages=messages)
    assert [score.tokens for score in scores] == [10, 30, 20]
    assert figures.prompts == Recall(3, 0)


def test_totals_weigh_each_log_by_its_size():
    small = Figures(priced_tokens=10, unpruned_priced_tokens=10, peak_tokens=7, names=Recall(1, 1))
    large = Figures(priced_tokens=10, unpruned_priced_tokens=90, peak_tokens=9, names=Recall(9, 0))
    total = small + large
    assert (total.cost, total.peak_tokens, total.names.share_missed) == (0.2, 9, 0.1)


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_each_reply_is_one_request(format_name):
    recording = Recording(format_name, write(format_name, story(seed=2, steps=30)), ESTIMATE)
    assert len(list(recording.requests())) == 30


def test_a_command_that_the_user_ran_is_no_request():
    command = {"role": "bashExecution", "command": "cat order_list", "output": "", "exitCode": 0, "timestamp": 1}
    first, reply = write("pi", [Prompt("Hello"), Step("Hello to you")])
    recording = Recording("pi", [first, reply, command, first, reply], ESTIMATE)
    assert recording.reply_indexes == [1, 4]
    assert not recording.content(recording.raws[2]).used
