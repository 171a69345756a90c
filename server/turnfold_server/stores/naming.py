"""Finds the conversation that a person means."""

import re

from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.service.storage import SUBAGENT
from turnfold_server.stores.store import Store, Stored, id_of

_HOST = re.compile(r"\A(?:claude-code|codex|opencode|pi|oh-my-pi)[:-]")  # It starts a key, before the host's own id.
_RANDOM = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-")
_SAFE_PREFIX_CHARS = 8
_NAMED = 5


def look_up(store: Store, name: str, *, strict: bool = False) -> Stored:
    """`name` is a key, an id, a host's session id, or the start of just one of those.

    If `strict`, only a random id may be shortened, so that `user-4`, when it is gone, never comes to mean `user-42`.
    """
    if stored := store.find(name):
        return stored
    keys = store.records.keys()
    found = [key for key in keys if _HOST.sub("", key) == name] or [
        key for key in keys if name and _starts(key, name, strict)
    ]
    found = [key for key in found if not key.startswith(found[0] + SUBAGENT)]
    if len(found) == 1 and (stored := store.find(found[0])):
        return stored
    if len(found) > 1:
        named = ", ".join(key[:80] for key in found[:_NAMED]) + (", …" if len(found) > _NAMED else "")
        message = f"{name[:80]!r} could mean {len(found):,} conversations: {named}. Give more of it."
    else:
        message = f"There is no conversation {name[:80]!r} in {store.location}. `turnfold status` lists them."
    raise TurnfoldError(ErrorCode.INVALID_PARAMS, message)


def _starts(key: str, prefix: str, strict: bool) -> bool:
    session = _HOST.sub("", key)
    if not strict:
        return any(each.startswith(prefix) for each in (key, session, id_of(key)))
    is_of_session = bool(_RANDOM.match(session)) and session.startswith(prefix)
    return len(prefix) >= _SAFE_PREFIX_CHARS and (is_of_session or id_of(key).startswith(prefix))
