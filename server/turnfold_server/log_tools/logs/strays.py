"""Hosts keep adding types of record. Most are bookkeeping, but one that holds a message must not go unnoticed."""

from turnfold_server.log_tools.logs.records import Record


def stray_messages(records: list[Record], known_types: tuple[str, ...]) -> list[str]:
    """A warning for each unknown type under which a message was found."""
    types = (record.get("type") for record in records if record.child("message").get("role") is not None)
    unknown = dict.fromkeys(repr(kind) for kind in types if kind not in known_types)
    return [f"Messages in records of the unknown type {kind} were left out." for kind in unknown]
