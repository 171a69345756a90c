import json
import re

from docgen.reference import render
from tests.conftest import ROOT

REFERENCE = render()


def test_the_page_is_up_to_date():
    page = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert page == REFERENCE, "run: make generate"


def test_it_names_every_method_field_and_error_of_the_published_schema():
    spec = json.loads((ROOT / "protocol/openrpc.json").read_bytes())
    names = {method["name"] for method in spec["methods"]}
    names |= {name for schema in spec["components"]["schemas"].values() for name in schema["properties"]}
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []
    assert all(f"| {error['code']} |" in REFERENCE for error in spec["components"]["errors"].values())


def test_links_lead_to_headings_and_examples_are_json():
    anchors = [heading.replace("/", "").lower() for heading in re.findall(r"^### (.+)", REFERENCE, re.MULTILINE)]
    assert sorted(anchors) == sorted(
        set(re.findall(r"\(#(\w+)\)", REFERENCE)) | {"initializationoptions", "capabilities"}
    )
    assert all("params" in json.loads(block) for block in re.findall(r"```json\n(.*?)```", REFERENCE, re.DOTALL))
