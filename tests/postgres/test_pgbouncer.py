"""The store behind the real PgBouncer, in transaction mode. All its clients share one session of the database."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from tests.resilience.chats import assert_whole, chat, process, search
from tests.server.service.talk import HANG_SECONDS, refusal
from tests.server.stores.test_contract import Contract
from turnfold_server.stores.postgres.address import read_address
from turnfold_server.stores.postgres.database import Database

SETTINGS = "SELECT name, setting FROM pg_settings WHERE source != 'default' ORDER BY name"


@pytest.fixture(scope="module")
def port(postgres):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install PgBouncer: `apt install pgbouncer`, or `brew install pgbouncer`."
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="turnfold-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"app" "{postgres.password}"\n')
        Path(folder, "settings").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "--quiet", "settings"], cwd=folder, user=user, env={}) as pooler:
            try:
                wait_for(port)
                yield port
            finally:
                pooler.kill()


def wait_for(port):
    deadline = time.monotonic() + HANG_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
    pytest.fail("PgBouncer did not start")


@pytest.fixture
def url(postgres, database, port):
    return postgres.url(database).replace(f":{postgres.port}/", f":{port}/")


class TestThroughPgBouncer(Contract):
    """Its `url` is the one above."""


def test_servers_share_a_session_and_leave_nothing_on_it(new_host, url):
    def work(host):
        views = [process(host, "chat", chat("wombat")) for _ in range(8)]  # psycopg would prepare the sixth
        assert_whole(host, "chat", views[-1], "wombat")
        assert search(host, "chat", "wombat")
        return views[-1]["messages"]

    with psycopg.connect(url, autocommit=True, application_name="other") as other_program:
        before = other_program.execute(SETTINGS).fetchall(), other_program.execute("SELECT pg_backend_pid()").fetchall()
        with ThreadPoolExecutor(3) as threads:
            first, *others = threads.map(work, [new_host() for _ in range(3)])
        assert others == [first, first]
        after = other_program.execute(SETTINGS).fetchall(), other_program.execute("SELECT pg_backend_pid()").fetchall()
        assert after == before
        assert other_program.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize("is_pooled", [True, False])
def test_the_settings_hold_for_every_statement(postgres, database, url, is_pooled):
    for default in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        postgres.execute(f"ALTER DATABASE {database} SET {default}")
    names = ("synchronous_commit", "statement_timeout", "transaction_isolation")

    def shown(db):
        return [db.execute(f"SHOW {name}").fetchone()[0] for name in names]

    def in_transaction(db):
        with db.transaction():
            return shown(db)

    with closing(Database(read_address(url if is_pooled else postgres.url(database)), "here", 10)) as pool:
        assert pool.run(shown) == pool.run(in_transaction) == ["on", "9s", "read committed"]


def test_a_call_that_waits_too_long_frees_the_session(new_host, postgres, database, monkeypatch):
    monkeypatch.setenv("TURNFOLD_STORE_TIMEOUT", "2")
    host = new_host()
    before = process(host, "chat", chat("wombat"))
    with psycopg.connect(postgres.url(database)) as direct:
        direct.execute("LOCK turnfold_plans")
        assert refusal(process, host, "chat", chat("wombat")).code == 1003
        deadline = time.monotonic() + HANG_SECONDS
        while direct.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall():
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert process(host, "chat", chat("wombat"))["messages"] == before["messages"]
