"""What is read from and written to the tables."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.originals import Original, members
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.record import Record
from turnfold_server.service.activity import Activity
from turnfold_server.service.storage import UNSAVED, Saved
from turnfold_server.stores.encoding import Damaged, RecordRow, check_members, checksum, decoded, encoded, is_intact
from turnfold_server.stores.postgres.database import Connection
from turnfold_server.stores.postgres.schema import MIGRATIONS, VERSION, check_version
from turnfold_server.stores.store import USE_RESOLUTION_SECONDS, read_activity

NAMED = "namespace = %(namespace)s AND name = %(name)s"
OWNED = f"conversation = (SELECT id FROM turnfold_conversations WHERE {NAMED})"

# It skips a row that is locked, so that a read never waits for a write.
MARK_USED = f"""
UPDATE turnfold_conversations SET last_used = now() WHERE id = (
    SELECT id FROM turnfold_conversations
    WHERE {NAMED} AND last_used < now() - interval '{USE_RESOLUTION_SECONDS} seconds'
    FOR NO KEY UPDATE SKIP LOCKED
)
"""

# One statement sees one moment. It gives nothing but the version if that is known, and only the plans that are not.
_RECORD = f"""
SELECT schema.version, c.version, c.checksum, CASE WHEN c.version != %(version)s THEN c.record END,
    p.id, p.checksum, p.body
FROM {VERSION} schema (version)
LEFT JOIN turnfold_conversations c ON {NAMED}
LEFT JOIN LATERAL (
    SELECT id, checksum, body FROM turnfold_plans
    WHERE conversation = c.id AND c.version != %(version)s AND id != ALL (string_to_array(%(plans)s, ' '))
) p ON true
"""
_SET_RECORD = """
UPDATE turnfold_conversations SET version = %(version)s, checksum = %(checksum)s, record = %(record)b,
    plan_ids = %(plan_ids)s, blocks = %(blocks)s, stages = %(stages)s
"""
_CLAIM = """
INSERT INTO turnfold_claims AS held
VALUES (%(namespace)s, %(name)s, %(job)s, %(holder)s, now() + make_interval(secs => %(seconds)s))
ON CONFLICT (namespace, name, job) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
WHERE held.expires < now() OR held.holder = excluded.holder
"""


class Name(NamedTuple):
    """Finds a conversation's row. `name` is the id that `turnfold status` shows."""

    namespace: str
    name: str

    def params(self, **more: object) -> dict[str, Any]:
        return self._asdict() | more


class Locked(NamedTuple):
    """A conversation's row, which no other server can change until this transaction ends."""

    id: int
    version: str | None
    plan_ids: list[str]


def lock(db: Connection, name: Name, key: str) -> Locked:
    """Makes the row if there is none."""
    query = f"""
        INSERT INTO turnfold_conversations AS c (namespace, name, key) VALUES (%(namespace)s, %(name)s, %(key)b)
        ON CONFLICT (namespace, name) DO UPDATE SET last_used = now()
        RETURNING {VERSION}, c.id, c.version, c.plan_ids
    """
    [(schema, *row)] = db.execute(query, name.params(key=key.encode()))
    check_version(schema)
    return Locked(*row)


def read_record(db: Connection, name: Name, known: Saved = UNSAVED, *, is_use: bool = False) -> Saved:
    plans = {plan.id: plan for plan in known.record.plans}
    query = f"WITH used AS ({MARK_USED}) {_RECORD}" if is_use else _RECORD
    rows = db.execute(query, name.params(version=known.version or "", plans=" ".join(plans)), binary=True).fetchall()
    schema, version, crc, body, *_ = rows[0]
    check_version(schema)
    if version == known.version:
        return known
    if version is None:
        return UNSAVED
    row, fetched = decoded((crc, body), RecordRow), {each[4]: each[5:] for each in rows}
    ordered = tuple(plans.get(each) or decoded(fetched.get(each), Plan) for each in row.plan_ids)
    return Saved(replace(row.rest, plans=ordered), version)


