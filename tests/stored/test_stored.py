"""What every released version stored, and the snapshots that it gave, can still be used."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import chat, delete, handles_in, links_in, process, search
from tests.stored.make import CITED_STATE_DIR
from turnfold_server.stores.encoding import FORMAT_VERSION
from turnfold_server.stores.sqlite.inventory import check_conversation, survey


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def cases(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"version-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return {case["params"]["sessionKey"]: case for case in json.loads((tmp_path / "cases.json").read_bytes())}


@pytest.fixture
def host(cases, tmp_path):
    with LocalHost(tmp_path / "state") as host:
        yield host


def test_every_plan_replays(cases, host):
    for case in cases.values():
        result = host.request(case["method"], case["params"])
        assert (result["outcome"], result["messages"]) == ("replayed", case["view"])


def test_every_snapshot_replays_with_no_store(cases):
    with LocalHost() as host:
        for case in cases.values():
            asked = {name: case["params"][name] for name in ("format", "messages")}
            assert host.request("compact/replay", asked | {"snapshot": case["snapshot"]})["messages"] == case["view"]


def test_every_handle_recalls_and_can_be_found(cases, host):
    for key, case in cases.items():
        assert {handle: host.recall(handle, key) for handle in case["originals"]} == case["originals"] != {}
        line = max((line[:60] for text in case["originals"].values() for line in text.splitlines()[1:2]), key=len)
        assert search(host, key, line)


def test_the_kernel_remembers_its_blocks_and_its_streak(cases, host):
    for name, text in cases["kernel"]["blocks"].items():
        assert host.request("kernel/decompress", {"sessionKey": "kernel", "blockId": name})["text"] == text
    feedback = host.request("kernel/rejectionFeedback", {"sessionKey": "kernel", "baseText": ""})
    assert feedback["compressRejects"] == cases["kernel"]["rejects"]


def test_a_fork_goes_on_and_keeps_what_it_borrowed_until_it_is_deleted(cases, host):
    [cited] = links_in({"messages": cases["fork"]["view"]})
    link = host.state_dir / cited.relative_to(CITED_STATE_DIR)
    assert not delete(host, "parent")
    assert link.is_file()
    later = process(host, "fork", chat("numbat", 20, image=True))
    assert later["outcome"] == "planned"
    assert all("numbat" in host.recall(handle, "fork") for handle in handles_in(later))
    assert delete(host, "fork")
    assert not link.parent.exists()


def test_the_commands_can_read_it(cases, host):
    found = survey(host.state_dir)
    assert {stored.session_key for stored in found} == {*cases, None}
    for stored in found:
        check_conversation(host.state_dir / stored.id)
