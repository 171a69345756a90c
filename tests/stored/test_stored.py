"""What every released version stored or exported, and the snapshots that it gave, can still be used."""

import re

import pytest

from tests.hosting import LocalHost, text_of
from tests.promises.seeing import seen, texts, violations
from tests.resilience.chats import chat, delete, handles_in, links_in, process, search
from tests.stored.make import CITED_STATE_DIR, SUMMARY, unpack
from turnfold_server.cli import doctor, main
from turnfold_server.stores.encoding import FORMAT_VERSION
from turnfold_server.stores.sqlite.inventory import check_conversation, survey

VERSIONS = range(1, FORMAT_VERSION + 1)
EXPORT_VERSIONS = range(2, FORMAT_VERSION + 1)
_OF_A_NOTE = re.compile(r"In full: recall (h\d+)")


def replay(host, case, **source):
    """It never plans, so it does not depend on when or how the planner would."""
    asked = {name: case["params"][name] for name in ("format", "messages")}
    return host.request("compact/replay", asked | source)["messages"]


def assert_replays(host, case, **source):
    """Before version 3, notes were messages of their own, so such a plan can give only a view with the same handles."""
    view = replay(host, case, **source)
    if case["snapshot"].startswith(("turnfold-plan-1.", "turnfold-plan-2.")):
        assert_sound(case, view)
        assert handles_in({"messages": view}) >= set(_OF_A_NOTE.findall(text_of(case["view"])))
    else:
        assert view == case["view"]


def assert_sound(case, view):
    """It is valid and pruned, says nothing in the user's voice, and keeps what models wrote."""
    name, history = case["params"]["format"], case["params"]["messages"]
    assert not violations(name, view) and view != history
    said = [text for text in texts(seen(name, view), "prose", "context") if not text.startswith("[image/png ")]
    assert said == texts(seen(name, history), "prose", "context")
    for written in (f"{SUMMARY} (m4)", f"{SUMMARY} (m11)", "Nothing of note."):
        assert written in text_of(view) or written not in text_of(case["view"])


class Opens:
    """A subclass gives the fixtures `cases`, and `url`: the `store` option under which they are stored."""

    @pytest.fixture
    def state_dir(self, tmp_path):
        return tmp_path / "state"

    @pytest.fixture
    def host(self, cases, url, state_dir):
        with LocalHost(state_dir, options={"store": url}) as host:
            yield host

    def test_every_plan_replays(self, cases, host):
        for key, case in cases.items():
            assert_replays(host, case, sessionKey=key)

    def test_a_plan_gives_a_new_view_at_most_once(self, cases, host):
        first = {key: host.request(case["method"], case["params"]) for key, case in cases.items()}
        host.restart()
        for key, case in cases.items():
            view = first[key]["messages"]
            assert_sound(case, view)
            assert first[key]["fits"] and all(host.recall(handle, key) for handle in handles_in(first[key]))
            again = host.request(case["method"], case["params"] | {"returnSnapshot": True})
            assert (again["outcome"], again["messages"]) == ("replayed", view)
            assert replay(host, case, snapshot=again["snapshot"]) == view

    def test_every_handle_recalls_and_can_be_found(self, cases, host):
        for key, case in cases.items():
            assert {handle: host.recall(handle, key) for handle in case["originals"]} == case["originals"] != {}
            line = max((line[:60] for text in case["originals"].values() for line in text.splitlines()[1:2]), key=len)
            assert search(host, key, line)

    def test_the_kernel_remembers_its_blocks_and_its_streak(self, cases, host):
        for name, text in cases["kernel"]["blocks"].items():
            assert host.request("kernel/decompress", {"sessionKey": "kernel", "blockId": name})["text"] == text
        feedback = host.request("kernel/rejectionFeedback", {"sessionKey": "kernel", "baseText": ""})
        assert feedback["compressRejects"] == cases["kernel"]["rejects"]

    def test_a_conversation_goes_on_and_doctor_finds_all_sound(self, cases, host, url, state_dir, monkeypatch, capsys):
        for key in ("fork", "new"):
            later = process(host, key, chat("numbat", 20, image=True))
            assert later["outcome"] == "planned"
            assert any("numbat" in host.recall(handle, key) for handle in handles_in(later))
        monkeypatch.setattr(doctor, "try_server", lambda: None)
        assert main(["doctor", "--store", url, "--state-dir", str(state_dir), "--tokenizer", "estimate"]) == 0
        assert f" {len(cases) + 1} conversations read in full and found sound" in capsys.readouterr().out


class OpensInAFolder(Opens):
    @pytest.fixture
    def url(self):
        return "sqlite"

    def test_a_fork_goes_on_and_keeps_what_it_borrowed_until_it_is_deleted(self, cases, host):
        [cited] = links_in({"messages": cases["fork"]["view"]})
        link = host.state_dir / cited.relative_to(CITED_STATE_DIR)
        assert not delete(host, "parent")
        assert link.is_file()
        later = process(host, "fork", chat("numbat", 20, image=True))
        assert later["outcome"] == "planned"
        assert all("numbat" in host.recall(handle, "fork") for handle in handles_in(later))
        assert delete(host, "fork")
        assert not link.parent.exists()


class TestFolder(OpensInAFolder):
    @pytest.fixture(params=VERSIONS)
    def cases(self, request, tmp_path):
        return unpack(f"version-{request.param}", tmp_path)

    def test_every_snapshot_replays_with_no_store(self, cases):
        with LocalHost() as host:
            for case in cases.values():
                assert_replays(host, case, snapshot=case["snapshot"])

    def test_the_commands_can_read_it(self, cases, state_dir):
        found = survey(state_dir)
        assert {stored.session_key for stored in found} == {*cases, None}
        for stored in found:
            check_conversation(state_dir / stored.id)


class TestExport(OpensInAFolder):
    @pytest.fixture(params=EXPORT_VERSIONS)
    def cases(self, request, tmp_path, state_dir):
        cases = unpack(f"version-{request.param}", tmp_path / "unpacked")
        assert main(["import", str(tmp_path / "unpacked/export.jsonl"), "--state-dir", str(state_dir)]) == 0
        return cases
