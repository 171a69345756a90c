import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import assert_whole, chat, contents, process
from tests.server.stores.filled import Filled
from turnfold_server.stores.sqlite.layout import database_path
from turnfold_server.stores.sqlite.store import SqliteStore


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def size(store):
    return sum(map(len, contents(store.state_dir).values()))


def collect(store, *arguments):
    """The keys deleted. A dry run must say the same and change nothing, and the figures must be the disk's."""
    before = contents(store.state_dir)
    dry = store.json("gc", *arguments, "--dry-run")
    assert contents(store.state_dir) == before
    assert dry["bytesBefore"] == size(store)
    assert store.json("gc", *arguments) == dry | {"dryRun": False}
    assert dry["bytesAfter"] == size(store)
    return [each["sessionKey"] for each in dry["deleted"]]


def test_by_age(store):
    for days in (40, 20, 1):
        store.add(f"{days} days", days_ago=days)
    assert collect(store, "--older-than", "30d") == ["40 days"]
    assert collect(store, "--older-than", "2w") == ["20 days"]
    assert store.keys() == ["1 days"]
    assert "Deleted 1 conversation," in store.run("gc", "--older-than", "1.5h")[1]
    assert not list(store.state_dir.iterdir())


def test_by_size_the_oldest_goes_first_and_none_in_use(store):
    for days in (2, 0, 3, 1):
        store.add(str(days), days_ago=days)
    assert collect(store, "--max-size", "1GiB") == []
    assert collect(store, "--max-size", f"{size(store) * 0.6 / 1000:.1f}kB") == ["3", "2"]
    assert collect(store, "--max-size", "0") == ["1"]
    assert "used in the last hour" in store.run("gc", "--max-size", "0")[1]
    assert collect(store, "--key", "0") == ["0"]


def test_a_replay_counts_as_use_even_while_gc_runs(store):
    store.add("chat", days_ago=40)
    collection = SqliteStore(store.state_dir).collection()
    collection.choose_older_than(timedelta(days=30))
    assert collection.chosen
    with LocalHost(store.state_dir) as host:
        assert process(host, "chat", chat("wombat", image=True))["outcome"] == "replayed"
    assert (collection.delete_chosen(), collection.chosen) == ([], {})
    assert collect(store, "--older-than", "1d") == []


def test_a_kept_fork_keeps_the_files_that_it_cites(store):
    store.add("parent")
    forked = store.add("fork", forkOf="parent")
    store.age("parent", 40)
    assert collect(store, "--older-than", "30d") == ["parent"]
    store.age("parent", 40)
    assert collect(store, "--older-than", "30d") == []
    with LocalHost(store.state_dir) as host:
        assert_whole(host, "fork", forked, "wombat")
    assert collect(store, "--key", "fork") == ["fork"]
    assert not list(store.state_dir.iterdir())


def test_files_with_no_record_go_once_no_call_can_be_about_to_commit_them(store):
    store.add("crashed")
    shutil.rmtree(store.folder("crashed") / "record")
    assert collect(store, "--older-than", "0s") == []
    store.age("crashed", 1)
    assert collect(store, "--older-than", "30d") == [None]
    assert size(store) == 0


def test_what_is_not_turnfolds_is_left_alone(store):
    for name in ("notes", "a" * 24):
        (store.state_dir / name).mkdir(parents=True)
        (store.state_dir / name / "mine.txt").write_text("mine")
    assert store.keys() == []
    assert store.run("gc", "--older-than", "0s")[0] == 0
    assert len(contents(store.state_dir)) == 2


def test_a_damaged_conversation_goes_only_by_name_and_a_newer_one_never(store):
    store.add("damaged", days_ago=40)
    store.add("newer", days_ago=40)
    store.damage("damaged")
    with closing(sqlite3.connect(database_path(store.folder("newer")))) as db:
        db.execute("PRAGMA user_version = 99")
    newer = contents(store.folder("newer"))
    assert collect(store, "--older-than", "1d") == []
    status, shown, error = store.run("gc", "--key", "newer", "--key", "damaged")
    assert status == 1 and "Deleted 1 conversation," in shown and "Upgrade Turnfold" in error
    assert not store.folder("damaged").exists()
    assert contents(store.folder("newer")) == newer


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Say what to delete"),
        (["--older-than", "30"], "expected an age"),
        (["--older-than", "3m"], "expected an age"),  # minutes, or months?
        (["--max-size", "lots"], "expected a size"),
        (["--older-than", "0s", "--key", "chap"], "There is no conversation"),
    ],
)
def test_an_unclear_order_deletes_nothing(store, arguments, said):
    store.add("chat", days_ago=400)
    status, _, error = store.run("gc", *arguments)
    assert status and said in error
    assert store.keys() == ["chat"]


def test_by_key_with_subagents_and_by_prefix(store):
    for key in ("user-4", "user-4/a", "user-42", "user-42/a", "user-5/a", "other"):
        store.add(key)
    assert sorted(collect(store, "--key", store.folder("user-4").name)) == ["user-4", "user-4/a"]
    assert collect(store, "--key", "user-5") == ["user-5/a"]
    assert store.run("gc", "--prefix", "")[0] == 2
    assert sorted(collect(store, "--prefix", "user-")) == ["user-42", "user-42/a"]
    assert store.keys() == ["other"]
