"""Rewrites the generated files. `make generate` runs it."""

from pathlib import Path

from docgen import openrpc, reference

ROOT = Path(__file__).parents[1]

(ROOT / "protocol/openrpc.json").write_text(openrpc.render(), encoding="utf-8", newline="\n")
(ROOT / "docs/methods.md").write_text(reference.render(), encoding="utf-8", newline="\n")
