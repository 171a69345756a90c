"""The flags that say what is pruned, for every command that makes views."""

import argparse
from typing import Any, get_args

from msgspec.structs import fields

from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.settings import Attachments, Preset
from turnfold_server.cli.arguments import positive_token_count, request_size, share, token_count


def add_pruning(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    preset = next(field.default for field in fields(ProcessParams) if field.name == "preset")
    add("--preset", choices=get_args(Preset), help=f"how early and how deeply (default: {preset})")
    add("--max-request", metavar="N", type=request_size, help="keep requests under this size, such as 80k")
    add("--trigger", metavar="RATIO", type=share, help="prune from this share of the room, such as 0.85 or 85%%")
    add("--target", metavar="RATIO", type=share, help="prune down to this share of the room")
    add("--force", action="store_true", help="prune to the target even below the trigger")
    add("--recent-tools", metavar="N", type=token_count, help="tokens of the newest tool results to prune last")
    add("--keep-images", metavar="N", type=token_count, default=2, help="newest images to leave in place (default: 2)")
    add("--max-bytes", metavar="N", type=positive_token_count, help="a second limit, on the messages' JSON")
    add(
        "--pin",
        metavar="WHAT",
        type=_pin,
        action="append",
        help="keep a message (index from 0), a call (id), an item (handle) or all calls of a tool (name); repeatable",
    )
    add(
        "--bypass-summaries",
        action=argparse.BooleanOptionalAction,
        help="never summarise or shorten what the user or the model wrote",
    )
    add("--stages", metavar="A,B", type=_names, help=f"the stages to run, in order (default: {', '.join(STAGES)})")


def pruning_params(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `ProcessParams` that those flags or the config file set. One that neither sets is left out."""
    flags = {
        "preset": args.preset,
        "max_request_tokens": args.max_request,
        "trigger_ratio": args.trigger,
        "target_ratio": args.target,
        "force": args.force,
        "recent_tool_tokens": args.recent_tools,
        "attachments": Attachments(key="files", keep_recent_images=args.keep_images, max_bytes=args.max_bytes),
        "pins": tuple(args.pin or ()),
        "bypass_summaries": args.bypass_summaries,
        "stages": args.stages,
    }
    return {**args.config.params, **{name: value for name, value in flags.items() if value is not None}}


def printable_name(text: str) -> str:
    if not text or not text.isprintable():
        raise argparse.ArgumentTypeError(f"expected a name, not {text!r}")
    return text


def _pin(text: str) -> int | str:
    return token_count(text) if text.isascii() and text.isdigit() else printable_name(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(printable_name(name.strip()) for name in text.split(","))
