"""`turnfold gateway`."""

import argparse
import signal
import time
from contextlib import suppress
from urllib.parse import urlsplit

from turnfold_server.cli.arguments import positive_token_count, usage_error
from turnfold_server.gateway.commands.arguments import add_shared_arguments, require_extra, upstream_url, write_line
from turnfold_server.gateway.report import Report

_DEFAULT_PORT = 8484
_LAST_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --upstream URL [--limit N] [--port N] [options]"
    add = parser.add_argument
    add("--upstream", metavar="URL", type=upstream_url, required=True, help="the provider; a request's path is added")
    add(
        "--limit",
        metavar="N",
        type=positive_token_count,
        help="the model's window, such as 200k (default: a local server is asked)",
    )
    add("--port", metavar="N", type=_port, default=_DEFAULT_PORT, help="0 is any free port (default: %(default)s)")
    add_shared_arguments(parser)


def run(args: argparse.Namespace) -> int:
    require_extra()
    from turnfold_server.gateway.serving import running_gateway

    upstream = urlsplit(args.upstream)
    if upstream.hostname in ("127.0.0.1", "localhost") and upstream.port == args.port:
        raise usage_error("--upstream is the gateway's own address. Give the provider's.")
    report = Report(write_line)
    with (
        running_gateway(args, args.upstream, lambda _: args.limit, args.port, report) as url,
        suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        report.say(f"listening on {url}, for {args.upstream}")
        while True:
            time.sleep(1)
    report.total()
    return 0


def _port(text: str) -> int:
    if text.isdecimal() and int(text) <= _LAST_PORT:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected a port from 0 to {_LAST_PORT}, not {text!r}")
