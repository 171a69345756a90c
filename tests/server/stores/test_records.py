import sqlite3
from contextlib import closing

import psutil
import pytest

from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_engine.plans.archive import Original
from turnfold_server.service.storage import UNSAVED, Change, Conflict
from turnfold_server.stores.sqlite.layout import database_path, folder_of
from turnfold_server.stores.sqlite.records import SqliteRecords

TEXT = Original("h1", "text", "a NUL \0, a line\r\n and 😀")


def record(*plan_ids):
    return Record(plans=tuple(Plan(id=each, stages=(each,)) for each in plan_ids))


@pytest.fixture
def store(tmp_path):
    with closing(SqliteRecords(tmp_path)) as store:
        yield store


@pytest.fixture
def other(tmp_path):
    with closing(SqliteRecords(tmp_path)) as store:
        yield store


def test_reading_and_deleting_make_nothing(store, tmp_path):
    assert store.load("chat") is UNSAVED
    assert store.originals("chat", ["h1"]) == {}
    assert store.search("chat", ["word"], 5) == []
    assert store.summary("chat", "job") is None
    assert store.archive_size("chat") == (0, 0)
    assert not store.delete("chat")
    assert not list(tmp_path.iterdir())


def test_what_is_committed_is_read_back_exactly(store, other):
    first = store.commit("chat", Change(record("a", "b"), None, [TEXT, TEXT]))
    second = store.commit("chat", Change(record("c", "a"), first))
    store.save_summary("chat", "job", "A summary")
    saved = other.load("chat")
    assert saved == (record("c", "a"), second)
    assert other.load("chat", saved) is saved
    assert other.originals("chat", ["h1", "h2"]) == {"h1": TEXT}
    assert other.archive_size("chat") == (1, len(TEXT.text))
    assert other.summary("chat", "job") == "A summary"


def test_a_stale_commit_changes_nothing(store, other):
    version = other.commit("chat", Change(record("a"), None))
    with pytest.raises(Conflict):
        store.commit("chat", Change(record("b"), None, [TEXT]))
    assert store.load("chat") == (record("a"), version)
    assert store.originals("chat", ["h1"]) == {}


def test_a_side_request_conflicts_with_a_deletion_but_not_with_a_newer_record(store, other):
    version = store.commit("chat", Change(record("a"), None))
    other.commit("chat", Change(record("b"), version))
    store.commit("chat", Change(None, version, [TEXT]))
    other.delete("chat")
    with pytest.raises(Conflict):
        store.commit("chat", Change(None, version, [TEXT]))


def test_a_fork_conflicts_with_the_deletion_of_its_parent(store, other):
    version = store.commit("parent", Change(record("a"), None, [TEXT]))
    other.delete("parent")
    with pytest.raises(Conflict):
        store.commit("fork", Change(record("a"), None, inherit="parent", inherit_version=version))
    assert store.load("fork") is UNSAVED


def test_a_connection_to_a_deleted_database_leaves_its_successor_alone(store, other, tmp_path):
    store.commit("chat", Change(record("a"), None))
    other.delete("chat")
    version = other.commit("chat", Change(record("b"), None, [TEXT]))
    store.close()
    assert store.load("chat") == (record("b"), version)


def test_a_write_holds_up_no_read_and_no_other_conversation(store, tmp_path):
    version = store.commit("chat", Change(record("a"), None, [TEXT]))
    with closing(sqlite3.connect(database_path(folder_of(tmp_path, "chat")))) as writer:
        writer.execute("DELETE FROM originals")
        assert store.load("chat").version == version
        assert store.originals("chat", ["h1"]) == {"h1": TEXT}
        assert store.commit("other", Change(record("b"), None))


def test_few_files_stay_open(store, tmp_path):
    for number in range(50):
        store.save_summary(str(number), "job", "text")
    held = [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path.resolve()))]
    assert 0 < len(held) < 100
