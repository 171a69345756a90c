"""A store that is full, read-only, damaged or newer gives the cause and the remedy, and loses nothing."""

import sqlite3
import sys
from contextlib import closing
from random import Random

import psutil
import pytest

from tests.hosting import LocalHost, text_of
from tests.resilience.chats import assert_whole, chat, connect, contents, delete, handles_in, process, recall, search
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores.sqlite import database
from turnfold_server.stores.sqlite.failures import failures_named
from turnfold_server.stores.sqlite.layout import database_path, folder_of

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="limits another process as only Linux can")
SHORT, LONG = chat("wombat", image=True), chat("wombat", 60, image=True)
# File modes do not bind root, until it gives up the two capabilities that override them.
BOUND_BY_MODES = """
import ctypes, os, sys
for capability in (1, 2):
    ctypes.CDLL(None).prctl(24, capability)
os.execv(sys.executable, [sys.executable, "-m", "turnfold_server", "serve"])
"""


@pytest.fixture
def planned(tmp_path):
    with LocalHost(tmp_path) as host:
        return process(host, "chat", SHORT)


def failure(call, *args):
    with pytest.raises(TurnfoldError) as raised:
        call(*args)
    assert raised.value.code == ErrorCode.STORE_FAILED
    assert "wombat" not in raised.value.message
    return raised.value.message


def assert_old_plan_stands(server, planned):
    again = process(server, "chat", SHORT)
    assert (again["outcome"], again["messages"]) == ("replayed", planned["messages"])
    assert_whole(server, "chat", planned, "wombat")
    assert search(server, "chat", "wombat step0")


def change_database(state_dir, statement):
    with closing(sqlite3.connect(database_path(folder_of(state_dir, "chat")))) as db, db:
        db.execute(statement)


@on_linux
def test_files_that_cannot_grow(tmp_path, planned):
    transcript = folder_of(tmp_path, "chat") / "transcript.md"
    before = transcript.read_bytes()
    with connect(tmp_path) as server:
        limited = psutil.Process(server.process.pid)
        _, most = limited.rlimit(psutil.RLIMIT_FSIZE)
        for size in (0, len(before) + 1000):
            limited.rlimit(psutil.RLIMIT_FSIZE, (size, most))
            message = failure(process, server, "chat", LONG)
            assert "largest size allowed" in message and "Raise the limit" in message
            assert transcript.read_bytes() == before
            assert_old_plan_stands(server, planned)

        limited.rlimit(
            psutil.RLIMIT_FSIZE, (len(before) + len(text_of(LONG)), most)
        )  # enough for the transcript, but not for the archive
        assert "disk is full" in failure(process, server, "chat", LONG)
        assert_old_plan_stands(server, planned)

        limited.rlimit(psutil.RLIMIT_FSIZE, (most, most))
        assert_whole(server, "chat", process(server, "chat", LONG), "wombat")
        assert transcript.read_text(encoding="utf-8").count("wombat step59 line 0:") == 1

        limited.rlimit(psutil.RLIMIT_FSIZE, (0, most))
        assert delete(server, "chat")
    assert not contents(tmp_path)


def test_a_full_database(tmp_path, planned, monkeypatch):
    monkeypatch.setattr(database, "_SETTINGS", "PRAGMA max_page_count = 1")
    with LocalHost(tmp_path) as host:
        message = failure(process, host, "chat", LONG)
        assert "the disk is full" in message and "turnfold gc" in message
        assert_old_plan_stands(host, planned)


