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
