"""What is particular to the file and to a folder. The stores' contract test has the round trip."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import assert_whole, chat, contents, delete, links_in, process
from tests.server.stores.filled import Filled
from turnfold_server.stores.encoding import checksum


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state", capsys)


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.jsonl"


@pytest.fixture
def lines(store, backup):
    """Those of an export of two conversations, which are then gone from the store."""
    store.add("first")
    store.add("second", days_ago=2)
    store.run("export", "-o", str(backup))
    shutil.rmtree(store.state_dir)
    return backup.read_bytes().splitlines(keepends=True)


def restore(store, backup, lines):
    backup.write_bytes(b"".join(lines))
    status, _, complaint = store.run("import", str(backup))
    return status, complaint, store.keys()


def test_windows_line_ends_and_a_blank_last_line_are_no_damage(store, backup, lines):
    resaved = [line.replace(b"\n", b"\r\n") for line in (*lines, b"\n")]
    assert restore(store, backup, resaved) == (0, "", ["first", "second"])


def test_a_fork_is_restored_with_the_files_of_its_deleted_parent(store, backup):
    store.add("parent")
    with LocalHost(store.state_dir) as host:
        view = process(host, "fork", chat("wombat", image=True), forkOf="parent")
        delete(host, "parent")
    assert store.run("export", "-o", str(backup))[0] == 0
    assert sys.platform == "win32" or backup.stat().st_mode & 0o777 == 0o600
    shutil.rmtree(store.state_dir)
    assert store.run("import", str(backup))[0] == 0
    store.age("parent", 2)
    store.run("gc", "--older-than", "1d")
    with LocalHost(store.state_dir) as host:
        assert links_in(view) and process(host, "fork", chat("wombat", image=True))["messages"] == view["messages"]
        assert_whole(host, "fork", view, "wombat")
        delete(host, "fork")
    assert not contents(store.state_dir)


def test_a_pipe_moves_the_named_conversations_to_another_namespace(store):
    store.add("moved")
    store.add("left")
    exported = store.run("export", "moved")[1].encode()
    command = [sys.executable, "-m", "turnfold_server", "import", "-", "--state-dir", store.state_dir]
    subprocess.run([*command, "--namespace", "b"], input=exported, check=True, capture_output=True)
    assert [each["sessionKey"] for each in store.json("status", "--namespace", "b")["conversations"]] == ["moved"]


def test_a_damaged_conversation_is_named_and_the_rest_exported(store, backup):
    store.add("sound")
    store.add("damaged")
    store.damage("damaged")
    status, _, complaint = store.run("export", "-o", str(backup))
    assert status == 1 and store.folder("damaged").name in complaint and "Exported 1 conversation" in complaint


def test_an_export_that_lacks_a_conversation_leaves_the_last_backup(store, backup):
    store.add("sound")
    store.add("damaged")
    store.run("export", "-o", str(backup))
    whole, partial = backup.read_bytes(), backup.with_name("backup.jsonl.partial")
    store.damage("damaged")
    status, _, complaint = store.run("export", "-o", str(backup))
    assert status == 1 and backup.read_bytes() == whole and str(partial) in complaint
    shutil.rmtree(store.state_dir)
    assert store.run("import", str(partial))[0] == 0 and store.keys() == ["sound"]


def test_a_failed_export_leaves_the_last_backup(store, backup, tmp_path):
    backup.write_text("the last backup")
    assert store.run("export", "absent", "-o", str(backup))[0] == 1
    assert backup.read_text() == "the last backup" and list(tmp_path.iterdir()) == [backup]


def test_a_damaged_line_is_skipped(store, backup, lines):
    lines[1] = lines[1].replace(b"wombat", b"combat", 1)
    status, complaint, keys = restore(store, backup, lines)
    assert (status, keys) == (1, ["second"]) and "Line 2 of the export is damaged" in complaint


def test_a_file_that_was_cut_off_is_reported(store, backup, lines):
    status, complaint, keys = restore(store, backup, lines[:2])
    assert (status, keys) == (1, ["first"]) and "incomplete" in complaint


@pytest.mark.parametrize(
    ("header", "expected"), [(b'{"turnfoldExport":99}\n', "Upgrade"), (b"\xff\x00\n", "not a file from")]
)
def test_another_kind_of_file_is_refused(store, backup, lines, header, expected):
    status, complaint, keys = restore(store, backup, [header, *lines[1:]])
    assert (status, keys) == (1, []) and expected in complaint


@pytest.mark.parametrize("files", [{"..": {"transcript.md": "AAAA"}}, {"0" * 24: {"../../escaped": "AAAA"}}])
def test_no_file_is_written_outside_a_conversations_folder(store, backup, lines, files, tmp_path):
    changed = json.loads(lines[1])["contents"] | {"files": files}
    entry = {"type": "conversation", "checksum": checksum(json.dumps(changed)), "contents": changed}
    lines[1] = json.dumps(entry).encode() + b"\n"
    status, complaint, keys = restore(store, backup, lines)
    assert (status, keys) == (1, ["second"]) and "left out first" in complaint
    assert {path.name for path in tmp_path.iterdir()} == {"state", "backup.jsonl"}
