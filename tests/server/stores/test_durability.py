"""What no crash test can show: that SQLite is told to reach the disk, and never checkpoints beside a writer."""

import os
import sqlite3
from contextlib import closing

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import chat, links_in, process
from tests.server.stores.test_contract import record
from turnfold_engine.base.originals import Original
from turnfold_server.service.storage import Change
from turnfold_server.stores.sqlite import database, tables
from turnfold_server.stores.sqlite.layout import database_path, folder_of
from turnfold_server.stores.sqlite.records import SqliteRecords

FULL = 2  # With a write-ahead log, only this level syncs each commit.


@pytest.mark.parametrize("first", [None, {"providerReportedTokens": 900}], ids=["new", "after a quick write"])
def test_the_archive_is_committed_with_a_sync(tmp_path, monkeypatch, first):
    levels, write = [], tables.write_originals

    def watched(db, originals):
        levels.extend(db.execute("PRAGMA synchronous").fetchone() if originals else ())
        write(db, originals)

    monkeypatch.setattr(tables, "write_originals", watched)
    with LocalHost(tmp_path) as host:
        if first:
            process(host, "chat", chat("wombat", 1))
            process(host, "chat", chat("wombat", 2), **first)
            assert database_path(folder_of(tmp_path, "chat")).exists()
        process(host, "chat", chat("wombat"))
    assert levels == [FULL]


def test_the_files_that_a_view_cites_are_synced_before_its_plan(tmp_path, monkeypatch):
    synced, at_commit, fsync, write = set(), set(), os.fsync, tables.write_record
    monkeypatch.setattr(os, "fsync", lambda file: (synced.add(os.fstat(file).st_ino), fsync(file)))
    monkeypatch.setattr(tables, "write_record", lambda *given: at_commit.update(synced) or write(*given))
    with LocalHost(tmp_path) as host:
        result = process(host, "chat", chat("wombat", image=True))
        folder, [link] = folder_of(tmp_path, "chat"), links_in(result)
        cited = [folder, link, result["plan"]["transcriptPath"], database_path(folder)]
        assert {os.stat(path).st_ino for path in cited} <= at_commit  # noqa: PTH116


def test_no_writer_can_run_during_a_checkpoint_and_the_log_stays_short(tmp_path, monkeypatch):
    """A commit as a checkpoint begins is what corrupts a database before SQLite 3.51.3."""
    path, connect, could_write, opened = database_path(folder_of(tmp_path, "chat")), sqlite3.connect, [], []

    def trace(statement):
        if statement.startswith("PRAGMA wal_checkpoint"):
            with closing(connect(path, timeout=0)) as writer:
                try:
                    could_write.append(bool(writer.execute("BEGIN IMMEDIATE")))
                except sqlite3.OperationalError:
                    could_write.append(False)

    def traced(*arguments, **options):
        opened.append(db := connect(*arguments, **options))
        db.set_trace_callback(trace)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)
    with closing(SqliteRecords(tmp_path)) as one, closing(SqliteRecords(tmp_path)) as other:
        version, longest = None, 0
        for number in range(12):
            original = Original(f"h{number}", "text", f"{number:2}" * 2**20)
            version = (one, other)[number % 2].commit("chat", Change(record(str(number)), version, [original]))
            longest = max(longest, path.with_name(f"{path.name}-wal").stat().st_size)
        assert opened[1].execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        assert len(could_write) >= 2 and not any(could_write)
        assert longest < 1.5 * database._MOST_LOG_BYTES
        assert one.archive_size("chat") == (12, 24 * 2**20)
