"""`turnfold status`."""

import argparse
from pathlib import Path

from rich.filesize import decimal

from turnfold_server.cli.arguments import add_state_dir
from turnfold_server.cli.stored import add_json, add_key, age, listing, title
from turnfold_server.cli.terminal import console, counted, one_line, print_json
from turnfold_server.stores.inventory import Stored, look_up, survey
from turnfold_server.stores.layout import resolve_state_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser, nargs="?")
    add_state_dir(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    state_dir = resolve_state_dir(args.state_dir)
    if args.key is not None:
        stored = look_up(state_dir, args.key)
        if args.json:
            print_json(stored)
        else:
            _show_one(stored)
        return int(stored.problem is not None)
    found = survey(state_dir)
    if args.json:
        print_json({"stateDir": str(state_dir), "conversations": found})
    else:
        _show_all(state_dir, found)
    return 0


def _show_all(state_dir: Path, found: list[Stored]) -> None:
    if found:
        console().print(listing(found))
    conversations = counted(sum(not each.is_leftover for each in found), "conversation")
    print(one_line(f"{conversations}, {decimal(sum(each.bytes for each in found))}, in {state_dir}"))
    if any(each.problem for each in found):
        print("Some cannot be read: `turnfold doctor` says why.")


def _show_one(stored: Stored) -> None:
    archive = f"{counted(stored.archived_items, 'original')}, {counted(stored.archived_characters, 'character')}"
    contents = {
        "Plans": str(stored.plans),
        "Latest plan": ", ".join(stored.stages),
        "Blocks": str(stored.blocks),
        "Archive": archive,
    }
    facts = {
        "Key": title(stored),
        "Id": stored.id,
        "Last used": f"{stored.last_used.astimezone():%Y-%m-%d %H:%M} ({age(stored.last_used)})",
        "Size": decimal(stored.bytes),
        **({"Problem": stored.problem} if stored.problem else contents),
        "Attachments": str(stored.attachments),
        "Transcript": stored.transcript_path,
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:13}{one_line(fact)}")
