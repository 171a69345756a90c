"""`turnfold status`."""

import argparse

from rich.filesize import decimal

from turnfold_server.cli.arguments import add_store
from turnfold_server.cli.stored import add_json, add_key, age, listing, opened, title
from turnfold_server.cli.terminal import counted, one_line, print_json
from turnfold_server.stores.naming import look_up
from turnfold_server.stores.store import Store, Stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser, nargs="?")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    with opened(args) as store:
        if args.key is None:
            _show_all(store, args.json)
            return 0
        stored = look_up(store, args.key)
    if args.json:
        print_json(stored)
    else:
        _show_one(stored)
    return int(stored.problem is not None)


def _show_all(store: Store, as_json: bool) -> None:
    found = store.survey()
    if as_json:
        print_json({"stateDir" if store.kind == "folder" else "store": store.location, "conversations": found})
        return
    if found:
        print(listing(found))
    conversations = counted(sum(not each.is_leftover for each in found), "conversation")
    print(one_line(f"{conversations}, {decimal(sum(each.bytes for each in found))}, in {store.location}"))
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
        "Host": stored.host_name,
        "Project": stored.project,
        "First prompt": stored.first_prompt,
        "Last used": f"{stored.last_used.astimezone():%Y-%m-%d %H:%M} ({age(stored.last_used)})",
        "Size": decimal(stored.bytes),
        **({"Problem": stored.problem} if stored.problem else contents),
        "Attachments": str(stored.attachments),
        "Transcript": stored.transcript_path,
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:13}{one_line(fact)}")
