"""The ledger: every act that changed something outside is listed, or else counted."""

import json
import re

import pytest

from samples import Prompt, Step, write
from tests.engine.chats import Chat, filler
from tests.hosting import KEY

ROW = re.compile(r"^- «25 \| A-(\d+)» → «re_\1»$", re.MULTILINE)


def refund(chat, number):
    receipt = {"id": f"re_{number}", "order": f"A-{number}", "terms": filler("the terms", 3)}
    return chat.call("refund", {"order": f"A-{number}", "amount": 25}, json.dumps(receipt))


def test_like_acts_are_rows_of_one_table_with_the_ids_that_they_returned(chat):
    for number in range(20):
        refund(chat, number)
    notes = chat.folded()
    assert notes.count("Calls of refund «amount | order → id»:") == 1
    assert ROW.findall(notes) == [str(number) for number in range(20)]
    assert "Not listed" not in notes


def test_repeats_are_never_merged_and_a_failed_one_hides_no_success(chat):
    refund(refund(chat, 7), 7).call("refund", {"order": "A-7", "amount": 25}, "Already paid", failed=True)
    for _ in range(2):
        chat.call("bash", {"command": "git push"}, "Pushed")
    notes = chat.folded()
    assert ROW.findall(notes) == ["7", "7"] and "«25 | A-7» → failed with «Already paid»" in notes
    assert len(re.findall(r"«\s*git push\s*»: ok", notes)) == 2


@pytest.mark.parametrize(
    ("params", "is_act"),
    [
        ({}, True),
        ({"conventions": {"weather": {"kind": "search"}}}, False),
        ({"tools": [{"name": "weather", "annotations": {"readOnlyHint": True}}]}, False),
    ],
)
def test_an_unknown_tool_is_an_act_unless_the_host_says_that_it_only_reads(host, params, is_act):
    chat = Chat(host, **params).add(Prompt("Go.")).call("weather", {"city": "Oslo"}, "Rain")
    assert ("Calls of weather" in chat.folded()) == is_act


def test_a_handover_lists_an_act_however_short_its_result(host):
    chat = Chat(host).add(Prompt("Settle it.")).call("refund", {"order": "A-1"}, "Paid.")
    script = chat.add(Step("Done."), Prompt("Next.")).call("refund", {"order": "A-2"}, "Paid.").work(8).script
    summary = host.process("anthropic", write("anthropic", script), 16_000, method="compact/handover")["summary"]
    assert re.findall(r"«(A-\d)» → «Paid.»", summary) == ["A-1", "A-2"]


@pytest.mark.parametrize("bypass", [False, True])
def test_a_ledger_that_cannot_fit_says_how_much_is_left_out_and_one_handle_lists_it_all(host, bypass):
    chat = Chat(host, limit=4000, bypassSummaries=bypass).add(Prompt("Settle the orders."))
    for number in range(300):
        refund(chat, number)
        if number % 20 == 19:
            chat.send()
    listed = {int(number) for number in ROW.findall(chat.notes)}
    shown = {int(part.input["order"][2:]) for part in chat.parts if part.kind == "call"}
    [(left_out, handle)] = re.findall(r"leave out (\d+) acts; recall (h\d+) lists every act", chat.notes)
    assert listed and 0 < int(left_out) == 300 - len(listed | shown)
    everything = re.findall(r"«25 \| A-(\d+)» → «re_\1»", host.recall(handle, KEY))
    assert everything == [str(number) for number in range(len(everything))] and len(everything) >= 300 - len(shown)
