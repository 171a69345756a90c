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
    assert "this call" not in summary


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


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        ({"approved": False, "transaction_id": "tx_9"}, "→ approved | transaction_id»:\n- «A» → «False | tx_9»"),
        ({"id": "tx_9", "decline_code": "no_funds"}, "«no_funds | tx_9»"),
        ({"status": "partial", "failed": ["ada@example.org"], "errors": 0}, "«ada@example.org | partial»"),
        ({"id": "b1", "rows": [{"state": "failed" if n == 11 else "ok"} for n in range(20)]}, "rows.11.state"),
        ({"id": "m1", "rejected": ["A"]}, "→ id | rejected»"),
        ({"ticket": "220-9000", "on": "2026-01-05", "status": "confirmed"}, "«confirmed | 220-9000»"),
        (f"{filler('the text', 9)} SM88 was not delivered.", "SM88 was not delivered.»; recall h"),
    ],
)
def test_a_row_hides_neither_a_setback_nor_an_id(host, result, shown):
    output = result if isinstance(result, str) else json.dumps(result)
    assert shown in Chat(host, "openai-chat").add(Prompt("Go.")).call("submit", {"to": "A"}, output).folded()


def test_a_row_with_the_first_of_a_batch_says_how_many_there_were(chat):
    notes = chat.call("rebook", {"items": [{"booking": f"B{n}", "seat": n} for n in range(19)]}, "Done").folded()
    assert re.search(r"items.length»:\n- «.* \| 19» → «Done»", notes)


@pytest.mark.parametrize(
    ("name", "arguments", "is_act"),
    [
        ("fetch", {"url": "https://example.org/holds/4", "method": "DELETE"}, True),
        ("fetch", {"url": "https://example.org/holds/4", "method": "GET"}, False),
        ("query_database", {"sql": "UPDATE seats\nSET held = 1"}, True),
        ("query_database", {"sql": "SELECT * FROM updates"}, False),
        ("query_api", {"query": "mutation Close { close(id: 4) }"}, True),
        ("search_help", {"query": "delete my account"}, False),
    ],
)
def test_arguments_that_write_overrule_a_name_that_reads(chat, name, arguments, is_act):
    assert (f"Calls of {name}" in chat.call(name, arguments, "4 rows").folded()) == is_act


@pytest.mark.parametrize("result", ['{"plan": "cancelled by user"}', "Comment 55 added: User declined to come."])
def test_a_result_that_tells_of_some_users_refusal_is_no_refusal(host, result):
    notes = Chat(host, "openai-chat").add(Prompt("Go.")).call("close_account", {"id": "S1"}, result).folded()
    assert f"«S1» → «{result}»" in notes and "refused" not in notes
