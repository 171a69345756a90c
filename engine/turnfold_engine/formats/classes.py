"""What `data/blocks.toml` says of the types of block and their fields. A type that no table lists is *unknown*."""

from typing import Literal, TypeAlias

from msgspec import Struct

from turnfold_engine.base.data import load

BlockClass: TypeAlias = Literal[
    "text",
    "media",
    "reasoning",
    "call",
    "result",
    "hosted-call",  # a call that the provider runs
    "hosted-result",
    "hosted-item",  # a call that the provider ran, and its result, in one item
    "approval",
    "compaction",
    "definitions",  # it loads tools, so it stays while they are in use
    "setting",  # it changes the request from here on, so it always stays
    "unseen",  # it is not shown to the model
    "data",  # the model reads it, and nothing depends on its shape
]


class _Blocks(Struct):
    ciphertext_fields: frozenset[str]
    ciphertext_types: list[str]
    side_fields: list[tuple[str, ...]]
    classes: dict[str, dict[BlockClass, list[str]]]
    owners: dict[str, str]
    ai_sdk_sources: dict[str, str]
    numbered_citations: dict[str, tuple[str, str]]


BLOCKS = load("blocks.toml", _Blocks)


def table(name: str) -> dict[str, BlockClass]:
    """The class of each type in one table of `data/blocks.toml`."""
    return {kind: block_class for block_class, kinds in BLOCKS.classes.get(name, {}).items() for kind in kinds}
