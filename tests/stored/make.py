"""`python -m tests.stored.make` writes the fixture for the current format version.

It holds a state folder, and the calls made on it with their answers. That of a released version is never made again:
a change that it cannot survive needs a new format version, which must still open the old one.
"""

import json
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path, PurePosixPath

from samples import FORMAT_NAMES, story, write
from tests.hosting import LocalHost, text_of
from tests.resilience.chats import chat, contents, handles_in, params, summarize
from turnfold_server import assembly
from turnfold_server.stores.encoding import FORMAT_VERSION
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


def make(target):
    assembly.Folders = NeutralFolders
    with tempfile.TemporaryDirectory() as state_dir:
        with LocalHost(state_dir, handlers={"host/summarize": summarize}) as host:
            cases = [*(ladder_case(host, name) for name in FORMAT_NAMES), kernel_case(host), fork_case(host)]
            cases.append(ladder_case(host, "anthropic", sessionKey="summarised", stages=["prefix-summary"]))
        files = {f"state/{path.as_posix()}": content for path, content in contents(Path(state_dir)).items()}
        files["cases.json"] = json.dumps(cases, indent=1).encode()
        assert not any(Path(state_dir).name.encode() in content for content in files.values())
    views = text_of([each["view"] for each in cases])
    assert all(text in views for text in ("Nothing of note", ".png]", SUMMARY)), "The fixture lacks a kind of note."
    with tarfile.open(target, "w:xz") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, BytesIO(content))


if __name__ == "__main__":
    make(Path(__file__).with_name(f"version-{FORMAT_VERSION}.tar.xz"))
