"""`turnfold serve`."""

import argparse
import gc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stock = parser.add_argument_group("what stock LSP clients pass")
    stock.add_argument("--stdio", action="store_true", help="accepted: there is no other transport")
    stock.add_argument(
        "--clientProcessId", metavar="PID", help="accepted: the server watches the processId of `initialize`"
    )


def run(args: argparse.Namespace) -> int:
    # The imports make many objects that live to the end. Collecting among them would only slow the start.
    gc.disable()
    from turnfold_server.assembly import open_service
    from turnfold_server.lsp import serve

    gc.freeze()
    gc.enable()
    return serve(open_service)
