"""`turnfold call`: one request, for a host that keeps no server. It spares the import of the LSP libraries."""

import argparse
import sys

import msgspec
from msgspec import Raw

from turnfold_protocol import methods
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.decoding import decode_params
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.cli.arguments import add_store, add_tokenizer
from turnfold_server.config import HOSTS

_METHODS = {name: method for name, method in methods.METHODS.items() if method.served_by == "server" and method.result}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The params are read from stdin as JSON, and win over the config file. The result goes to stdout."
    parser.add_argument("method", metavar="METHOD", choices=_METHODS, help="such as compact/process")
    parser.add_argument("--host", choices=HOSTS, help="also read this host's table of the config file")
    add_store(parser)
    add_tokenizer(parser)


def run(args: argparse.Namespace) -> int:
    from turnfold_server.assembly import run_service

    method = _METHODS[args.method]
    try:
        given = msgspec.json.decode(sys.stdin.buffer.read(), type=dict[str, Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise TurnfoldError(ErrorCode.PARSE_ERROR, f"Expected a JSON object on stdin. {error}") from None
    defaults = args.config.on_wire("params") if issubclass(method.params, ProcessParams) else {}
    params, notices = decode_params(method.params, msgspec.json.encode(defaults | given))
    flags = {name: getattr(args, name) for name in ("state_dir", "store", "namespace", "tokenizer")}
    options = InitializationOptions(**args.config.options | flags)
    result = run_service(lambda service: service.handlers[method.name](params), options)
    sys.stdout.buffer.write(msgspec.json.encode(msgspec.structs.replace(result, warnings=[*result.warnings, *notices])))
    print()
    if method is methods.TOOLS and args.host == "claude-code":  # the plugin's first call in a session
        from turnfold_server.setup.claude_code import ClaudeCode

        ClaudeCode().refresh()
    return 0
