"""`turnfold search`."""

import argparse
import sys
from collections.abc import Iterator

import msgspec

from turnfold_engine import serving
from turnfold_engine.base.credentials import mask
from turnfold_protocol.archive import SearchParams
from turnfold_protocol.decoding import decode_params
from turnfold_protocol.errors import TurnfoldError
from turnfold_server.cli.arguments import add_store, positive_token_count
from turnfold_server.cli.stored import add_json, add_key, opened, session_key, text
from turnfold_server.cli.terminal import one_line, print_json
from turnfold_server.service import archive
from turnfold_server.service.archive_texts import source_of
from turnfold_server.service.ranking import has_all, hit_in, search_terms
from turnfold_server.stores.store import Contents


class _Place(msgspec.Struct, rename="camel"):
    session_key: str
    place: str  # a handle, a file's name, "summary" or "record"
    snippet: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser, "?")
    parser.add_argument("words", metavar="QUERY", nargs="+", type=text, help="words, identifiers or paths, as text")
    parser.add_argument("--all", action="store_true", help="take no KEY, and look through all that is stored")
    parser.add_argument(
        "--limit", metavar="N", type=positive_token_count, help="show at most this many of a conversation (default: 10)"
    )
    add_store(parser)
    add_json(parser)
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    """Like grep, it exits with 1 when it finds nothing. Like `recall`, it starts no event loop."""
    if args.key is None and not args.all:
        args.refuse("give a KEY and a QUERY, or --all and a QUERY")
    key, words = ("all", [args.key or "", *args.words]) if args.all else (session_key(args), args.words)
    asked = {"sessionKey": key, "query": " ".join(words), "limit": args.limit}
    params, _ = decode_params(SearchParams, msgspec.json.encode(asked))
    return _search_all(args, params) if args.all else _search_one(args, params)


def _search_one(args: argparse.Namespace, params: SearchParams) -> int:
    with opened(args) as store:
        found = archive.answer(store.records, params)
        texts = store.records.originals(params.session_key, [hit.handle for hit in found.hits])
    if args.json:
        print_json({"hits": found.hits, "more": found.more})
        return int(not found.hits)
    terms = search_terms(params.query)
    for hit in found.hits:
        shown = archive.masked(hit, texts[hit.handle].text if hit.handle in texts else hit.snippet, terms)
        _print(hit.handle, source_of(shown), shown.snippet)
    if found.more or not found.hits:
        _say("there are more hits than --limit" if found.more else "nothing that has left the view matches")
    return int(not found.hits)


def _search_all(args: argparse.Namespace, params: SearchParams) -> int:
    """It reads each conversation whole, so it builds no index, misses no copy, and does not count as use."""
    terms, found, unread, more = search_terms(params.query), list[_Place](), list[str](), False
    with opened(args) as store:
        for stored in store.survey() if terms else ():
            try:
                contents = store.read(stored)
            except TurnfoldError as error:
                unread.append(stored.id)
                _say(f"{stored.id} was not searched. {error}")
                continue
            if contents is None:
                continue
            matches = [(place, text) for place, text in _texts(contents) if has_all(text, terms)]
            more |= len(matches) > params.limit
            found += [_Place(contents.session_key, at, _snippet(text, terms)) for at, text in matches[: params.limit]]
    if args.json:
        print_json({"hits": found, "more": more, "unread": unread})
        return int(not found)
    for each in found:
        _print(each.session_key, each.place, each.snippet)
    if more or not found:
        _say("some conversations have more hits than --limit" if more else "nothing that is stored matches")
    return int(not found)


def _texts(contents: Contents) -> Iterator[tuple[str, str]]:
    yield from ((each.handle, each.text) for each in contents.originals if each.kind in ("text", "lookup"))
    for files in contents.files.values():
        yield from ((name, content.decode(errors="replace")) for name, content in files.items())
    yield from (("summary", summary) for summary in contents.summaries.values())
    lists = [each.text for each in contents.originals if each.kind == "sources"]
    yield "record", "".join([msgspec.json.encode([contents.record, contents.activity]).decode(), *lists])


def _snippet(text: str, terms: list[str]) -> str:
    hit = hit_in(serving.Original("", "text", text), terms)
    return archive.masked(hit, text, terms).snippet


def _print(*columns: str) -> None:
    print("  ".join(one_line(" ".join(each.split())) for each in columns if each))


def _say(message: str) -> None:
    print(f"turnfold: {one_line(mask(message))}", file=sys.stderr)
