"""When an SDK gains a type, these tests fail until its format has classed it."""

import json
import subprocess

import msgspec
import pytest

from tests.engine.formats.sdk_shapes import messages_of
from tests.engine.test_history import reader_of
from tests.provider_types import AI_SDK_SCRIPT
from turnfold_engine.formats import FORMATS
from turnfold_engine.formats.ai_sdk import OUTPUT_TYPES
from turnfold_engine.formats.openai_responses import ITEM_CLASSES
from turnfold_engine.history.history import read_history

TYPED_FORMATS = ("anthropic", "openai-chat", "openai-responses")
# These qualify a Gemini part, and do not say what it is.
GEMINI_QUALIFIERS = """
    thought thoughtSignature mediaResolution mediaProcessing partMetadata videoMetadata speechMetadata documentMetadata
    spreadsheetMetadata audioMetadata imageMetadata"""


def block_types(holder):
    is_client_result = holder.get("type") in ("tool_result", "function_call_output", "custom_tool_call_output")
    blocks = holder.get("content") or holder.get("output") if is_client_result or "role" in holder else None
    for block in blocks if isinstance(blocks, list) else ():
        yield block["type"]
        yield from block_types(block)


@pytest.mark.parametrize("name", TYPED_FORMATS)
def test_every_block_type_is_classed(name):
    found = {kind for message in messages_of(name) for kind in block_types(message)}
    assert len(found) > 4
    assert found - FORMATS[name].block_classes.keys() == set()


def test_every_responses_item_type_is_classed():
    assert {item.get("type") or "message" for item in messages_of("openai-responses")} - ITEM_CLASSES.keys() == set()


@pytest.mark.parametrize("name", TYPED_FORMATS)
def test_no_shape_that_the_sdk_allows_is_refused(name):
    raws = [msgspec.json.encode(message) for message in messages_of(name)]
    assert len(read_history(reader_of(name), None, 0, raws).messages) == len(raws) > 40


def test_every_field_of_a_gemini_part_is_classed():
    from google.genai.types import Part

    fields = {field.alias for field in Part.model_fields.values()}
    assert fields - FORMATS["gemini"].block_classes.keys() == set(GEMINI_QUALIFIERS.split())


def test_every_ai_sdk_part_type_is_classed():
    script = AI_SDK_SCRIPT.with_name("list-part-types.js")
    found = set(json.loads(subprocess.run(["node", script], stdout=subprocess.PIPE, check=True).stdout))
    file_sources = {"data", "url", "reference"}
    assert {"tool-call", "error-json"} <= found
    assert found - {*FORMATS["ai-sdk"].block_classes, *OUTPUT_TYPES, *file_sources, "custom"} == set()
