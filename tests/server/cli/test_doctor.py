import sqlite3
import sys
from contextlib import closing

import pytest

from tests.resilience.chats import contents, links_in
from tests.server.stores.filled import Filled
from turnfold_server.cli import doctor
from turnfold_server.stores.sqlite.layout import database_path


@pytest.fixture(autouse=True)
def no_hosts(monkeypatch):
    """`test_setup.py` covers them, in a home of its own."""
    monkeypatch.setattr(doctor, "HOSTS", {})


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


@pytest.fixture
def problems(store, monkeypatch):
    """With no trial of a server, which takes a while."""
    monkeypatch.setattr(doctor, "try_server", lambda: None)

    def find(tokenizer="estimate"):
        findings = store.json("doctor", "--tokenizer", tokenizer)["findings"]
        return [each["message"] for each in findings if each["level"] != "ok" and each["check"] != "install"]

    return find


def test_a_sound_store_is_left_as_it_is(store):
    store.add("chat")
    before = contents(store.state_dir)
    status, shown, _ = store.run("doctor", "--tokenizer", "estimate")
    assert status == 0
    assert "ok       server" in shown and "1 conversation read in full and found sound" in shown
    assert contents(store.state_dir) == before


def test_before_the_first_use_nothing_is_made(problems, tmp_path):
    assert problems() == []
    assert not list(tmp_path.iterdir())


def test_each_damaged_conversation_is_named(store, problems):
    store.add("sound")
    store.add("changed")
    with closing(sqlite3.connect(database_path(store.folder("changed")))) as db, db:
        db.execute("UPDATE originals SET text = 'other' WHERE id = 2")
    [link] = links_in(store.add("unlinked"))
    link.unlink()
    changed, unlinked = sorted(problems())
    assert changed.startswith("changed: ") and "the original h" in changed and "Restore" in changed
    assert unlinked.startswith("unlinked: ") and str(link) in unlinked
    assert store.run("doctor", "--tokenizer", "estimate")[0] == 1


def test_one_failed_check_does_not_stop_the_next(store, problems):
    store.state_dir.write_text("a file")
    tokenizer, folder, *_ = problems("nonsense")
    assert "--tokenizer" in tokenizer
    assert "a file is in the place of a folder" in folder


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_a_folder_that_others_can_read(store, problems):
    store.add("chat")
    store.folder("chat").chmod(0o755)
    [warning] = problems()
    assert "Other users may be able to read 1 conversation" in warning


def test_a_server_whose_stdout_is_polluted_is_an_error(store, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('{hello}', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, shown, _ = store.run("doctor", "--tokenizer", "estimate")
    assert status == 1
    assert "error    server       `turnfold serve` ended early, or something else writes to its stdout" in shown
