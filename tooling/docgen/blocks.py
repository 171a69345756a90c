"""Fills in the generated blocks of the pages that are otherwise written by hand."""

import re
from collections.abc import Mapping

PAGES = ("README.md", "docs/how-it-works.md", "docs/guides/what-was-pruned.md")
BLOCK = re.compile(r"<!-- generated: (?P<name>[\w-]+) -->\n.*?<!-- end -->", re.DOTALL)


def filled(page: str, blocks: Mapping[str, str]) -> str:
    """The blank lines are needed, because Markdown takes whatever touches a comment to be HTML."""
    return BLOCK.sub(lambda old: f"<!-- generated: {old['name']} -->\n\n{blocks[old['name']]}\n\n<!-- end -->", page)
