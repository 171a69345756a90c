import os
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.server.stores.test_contract import TEXT, record
from turnfold_server.service.storage import UNSAVED, Change
from turnfold_server.stores.sqlite.inventory import survey
from turnfold_server.stores.sqlite.layout import database_path, folder_of
from turnfold_server.stores.sqlite.records import SqliteRecords


@pytest.fixture
def store(tmp_path):
    with closing(SqliteRecords(tmp_path)) as store:
        yield store


@pytest.fixture
def other(tmp_path):
    with closing(SqliteRecords(tmp_path)) as store:
        yield store


def test_reading_and_deleting_make_no_file(store, tmp_path):
    assert store.load("chat") is UNSAVED
    assert store.search("chat", ["word"], 5) == []
    assert store.summary("chat", "job") is None
    assert not store.delete("chat")
    assert not list(tmp_path.iterdir())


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


def test_a_listing_sees_what_is_still_in_a_servers_log_and_makes_no_log_itself(store, tmp_path):
    store.commit("chat", Change(record("a"), None, [TEXT]))
    [running] = survey(tmp_path)
    store.close()
    folder = database_path(folder_of(tmp_path, "chat")).parent
    os.utime(folder, (0, 0))
    [stopped] = survey(tmp_path)
    assert [(each.session_key, each.plans, each.archived_items) for each in (running, stopped)] == [("chat", 1, 1)] * 2
    assert folder.stat().st_mtime == 0
