"""Measures the PostgreSQL store beside SQLite, on a database of its own, and prints tables in Markdown."""

import argparse
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import psutil

import samples
from bench.measuring import seconds
from bench.postgres_server import PostgresServer, postgres_server
from turnfold import Connection
from turnfold_engine.base.parts import Json, to_json
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import open_store
from turnfold_server.stores.naming import look_up
from turnfold_server.stores.sqlite.disk import size_of
from turnfold_server.stores.sqlite.layout import database_path, folder_of
from turnfold_server.stores.store import Store

_FORMAT, _LIMIT = "anthropic", 200_000
_LONG_STEPS, _SHORT_STEPS = 1200, 12
_REPEATS, _COLD_REPEATS = 61, 3
_HEADING = "| Measure | PostgreSQL | SQLite | Ratio |\n|---|--:|--:|--:|"


class Setting:
    """One store, and a server on it that follows one long conversation."""

    def __init__(self, url: str, folder: Path, stack: ExitStack) -> None:
        self._options = {"store": url, "stateDir": str(folder), "tokenizer": "estimate"}
        self.store: Store = stack.enter_context(
            closing(open_store(InitializationOptions(store=url, state_dir=str(folder))))
        )
        self.server = stack.enter_context(self.spawn())
        self._last: Json = {}
        self._held = 0
        self._usage_errors = cycle([40, -40])  # Usage that teaches nothing would not be written.

    def spawn(self) -> Connection:
        return Connection(options=self._options)

    def step(self, history: list[Json], *, reports_usage: bool = False) -> float:
        """Sends only the new messages, as the clients do. Gives the seconds that it took."""
        params = _params("long", history[self._held :])
        if self._last:
            params["base"] = {"revision": self._last["revision"], "keep": self._held}
        if reports_usage:
            usage = self._last["tokens"]["after"] + next(self._usage_errors)
            params |= {"reportedFor": self._last["revision"], "providerReportedTokens": usage}
        self._held = len(history)
        return seconds(lambda: self._last.update(self.server.request("compact/process", params)))

    def search(self, key: str) -> float:
        return seconds(partial(self.server.request, "archive/search", {"sessionKey": key, "query": "test failed"}))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.stores", description=__doc__)
    parser.add_argument("--conversations", type=int, default=10_000, help="how many the stores hold")
    count = parser.parse_args().conversations
    with postgres_server() as postgres, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        database = postgres.new_database()
        settings = [Setting(url, Path(folder), stack) for url in (postgres.url(database), "sqlite")]
        histories = _last_histories(2 * _REPEATS + 1)
        print(f"A history of {len(to_json(histories[-1])) / 1e6:.1f} MB, window {_LIMIT:,}\n\n{_HEADING}")
        for row in _calls(settings, histories):
            print(row, flush=True)
        print(f"\n{_database_time(settings[0], postgres, database, histories[-1])}")
        print(f"\n{count:,} conversations of {_SHORT_STEPS} steps\n\n{_HEADING}")
        for row in _at_scale(settings, count, histories[-1], partial(postgres.execute, database=database)):
            print(row, flush=True)


def _last_histories(count: int) -> list[list[Json]]:
    messages = samples.write(_FORMAT, samples.story(1, _LONG_STEPS))
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    return [messages[:end] for end in replies[-count:]]


def _calls(settings: Sequence[Setting], histories: list[list[Json]]) -> Iterator[str]:
    for setting in settings:
        setting.step(histories[0])
    plain, with_usage, last = histories[1 : _REPEATS + 1], histories[_REPEATS + 1 :], histories[-1]
    yield _row("A replayed step", settings, [partial(Setting.step, history=each) for each in plain])
    reporting = [partial(Setting.step, history=each, reports_usage=True) for each in with_usage]
    yield _row("A replayed step that reports usage", settings, reporting)

    def whole(setting: Setting) -> float:
        return seconds(partial(setting.server.request, "compact/process", _params("long", last)))

    def unseen(key: str, setting: Setting) -> float:
        with setting.spawn() as server:
            server.request("compact/process", _params("warm-up", last[:9]))
            return seconds(partial(server.request, "compact/process", _params(key, last)))

    yield _row("The whole history, to a server that has seen it", settings, [whole] * _COLD_REPEATS)
    yield _row("The whole history, to a server that has not", settings, [partial(unseen, "long")] * _COLD_REPEATS)
    yield _row("A first plan of it", settings, [partial(unseen, f"new {number}") for number in range(_COLD_REPEATS)])
    yield _sizes("Stored for it, before any search", [look_up(each.store, "long").bytes for each in settings])


