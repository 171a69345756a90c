"""The classes into which each format sorts its types of block. A type that no table lists is *unknown*."""

from typing import Literal, TypeAlias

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


def table(types_by_class: dict[BlockClass, str]) -> dict[str, BlockClass]:
    """The class of each type, given each class's types with spaces between them."""
    return {kind: block_class for block_class, kinds in types_by_class.items() for kind in kinds.split()}
