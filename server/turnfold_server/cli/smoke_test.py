"""Starts a server as a host would, and has it prune, recall and search one small conversation."""

import tempfile

from turnfold import Client, ErrorCode, ServerUnavailableError, TurnfoldError
from turnfold_server.setup.installation import own_program

_TIMEOUT_SECONDS = 60
_LOG = "".join(f"compiling module_{number}.c\n" for number in range(2000))
_HISTORY = [
    {"role": "user", "items": [{"kind": "text", "text": "Build it"}]},
    {"role": "assistant", "items": [{"kind": "tool", "callId": "c1", "name": "bash", "input": {}, "output": _LOG}]},
]


def try_server() -> None:
    """Raises `TurnfoldError` if any step fails."""
    with (
        tempfile.TemporaryDirectory() as state_dir,
        Client(
            command=[*own_program(), "serve"],
            store="sqlite",
            state_dir=state_dir,
            tokenizer="estimate",
            timeout=_TIMEOUT_SECONDS,
        ) as client,
    ):
        session, method = client.session("trial", format="turns", context_limit=4000), "initialize"
        try:
            client.start()
            method = "compact/process"
            session.process(_HISTORY)
            method = "archive/search"
            hits = session.search("module_1000.c").hits
            method = "archive/recall"
            recalled = session.recall(hits[0].handle).text if hits else None
        except ServerUnavailableError:
            raise _failure("ended early, or something else writes to its stdout") from None
        except TurnfoldError as error:
            raise _failure(f"answered {method} with an error ({error.message})") from None
    if recalled != _LOG:
        raise _failure("did not give back what it pruned")


def _failure(what: str) -> TurnfoldError:
    return TurnfoldError(ErrorCode.INTERNAL_ERROR, f"`turnfold serve` {what}. Try installing Turnfold afresh.")
