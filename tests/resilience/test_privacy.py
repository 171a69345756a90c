"""Nothing that a request names reaches outside its conversation, and a deletion leaves no text."""

import os
import sys
from pathlib import Path

import pytest

from tests.hosting import LocalHost, text_of
from tests.raw_server import RawServer
from tests.resilience.chats import (
    PICTURE,
    assert_whole,
    chat,
    contents,
    delete,
    handles_in,
    links_in,
    params,
    process,
    recall,
    search,
    summarize,
)
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.stores.sqlite.layout import database_path, folder_of

ODD_NAMES = ["..", "../outside", "..\\outside", "a/b", "CON", "a\0b", "%", "' OR 1=1 --", "é", "e\u0301", "x" * 5000]


@pytest.fixture
def host(tmp_path):
    with LocalHost(tmp_path / "state", handlers={"host/summarize": summarize}) as host:
        yield host
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def holders(folder, secret):
    return [path for path, content in contents(folder).items() if secret.encode() in content]


def test_every_key_has_a_folder_of_its_own(host, tmp_path):
    keys = [*ODD_NAMES, str(tmp_path / "outside"), "chat", "Chat", "chat ", folder_of(tmp_path, "chat").name]
    results = [process(host, key, chat(f"secret{number}x")) for number, key in enumerate(keys)]
    assert len(list(host.state_dir.iterdir())) == len(keys)
    for number, key in enumerate(keys):
        assert Path(results[number]["plan"]["transcriptPath"]).parents[1] == host.state_dir
        assert_whole(host, key, results[number], f"secret{number}x")
    assert all(delete(host, key) for key in reversed(keys))  # `../outside` is a subagent of `..`
    assert not list(host.state_dir.iterdir())


@pytest.mark.parametrize("name", [*ODD_NAMES[:6], "image/../../outside", "application/x-sh", "text/html"])
def test_a_file_name_or_media_type_is_no_part_of_a_path(host, name):
    messages = chat("wombat", image=True)
    messages[0]["items"][1] |= {"name": name, "mediaType": name}
    result = process(host, "chat", messages, attachments={"key": "k", "keepRecentImages": 0, "maxBytes": 100})
    [link] = links_in(result)
    assert link.parent == folder_of(host.state_dir, "chat")
    assert link.suffix in (".bin", ".txt", ".png")
    assert link.read_bytes() == PICTURE.data


def test_a_handle_or_query_finds_nothing_of_another_conversation(host):
    theirs = process(host, "theirs", chat("numbat"))
    process(host, "mine", chat("wombat"))
    path = theirs["plan"]["transcriptPath"]
    for handle in [*ODD_NAMES, *handles_in(theirs), path, f"../{Path(path).parent.name}/transcript.md"]:
        with pytest.raises(TurnfoldError) as raised:
            recall(host, "mine", handle)
        assert raised.value.code == ErrorCode.UNKNOWN_HANDLE
    for query in ["numbat", '" OR "numbat', "numbat*", "text:numbat", "'); DROP TABLE originals; --"]:
        assert "numbat" not in text_of(search(host, "mine", query))
    assert search(host, "mine", "wombat")


def test_a_snapshot_touches_no_store(host):
    theirs = process(host, "theirs", chat("numbat", image=True), returnSnapshot=True)
    host.restart()
    before = contents(host.state_dir)
    asked = {"sessionKey": "mine", "format": "turns", "snapshot": theirs["snapshot"]}
    assert host.request("compact/replay", asked | {"messages": chat("wombat")})["outcome"] == "rejected"
    assert host.request("compact/replay", asked | {"messages": chat("numbat", image=True)})["outcome"] == "replayed"
    with pytest.raises(TurnfoldError):
        recall(host, "mine", min(handles_in(theirs)))
    assert contents(host.state_dir) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_all_is_private_whatever_the_umask(host):
    umask = os.umask(0)
    try:
        process(host, "chat", chat("wombat", image=True))
        process(host, "fork", chat("wombat", image=True), forkOf="chat")
        search(host, "chat", "wombat")
    finally:
        os.umask(umask)
    paths = [host.state_dir, *host.state_dir.rglob("*")]
    assert {".png", ".md", ".json", ".sqlite3", ".sqlite3-wal"} <= {path.suffix for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o77] == []


def test_a_deletion_leaves_no_text_and_no_key(host):
    for steps in (8, 20, 80):
        for secret in ("wombat", "numbat"):
            result = process(host, f"{secret} key", chat(secret, steps, image=True), contextLimit=2500)
            assert search(host, f"{secret} key", secret)
    assert holders(host.state_dir, "wombat")
    assert delete(host, "wombat key")
    assert holders(host.state_dir, "wombat") == []
    assert [path.name for path in host.state_dir.iterdir()] == [folder_of(host.state_dir, "numbat key").name]
    assert_whole(host, "numbat key", result, "numbat")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete an open file")
def test_a_deleted_database_that_another_server_holds_open_is_empty(host):
    process(host, "chat", chat("wombat"))
    path = database_path(folder_of(host.state_dir, "chat"))
    with LocalHost(host.state_dir) as other, path.open("rb") as database, Path(f"{path}-wal").open("rb") as log:
        assert delete(other, "chat")
        assert len(database.read() + log.read()) == 100  # SQLite's header
        assert search(host, "chat", "wombat") == []


def test_no_text_reaches_the_logs(tmp_path):
    command = [sys.executable, "-m", "turnfold_server", "serve"]
    messages = chat("wombat", 80, image=True)
    damaged = [{"kind": "attachment", "mediaType": "application/pdf", "data": "JVBERi0xLjQKd29tYmF0IHdvbWJhdA=="}]
    with RawServer(command) as server:
        server.initialize(stateDir=str(tmp_path), tokenizer="estimate")
        for sent in (messages, [{"role": "wombat"}], ["wombat"], [{"role": "user", "items": damaged}]):
            for method in ("compact/process", "kernel/processTurn", "compact/handover"):
                server.request(method, params("chat", sent, unknown="wombat"))
                server.send(method=method, params=params("chat", sent))
        server.request("kernel/callTool", {"sessionKey": "chat", "name": "compress", "arguments": "{wombat"})
        server.send(method="compact/configure", params={"sessionKey": "chat", "bypassSummaries": "wombat"})
        server.write(b"wombat wombat\r\n\r\n")
        assert server.exit_code() == 1
        logged = server.stderr() + text_of(server.asides) + server.stdout.read().decode()
    assert "Content-Length" in logged and "window/logMessage" in logged
    assert "wombat" not in logged
