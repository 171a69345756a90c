"""`turnfold gc`."""

import argparse
import re
import sys
from datetime import timedelta

from rich.filesize import decimal

from turnfold_server.cli.arguments import add_store, usage_error
from turnfold_server.cli.stored import add_json, listing, opened, text
from turnfold_server.cli.terminal import console, counted, describe, print_json
from turnfold_server.stores.collection import Collection
from turnfold_server.stores.store import Store, look_up

_AMOUNT = re.compile(r"(\d{1,6}(?:\.\d+)?|\d{1,15}) ?([a-z]*)", re.ASCII)
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 7 * 86_400}
_BYTES = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_LONGEST_SECONDS = 10**10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("what to delete (give at least one)")
    what.add_argument("--older-than", metavar="AGE", type=_age, help="what has been unused for 30d, 2w, 12h or 90min")
    what.add_argument(
        "--max-size",
        metavar="SIZE",
        type=_size,
        help="the longest unused, until the store is within 500MB or 2GB; never one that was used in the last hour",
    )
    what.add_argument("--key", action="append", default=[], type=text, help="this sessionKey or id; may be repeated")
    parser.add_argument("--dry-run", action="store_true", help="only say what would be deleted")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.older_than is None and args.max_size is None and not args.key:
        raise usage_error("Say what to delete, with --older-than, --max-size or --key.")
    with opened(args) as store:
        collection = _chosen(store, args)
        failures = [] if args.dry_run else collection.delete_chosen()
    before, after = collection.bytes_before, collection.bytes_after
    chosen = list(collection.chosen.values())
    if args.json:
        print_json({"dryRun": args.dry_run, "deleted": chosen, "bytesBefore": before, "bytesAfter": after})
    else:
        if chosen:
            console().print(listing(chosen))
        verb, number = "Would delete" if args.dry_run else "Deleted", counted(len(chosen), "conversation")
        print(f"{verb} {number}, freeing {decimal(before - after)} and leaving {decimal(after)}.")
        if args.max_size is not None and after > args.max_size:
            print("The rest was used in the last hour, is cited by a fork that was, or cannot be read or deleted.")
    for failure in failures:
        print(f"turnfold: {describe(failure)}", file=sys.stderr)
    return int(bool(failures))


def _chosen(store: Store, args: argparse.Namespace) -> Collection:
    collection = store.collection()
    for key in args.key:
        collection.choose(look_up(store, key))
    if args.older_than is not None:
        collection.choose_older_than(args.older_than)
    if args.older_than is not None or args.max_size is not None:
        collection.choose_leftovers()
    if args.max_size is not None:
        collection.choose_to_fit(args.max_size)
    return collection


def _age(argument: str) -> timedelta:
    return timedelta(seconds=min(_amount(argument, _SECONDS, "an age such as 30d, 2w, 12h or 90min"), _LONGEST_SECONDS))


def _size(argument: str) -> int:
    return _amount(argument, _BYTES, "a size such as 500MB, 2GB or 1.5GiB")


def _amount(argument: str, units: dict[str, int], expected: str) -> int:
    match = _AMOUNT.fullmatch(argument.strip().lower())
    if not match or match[2] not in units:
        raise argparse.ArgumentTypeError(f"expected {expected}, not {argument!r}")
    return int(float(match[1]) * units[match[2]])
