"""The stages that edit in place, and the host's texts."""

from itertools import product

import pytest

from samples import Prompt, Step
from tests.engine.chats import Chat, filler

LINES = [f"total_{number} = apply_rate(row, {number})" for number in range(60)]


def read(chat, first, count):
    text = "\n".join(LINES[first - 1 : first - 1 + count])
    return chat.call("read", {"path": "a.py", "offset": first, "limit": count}, text)


@pytest.mark.parametrize(("first", "count", "is_stubbed"), [(11, 20, True), (1, 50, True), (15, 40, False)])
def test_a_read_is_stubbed_only_if_all_its_lines_were_read_again(host, first, count, is_stubbed):
    chat = read(read(Chat(host, stages=["superseded-reads"]).add(Prompt("Go.")), 11, 20), first, count)
    results = [part.text for part in chat.work(8).send(force=True).parts if part.kind == "result"]
    assert ("a later read covers it" in results[0]) == is_stubbed and LINES[first] in results[1]


def test_a_failed_call_loses_its_arguments_but_not_its_target_or_its_error(host):
    chat = Chat(host, stages=["failed-inputs"]).add(Prompt("Go."))
    chat.call("write", {"path": "a.py", "content": "\n".join(LINES)}, "Error: the disk is full", failed=True)
    _, call, result, *_ = chat.work(8).send(force=True).parts
    assert call.input == {"path": "a.py"} and "failed with «Error: the disk is full»" in result.text


@pytest.mark.parametrize(("sentences", "copies"), [(2, 5), (40, 1)])
def test_restated_instructions_go_once_they_add_up_but_additions_stay(host, sentences, copies):
    chat = Chat(host).add(Prompt("Go."))
    for number in range(5):
        chat.work(1).add(
            Prompt(f"<system-reminder>\nMind the budget today.\n{filler('it', sentences)}</system-reminder>")
        )
        chat.work(1).add(Prompt(f"<system-reminder>\nThe following skills are new:\nskill_{number}</system-reminder>"))
    text = chat.until(2).text
    assert text.count("Mind the budget") == copies and text.count("The following skills") == 5


def test_reminders_that_are_all_different_do_not_pile_up_and_the_opening_one_stays(host):
    chat = Chat(host).add(Prompt("<system-reminder>\nProject rules: use tabs.</system-reminder>"), Prompt("Go."))
    for word in map("".join, product("abcdefg", repeat=3)):
        chat.call("bash", {"command": "make"}, "Built.")
        chat.add(Prompt(f"<system-reminder>\nMind {word}. {filler('it', 4)}</system-reminder>"))
    text = chat.send().text
    assert "use tabs" in text and "Mind ggg." in text and "Mind aaa." not in text


def test_prompts_that_a_machine_repeats_leave_before_a_persons(host):
    chat = Chat(host).add(Prompt("Watch the queue."), Step("I will."), Prompt("Never restart it."))
    for number in range(300):
        chat.add(Step("All is well."), Prompt(f"Heartbeat {number}. {filler('the check', 4)}"))
    text = chat.send().text
    assert "Never restart it." in text and "Heartbeat 299." in text and "Heartbeat 100." not in text


def test_a_task_that_was_completed_does_not_look_open(chat):
    for number, title in enumerate(("Split the table", "Drop the view"), 1):
        chat.call("TaskCreate", {"subject": title}, f"Task #{number} created")
    notes = chat.call("TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated task #1").folded()
    assert "«Split the table»: «completed»" in notes and "Drop the view" in chat.text


def test_a_plan_from_an_abandoned_branch_does_not_come_back_with_another_reply(host):
    chat = Chat(host).add(Prompt("Go.")).work(7)
    start = list(chat.script)
    assert chat.add(Step("Done."), Prompt("Next.")).send(force=True).notes
    chat.script = start
    assert not chat.send().notes
    assert not chat.add(Step("All done."), Prompt("What else?")).send().notes
