"""The tables, which the first server to connect creates or migrates."""

from typing import Any

import psycopg

from turnfold_server.stores.postgres.failures import REBUILD, Unusable

# A host's text is kept as bytea, since PostgreSQL's text cannot hold a NUL. A released migration is never edited.
MIGRATIONS = [
    """
    CREATE TABLE turnfold_conversations (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        namespace text NOT NULL,
        name text NOT NULL,
        key bytea NOT NULL,
        last_used timestamptz NOT NULL DEFAULT now(),
        version text,
        checksum bigint,
        record bytea,
        plan_ids text[] NOT NULL DEFAULT '{}',
        blocks integer NOT NULL DEFAULT 0,
        stages text[] NOT NULL DEFAULT '{}',
        UNIQUE (namespace, name)
    ) WITH (fillfactor = 70);
    CREATE TABLE turnfold_plans (
        conversation bigint REFERENCES turnfold_conversations ON DELETE CASCADE,
        id text,
        checksum bigint NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (conversation, id)
    );
    CREATE TABLE turnfold_originals (
        conversation bigint REFERENCES turnfold_conversations ON DELETE CASCADE,
        handle text,
        sequence bigint GENERATED ALWAYS AS IDENTITY,
        kind text NOT NULL,
        characters integer NOT NULL,
        checksum bigint NOT NULL,
        text bytea NOT NULL,
        searched text,
        PRIMARY KEY (conversation, handle)
    );
    CREATE TABLE turnfold_summaries (
        conversation bigint REFERENCES turnfold_conversations ON DELETE CASCADE,
        job text,
        checksum bigint NOT NULL,
        text bytea NOT NULL,
        PRIMARY KEY (conversation, job)
    );
    CREATE TABLE turnfold_claims (
        namespace text,
        name text,
        job text,
        holder text NOT NULL,
        expires timestamptz NOT NULL,
        PRIMARY KEY (namespace, name, job)
    );
    -- The default, pglz, is several times slower to write and to search.
    DO $$ BEGIN
        ALTER TABLE turnfold_originals ALTER text SET COMPRESSION lz4, ALTER searched SET COMPRESSION lz4;
        ALTER TABLE turnfold_plans ALTER body SET COMPRESSION lz4;
        ALTER TABLE turnfold_conversations ALTER record SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL;
    END $$;
    """,
    # Format version 3. A key may be too long for an index, so only its start is in one.
    """
    ALTER TABLE turnfold_conversations ADD activity_checksum bigint, ADD activity bytea;
    CREATE INDEX turnfold_keys ON turnfold_conversations (namespace, substring(key FOR 200));
    ALTER TABLE turnfold_originals DROP searched;
    CREATE INDEX turnfold_sequence ON turnfold_originals (conversation, sequence);
    """,
]

MIGRATIONS_TABLE = "CREATE TABLE IF NOT EXISTS turnfold_migrations (version integer PRIMARY KEY)"

# Loads and writes select this too, so that a running server stops once a newer one has migrated the tables.
VERSION = "(SELECT max(version) FROM turnfold_migrations)"

_OLDEST_POSTGRESQL = 14
_MIGRATION_LOCK = int.from_bytes(b"turnfold")


def check_version(version: int | None) -> None:
    if version is None:
        raise Unusable("its tables have no schema version", REBUILD)
    if version > len(MIGRATIONS):
        cause = f"a newer Turnfold set it up, in schema version {version}, and this one reads up to {len(MIGRATIONS)}"
        raise Unusable(cause, "Upgrade Turnfold.")


def migrate(db: psycopg.Connection[Any]) -> None:
    """Tables that are up to date are only read, so a role that may not create any can use them."""
    _check_database(db.info)
    [(exists,)] = db.execute("SELECT to_regclass('turnfold_migrations') IS NOT NULL")
    if exists and read_version(db) == len(MIGRATIONS):
        return
    with db.transaction():
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        db.execute(MIGRATIONS_TABLE)
        for done in range(read_version(db), len(MIGRATIONS)):
            db.execute(MIGRATIONS[done].encode())
            db.execute("INSERT INTO turnfold_migrations VALUES (%s)", [done + 1])


def read_version(db: psycopg.Connection[Any]) -> int:
    """Refuses a newer one."""
    [(version,)] = db.execute(f"SELECT coalesce({VERSION}, 0)")
    check_version(version)
    return int(version)


def _check_database(info: psycopg.ConnectionInfo) -> None:
    if (major := info.server_version // 10_000) < _OLDEST_POSTGRESQL:
        raise Unusable(f"it is PostgreSQL {major}", f"Use PostgreSQL {_OLDEST_POSTGRESQL} or later.")
    if (encoding := info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise Unusable(f"its encoding is {encoding}", "Create the database with ENCODING 'UTF8'.")
