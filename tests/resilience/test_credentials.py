"""No text that Turnfold writes repeats a credential, however the model or a tool came to show it."""

import re

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import KEY, LocalHost, text_of
from tests.promises.seeing import seen
from tests.server.service.talk import SUMMARY_STAGES, Summariser, handles_in, prose, tool_steps

SECRET = "ghp_" + "Zq81xT" * 6
START = SECRET[:10]  # A text that is cut before it is masked would show this much.
SETTINGS = f"import os\n\nREGION = 'north'\nTOKEN = '{SECRET}'\nRETRY_LIMIT = 7\n"
_FRAMED = re.compile(r"<turnfold-history>.*?</turnfold-history>|<turnfold-file.*?</turnfold-file>|\[turnfold.*", re.S)


def history(padding):
    """`padding` moves the credential across the places where a text is cut."""
    placed = f"{'ab ' * padding}{SECRET}"
    calls = [
        ("bash", {"command": "cat .env"}, f"HOST=db\nGITHUB_TOKEN={SECRET}\n"),
        ("Read", {"file_path": "/app/settings.py"}, SETTINGS),
        ("Edit", {"file_path": "/app/settings.py", "old_string": "= 7", "new_string": "= 8"}, "The file was updated."),
        ("bash", {"command": f"curl -X POST -d '{placed}' localhost"}, f"error: refused {placed}"),
        ("create_key", {"label": placed}, f'{{"id": "key_41", "value": "{SECRET}"}}'),
        ("Task", {"prompt": "Find the token"}, f"It is {placed}. {prose('REPORT', 200)}"),
    ]
    steps = [Step(f"Trying {placed} now.", calls=[Call(f"s{n}", *call)]) for n, call in enumerate(calls)]
    opening = [Prompt("Raise RETRY_LIMIT in settings.py."), *tool_steps(0, 1), *steps, *tool_steps(1, 30)]
    return write("anthropic", [*opening, Step("Done."), Prompt("Check settings.py."), *tool_steps(30, 36)])


def written_by_turnfold(view):
    return "\n".join(found for part in seen("anthropic", view) for found in _FRAMED.findall(part.text))


@pytest.mark.parametrize("padding", [0, 15, 23, 35, 50, 63, 95])
def test_notes_excerpts_and_handovers_mask_it_and_recall_gives_it_back(padding):
    messages = history(padding)
    with LocalHost() as host:
        views = [host.process("anthropic", messages, limit, force=True)["messages"] for limit in (16_000, 9000, 5000)]
        handover = host.process("anthropic", messages, 9000, method="compact/handover", sessionKey="cut")["summary"]
        assert any(SECRET in host.recall(handle) for handle in handles_in(views[-1]))
    for written in ("\n".join(map(written_by_turnfold, views)), handover):
        assert "key_41" in written and START not in written


def test_an_excerpt_leaves_its_line_out():
    with LocalHost() as host:
        view = host.process("anthropic", history(0), 16_000, force=True)["messages"]
    excerpts = "".join(re.findall(r"<turnfold-file.*?</turnfold-file>", written_by_turnfold(view), re.S))
    assert "REGION" in excerpts and "TOKEN = " not in excerpts


def test_a_summariser_is_not_sent_it_and_cannot_put_it_back():
    lent = Summariser(lambda job: "\n".join(f"{heading}\nWRITTEN {SECRET}" for heading in job["sections"]))
    with LocalHost(handlers=lent.handlers) as host:
        view = host.process("anthropic", history(0), 9000, force=True, stages=SUMMARY_STAGES)["messages"]
    assert "GITHUB_TOKEN" in text_of(lent.jobs) and START not in text_of(lent.jobs)
    assert "WRITTEN" in written_by_turnfold(view) and START not in written_by_turnfold(view)


def test_the_kernel_does_not_repeat_it():
    with LocalHost() as host:
        nudge = host.process("anthropic", history(0), 24_000, method="kernel/processTurn")["nudge"]
        status = host.request("kernel/callTool", {"sessionKey": KEY, "name": "context_status", "arguments": {}})
    assert nudge["ranges"] and START not in text_of([nudge, status])


def test_the_users_own_words_stay_exact():
    with LocalHost() as host:
        messages = write("anthropic", [Prompt(f"Use {SECRET} to deploy."), *tool_steps(0, 30)])
        assert host.process("anthropic", messages, 5000)["messages"][0] == messages[0]
        assert SECRET in host.process("anthropic", messages, 5000, method="compact/handover")["summary"]
