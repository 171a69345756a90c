import pytest

from tests.resilience.chats import contents
from tests.server.stores.filled import Filled


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def test_an_empty_store_is_not_made_by_looking(store):
    assert store.run("status") == (0, f"0 conversations, 0 bytes, in {store.state_dir}\n", "")
    assert not store.state_dir.exists()


def test_the_last_used_comes_first_and_looking_is_no_use(store):
    store.add("old", days_ago=40)
    store.add("side", days_ago=2, ephemeral=True)
    store.add("[bold]\x1b[2J")
    before = contents(store.state_dir)
    for _ in range(2):
        _, newest, side, old, total = store.run("status")[1].splitlines()
        assert newest.startswith("[bold]\\x1b[2J") and "just now" in newest
        assert side.startswith("side") and "2 days ago" in side
        assert store.folder("old").name in old and "40 days ago" in old
        assert total.startswith("3 conversations")
    assert contents(store.state_dir) == before


def test_one_conversation_by_key_or_id(store):
    plan = store.add("chat")["plan"]
    found = store.json("status", "chat")
    assert found == store.json("status", store.folder("chat").name)
    assert (found["sessionKey"], found["plans"], found["attachments"], found["problem"]) == ("chat", 1, 1, None)
    assert found["bytes"] == sum(map(len, contents(store.state_dir).values()))
    assert found["archivedCharacters"] > found["archivedItems"] > 0
    assert f"Transcript   {plan['transcriptPath']}\n" in store.run("status", "chat")[1]


@pytest.mark.parametrize("key", ["nothing", "..", "\udcff"])
def test_an_unknown_key(store, key):
    store.add("chat")
    status, _, error = store.run("status", key)
    assert status == 1 and "There is no conversation" in error


def test_a_damaged_conversation_is_listed_with_the_rest(store):
    store.add("sound")
    store.add("damaged")
    store.damage("damaged")
    status, listed, _ = store.run("status")
    assert status == 0 and "sound" in listed and "(unreadable)" in listed and "turnfold doctor" in listed
    status, shown, _ = store.run("status", "damaged")
    assert status == 1 and "is damaged" in shown
