"""Rewrites the generated files, and the generated blocks of the manual. `make generate` runs it."""

from pathlib import Path

from docgen import blocks, openrpc, reference
from examples import worked_example

ROOT = Path(__file__).parents[2]


def write(name: str, text: str) -> None:
    (ROOT / name).write_text(text, encoding="utf-8", newline="\n")


write("protocol/openrpc.json", openrpc.render())
write("docs/reference/methods.md", reference.render())
example = worked_example.blocks(worked_example.run())
for page in blocks.PAGES:
    write(page, blocks.filled((ROOT / page).read_text("utf-8"), example))
