"""`turnfold serve`."""

import argparse
import gc

from turnfold_server.cli.arguments import add_shared_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_store(parser.add_argument_group("for a host whose `initialize` names none"))
    stock = parser.add_argument_group("what stock LSP clients pass")
    stock.add_argument("--stdio", action="store_true", help="accepted: there is no other transport")
    stock.add_argument(
        "--clientProcessId", metavar="PID", help="accepted: the server watches the processId of `initialize`"
    )


def run(args: argparse.Namespace) -> int:
    # The imports make many objects that live to the end. Collecting among them would only slow the start.
    gc.disable()
    from turnfold_server.assembly import open_service, with_defaults, with_environment
    from turnfold_server.lsp import serve

    gc.freeze()
    gc.enable()
    return serve(
        lambda options, host: open_service(with_environment(with_defaults(options, args.store, args.namespace)), host)
    )
