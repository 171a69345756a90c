"""`turnfold search`."""

import argparse
import sys

import msgspec

from turnfold_protocol.archive import SearchParams
from turnfold_protocol.decoding import decode_params
from turnfold_server.cli.arguments import add_store, positive_token_count
from turnfold_server.cli.stored import add_json, add_key, opened, session_key, text
from turnfold_server.cli.terminal import one_line, print_json
from turnfold_server.service import archive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser)
    parser.add_argument("words", metavar="QUERY", nargs="+", type=text, help="words, identifiers or paths, as text")
    parser.add_argument("--limit", metavar="N", type=positive_token_count, help="show at most this many (default: 10)")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """Like grep, it exits with 1 when it finds nothing. Like `recall`, it starts no event loop."""
    asked = {"sessionKey": session_key(args), "query": " ".join(args.words), "limit": args.limit}
    params, _ = decode_params(SearchParams, msgspec.json.encode(asked))
    with opened(args) as store:
        hits = archive.search(store.records, params.session_key, params.query, params.limit)
    if args.json:
        print_json({"hits": hits})
    elif hits:
        for hit in hits:
            print(f"{hit.handle}  {one_line(' '.join(hit.snippet.split()))}")
    else:
        print("turnfold: nothing that has left the view matches", file=sys.stderr)
    return int(not hits)
