"""What every store must do. `tests/postgres/test_contract.py` runs the same tests on PostgreSQL."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.hosting import LocalHost
from tests.resilience.chats import chat, delete, handles_in, output, process, recall
from turnfold_engine.base.originals import Original
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_protocol.errors import TurnfoldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import open_store
from turnfold_server.cli import doctor, main
from turnfold_server.service import service, upkeep
from turnfold_server.service.activity import Activity, Bill, Label, Tally
from turnfold_server.service.storage import UNSAVED, Change, Conflict
from turnfold_server.stores import retention
from turnfold_server.stores.store import Contents

TEXT = Original("h1", "text", "a NUL \0, a line\r\n and 😀")
RANGE = Original("h2", "range", '[["message 1", "h1"]]')
ODD_KEYS = ["a", "A", "a ", "../a", "'; DROP TABLE x; --", "%s %(name)s", "a\0b", "会話", "k" * 20_000]


def record(*plan_ids):
    return Record(plans=tuple(Plan(id=each, stages=(each,)) for each in plan_ids))


def unused_for(days, key, originals=(TEXT,)):
    last_used = (datetime.now(UTC) - timedelta(days=days)).replace(microsecond=0)
    return Contents(session_key=key, last_used=last_used, record=record("a"), originals=list(originals), summaries={})


class Contract:
    """A subclass gives the fixture `url`, which is the `store` option."""

    @pytest.fixture
    def opener(self, url, tmp_path):
        with ExitStack() as stack:

            def open_one(namespace=None):
                options = InitializationOptions(state_dir=str(tmp_path / "state"), store=url, namespace=namespace)
                return stack.enter_context(closing(open_store(options)))

            yield open_one

    @pytest.fixture
    def store(self, opener):
        return opener()

    @pytest.fixture
    def one(self, store):
        return store.records

    @pytest.fixture
    def other(self, opener):
        return opener().records

    @pytest.fixture
    def host(self, url, tmp_path):
        with LocalHost(tmp_path / "state", options={"store": url}) as host:
            yield host

    @pytest.fixture
    def command(self, url, tmp_path, capsys):
        def run(*arguments):
            return main([*arguments, "--store", url, "--state-dir", str(tmp_path / "state")]), *capsys.readouterr()

        return run

    def test_reading_and_deleting_make_nothing(self, store, one):
        assert one.load("chat") is UNSAVED
        assert one.originals("chat", ["h1", "\0"]) == {}
        assert one.search("chat", ["word"], 5) == []
        assert one.summary("chat", "job") is None
        assert one.archive_size("chat") == (0, 0)
        assert not one.delete("chat")
        assert (store.survey(), store.find("chat"), store.find("\0")) == ([], None, None)

    def test_what_is_committed_is_read_back_exactly(self, one, other):
        first = one.commit("chat", Change(record("a", "b"), None, [TEXT, TEXT, RANGE]))
        earlier = other.load("chat")
        second = one.commit("chat", Change(record("c", "a"), first, [TEXT]))
        one.save_summary("chat", "job", "An old summary")
        one.save_summary("chat", "job", "A summary \0")
        saved = other.load("chat", earlier)
        assert saved == other.load("chat") == (record("c", "a"), second)
        assert other.load("chat", saved) is saved
        assert other.originals("chat", ["h1", "h2", "h3"]) == {"h1": TEXT, "h2": RANGE}
        assert other.archive_size("chat") == (1, len(TEXT.text))
        assert other.summary("chat", "job") == "A summary \0"

    @pytest.mark.parametrize("plans", ["ba", "a", "abc", "c", ""])
    def test_a_record_alone_replaces_the_last(self, one, other, plans):
        first = one.commit("chat", Change(record(*"ab"), None))
        second = one.commit("chat", Change(record(*plans), first))
        assert first != second and other.load("chat") == (record(*plans), second)

    @pytest.mark.parametrize("originals", [[], [TEXT]])
    def test_a_stale_commit_changes_nothing(self, one, other, originals):
        first = other.commit("chat", Change(record("a"), None))
        second = other.commit("chat", Change(record("a"), first))
        for expected in (None, first):
            with pytest.raises(Conflict):
                one.commit("chat", Change(record("a"), expected, originals))
        assert one.load("chat") == (record("a"), second)
        assert one.originals("chat", ["h1"]) == {}

    def test_of_commits_that_race_one_wins_with_its_originals(self, opener, one):
        def commit(name):
            try:
                return opener().records.commit("chat", Change(record(name), None, [Original(name, "text", name)]))
            except Conflict:
                return None

        with ThreadPoolExecutor(6) as threads:
            [version] = filter(None, threads.map(commit, "abcdef"))
        [winner] = one.originals("chat", list("abcdef"))
        assert one.load("chat") == (record(winner), version)

    def test_a_side_request_conflicts_with_a_deletion_but_not_with_a_newer_record(self, one, other):
        version = one.commit("chat", Change(record("a"), None))
        other.commit("chat", Change(record("b"), version))
        one.commit("chat", Change(None, version, [TEXT]))
        assert other.originals("chat", ["h1"]) and other.load("chat").record == record("b")
        other.delete("chat")
        with pytest.raises(Conflict):
            one.commit("chat", Change(None, version, [TEXT]))

    def test_a_fork_outlives_its_parent(self, one, other):
        version = one.commit("parent", Change(record("a"), None, [TEXT]))
        one.save_summary("parent", "job", "A summary")
        one.commit("fork", Change(record("a"), None, inherit="parent", inherit_version=version))
        known = one.load("parent")
        assert other.delete("parent")
        assert one.load("parent", known) is UNSAVED
        assert (one.originals("parent", ["h1"]), one.summary("parent", "job")) == ({}, None)
        assert (one.search("fork", ["LINE"], 5), one.summary("fork", "job")) == ([TEXT], "A summary")

    def test_a_fork_conflicts_with_the_deletion_of_its_parent(self, one, other):
        version = one.commit("parent", Change(record("a"), None, [TEXT]))
        other.delete("parent")
        with pytest.raises(Conflict):
            one.commit("fork", Change(record("a"), None, inherit="parent", inherit_version=version))
        assert one.load("fork") is UNSAVED

    def test_any_text_is_a_key_of_its_own(self, store, one):
        for key in ODD_KEYS:
            one.commit(key, Change(record("a"), None, [Original("h1", "text", key)]))
        assert [one.originals(key, ["h1"])["h1"].text for key in ODD_KEYS] == ODD_KEYS
        assert {each.session_key for each in store.survey()} == set(ODD_KEYS)
        assert [store.find(store.find(key).id).session_key for key in ODD_KEYS] == ODD_KEYS

    def test_keys_are_listed_by_prefix_and_in_pages(self, store, one, other):
        keys = sorted([*ODD_KEYS, "a/b", "a%", "a_", "k" * 300, "k" * 300 + "/x", "会", "😀", "\uffff"])
        for key in keys:
            one.commit(key, Change(record("a"), None))
        for prefix in ("", "a", "a/", "a%", "a_", "a\0", "会", "k" * 250, "k" * 300 + "/", "absent"):
            for after in ("", "a", "k" * 300, "会"):
                expected = [key for key in keys if key.startswith(prefix) and key > after]
                assert (other.keys(prefix, after), other.keys(prefix, after, 2)) == (expected, expected[:2])
        one.delete("a/b")
        assert other.keys("a/") == []

    def test_a_host_lists_conversations_without_using_them(self, store, host):
        for key in ("u1/b", "u1/a", "u1/c", "u2"):
            store.write(replace(unused_for(3, key), activity=Activity("pi", "/app", "Fix it")), replace=False)
        first = host.request("session/list", {"prefix": "u1/", "limit": 2})
        last = host.request("session/list", {"prefix": "u1/", "limit": 2, "after": first["next"]})
        assert [each["sessionKey"] for each in first["sessions"] + last["sessions"]] == ["u1/a", "u1/b", "u1/c"]
        stored = store.find("u1/c")
        assert "next" not in last and datetime.now(UTC) - stored.last_used > timedelta(days=2)
        described = {"hostName": "pi", "project": "/app", "firstPrompt": "Fix it", "bytes": stored.bytes}
        assert last["sessions"] == [{"sessionKey": "u1/c", "lastUsed": stored.last_used.timestamp()} | described]

    def test_deleting_takes_subagents_and_spares_keys_that_only_look_alike(self, store, host, other):
        spared = ["user-4", "user-42-b", "user-421", "user-421/a", "x/user-42/a"]
        assert other.keys() == []
        for key in ("user-42", "user-42/a", "user-42/a/b", *spared):
            process(host, key, chat("wombat"))
        assert delete(host, "user-42") and not delete(host, "user-42")
        assert [each.session_key for each in sorted(store.survey(), key=lambda each: each.session_key)] == spared
        assert not host.request("session/status", {"sessionKey": "user-42/a"})["exists"]
        assert host.request("session/deletePrefix", {"prefix": "user-42"})["deleted"] == spared[1:4]
        assert other.keys() == ["user-4", "x/user-42/a"]
        with pytest.raises(TurnfoldError, match="prefix"):
            host.request("session/deletePrefix", {"prefix": ""})

    def test_activity_adds_up_across_servers_and_makes_no_conversation(self, store, one, other):
        label, tally = Label("2026-01-02", "pi", None, "m"), Tally(1, 2, 3, Bill(4, 5, 6), Bill(7, 8, 9))
        version = one.commit("chat", Change(record("a"), None))
        one.add_activity({"chat": Activity("pi", "/a", "First \0", ((label, tally),)), "absent": Activity("pi")})
        other.add_activity({"chat": Activity(None, "/b", "Later", ((label, tally),))})
        doubled = Tally(2, 4, 6, Bill(8, 10, 12), Bill(14, 16, 18))
        assert store.activities() == [Activity("pi", "/b", "First \0", ((label, doubled),))]
        assert one.load("chat").version == version

    def test_namespaces_see_nothing_of_each_other(self, opener, store):
        ours, theirs = opener("Acme"), opener("../acme's %s")
        ours.records.commit("chat", Change(record("a"), None, [TEXT]))
        ours.records.save_summary("chat", "job", "A summary")
        for outside in (store, theirs):
            records = outside.records
            assert (outside.survey(), outside.find("chat"), records.load("chat")) == ([], None, UNSAVED)
            assert records.keys() == records.describe(["chat"]) == outside.activities() == []
            assert not (records.originals("chat", ["h1"]) or records.search("chat", ["line"], 5))
            assert not (records.summary("chat", "job") or records.delete("chat"))
            records.commit("fork", Change(record("b"), None, inherit="chat"))
            records.commit("chat", Change(record("b"), None))
            assert records.archive_size("fork") == (0, 0)
            collection = outside.collection()
            collection.choose_older_than(timedelta(0))
            assert (collection.delete_chosen(), len(collection.chosen)) == ([], 2)
        assert ours.records.load("chat").record == record("a")

    @pytest.mark.parametrize(
        ("terms", "expected"),
        [
            (["retryafter"], [0]),
            (["src/net/http-client.ts"], [1]),
            (["C:\\work\\main.rs"], [2]),
            (["数据库"], [3]),
            (["超时"], [3]),
            (["ошибка", "ос"], [4]),
            (["100%", "a_b"], [5]),
            (["behind"], [6]),
            (["refused", "twice"], [8, 7]),
            (["absent", "超时"], [3]),
            (["base64"], []),
        ],
    )
    def test_search(self, one, terms, expected):
        texts = [
            "def parseRetryAfter(header)",
            "wrote src/net/http-client.ts:42",
            json.dumps({"path": "C:\\work\\main.rs"}),
            "错误：数据库连接超时",
            "Ошибка в ОС, 1000 axb",
            "100% of a_b",
            "binary\0behind",
            "twice refused",
            "it was refused twice today",
        ]
        originals = [Original(str(number), "text", text) for number, text in enumerate(texts)]
        one.commit("chat", Change(None, None, [*originals, Original("m", "media", "data:image/png;base64,AAAA")]))
        assert one.search("chat", terms, 5) == [originals[number] for number in expected]

    def test_a_conversation_is_written_and_read_whole(self, store):
        contents = replace(
            unused_for(3, "chat", [TEXT, RANGE]), summaries={"job": "A summary"}, activity=Activity("pi")
        )
        assert store.write(contents, replace=False)
        [stored] = store.survey()
        assert replace(store.read(stored), files={}) == contents
        assert (stored.plans, stored.stages, stored.archived_items) == (1, ("a",), 1)
        store.check(stored)
        assert store.survey()[0].last_used == contents.last_used

    def test_a_summary_alone_does_not_keep_a_conversation_from_being_written(self, store, one):
        one.save_summary("chat", "job", "A summary")
        assert store.write(unused_for(3, "chat"), replace=False)
        assert (one.load("chat").record, one.summary("chat", "job")) == (record("a"), "A summary")

    def test_writing_replaces_a_record_only_when_asked_and_loses_no_handle(self, store, one):
        later = Original("h9", "text", "later")
        one.commit("chat", Change(record("b"), None, [later]))
        assert not store.write(unused_for(3, "chat"), replace=False)
        assert (one.load("chat").record, one.archive_size("chat")[0]) == (record("b"), 1)
        assert store.write(unused_for(3, "chat"), replace=True)
        assert one.load("chat").record == record("a")
        assert one.originals("chat", ["h1", "h9"]) == {"h1": TEXT, "h9": later}

    @pytest.mark.parametrize(
        "use",
        [
            lambda records: records.load("used"),
            lambda records: records.originals("used", ["h1"]),
            lambda records: records.search("used", ["line"], 1),
        ],
        ids=["replay", "recall", "search"],
    )
    def test_what_is_used_after_it_was_chosen_is_not_deleted(self, store, other, use):
        for key in ("idle", "used"):
            store.write(unused_for(40, key), replace=False)
        collection = store.collection()
        collection.choose_older_than(timedelta(days=30))
        use(other)
        assert collection.delete_chosen() == []
        assert [each.session_key for each in collection.chosen.values()] == ["idle"]
        assert [each.session_key for each in store.survey()] == ["used"]

    def test_the_commands_show_search_recall_and_explain(self, host, command, monkeypatch):
        monkeypatch.setattr(doctor, "try_server", lambda: None)
        process(host, "chat", chat("wombat", image=True))
        [listed] = json.loads(command("status", "--json")[1])["conversations"]
        assert (listed["sessionKey"], listed["plans"], listed["attachments"]) == ("chat", 1, 1)
        assert "1 conversation," in command("status")[1] and listed["id"] in command("status", "chat")[1]
        handle = command("search", listed["id"], "step0 line 7:")[1].split()[0]
        assert command("recall", "chat", handle) == (0, output("wombat", 0), "")
        assert handle in command("explain", "chat", "step0 line 7:")[1]
        assert len(json.loads(command("explain", "chat", "--json")[1])["plans"]) == 1
        status, shown, _ = command("doctor", "--tokenizer", "estimate")
        assert status == 0 and "1 conversation read in full and found sound" in shown
        assert "There is no conversation 'other'" in command("status", "other")[2]

    def test_gc_deletes_by_age_size_and_key(self, store, command):
        for days in (0, 1, 2, 3, 40):
            store.write(unused_for(days, f"day {days}"), replace=False)

        def deleted(*arguments):
            return [each["sessionKey"] for each in json.loads(command("gc", *arguments, "--json")[1])["deleted"]]

        assert deleted("--older-than", "30d", "--dry-run") == deleted("--older-than", "30d") == ["day 40"]
        assert deleted("--max-size", str(sum(each.bytes for each in store.survey()) - 1)) == ["day 3"]
        assert deleted("--key", "day 1") == ["day 1"]
        assert deleted("--max-size", "0") == ["day 2"]
        assert [each.session_key for each in store.survey()] == ["day 0"]

    @pytest.fixture
    def serve(self, url, tmp_path):
        """Runs a server for one request."""

        def run(key, **retention):
            with LocalHost(tmp_path / "state", options={"store": url, "retention": retention}) as host:
                process(host, key, chat("wombat", 1))

        return run

    def test_a_server_deletes_by_age_only_when_told_to(self, store, serve):
        for key, days in (("resumed", 50), ("old", 40), ("young", 20)):
            store.write(unused_for(days, key), replace=False)
        serve("new")
        assert store.records.keys() == ["old", "resumed", "young"]
        serve("resumed", maxAge="30d")
        assert store.records.keys() == ["resumed", "young"]
        serve("new", maxAge="1d")  # The store has only just been swept.
        assert store.records.keys() == ["resumed", "young"]

    def test_a_server_deletes_the_longest_unused_to_fit_a_size_and_none_in_use(self, store, serve, monkeypatch):
        monkeypatch.setattr(retention, "REST_SECONDS", 0)
        for days in range(4):
            store.write(unused_for(days, f"day {days}"), replace=False)
        serve("new", maxSize=f"{store.disk_use()[1] - 1}B")
        assert store.records.keys() == ["day 0", "day 1", "day 2"]
        serve("new", maxSize="0")
        assert store.records.keys() == ["day 0"]

    def test_a_server_goes_on_sweeping_and_saving_as_it_runs(self, store, url, tmp_path, monkeypatch):
        def wait_until(is_done):
            deadline = time.monotonic() + 30
            while not is_done():
                assert time.monotonic() < deadline
                time.sleep(0.02)

        monkeypatch.setattr(retention, "REST_SECONDS", 0)
        monkeypatch.setattr(service, "SWEEP_SECONDS", 0.05)
        monkeypatch.setattr(upkeep, "SAVE_SECONDS", 0.05)
        with LocalHost(tmp_path / "state", options={"store": url, "retention": {"maxAge": "30d"}}) as host:
            process(host, "chat", chat("wombat"))
            assert "plan" not in process(host, "chat", [*chat("wombat"), chat("wombat")[2]], project="/later")
            wait_until(lambda: store.find("chat").project == "/later")
            for key in ("old", "older"):
                store.write(unused_for(40, key), replace=False)
                wait_until(lambda: store.records.keys() == ["chat"])

    @pytest.mark.parametrize(
        "given", [{"maxAge": "30"}, {"maxAge": "5min"}, {"maxSize": "lots"}, {"maxSize": ""}, {"maxSize": "500"}]
    )
    def test_an_unclear_retention_is_refused(self, serve, given):
        with pytest.raises(TurnfoldError, match=f"Expected .*retention.{next(iter(given))}"):
            serve("new", **given)

    def test_an_export_restores_what_was_deleted(self, host, command, tmp_path):
        history, backup = chat("wombat", image=True), str(tmp_path / "backup.jsonl")
        before = process(host, "chat", history)
        originals = {handle: recall(host, "chat", handle) for handle in handles_in(before)}
        assert command("export", "-o", backup)[0] == 0
        assert command("gc", "--key", "chat")[0] == 0
        assert "Imported 1 conversation" in command("import", backup)[1]
        assert "Skipped 1 conversation" in command("import", backup)[1]
        host.restart()
        after = process(host, "chat", history)
        assert after["messages"] == before["messages"] and "plan" in before and "plan" not in after
        assert originals and originals == {handle: recall(host, "chat", handle) for handle in originals}


class TestSqlite(Contract):
    @pytest.fixture
    def url(self):
        return "sqlite"