@on_linux
def test_a_read_only_store_is_still_read(tmp_path, planned):
    before, paths = contents(tmp_path), [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    try:
        with connect(tmp_path, [sys.executable, "-c", BOUND_BY_MODES]) as server:
            for call, *args in [(process, "chat", LONG), (process, "new", SHORT), (delete, "chat")]:
                message = failure(call, server, *args)
                assert "permission is denied" in message and "Let this user read and write" in message
            assert_old_plan_stands(server, planned)
    finally:
        for path in paths:
            path.chmod(0o700)
    assert contents(tmp_path) == before


def test_a_file_in_the_place_of_the_folder(tmp_path):
    (tmp_path / "state").write_text("mine")
    with LocalHost(tmp_path / "state") as host:
        assert "a file is in the place of a folder. Move that file away" in failure(process, host, "chat", SHORT)
    assert (tmp_path / "state").read_text() == "mine"


def test_a_newer_store_is_neither_read_nor_changed(tmp_path, planned):
    change_database(tmp_path, "PRAGMA user_version = 99")
    before = contents(tmp_path)
    with LocalHost(tmp_path) as host:
        for call, *args in [(process, LONG), (recall, min(handles_in(planned))), (search, "wombat"), (delete,)]:
            message = failure(call, host, "chat", *args)
            assert "format version 99" in message and "Upgrade Turnfold" in message
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"no database" * 1000,
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + bytes(len(content) - 4096),
        "UPDATE record SET body = replace(body, 'plan_ids', 'plan_idz')",
        "UPDATE plans SET body = CAST(replace(body, 'recall h', 'recall 1') AS BLOB)",
        "DELETE FROM plans",
        "DROP TABLE record",
    ],
)
def test_damage_stays_with_one_conversation_and_is_left_as_it_is(tmp_path, planned, damage):
    folder = folder_of(tmp_path, "chat")
    if callable(damage):
        database_path(folder).write_bytes(damage(database_path(folder).read_bytes()))
    else:
        change_database(tmp_path, damage)
    before = contents(folder)
    with LocalHost(tmp_path) as host:
        message = failure(process, host, "chat", LONG)
        assert str(folder) in message and "is damaged. Restore that folder" in message
        assert contents(folder) == before
        assert_whole(host, "other", process(host, "other", SHORT), "wombat")
        assert delete(host, "chat")
        assert_whole(host, "chat", process(host, "chat", LONG), "wombat")


def test_the_archive_outlives_a_damaged_record(tmp_path, planned):
    change_database(tmp_path, "UPDATE record SET body = x'00'")
    with LocalHost(tmp_path) as host:
        assert_whole(host, "chat", planned, "wombat")


@pytest.mark.parametrize("text", ["replace(text, 'line 7', 'line 8')", "text || CAST(x'ff' AS TEXT)"])
def test_a_damaged_original_is_never_given_as_the_real_one(tmp_path, planned, text):
    change_database(tmp_path, f"UPDATE originals SET text = {text} WHERE kind = 'text'")
    with LocalHost(tmp_path) as host:
        assert "is damaged" in failure(recall, host, "chat", min(handles_in(planned)))


def test_random_damage_gives_the_right_answer_or_a_store_error(tmp_path, planned):
    random, path = Random(1), database_path(folder_of(tmp_path, "chat"))
    with LocalHost(tmp_path) as host:
        originals = {handle: recall(host, "chat", handle) for handle in handles_in(planned)}
        host.restart()
        sound, codes = path.read_bytes(), set()
        size = int.from_bytes(sound[16:18])  # of a page
        for _ in range(60):
            damaged = bytearray(sound)
            for _ in range(8):
                page = random.randrange(0, len(sound), size)
                damaged[page + random.choice([random.randrange(32), size - 1 - random.randrange(256)])] ^= 0xFF
            path.write_bytes(damaged)
            for handle in [*originals, None]:
                try:
                    if handle:
                        assert recall(host, "chat", handle) == originals[handle]
                    else:
                        assert process(host, "chat", SHORT)["messages"] == planned["messages"]
                except TurnfoldError as error:
                    codes.add(error.code)
                    assert "wombat" not in error.message
            host.restart()
    assert ErrorCode.STORE_FAILED in codes <= {ErrorCode.STORE_FAILED, ErrorCode.UNKNOWN_HANDLE}


def test_a_sqlite_that_cannot_search_is_not_taken_for_damage(tmp_path):
    def index():
        with failures_named(tmp_path):
            raise sqlite3.OperationalError("no such tokenizer: trigram")

    assert "search needs SQLite 3.34" in failure(index)


def test_a_damaged_list_of_borrowed_files_names_no_other_folder(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "mine.txt").write_text("mine")
    with LocalHost(tmp_path / "state") as host:
        process(host, "chat", SHORT)
        (folder_of(host.state_dir, "chat") / "record" / "borrowed.json").write_text('{"../outside": {}}')
        assert "is damaged" in failure(lambda: process(host, "fork", SHORT, forkOf="chat"))
        assert delete(host, "chat")
    assert (tmp_path / "outside" / "mine.txt").is_file()
