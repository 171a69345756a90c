"""Deletes chosen conversations' rows."""

from collections.abc import Sequence
from functools import partial

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.collection import Collection
from turnfold_server.stores.postgres.database import Connection, Database
from turnfold_server.stores.store import Stored

_BATCH = 50  # Short transactions hold up no server for long.
_DELETE = """
DELETE FROM turnfold_conversations c USING unnest(%s::text[], %s::timestamptz[]) chosen (name, last_used)
WHERE c.namespace = %s AND c.name = chosen.name AND date_trunc('second', c.last_used) <= chosen.last_used
RETURNING c.name
"""


class RowCollection(Collection):
    def __init__(self, database: Database, namespace: str, stored: Sequence[Stored]) -> None:
        super().__init__(stored)
        self._database, self._namespace = database, namespace

    def choose_leftovers(self) -> None:
        """There are none, since every write is a transaction and a fork shares nothing with its parent."""

    def delete_chosen(self) -> list[TurnfoldError]:
        """It stops at a failure, which is the whole database's."""
        chosen, deleted, failures = list(self.chosen.values()), set(), []
        try:
            for start in range(0, len(chosen), _BATCH):
                deleted |= self._database.run(partial(self._delete, chosen[start : start + _BATCH]))
        except TurnfoldError as error:
            failures.append(error)
        self.chosen = {each.id: each for each in chosen if each.id in deleted}
        return failures

    def _delete(self, batch: list[Stored], db: Connection) -> set[str]:
        params = [[each.id for each in batch], [each.last_used for each in batch], self._namespace]
        return {name for (name,) in db.execute(_DELETE, params)}
