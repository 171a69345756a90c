from pathlib import Path

from samples import FORMAT_NAMES, STANDING_RULE, requests, story, write
from tests.hosting import text_of
from tests.server.service.talk import handles_in, links_in, params_of, refusal

SCRIPT = story(5, 36, images=True)


def test_after_a_kill_the_same_history_replays_the_same_view(spawn):
    def params(name):
        attachments = {"key": "a", "keepRecentImages": 0}
        return params_of(write(name, SCRIPT), 24_000, sessionKey=name, format=name, attachments=attachments)

    server = spawn()
    made = {name: server.request("compact/process", params(name)) for name in FORMAT_NAMES}
    server.process.kill()
    server = spawn()
    for name, before in made.items():
        after = server.request("compact/process", params(name))
        assert (before["outcome"], after["outcome"]) == ("planned", "replayed")
        assert (after["messages"], after["origins"]) == (before["messages"], before["origins"])
        handles, links = handles_in(after["messages"]), links_in(after["messages"])
        assert handles and all(
            server.request("archive/recall", {"sessionKey": name, "handle": handle})["text"] for handle in handles
        )
        assert links and all(Path(link).read_bytes().startswith(b"\x89PNG") for link in links)


def test_a_session_of_deltas_goes_on_across_a_kill(spawn):
    server, view, base, plans = spawn(), [], None, 0
    for step, history in enumerate(requests("anthropic", SCRIPT)):
        if step == 25:
            server.process.kill()
            server = spawn()
            assert refusal(server.request, "compact/process", params_of([], 16_000, base=base)).code == 1001
            base = None
        result = server.request("compact/process", params_of(history[base["keep"] if base else 0 :], 16_000, base=base))
        earlier = view
        view = view[: result["delta"]["keep"]] + result["delta"]["messages"] if base else result["messages"]
        base = {"revision": result["revision"], "keep": len(history)}
        plans += result["outcome"] == "planned"
        assert result["outcome"] == "planned" or view[: len(earlier)] == earlier
        assert result["fits"] and STANDING_RULE in text_of(view)
    assert 2 <= plans <= 8
