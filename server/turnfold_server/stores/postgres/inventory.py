"""Looks over what is stored. Looking does not count as use."""

from datetime import UTC

from turnfold_server.service.activity import Activity
from turnfold_server.stores.postgres.database import Database
from turnfold_server.stores.store import Stored, read_activity

_PAGE = 500  # A listing is read in pages, so that no query takes longer as the store grows.
_NEXT_PAGE = f"name > %s ORDER BY name LIMIT {_PAGE}"

# A size is that of the values as they are stored, compressed. Taking it reads none of them.
_DESCRIBED = """
SELECT name, key, activity_checksum, activity,
    date_trunc('second', last_used), cardinality(plan_ids), blocks, stages, items, characters, media,
    coalesce(pg_column_size(record), 0) + coalesce(archive.bytes, 0)
    + (SELECT coalesce(sum(pg_column_size(body)), 0) FROM turnfold_plans WHERE conversation = c.id)
    + (SELECT coalesce(sum(pg_column_size(text)), 0) FROM turnfold_summaries WHERE conversation = c.id)
FROM turnfold_conversations c, LATERAL (
    SELECT count(*) FILTER (WHERE kind NOT IN ('range', 'sources')) AS items,
        coalesce(sum(characters) FILTER (WHERE kind NOT IN ('range', 'sources')), 0) AS characters,
        count(*) FILTER (WHERE kind = 'media') AS media,
        sum(pg_column_size(text)) AS bytes
    FROM turnfold_originals WHERE conversation = c.id
) archive
WHERE namespace = %s
"""


def survey(database: Database, namespace: str) -> list[Stored]:
    found: list[Stored] = []
    while page := _described(database, namespace, _NEXT_PAGE, found[-1].id if found else ""):
        found += page
    return sorted(found, key=lambda stored: stored.last_used, reverse=True)


def named(database: Database, namespace: str, names: list[str]) -> dict[str, Stored]:
    return {each.id: each for each in _described(database, namespace, "name = ANY (%s)", names)}


def activities(database: Database, namespace: str) -> list[Activity]:
    query = (
        f"SELECT name, activity_checksum, activity FROM turnfold_conversations WHERE namespace = %s AND {_NEXT_PAGE}"
    )
    found: list[Activity] = []
    params = [namespace, ""]
    while rows := database.run(lambda db: db.execute(query, params).fetchall()):
        found += (read_activity(crc, body) for _, crc, body in rows)
        params[1] = rows[-1][0]
    return found


def _described(database: Database, namespace: str, condition: str, value: object) -> list[Stored]:
    rows = database.run(lambda db: db.execute(f"{_DESCRIBED} AND {condition}", [namespace, value]).fetchall())
    found = []
    for name, key, crc, activity, last_used, plans, blocks, stages, items, characters, media, size in rows:
        stored = Stored(
            id=name,
            session_key=key.decode(errors="replace"),
            last_used=last_used.astimezone(UTC),
            bytes=size,
            plans=plans,
            blocks=blocks,
            archived_items=items,
            archived_characters=characters,
            attachments=media,
            stages=tuple(stages),
        )
        stored.add(read_activity(crc, activity))
        found.append(stored)
    return found
