import pytest

from tests.server.stores.filled import Filled


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def test_each_hit_is_a_line_that_begins_with_its_handle(store):
    store.add("chat", "\x1b[2Jwombat")
    status, shown, _ = store.run("search", "chat", "wombat", "line", "--limit", "2")
    hits = store.json("search", "chat", "wombat line", "--limit", "2")["hits"]
    assert (status, len(hits)) == (0, 2)
    assert [line.split()[0] for line in shown.splitlines()] == [hit["handle"] for hit in hits]
    assert "wombat" in shown and "\x1b" not in shown


def test_no_hit_is_a_failure_as_it_is_for_grep(store):
    store.add("chat")
    store.add("other", "numbat")
    assert store.run("search", "chat", "numbat") == (1, "", "turnfold: nothing that has left the view matches\n")


def test_too_high_a_limit(store):
    store.add("chat")
    status, _, error = store.run("search", "chat", "wombat", "--limit", "5000")
    assert status == 2 and "1000" in error


def test_all_finds_every_copy_and_says_whose_it_is(store):
    secret = "gh" + "p_" + "a1B2" * 9
    for key, word in (("chat", secret), ("other", "numbat"), ("third", secret)):
        store.add(key, word)
    found = store.json("search", "--all", secret, "step0", "--limit", "100")
    assert {hit["sessionKey"] for hit in found["hits"]} == {"chat", "third"}
    assert "transcript.md" in {hit["place"] for hit in found["hits"]}
    assert secret in store.run("recall", found["hits"][0]["sessionKey"], found["hits"][0]["place"])[1]
    for key in ("--all", "chat"):
        status, shown, said = store.run("search", key, secret, "--limit", "1")
        assert (status, secret in shown, "[masked]" in shown, "more hits" in said) == (0, False, True, True)
    assert store.run("search", "--all", "numbat", secret) == (1, "", "turnfold: nothing that is stored matches\n")


def test_all_goes_on_past_a_conversation_that_cannot_be_read(store):
    store.add("chat")
    store.add("other", "numbat")
    store.damage("chat")
    status, shown, said = store.run("search", "--all", "numbat")
    assert (status, shown.startswith("other  h")) == (0, True)
    assert f"{store.folder('chat').name} was not searched" in said