def write_record(db: Connection, held: Locked, record: Record, version: str) -> None:
    db.execute(f"{_SET_RECORD} WHERE id = %(id)s", _columns(record, version) | {"id": held.id})
    plans = {plan.id: plan for plan in record.plans}
    if old := [plan_id for plan_id in held.plan_ids if plan_id not in plans]:
        db.execute("DELETE FROM turnfold_plans WHERE conversation = %s AND id = ANY (%s)", [held.id, old])
    for new in plans.keys() - held.plan_ids:
        db.execute("INSERT INTO turnfold_plans VALUES (%s, %s, %s, %b)", [held.id, new, *encoded(plans[new])])


def write_record_alone(db: Connection, name: Name, record: Record, expected: str | None, version: str) -> bool:
    """The usual write, of usage or of the kernel's state, as one statement. It does nothing if a plan has changed."""
    query = f"""
        {_SET_RECORD}, last_used = now()
        WHERE {NAMED} AND version = %(expected)s AND plan_ids @> %(plan_ids)s AND plan_ids <@ %(plan_ids)s
            AND {VERSION} = {len(MIGRATIONS)}
    """
    return db.execute(query, name.params(**_columns(record, version), expected=expected)).rowcount == 1


def _columns(record: Record, version: str) -> dict[str, object]:
    """The last two repeat what the record says, so that a listing need not read it."""
    row = RecordRow.of(record)
    crc, body = encoded(row)
    return {
        "version": version,
        "checksum": crc,
        "record": body,
        "plan_ids": row.plan_ids,
        "blocks": len(record.kernel.blocks),
        "stages": list(record.plans[0].stages) if record.plans else [],
    }


def read_originals(db: Connection, name: Name, handles: Collection[str]) -> dict[str, Original]:
    possible = [handle for handle in handles if "\0" not in handle]
    query = f"SELECT handle, kind, checksum, text FROM turnfold_originals WHERE {OWNED} AND handle = ANY (%(handles)s)"
    found = [checked_original(*row) for row in db.execute(query, name.params(handles=possible), binary=True)]
    if listed := [member.handle for each in found for member in members(each)]:
        # The ranges are looked for again, so that a deletion in between is not taken for damage.
        query = f"SELECT handle FROM turnfold_originals WHERE {OWNED} AND handle = ANY (%(handles)s)"
        held = {handle for (handle,) in db.execute(query, name.params(handles=possible + listed))}
        found = [each for each in found if each.handle in held]
        check_members(found, held)
    return {each.handle: each for each in found}


def read_archive(db: Connection, name: Name) -> list[Original]:
    """The oldest first."""
    query = f"SELECT handle, kind, checksum, text FROM turnfold_originals WHERE {OWNED} ORDER BY sequence"
    found = [checked_original(*row) for row in db.execute(query, name.params(), binary=True)]
    check_members(found, {each.handle for each in found})
    return found


def checked_original(handle: str, kind: str, crc: int, text: bytes) -> Original:
    if not is_intact(crc, text, f"{handle} {kind}"):
        raise Damaged(f"the original {handle}")
    return Original(handle, kind, text.decode())  # type: ignore[arg-type]  # The checksum covers the kind.


def has_originals(db: Connection, held: Locked) -> bool:
    return db.execute("SELECT 1 FROM turnfold_originals WHERE conversation = %s LIMIT 1", [held.id]).rowcount == 1


