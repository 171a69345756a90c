import json
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft7Validator

from docgen import openrpc
from docgen.examples import EXAMPLES
from turnfold_protocol.decoding import decode_params
from turnfold_protocol.errors import ErrorCode
from turnfold_protocol.methods import METHODS

PUBLISHED = (Path(__file__).parents[2] / "protocol/openrpc.json").read_text(encoding="utf-8")
DOCUMENT = json.loads(PUBLISHED)
each_published_method = pytest.mark.parametrize("method", DOCUMENT["methods"], ids=lambda method: method["name"])


def problems(value, schema):
    validator = Draft7Validator({"allOf": [schema], "components": DOCUMENT["components"]})
    return [error.message for error in validator.iter_errors(value)]


def test_every_method_has_an_example():
    assert EXAMPLES.keys() == METHODS.keys()


def test_the_published_file_is_current():
    is_current = openrpc.render() == PUBLISHED  # a diff of the two would be slow and unreadable
    assert is_current, "run: python -m docgen.openrpc > protocol/openrpc.json"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_decodes_with_nothing_left_over(name):
    method, example = METHODS[name], EXAMPLES[name]
    assert decode_params(method.params, msgspec.json.encode(example.params))[1] == []
    if method.result is None:
        assert example.result is None
    else:
        assert decode_params(method.result, msgspec.json.encode(example.result))[1] == []


@each_published_method
def test_an_example_follows_the_schema(method):
    [example] = method["examples"]
    schema = {
        "properties": {param["name"]: param["schema"] for param in method["params"]},
        "required": [param["name"] for param in method["params"] if param["required"]],
        "additionalProperties": False,
    }
    assert problems({param["name"]: param["value"] for param in example["params"]}, schema) == []
    if "result" in method:
        assert problems(example["result"]["value"], method["result"]["schema"]) == []
        assert problems("no object", method["result"]["schema"]) != []


@each_published_method
def test_required_params_come_first(method):
    required = [param["required"] for param in method["params"]]
    assert required == sorted(required, reverse=True)


def test_every_error_code_is_published():
    assert {error["code"] for error in DOCUMENT["components"]["errors"].values()} == set(ErrorCode)
