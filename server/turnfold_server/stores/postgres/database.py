"""A pool of connections to a database that may be down, restarting or slow. No work outlasts its deadline."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg import Transaction, errors
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from turnfold_server.stores.encoding import Damaged
from turnfold_server.stores.postgres.address import Address
from turnfold_server.stores.postgres.failures import Silent, Unreachable, Unusable, failure
from turnfold_server.stores.postgres.schema import migrate

T = TypeVar("T")

_MOST_CONNECTIONS = 4
_IDLE_SECONDS = 60
_RECONNECT_SECONDS = 0.25
_DATABASE_SHARE = 0.9  # The database's own time-outs come a little sooner, because it can name the cause.


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Stops waiting at a deadline. The database's own time-out does not help when it is frozen or cut off.

    Behind a pooler, each transaction may get another session, which other programs also use. So there it prepares no
    statement, and every statement runs in a transaction to which the settings are local.
    """

    deadline = math.inf
    _local_settings = b""

    def configure(self, timeout_ms: int) -> None:
        query = "SELECT pg_backend_pid(), current_setting('synchronous_commit')"
        [(backend, synchronous_commit)] = self.execute(query, prepare=False)
        is_pooled = backend != self.info.backend_pid  # A pooler makes up the process id that it tells its clients.
        settings = [
            f"statement_timeout = {timeout_ms}",
            # This frees the locks of a server that froze, or lost its network, in a transaction.
            f"idle_in_transaction_session_timeout = {timeout_ms}",
            f"{'' if is_pooled else 'default_'}transaction_isolation = 'read committed'",
            "jit = off",
            *(["synchronous_commit = on"] if synchronous_commit == "off" else []),
        ]
        script = "; ".join(f"SET {'LOCAL' if is_pooled else 'SESSION'} {each}" for each in settings).encode()
        if is_pooled:
            self.prepare_threshold, self._local_settings = None, script
        else:
            self.execute(script)

    @contextmanager
    def transaction(self, savepoint_name: str | None = None, force_rollback: bool = False) -> Iterator[Transaction]:
        with super().transaction(savepoint_name, force_rollback) as transaction:
            if self._local_settings:
                super().execute(self._local_settings)
            yield transaction

    def execute(self, *args: Any, **kwargs: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        is_alone = self._local_settings and self.pgconn.transaction_status == TransactionStatus.IDLE
        with self.transaction() if is_alone else nullcontext():
            return super().execute(*args, **kwargs)

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if self.deadline < math.inf:
            timeout = max(0, self.deadline - time.monotonic())
        try:
            return super().wait(gen, interval, timeout)
        except psycopg.OperationalError as error:
            if error.sqlstate is None and time.monotonic() >= self.deadline:
                self.pgconn.finish()  # Its answer may still come, so it cannot be used again.
            raise


class Database:
    """It connects when it is first used, so a server can start while the database is down."""

    def __init__(self, address: Address, location: str, seconds: float) -> None:
        self.location, self._seconds = location, seconds
        self._is_migrated = False
        self._refusal: tuple[float, psycopg.Error] | None = None  # when connecting last failed, and why
        database = self

        class Watched(Connection):
            """The pool connects in threads of its own, and does not pass on why that failed."""

            @classmethod
            def connect(cls, *args: Any, **kwargs: Any) -> Self:
                try:
                    return super().connect(*args, **kwargs)
                except psycopg.Error as error:
                    database._refusal = (time.monotonic(), error)
                    raise

        self._pool: ConnectionPool[Connection] = ConnectionPool(
            address.conninfo,
            connection_class=Watched,
            kwargs={"autocommit": True},
            configure=self._configure,
            min_size=0,
            max_size=_MOST_CONNECTIONS,
            max_idle=_IDLE_SECONDS,
            reconnect_timeout=0,  # `_connection` asks again. The pool's own back-off would delay a recovery.
            open=True,
        )

    def run(self, work: Callable[[Connection], T]) -> T:
        """If the connection is lost, `work` runs again on another. Its first run may have committed."""
        deadline, has_reconnected = time.monotonic() + self._seconds, False
        try:
            while True:
                db = self._connection(deadline)
                try:
                    db.deadline = deadline
                    if not self._is_migrated:
                        migrate(db)
                        self._is_migrated = True
                    return work(db)
                except errors.ReadOnlySqlTransaction:
                    if has_reconnected:
                        raise
                    self._pool.drain()  # After a failover, only a new connection finds the new primary.
                    has_reconnected = True
                except (errors.DeadlockDetected, errors.SerializationFailure):
                    continue
                except psycopg.Error:
                    if not db.closed:
                        raise
                    if time.monotonic() >= deadline:
                        self._pool.drain()  # The others may be cut off too, and each would cost a call to find out.
                        raise Silent(self._seconds) from None
                finally:
                    self._pool.putconn(db)
        except (psycopg.Error, Damaged, Unusable) as error:
            raise failure(self.location, error) from None

    def close(self) -> None:
        self._pool.close(timeout=_RECONNECT_SECONDS)

    def _connection(self, deadline: float) -> Connection:
        """Waits out a restart. A database that has never answered is more likely misnamed, so that fails at once."""
        start, refusal = time.monotonic(), None
        while (left := deadline - time.monotonic()) > 0:
            with suppress(PoolTimeout):
                return self._pool.getconn(min(left, _RECONNECT_SECONDS))
            if (last := self._refusal) and last[0] >= start:
                refusal = last[1]
                if not self._is_migrated:
                    break
        raise Unreachable(refusal) if refusal else Silent(self._seconds)

    def _configure(self, db: Connection) -> None:
        db.deadline = time.monotonic() + self._seconds
        db.configure(math.ceil(self._seconds * _DATABASE_SHARE * 1000))