def write_originals(db: Connection, held: Locked, originals: Sequence[Original]) -> None:
    """Sends only those that are not stored yet. The lock keeps another server from adding one meanwhile."""
    if not (fresh := {each.handle: each for each in originals}):
        return
    query = "SELECT handle FROM turnfold_originals WHERE conversation = %s AND handle = ANY (%s)"
    for (handle,) in db.execute(query, [held.id, list(fresh)]):
        del fresh[handle]
    columns = "conversation, handle, kind, characters, checksum, text"
    with db.cursor().copy(f"COPY turnfold_originals ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["int8", "text", "text", "int4", "int8", "bytea"])
        for handle, kind, text in fresh.values():
            content = text.encode()
            copy.write_row((held.id, handle, kind, len(text), checksum(content, f"{handle} {kind}"), content))


def read_summaries(db: Connection, name: Name, job: str | None = None) -> dict[str, str]:
    """One job's, or all. A damaged summary counts as missing, since it can be asked for again."""
    query = f"SELECT job, checksum, text FROM turnfold_summaries WHERE {OWNED} {'AND job = %(job)s' if job else ''}"
    rows = db.execute(query, name.params(job=job), binary=True)
    return {job: text.decode() for job, crc, text in rows if is_intact(crc, text)}


def write_summaries(db: Connection, held: Locked, summaries: Mapping[str, str]) -> None:
    query = """
        INSERT INTO turnfold_summaries VALUES (%s, %s, %s, %b)
        ON CONFLICT (conversation, job) DO UPDATE SET checksum = excluded.checksum, text = excluded.text
    """
    for job, text in summaries.items():
        db.execute(query, [held.id, job, checksum(text), text.encode()])


def copy_archive(db: Connection, parent: Name, held: Locked) -> str | None:
    """Gives the parent's version. The parent cannot be deleted until this transaction ends."""
    query = f"SELECT id, version FROM turnfold_conversations WHERE {NAMED} FOR KEY SHARE"
    source, version = db.execute(query, parent.params()).fetchone() or (None, None)
    for table, columns, order in (
        ("turnfold_originals", "handle, kind, characters, checksum, text", "sequence"),
        ("turnfold_summaries", "job, checksum, text", "job"),
    ):
        rows = f"SELECT %s, {columns} FROM {table} WHERE conversation = %s ORDER BY {order}"
        db.execute(f"INSERT INTO {table} (conversation, {columns}) {rows} ON CONFLICT DO NOTHING", [held.id, source])
    return str(version) if version else None


def claim(db: Connection, name: Name, job: str, holder: str, seconds: float) -> bool:
    """False while another holder has the job."""
    return db.execute(_CLAIM, name.params(job=job, holder=holder, seconds=seconds)).rowcount == 1


def read_keys(db: Connection, namespace: str, prefix: str, after: str, limit: int | None) -> list[str]:
    """No UTF-8 has the byte 255, so it ends the range of a prefix."""
    query = """
        SELECT key FROM turnfold_conversations
        WHERE namespace = %(namespace)s AND key >= %(first)b AND key < %(end)b
            AND substring(key FOR 200) BETWEEN substring(%(first)b FOR 200) AND substring(%(end)b FOR 200)
        ORDER BY substring(key FOR 200), key LIMIT %(limit)s
    """
    first, end = max(prefix.encode(), after.encode() + b"\0"), prefix.encode() + b"\xff"
    rows = db.execute(query, {"namespace": namespace, "first": first, "end": end, "limit": limit}, binary=True)
    return [key.decode(errors="replace") for (key,) in rows]


def add_activity(db: Connection, namespace: str, by_name: Mapping[str, Activity]) -> None:
    """Rows are locked in one order, so that two servers cannot deadlock."""
    query = f"""
        SELECT id, name, activity_checksum, activity FROM turnfold_conversations
        WHERE namespace = %s AND name = ANY (%s) AND {VERSION} = {len(MIGRATIONS)} ORDER BY id FOR NO KEY UPDATE
    """
    rows = db.execute(query, [namespace, list(by_name)]).fetchall()
    write_activities(db, {row: read_activity(crc, body).plus(by_name[name]) for row, name, crc, body in rows})


def write_activities(db: Connection, by_row: Mapping[int, Activity]) -> None:
    query = """
        UPDATE turnfold_conversations c SET activity_checksum = new.checksum, activity = new.body
        FROM unnest(%s::bigint[], %s::bigint[], %b::bytea[]) new (id, checksum, body) WHERE c.id = new.id
    """
    if values := list(map(encoded, by_row.values())):
        db.execute(query, [list(by_row), [crc for crc, _ in values], [body for _, body in values]])
