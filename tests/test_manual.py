"""Every page of the manual can be reached, every link leads somewhere, and the worked example is what Turnfold does."""

import re

import pytest

from docgen import blocks
from examples import worked_example
from tests.conftest import ROOT

DOCS = sorted(ROOT.glob("docs/**/*.md"))
BESIDE_CODE = [
    *ROOT.glob("clients/*/README.md"),
    ROOT / "tooling/binary/README.md",
    ROOT / "protocol/conformance/README.md",
]
PAGES = [ROOT / "README.md", *DOCS, *sorted(BESIDE_CODE)]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each relative link, as the file that it names and its anchor."""
    for target in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path if path else page).resolve(), anchor


def anchors(page):
    """The anchors that GitHub makes from a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in set(links(page))
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert [page.name for page in DOCS if page.resolve() not in linked] == []


def dialogue(messages):
    return [message["role"] for message in messages if message["role"] != "tool" and not message.get("tool_calls")]


def test_the_worked_example_is_what_turnfold_does():
    example = worked_example.run()
    generated = worked_example.blocks(example)
    pages = {page.relative_to(ROOT).as_posix(): page.read_text("utf-8") for page in PAGES}
    used = {(name, block["name"]) for name, text in pages.items() for block in blocks.BLOCK.finditer(text)}
    assert ({page for page, _ in used}, {block for _, block in used}) == (set(blocks.PAGES), set(generated))
    for name in blocks.PAGES:
        assert pages[name] == blocks.filled(pages[name], generated), "run: make generate"

    # The prose around the blocks says the following, and must be reworded if it stops being so.
    first = example.planned[0]
    tokens = first.view.tokens
    assert tokens.target > example.requests[0].view.tokens.target, "the target is raised"
    assert tokens.after <= tokens.target, "what is kept fits the target"
    assert {stage.name: stage.saved_tokens for stage in first.view.plan.stages}["working-set"] < 0, "excerpts are added"
    shown = {message["content"] for message in first.view.messages}
    assert {x["content"] for x in first.history if x["role"] == "user"} <= shown, "the prompts are all still there"
    assert dialogue(first.view.messages) == dialogue(first.history), "each with its reply"
    assert {x["role"] for x in first.view.messages if "<turnfold-history>" in (x["content"] or "")} == {"tool"}
