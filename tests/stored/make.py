"""`python -m tests.stored.make` writes the fixtures for the current format version and PostgreSQL schema.

Each holds a store, and the calls made on it with their answers. `version-N` has a state folder and its export, and
`postgres-N` a dump of the tables. That of a released version is never made again: a change that it cannot survive
needs a new version, which must still open the old one. It starts a PostgreSQL, as `make test-postgres` does.
"""

import json
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path, PurePosixPath
from unittest.mock import patch

import psycopg

from bench.postgres_server import postgres_server
from samples import FORMAT_NAMES, story, write
from tests.hosting import LocalHost, text_of
from tests.resilience.chats import chat, contents, handles_in, params, summarize
from turnfold_server.cli import main
from turnfold_server.stores.encoding import FORMAT_VERSION
from turnfold_server.stores.postgres.schema import MIGRATIONS, MIGRATIONS_TABLE
from turnfold_server.stores.sqlite import store as sqlite_store
from turnfold_server.stores.sqlite.files import Folders

CITED_STATE_DIR = "/state"
SUMMARY = "Ran make on the wombat targets several times, and learnt nothing new from it."


class NeutralFolders:
    """Views cite the same paths wherever this is run."""

    def __init__(self, state_dir):
        self._state_dir, self._real = state_dir, Folders(state_dir)

    def __getattr__(self, name):
        return getattr(self._real, name)

    def transcript_path(self, key):
        return self._cited(self._real.transcript_path(key))

    def attachment_path(self, key, info):
        return self._cited(self._real.attachment_path(key, info))

    def _cited(self, path):
        return str(PurePosixPath(CITED_STATE_DIR, *Path(path).relative_to(self._state_dir).parts))


def ladder_case(host, format_name, **more):
    messages = write(format_name, story(2, 14, prompts_every=4, images=True))
    asked = params(format_name, messages, format=format_name, contextLimit=9000, force=True) | more
    result = host.request("compact/process", asked | {"returnSnapshot": True})
    assert result["outcome"] == "planned"
    return case(host, "compact/process", asked | {"force": False}, result)


def kernel_case(host):
    asked = params("kernel", chat("wombat", 24), contextLimit=100_000, returnSnapshot=True)
    host.request("kernel/processTurn", asked)
    for first, last in (("m4", "m10"), ("m11", "m17")):
        wanted = {"startRef": first, "endRef": last, "summary": f"{SUMMARY} ({first})"}
        assert host.request("kernel/applyCompression", {"sessionKey": "kernel", "ranges": [wanted]})["blocksCreated"]
    host.request("kernel/callTool", {"sessionKey": "kernel", "name": "compress", "arguments": "{"})
    assert host.request("archive/search", {"sessionKey": "kernel", "query": "wombat"})["hits"]  # so it has an index
    made = case(host, "kernel/processTurn", asked, host.request("kernel/processTurn", asked))
    blocks = {
        name: host.request("kernel/decompress", {"sessionKey": "kernel", "blockId": name}) for name in ("b1", "b2")
    }
    return made | {"blocks": {name: block["text"] for name, block in blocks.items()}, "rejects": 1}


def fork_case(host):
    """Its parent is deleted, so it borrows files."""
    messages = chat("numbat", image=True)
    host.request("compact/process", params("parent", messages))
    asked = params("fork", messages, returnSnapshot=True)
    result = host.request("compact/process", asked | {"forkOf": "parent"})
    host.request("session/delete", {"sessionKey": "parent"})
    return case(host, "compact/process", asked, result)


def case(host, method, asked, result):
    originals = {handle: host.recall(handle, asked["sessionKey"]) for handle in sorted(handles_in(result))}
    told = {"view": result["messages"], "snapshot": result["snapshot"], "originals": originals}
    return {"method": method, "params": asked, **told}


def all_cases(host):
    cases = [*(ladder_case(host, name) for name in FORMAT_NAMES), kernel_case(host), fork_case(host)]
    cases.append(ladder_case(host, "anthropic", sessionKey="summarised", stages=["prefix-summary"]))
    views = text_of([each["view"] for each in cases])
    assert all(text in views for text in ("Nothing of note", "image/png", SUMMARY)), "The fixture lacks a kind of note."
    return json.dumps(cases, indent=1).encode()


def folder_fixture():
    with tempfile.TemporaryDirectory() as scratch, patch.object(sqlite_store, "Folders", NeutralFolders):
        state_dir = Path(scratch, "state")
        with LocalHost(state_dir, handlers={"host/summarize": summarize}) as host:
            cases = all_cases(host)
        assert main(["export", "--state-dir", str(state_dir), "-o", str(Path(scratch, "export.jsonl"))]) == 0
        files = {path.as_posix(): content for path, content in contents(Path(scratch)).items()} | {"cases.json": cases}
    assert not any(Path(scratch).name.encode() in content for content in files.values())
    return files


def database_fixture():
    """Unlike pg_dump's output, this loads into any version of PostgreSQL, and needs no other program."""
    with postgres_server() as postgres:
        url = postgres.url(postgres.new_database())
        with LocalHost(options={"store": url}, handlers={"host/summarize": summarize}) as host:
            files = {"cases.json": all_cases(host)}
        with psycopg.connect(url) as db:
            positions = db.execute("SELECT format('SELECT setval(%L, %s)', sequencename, last_value) FROM pg_sequences")
            statements = [MIGRATIONS_TABLE, *MIGRATIONS, *(statement for (statement,) in positions)]
            files["schema.sql"] = ";\n".join(statements).encode()
            # A table is made after those that it refers to, so this is also the order in which they can be loaded.
            tables = db.execute("SELECT relname FROM pg_stat_user_tables ORDER BY relid").fetchall()
            for number, (table,) in enumerate(tables):
                with db.cursor().copy(f"COPY {table} TO STDOUT") as rows:
                    files[f"tables/{number:02}-{table}"] = b"".join(rows)
    return files


def pack(name, files):
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, BytesIO(content))


def unpack(name, folder):
    """Gives the cases by key."""
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return {case["params"]["sessionKey"]: case for case in json.loads((folder / "cases.json").read_bytes())}


if __name__ == "__main__":
    pack(f"version-{FORMAT_VERSION}", folder_fixture())
    pack(f"postgres-{len(MIGRATIONS)}", database_fixture())
