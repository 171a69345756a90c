import json
import re

import pytest

from docgen.meanings import METHOD_NOTES, VALUES
from docgen.reference import render
from tests.conftest import ROOT

REFERENCE = render()
SPEC = json.loads((ROOT / "protocol/openrpc.json").read_bytes())


def test_the_page_is_up_to_date():
    page = (ROOT / "docs/reference/methods.md").read_text(encoding="utf-8")
    assert page == REFERENCE, "run: make generate"


def test_it_names_every_method_field_and_error_of_the_published_schema():
    names = {method["name"] for method in SPEC["methods"]}
    names |= {name for schema in SPEC["components"]["schemas"].values() for name in schema["properties"]}
    assert [name for name in names if f"`{name}`" not in REFERENCE] == []
    assert all(f"| {error['code']} |" in REFERENCE for error in SPEC["components"]["errors"].values())


@pytest.mark.parametrize(("type_name", "field"), [key for key in VALUES if key != ("Notice", "code")])
def test_each_value_of_a_field_has_a_meaning(type_name, field):
    assert sorted(VALUES[type_name, field]) == SPEC["components"]["schemas"][type_name]["properties"][field]["enum"]


def test_each_warning_that_a_method_can_give_has_a_meaning():
    folders = ("engine", "protocol/turnfold_protocol", "server/turnfold_server/service")
    source = "".join(path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py"))
    assert set(re.findall(r'Notice\(\s*code="([\w-]+)"', source)) == set(VALUES["Notice", "code"])


def test_each_note_is_about_a_method():
    assert set(METHOD_NOTES) <= {method["name"] for method in SPEC["methods"]}


def test_links_lead_to_headings_and_examples_are_json():
    anchors = [heading.replace("/", "").lower() for heading in re.findall(r"^### (.+)", REFERENCE, re.MULTILINE)]
    assert sorted(anchors) == sorted(
        set(re.findall(r"\(#(\w+)\)", REFERENCE)) | {"initializationoptions", "capabilities"}
    )
    assert all("params" in json.loads(block) for block in re.findall(r"```json\n(.*?)```", REFERENCE, re.DOTALL))
