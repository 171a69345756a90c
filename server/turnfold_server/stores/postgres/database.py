"""A pool of connections to a database that may be down, restarting or slow. No work outlasts its deadline."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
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

# The second time-out frees the locks of a server that froze, or lost its network, in a transaction.
_SETTINGS = """
SELECT set_config('statement_timeout', %(ms)s, false),
    set_config('idle_in_transaction_session_timeout', %(ms)s, false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('jit', 'off', false),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
"""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Stops waiting at a deadline. The database's own time-out does not help when it is frozen or cut off."""

    deadline = math.inf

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
        db.execute(_SETTINGS, {"ms": str(math.ceil(self._seconds * _DATABASE_SHARE * 1000))})
