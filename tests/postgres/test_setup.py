"""Choosing the database, and creating and migrating its tables."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.resilience.chats import chat, delete, process, search
from tests.server.service.talk import refusal
from turnfold import Connection
from turnfold_server.cli import main
from turnfold_server.stores.postgres import schema

SERVE = [sys.executable, "-m", "turnfold_server", "serve"]


def test_the_option_comes_before_the_flag_and_the_flag_before_the_variable(url, sql, tmp_path):
    variables = {"TURNFOLD_STORE": url, "TURNFOLD_NAMESPACE": "variable"}
    ignored = {"TURNFOLD_STORE": "no store", "TURNFOLD_NAMESPACE": "ignored"}
    for flags, options, environment in (
        ([], {}, variables),
        (["--store", url, "--namespace", "flag"], {}, ignored),
        (["--store", "no store", "--namespace", "ignored"], {"store": url, "namespace": "option"}, ignored),
    ):
        options |= {"stateDir": str(tmp_path), "tokenizer": "estimate"}
        with Connection(SERVE + flags, options=options, env=os.environ | environment) as server:
            process(server, "chat", chat("wombat", image=True))
    assert sql("SELECT namespace FROM turnfold_conversations ORDER BY id") == [("variable",), ("flag",), ("option",)]
    assert not list(tmp_path.iterdir())


def test_doctors_trial_stays_out_of_the_database(url, sql, postgres, monkeypatch, capsys):
    monkeypatch.setenv("TURNFOLD_STORE", url)
    assert main(["doctor", "--tokenizer", "estimate"]) == 0
    shown = capsys.readouterr().out
    assert "is writable; PostgreSQL" in shown and postgres.password not in shown
    assert sql("SELECT * FROM turnfold_conversations") == []


def together(hosts, work):
    barrier = threading.Barrier(len(hosts))

    def start(host):
        barrier.wait()
        return work(host)

    with ThreadPoolExecutor(len(hosts)) as threads:
        return list(threads.map(start, hosts))


def test_servers_that_start_at_once_create_the_tables_once_and_migrate_them_once(new_host, sql, monkeypatch):
    def views():
        hosts = [new_host() for _ in range(12)]
        return together(hosts, lambda host: process(host, "chat", chat("wombat"))["messages"])

    first = views()
    added = "SELECT pg_sleep(0.2); ALTER TABLE turnfold_plans ADD later integer"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, added])
    assert first == views() == [first[0]] * 12
    assert sql("SELECT version FROM turnfold_migrations") == [(n + 1,) for n in range(len(schema.MIGRATIONS))]


def test_a_newer_schema_is_refused_by_new_and_running_servers(new_host, sql):
    running = new_host()
    process(running, "chat", chat("wombat"))
    sql("INSERT INTO turnfold_migrations VALUES (99)")
    before = sql("SELECT * FROM turnfold_conversations")
    for error in (
        refusal(search, new_host(), "chat", "wombat"),
        refusal(process, running, "chat", chat("wombat", 20)),
        refusal(delete, running, "chat"),
    ):
        assert error.code == 1003 and "schema version 99" in error.message and "Upgrade" in error.message
    assert sql("SELECT * FROM turnfold_conversations") == before


def test_tables_whose_version_is_gone_are_refused_by_new_and_running_servers(new_host, sql):
    running = new_host()
    process(running, "chat", chat("wombat"))
    sql("TRUNCATE turnfold_migrations")
    for host in (running, new_host()):
        error = refusal(process, host, "chat", chat("wombat"))
        assert error.code == 1003 and "Restore the database" in error.message


def test_a_role_that_cannot_create_tables_uses_those_that_exist(postgres, new_host):
    database = postgres.new_database("")
    postgres.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC", database)
    host = new_host(store=postgres.url(database))
    assert "permission is denied" in refusal(process, host, "chat", chat("wombat")).message
    assert main(["status", "--store", postgres.url(database, "admin")]) == 0
    postgres.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app", database)
    process(host, "chat", chat("wombat"))
    assert search(host, "chat", "wombat") and delete(host, "chat")


def test_the_url_can_choose_a_schema(url, sql, new_host):
    sql("CREATE SCHEMA context AUTHORIZATION app")
    process(new_host(store=f"{url}?options=-csearch_path%3Dcontext"), "chat", chat("wombat"))
    assert sql("SELECT DISTINCT schemaname FROM pg_tables WHERE tablename LIKE 'turnfold%'") == [("context",)]


@pytest.mark.parametrize(("encoding", "works"), [("SQL_ASCII", True), ("LATIN1", False)])
def test_a_database_must_be_able_to_hold_any_script(postgres, new_host, encoding, works):
    host = new_host(store=postgres.url(postgres.new_database(f"OWNER app ENCODING {encoding} TEMPLATE template0")))
    if works:
        process(host, "会話", chat("数据库"))
        assert search(host, "会話", "数据")
    else:
        assert "its encoding is LATIN1" in refusal(process, host, "会話", chat("数据库")).message
