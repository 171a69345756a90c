"""`turnfold gc`."""

import argparse
import sys

from rich.filesize import decimal

from turnfold_server.cli.arguments import add_store, argument_type, usage_error
from turnfold_server.cli.stored import add_json, listing, opened, text
from turnfold_server.cli.terminal import counted, describe, print_json
from turnfold_server.service.storage import SUBAGENT
from turnfold_server.stores import amounts
from turnfold_server.stores.collection import Collection
from turnfold_server.stores.naming import look_up
from turnfold_server.stores.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("what to delete (give at least one)")
    what.add_argument(
        "--older-than",
        metavar="AGE",
        type=argument_type(amounts.age),
        help="what has been unused for 30d, 2w, 12h or 90min",
    )
    what.add_argument(
        "--max-size",
        metavar="SIZE",
        type=argument_type(amounts.size),
        help="the longest unused, until the store is within 500MB or 2GB; never one that was used in the last hour",
    )
    what.add_argument(
        "--key", action="append", default=[], type=text, help="this conversation and its subagents; may be repeated"
    )
    what.add_argument("--prefix", action="append", default=[], type=_prefix, help="every key that starts with this")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.older_than is None and args.max_size is None and not args.key and not args.prefix:
        raise usage_error("Say what to delete, with --older-than, --max-size, --key or --prefix.")
    with opened(args) as store:
        collection = _chosen(store, args)
        failures = [] if args.dry_run else collection.delete_chosen()
    before, after = collection.bytes_before, collection.bytes_after
    chosen = list(collection.chosen.values())
    if args.json:
        print_json({"dryRun": args.dry_run, "deleted": chosen, "bytesBefore": before, "bytesAfter": after})
    else:
        if chosen:
            print(listing(chosen))
        verb, number = "Would delete" if args.dry_run else "Deleted", counted(len(chosen), "conversation")
        print(f"{verb} {number}, freeing {decimal(before - after)} and leaving {decimal(after)}.")
        if args.max_size is not None and after > args.max_size:
            print("The rest was used in the last hour, is cited by a fork that was, or cannot be read or deleted.")
    for failure in failures:
        print(f"turnfold: {describe(failure)}", file=sys.stderr)
    return int(bool(failures))


def _chosen(store: Store, args: argparse.Namespace) -> Collection:
    collection, prefixes = store.collection(), list(args.prefix)
    for name in args.key:
        prefixes.append(name + SUBAGENT)
        if store.find(name) or not store.records.keys(name + SUBAGENT, limit=1):  # Its subagents may be all there is.
            collection.choose(stored := look_up(store, name, strict=True))
            prefixes += [stored.session_key + SUBAGENT] if stored.session_key else []
    collection.choose_starting_with(tuple(prefixes))
    collection.choose_within(args.older_than, args.max_size)
    return collection


def _prefix(argument: str) -> str:
    if not argument:
        raise argparse.ArgumentTypeError("expected the start of a key, not nothing")
    return text(argument)
