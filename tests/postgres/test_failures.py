"""A database that is down, restarted, full, slow or damaged. The time-out is shortened, so that the tests are quick."""

from contextlib import ExitStack, closing, contextmanager

import psutil
import psycopg
import pytest

from tests.resilience.chats import assert_whole, chat, handles_in, process, recall, search
from tests.server.service.talk import HANG_SECONDS, refusal
from tests.server.stores.test_contract import TEXT, record
from turnfold_server.cli import doctor, main
from turnfold_server.service import Change
from turnfold_server.stores.postgres import tables
from turnfold_server.stores.postgres.address import read_address
from turnfold_server.stores.postgres.database import Connection, Database
from turnfold_server.stores.postgres.schema import read_version
from turnfold_server.stores.postgres.store import PostgresStore

SHORT, LONG = chat("wombat"), chat("wombat", 20)


@pytest.fixture
def host(new_host, monkeypatch):
    monkeypatch.setenv("TURNFOLD_STORE_TIMEOUT", "2")
    return new_host()


@pytest.fixture
def fails(host, postgres, capfd):
    """Gives the message of a call that fails during `trouble`, and checks that all is well afterwards."""

    def run(trouble):
        before = process(host, "chat", SHORT)
        with trouble:
            params = {"sessionKey": "chat", "format": "turns", "messages": LONG, "contextLimit": 4000}
            error = host.submit("compact/process", params).exception(HANG_SECONDS)
        assert error.code == 1003 and f"app@127.0.0.1:{postgres.port}" in error.message
        assert postgres.password not in error.message and "wombat" not in error.message
        assert process(host, "chat", SHORT)["messages"] == before["messages"]
        assert_whole(host, "chat", before, "wombat")
        assert_whole(host, "chat", process(host, "chat", LONG), "wombat")
        assert capfd.readouterr().err == ""
        return error.message

    return run


@contextmanager
def down(postgres):
    postgres.crash()
    try:
        yield
    finally:
        postgres.start()


def test_down(fails, postgres):
    assert "Connection refused" in fails(down(postgres))


def test_frozen(fails, postgres):
    assert "gave no answer in 2 s" in fails(postgres.frozen())


def test_connections_that_were_cut_off_together_fail_one_call(url, sql, database):
    """As after a failover: the old connections are silent, and a new one works."""
    with closing(Database(read_address(url), "here", 2)) as pool:
        pool.run(lambda _: pool.run(lambda _: pool.run(lambda _: None)))
        pids = sql(f"SELECT pid FROM pg_stat_activity WHERE datname = '{database}' AND usename = 'app'")
        assert len(pids) >= 3
        with ExitStack() as stack:
            for backend in (psutil.Process(pid) for (pid,) in pids):
                backend.suspend()
                stack.callback(backend.resume)
            assert "gave no answer" in refusal(pool.run, read_version).message
            assert pool.run(read_version)


def test_slow(fails, url):
    @contextmanager
    def locked():
        with psycopg.connect(url) as db:
            db.execute("LOCK turnfold_plans")
            yield

    message = fails(locked())
    assert "too slow" in message or "gave no answer" in message


def test_full_and_a_plan_is_stored_with_its_originals_or_not_at_all(fails, sql):
    """A trigger stands in for the disk. It raises PostgreSQL's own error at the last write of the transaction."""

    @contextmanager
    def full():
        sql("""
            CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                RAISE disk_full USING MESSAGE = 'No space left on device', DETAIL = 'wombat';
            END $$;
            CREATE TRIGGER fill BEFORE INSERT ON turnfold_plans EXECUTE FUNCTION fill()
        """)
        originals = sql("SELECT count(*) FROM turnfold_originals")
        yield
        assert sql("SELECT count(*) FROM turnfold_originals") == originals
        sql("DROP TRIGGER fill ON turnfold_plans")

    assert "its disk is full" in fails(full())


def test_read_only_still_replays_recalls_and_searches(fails, host, postgres, database):
    def set_read_only(value):
        postgres.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = {value}")

    @contextmanager
    def read_only():
        set_read_only("on")
        postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'")
        assert_whole(host, "chat", process(host, "chat", SHORT), "wombat")
        assert search(host, "chat", "wombat")
        yield
        set_read_only("off")

    assert "it is read-only" in fails(read_only())


def test_a_restart_between_calls_fails_none(host, postgres):
    before = process(host, "chat", SHORT)
    postgres.stop()
    postgres.start()
    assert process(host, "chat", SHORT)["messages"] == before["messages"]


def test_a_server_starts_while_the_database_is_down(new_host, postgres, url, capsys):
    with down(postgres):
        host = new_host()
        assert refusal(process, host, "chat", SHORT).code == 1003
        assert main(["status", "--store", url]) == 1
    assert "cannot be reached" in (shown := capsys.readouterr().err) and postgres.password not in shown
    assert handles_in(process(host, "chat", SHORT))


def test_a_wrong_password_is_named_but_not_quoted(new_host, postgres, url):
    message = refusal(process, new_host(store=url.replace(postgres.password, "SECRET")), "chat", SHORT).message
    assert "password authentication failed" in message and "SECRET" not in message


@pytest.mark.parametrize("originals", [[], [TEXT]])
def test_a_commit_whose_answer_is_lost_is_not_taken_for_a_conflict(url, monkeypatch, originals):
    records = PostgresStore(url, "default", HANG_SECONDS).records
    first, lost = records.commit("chat", Change(record("a"), None)), []

    def lose_once(db):
        if not lost:
            lost.append(db)
            db.close()
            raise psycopg.OperationalError

    transaction, write_alone = Connection.transaction, tables.write_record_alone

    @contextmanager
    def losing(db):
        with transaction(db):
            yield
        lose_once(db)

    monkeypatch.setattr(Connection, "transaction", losing)
    monkeypatch.setattr(tables, "write_record_alone", lambda db, *rest: write_alone(db, *rest) and lose_once(db))
    second = records.commit("chat", Change(record("a"), first, originals))
    assert lost and records.load("chat").version == second != first
    records.close()


def test_a_write_holds_up_no_read_and_no_other_conversation(host, url, sql):
    before = process(host, "chat", SHORT)
    sql("UPDATE turnfold_conversations SET last_used = now() - interval '1 day'")
    with psycopg.connect(url) as writer:
        writer.execute("UPDATE turnfold_conversations SET blocks = 1")
        assert process(host, "chat", SHORT)["messages"] == before["messages"]
        assert_whole(host, "chat", before, "wombat")
        assert handles_in(process(host, "other", SHORT))


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE turnfold_originals SET text = 'other'",
        "UPDATE turnfold_plans SET body = '{}'",
        "UPDATE turnfold_conversations SET record = '{}'",
        "DELETE FROM turnfold_plans",
    ],
)
def test_damage_is_reported_and_the_conversation_can_be_deleted(host, url, sql, damage, capsys, monkeypatch):
    monkeypatch.setattr(doctor, "try_server", lambda: None)
    process(host, "chat", SHORT)
    sql(damage)
    host.restart()
    error = refusal(lambda: [recall(host, "chat", each) for each in handles_in(process(host, "chat", SHORT))])
    assert error.code == 1003 and "is damaged" in error.message
    assert main(["doctor", "--store", url, "--tokenizer", "estimate"]) == 1 and "chat: " in capsys.readouterr().out
    assert main(["gc", "--store", url, "--key", "chat"]) == 0
    for table in ("conversations", "plans", "originals"):
        assert sql(f"SELECT * FROM turnfold_{table}") == []
