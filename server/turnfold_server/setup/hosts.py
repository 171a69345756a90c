"""The hosts, and how each of them stands."""

from collections.abc import Iterator
from typing import Literal

from turnfold_server.setup.claude_code import ClaudeCode
from turnfold_server.setup.codex import Codex
from turnfold_server.setup.extensions import OhMyPi, OpenCode, Pi
from turnfold_server.setup.host import Host, SetupError
from turnfold_server.setup.pieces import Piece

HOSTS: dict[str, Host] = {host.name: host for host in (ClaudeCode(), Codex(), Pi(), OhMyPi(), OpenCode())}


def to_write(host: Host) -> list[Piece]:
    """Raises `SetupError` if that would replace, or clash with, something of the user's."""
    piece = host.piece()
    if piece.state() == "foreign":
        raise SetupError(f"{piece.path} is not as `turnfold setup` writes it, so it is left alone. Move or mend it.")
    if obstacles := list(host.obstacles()):
        raise SetupError(" ".join(obstacles))
    return [] if piece.state() == "current" else [piece]


def to_remove(host: Host) -> list[Piece]:
    return [piece for piece in host.pieces() if piece.state() in ("current", "outdated")]


def check(host: Host) -> Iterator[tuple[Literal["ok", "warning", "error"], str]]:
    """Says nothing of a host that is not on this machine."""
    remedy = f"Run `turnfold setup {host.name}`."
    if not to_remove(host):
        if host.is_installed():
            try:
                to_write(host)
            except SetupError as error:
                remedy = error.message
            yield "warning", f"`turnfold setup` has not set {host.title} up. {remedy}"
    elif host.piece().state() == "absent":  # as after a change of shell
        yield "error", f"It is set up in {to_remove(host)[0].path}, but not in {host.piece().path}. {remedy}"
    elif to_write(host):
        yield "error", f"{host.piece().path} does not match this installation. {remedy}"
    elif faults := list(host.faults()):
        yield from (("error", fault) for fault in faults)
    else:
        yield "ok", f"set up in {host.piece().path}"
