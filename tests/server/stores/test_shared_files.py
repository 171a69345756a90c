import shutil
from concurrent.futures import wait
from io import BytesIO
from itertools import permutations
from pathlib import Path

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import PICTURE, assert_whole, chat, contents, delete, links_in, process
from turnfold_server.cli import main
from turnfold_server.stores.export_file import read_export
from turnfold_server.stores.sqlite.files import Folders
from turnfold_server.stores.sqlite.records import SqliteRecords

HISTORY = chat("wombat", image=True)


@pytest.mark.parametrize("order", list(permutations(["parent", "fork", "grandchild"])), ids=" ".join)
def test_files_last_as_long_as_any_conversation_that_cites_them(tmp_path, order):
    with LocalHost(tmp_path) as host:
        planned = process(host, "parent", HISTORY)
        assert links_in(planned)
        process(host, "fork", HISTORY, forkOf="parent")
        process(host, "grandchild", HISTORY, forkOf="fork")
        for number, key in enumerate(order, 1):
            assert delete(host, key)
            for kept in order[number:]:
                assert process(host, kept, HISTORY)["messages"] == planned["messages"]
                assert_whole(host, kept, planned, "wombat")
    assert not list(tmp_path.iterdir())


def test_what_a_parent_said_after_the_fork_goes_with_the_parent(tmp_path):
    with LocalHost(tmp_path) as host:
        transcript = Path(process(host, "parent", HISTORY)["plan"]["transcriptPath"])
        at_the_fork = transcript.read_bytes()
        process(host, "fork", HISTORY, forkOf="parent")
        process(host, "parent", HISTORY + chat("numbat", 20))
        assert b"numbat" in transcript.read_bytes()
        assert delete(host, "parent")
        assert not delete(host, "parent")
        assert transcript.read_bytes() == at_the_fork
        assert not any(b"numbat" in content for content in contents(tmp_path).values())


def holders(folder, secret):
    return [path for path, content in contents(folder).items() if secret in content]


@pytest.fixture
def reused(tmp_path):
    """A host, on whose key `parent` a stranger has followed a conversation that was forked and deleted."""
    with LocalHost(tmp_path / "state") as host:
        host.forked = process(host, "parent", HISTORY)
        process(host, "fork", HISTORY, forkOf="parent")
        delete(host, "parent")
        host.stranger = process(host, "parent", chat("numbat"))
        yield host


def assert_apart(host):
    theirs, ours = (Path(each["plan"]["transcriptPath"]).read_bytes() for each in (host.forked, host.stranger))
    assert b"wombat" in theirs and b"numbat" not in theirs
    assert b"numbat" in ours and b"wombat" not in ours


def test_a_key_that_is_used_again_shares_nothing_with_the_forks_of_its_last_conversation(reused):
    assert_apart(reused)
    assert_whole(reused, "fork", reused.forked, "wombat")
    process(reused, "new fork", chat("numbat"), forkOf="parent")
    assert delete(reused, "fork")
    assert not holders(reused.state_dir, b"wombat") and not holders(reused.state_dir, PICTURE.data)
    later = process(reused, "parent", chat("numbat", 20))
    assert later["plan"]["transcriptPath"] == reused.stranger["plan"]["transcriptPath"]
    assert delete(reused, "parent") and delete(reused, "new fork")
    assert not list(reused.state_dir.iterdir())


def test_an_attachment_that_the_next_conversation_has_too_outlives_the_fork(reused):
    again = process(reused, "parent", chat("numbat", 20, image=True))
    assert delete(reused, "fork")
    assert links_in(again) == links_in(reused.forked)
    assert_whole(reused, "parent", again, "numbat")


@pytest.mark.parametrize("order", [["fork", "parent"], ["parent", "fork"]], ids=" ".join)
def test_a_backup_keeps_them_apart(reused, tmp_path, order):
    backup, where = tmp_path / "backup", ["--state-dir", str(reused.state_dir)]
    assert main(["export", *order, "-o", str(backup), *where]) == 0
    [stranger] = [each for each in read_export(BytesIO(backup.read_bytes())) if each.session_key == "parent"]
    assert [name for files in stranger.files.values() for name in files] == ["transcript2.md"]
    shutil.rmtree(reused.state_dir)
    assert main(["import", str(backup), *where]) == 0
    assert process(reused, "parent", chat("numbat", 20))["outcome"] == "planned"
    assert_apart(reused)


def test_a_call_keeps_its_links_when_another_server_deletes_the_key_meanwhile(tmp_path, monkeypatch):
    write = Folders.write_attachment

    def then_delete(*given):
        monkeypatch.undo()
        write(*given)
        assert delete(other, "chat")

    with LocalHost(tmp_path) as host, LocalHost(tmp_path) as other:
        monkeypatch.setattr(Folders, "write_attachment", then_delete)
        result = process(host, "chat", HISTORY)
        assert links_in(result)
        assert_whole(host, "chat", result, "wombat")


def test_a_deletion_waits_for_a_commit_whose_files_are_written(tmp_path, monkeypatch):
    commit, deletions = SqliteRecords.commit, []

    def delete_first(*given):
        deletions.append(other.submit("session/delete", {"sessionKey": "chat"}))
        assert not wait(deletions, 0.3).done
        return commit(*given)

    with LocalHost(tmp_path) as host, LocalHost(tmp_path) as other:
        monkeypatch.setattr(SqliteRecords, "commit", delete_first)
        process(host, "chat", HISTORY)
        assert deletions[0].result()["deleted"]
    assert not holders(tmp_path, b"wombat") and not holders(tmp_path, PICTURE.data)
