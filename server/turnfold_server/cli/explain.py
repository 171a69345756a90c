"""`turnfold explain`."""

import argparse
import sys
from datetime import UTC, datetime

import msgspec

from turnfold_protocol.decoding import decode_params
from turnfold_protocol.session import ExplainedItem, ExplainedPlan, ExplainParams, ExplainResult, Place
from turnfold_server.cli.arguments import add_store, positive_token_count
from turnfold_server.cli.stored import add_json, add_key, age, call, session_key, text
from turnfold_server.cli.terminal import counted, one_line, print_json

_REASONS = {
    "trigger": "the view passed the trigger",
    "cache-expired": "the prompt cache had expired, and the view was halfway to the trigger",
    "forced": "the host asked for it",
    "overflow": "the provider refused the view as too large",
    "bytes": "the view was over a limit on bytes or images",
    "prefix-changed": "the history was rewound or edited",
    "policy-changed": "the host's settings changed, such as its pins, model or system prompt",
    "summaries-bypassed": "summaries were turned off",
    "compress": "the model called compress",
    "upkeep": "the view had to be kept valid, or a call to compress answered",
}
_PLACES: dict[Place, str] = {
    "shown": "in the view, whole",
    "stubbed": "replaced by a stub",
    "truncated": "in the view, truncated",
    "linked": "replaced by a link",
    "removed": "removed from the view",
    "folded": "folded into a summary",
    "unknown": "not recorded by the latest plan: it may be back in the view, or from another branch or a side request",
}
_SHOWN_CHARS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key(parser)
    parser.add_argument("words", metavar="WORDS", nargs="*", type=text, help="a handle, or words to find an item by")
    parser.add_argument("--limit", metavar="N", type=positive_token_count, help="the most items to show (default: 10)")
    add_store(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    """Like `search`, it exits with 1 when the words find nothing."""
    asked = {"sessionKey": session_key(args), "query": " ".join(args.words), "limit": args.limit}
    params, _ = decode_params(ExplainParams, msgspec.json.encode(asked))
    result = call(args, lambda service: service.explain(params))
    if args.json:
        print_json(result)
    elif not args.words:
        _show_conversation(result)
    elif result.items:
        _show([*(_item_lines(item, result) for item in result.items), *([x.message] for x in result.warnings)])
    else:
        print(
            "turnfold: nothing that has left the view matches, so any such text in the history is still shown",
            file=sys.stderr,
        )
    return int(bool(args.words) and not result.items)


def _show_conversation(result: ExplainResult) -> None:
    plans = list(map(_plan_lines, result.plans)) or [["No plan is stored, so the model reads the whole history."]]
    heading = [[f"The model now reads {counted(len(result.notes), 'note')}."]] if result.notes else []
    notes = [
        [f"Note {number}: {note.kind}", *(f"  {line.expandtabs()}" for line in note.text.splitlines())]
        for number, note in enumerate(result.notes, 1)
    ]
    _show([*plans, *([warning.message] for warning in result.warnings), *heading, *notes])


def _show(paragraphs: list[list[str]]) -> None:
    print("\n\n".join("\n".join(map(one_line, lines)) for lines in paragraphs))


def _plan_lines(plan: ExplainedPlan) -> list[str]:
    title = f"Plan {plan.number}, for {counted(plan.history_messages, 'message')}"
    if not plan.current:
        title += " (the latest plan does not build on it)"
    saved, added = [], []
    for stage in plan.stages:
        if stage.saved_tokens is None:
            saved.append(stage.name)
        elif stage.saved_tokens >= 0:
            saved.append(f"{stage.name} {stage.saved_tokens:,}")
        else:
            added.append(f"{stage.name} {-stage.saved_tokens:,}")
    facts = {"When": _when(plan), "Why": _why(plan), "Tokens": _sizes(plan)}
    return [title, *_fact_lines(facts | {"Saved by": "; ".join(saved), "Added by": "; ".join(added)})]


def _when(plan: ExplainedPlan) -> str:
    if plan.made_at is None:
        return "not recorded"
    moment = datetime.fromtimestamp(plan.made_at, UTC)
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S} ({age(moment)})"


def _why(plan: ExplainedPlan) -> str:
    if plan.reason is None:
        return "not recorded"
    why = _REASONS.get(plan.reason, plan.reason)
    return f"{why} of {plan.trigger:,} tokens" if plan.reason == "trigger" else why


def _sizes(plan: ExplainedPlan) -> str:
    before, after = plan.tokens_before, plan.tokens_after
    if after is None:
        return "not recorded"
    return f"{after:,} after it" if before is None else f"{before:,} to {after:,}, saving {before - after:,}"


def _item_lines(item: ExplainedItem, result: ExplainResult) -> list[str]:
    what = " ".join(filter(None, [item.tool, item.kind]))
    title = f"{item.handle}  {what}" if item.index is None else f"{item.handle}  {what}, in message {item.index}"
    facts = {"Text": _brief(item.snippet), "Now": _PLACES[item.place]}
    if item.kind == "note" and item.place == "unknown":
        facts["Now"] = "no longer in the view: a later plan replaced or undid this note"
    if item.excerpted:
        facts["Now"] += ", with excerpts in the working set"
    if item.place not in ("shown", "unknown"):
        why = next((f", made because {_why(plan)}" for plan in result.plans if plan.number == item.plan), "")
        facts["Stage"] = f"{item.stage}, in plan {item.plan}{why}" if item.stage else "not recorded"
    facts |= {"In note": item.note or "", "Shown as": _brief(item.shown_as or "")}
    return [title.rstrip(), *_fact_lines(facts)]


def _brief(value: str) -> str:
    line = " ".join(value.split())
    return line if len(line) <= _SHOWN_CHARS else f"{line[:_SHOWN_CHARS]}…"


def _fact_lines(facts: dict[str, str]) -> list[str]:
    return [f"  {name:10}{fact}" for name, fact in facts.items() if fact]