def _database_time(setting: Setting, postgres: PostgresServer, database: str, history: list[Json]) -> str:
    """The processor time that PostgreSQL spends on a step, which sets how many servers it can carry."""
    setting.step(history)  # An idle server has closed its connections.
    query = f"SELECT pid FROM pg_stat_activity WHERE datname = '{database}' AND application_name = 'turnfold'"
    backends, rounds, spent = [psutil.Process(pid) for (pid,) in postgres.execute(query)], 400, []
    for reports_usage in (False, True):
        before = sum(sum(each.cpu_times()[:2]) for each in backends)
        for _ in range(rounds):
            setting.step(history, reports_usage=reports_usage)
        spent.append((sum(sum(each.cpu_times()[:2]) for each in backends) - before) / rounds * 1e3)
    return f"PostgreSQL's processor time for a step: {spent[0]:.2f} ms, or {spent[1]:.2f} ms when it reports usage"


def _at_scale(
    settings: Sequence[Setting], count: int, history: list[Json], execute: Callable[[str], list[tuple[Any, ...]]]
) -> Iterator[str]:
    short = _params("short", samples.write(_FORMAT, samples.story(2, _SHORT_STEPS))) | {"contextLimit": 6000}
    for setting in settings:
        setting.server.request("compact/process", short)
    _copy_rows(execute, count)
    _copy_folders(Path(settings[1].store.location), count)
    [(on_disk,)] = execute("SELECT pg_database_size(current_database())")
    yield _sizes("On disk", [on_disk, size_of(Path(settings[1].store.location))])
    yield _row("A replayed step", settings, [partial(Setting.step, history=history)] * _REPEATS)
    keys = [f"copy {number}" for number in range(1, count, 10)][:_REPEATS]
    for name in ("A conversation's first search", "Its next search"):
        yield _row(name, settings, [partial(Setting.search, key=key) for key in keys])
    yield _row("A search of the long conversation", settings, [partial(Setting.search, key="long")] * 21)
    yield _row("`gc` of a tenth", settings, [partial(_collect, len(range(0, count, 10)))])


def _copy_rows(execute: Callable[[str], object], count: int) -> None:
    """Copies the conversation "short" in bulk. Every tenth copy is 40 days old."""
    source = "(SELECT id FROM turnfold_conversations WHERE key = 'short')"
    record = "version, checksum, record, plan_ids, blocks, stages"
    execute(f"""
        INSERT INTO turnfold_conversations (namespace, name, key, last_used, {record})
        SELECT namespace, left(encode(sha256(('copy ' || n)::bytea), 'hex'), 24), ('copy ' || n)::bytea,
            now() - (n % 10 = 0)::int * interval '40 days', {record}
        FROM turnfold_conversations, generate_series(0, {count - 1}) n WHERE id = {source}
    """)
    for table, columns in (
        ("turnfold_plans", ["id", "checksum", "body"]),
        ("turnfold_originals", ["handle", "kind", "characters", "checksum", "text"]),
    ):
        execute(f"""
            INSERT INTO {table} (conversation, {", ".join(columns)})
            SELECT c.id, {", ".join(f"t.{each}" for each in columns)} FROM turnfold_conversations c, {table} t
            WHERE c.key LIKE 'copy %' AND t.conversation = {source} ORDER BY c.id
        """)
    execute("VACUUM ANALYZE")


def _copy_folders(state_dir: Path, count: int) -> None:
    """As `_copy_rows` does."""
    with closing(sqlite3.connect(database_path(folder_of(state_dir, "short")))) as source:
        source.execute("PRAGMA wal_checkpoint")
    for number in range(count):
        folder = folder_of(state_dir, key := f"copy {number}")
        shutil.copytree(folder_of(state_dir, "short"), folder, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
        with closing(sqlite3.connect(database_path(folder), isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("UPDATE conversation SET key = ?", [key])
        if number % 10 == 0:
            os.utime(folder, (time.time() - timedelta(days=40).total_seconds(),) * 2)


def _collect(expected: int, setting: Setting) -> float:
    start = time.perf_counter()
    collection = setting.store.collection()
    collection.choose_older_than(timedelta(days=30))
    failures = collection.delete_chosen()
    assert not failures and len(collection.chosen) == expected
    return time.perf_counter() - start


def _row(name: str, settings: Sequence[Setting], rounds: Sequence[Callable[[Setting], float]]) -> str:
    """The median of the rounds. The stores take turns in each, so that both meet the same load."""
    times = [[measure(setting) for setting in settings] for measure in rounds]
    ours, theirs = map(median, zip(*times, strict=True))
    return f"| {name} | {ours * 1e3:,.1f} ms | {theirs * 1e3:,.1f} ms | {ours / theirs:.2f} |"


def _sizes(name: str, sizes: Sequence[int]) -> str:
    return f"| {name} | {sizes[0] / 1e6:,.1f} MB | {sizes[1] / 1e6:,.1f} MB | {sizes[0] / sizes[1]:.2f} |"


def _params(key: str, messages: list[Json]) -> Json:
    return {"sessionKey": key, "format": _FORMAT, "contextLimit": _LIMIT, "messages": messages}


if __name__ == "__main__":
    main()
