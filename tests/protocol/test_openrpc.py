import json
from pathlib import Path

import msgspec
import pytest
from jsonschema import Draft7Validator

from docgen import openrpc
from docgen.examples import EXAMPLES, HOST_EXAMPLES, Exchange, run_examples
from turnfold.connection import DEFAULT_COMMAND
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
    assert (EXAMPLES | HOST_EXAMPLES).keys() == METHODS.keys()


def test_the_published_file_is_current():
    is_current = openrpc.render() == PUBLISHED  # a diff of the two would be slow and unreadable
    assert is_current, "run: make generate"


def published(name):
    [[example]] = [method["examples"] for method in DOCUMENT["methods"] if method["name"] == name]
    params = {param["name"]: param["value"] for param in example["params"]}
    return Exchange(params, example["result"]["value"] if "result" in example else None)


def without_path_sizes(value):
    """A view cites its transcript's path, so its size and its revision depend on where the store is."""
    if isinstance(value, list):
        return list(map(without_path_sizes, value))
    if not isinstance(value, dict):
        return value
    varying = ("after", "tokensAfter", "viewTokens", "turnfold", "revision", "madeAt", "lastUsed", "bytes")
    return {key: type(inner) if key in varying else without_path_sizes(inner) for key, inner in value.items()}


@pytest.fixture(scope="module")
def exchanges():
    return run_examples(DEFAULT_COMMAND)


@pytest.mark.parametrize("name", METHODS)
def test_an_example_is_what_turnfold_serve_says(name, exchanges):
    example, real = published(name), exchanges[name]
    assert real.params == example.params
    assert without_path_sizes(real.result) == without_path_sizes(example.result)


def test_the_examples_show_what_their_titles_say():
    assert published("compact/process").result["outcome"] == "planned"
    assert published("compact/replay").result["outcome"] == "replayed"
    assert published("archive/search").result["hits"][0]["handle"] == published("archive/recall").params["handle"]
    assert published("kernel/applyCompression").result["blockIds"] == ["b1"]
    assert published("kernel/callTool").result["isError"] is False


@pytest.mark.parametrize("name", METHODS)
def test_an_example_decodes_with_nothing_left_over(name):
    method, example = METHODS[name], published(name)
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
