"""A throwaway PostgreSQL on loopback, for the tests and the benchmark. It never touches one that is running already."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

_START_SECONDS = 60


class PostgresServer:
    """`password` is that of both roles: `admin`, a superuser, and `app`, which has only what it is given."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.password = folder, uuid.uuid4().hex
        self._programs = _installed() or _install(folder / "programs")
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.log = folder / "log"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        (folder / "password").write_text(self.password)
        if self._user:
            for path in (folder, folder / "password"):
                shutil.chown(path, self._user)
        # In the C locale the database knows only ASCII, which is the hardest case for search.
        settings = ["--username=admin", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        if self._spawn("initdb", "--pgdata=data", "--no-sync", *settings).wait():
            raise RuntimeError(self.log.read_text())
        self.start()
        self.execute(f"CREATE ROLE app LOGIN PASSWORD '{self.password}'")

    def url(self, database: str, user: str = "app") -> str:
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, settings: str = "OWNER app") -> str:
        """Gives its name."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} {settings}")
        return name

    def execute(self, query: str, database: str = "postgres") -> list[tuple[Any, ...]]:
        """As the superuser."""
        with psycopg.connect(self.url(database, "admin"), autocommit=True) as db:
            cursor = db.execute(query.encode())
            return cursor.fetchall() if cursor.description else []

    def start(self) -> None:
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories="]
        self._process = self._spawn("postgres", "-D", "data", *(f"--{each}" for each in settings))
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                self.execute("SELECT 1")
                return
            time.sleep(0.05)
        self.crash()
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()}")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def crash(self) -> None:
        """It stops with no checkpoint, so its next start has to recover from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and nothing answers."""
        parent = psutil.Process(self._process.pid)
        parent.suspend()
        processes = [parent, *parent.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            command = [str(self._programs / program), *arguments]
            environment = {"PATH": os.defpath, "LC_ALL": "C"}
            return subprocess.Popen(command, cwd=self._folder, user=self._user, env=environment, stdout=log, stderr=log)


@contextmanager
def postgres_server() -> Iterator[PostgresServer]:
    with tempfile.TemporaryDirectory(prefix="turnfold-postgres-") as folder:
        server = PostgresServer(Path(folder))
        try:
            yield server
        finally:
            server.crash()


def _installed() -> Path | None:
    """The folder of the server's programs. Debian keeps them off PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def _install(prefix: Path) -> Path:
    if shutil.which("micromamba") is None:
        raise RuntimeError("Install PostgreSQL 14 or later (`apt install postgresql`), or micromamba to fetch it.")
    subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "postgresql"], check=True)
    return prefix / "bin"
