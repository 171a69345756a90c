"""The protocol as an OpenRPC document."""

import json
from typing import Any

import msgspec

from docgen.examples import EXAMPLES, HOST_EXAMPLES, published_examples
from turnfold_protocol.base import PROTOCOL_VERSION
from turnfold_protocol.errors import ErrorCode
from turnfold_protocol.lifecycle import Capabilities, InitializationOptions
from turnfold_protocol.methods import METHODS, Method

Json = dict[str, Any]

_SCHEMA_REF = "#/components/schemas/{name}"
_DESCRIPTION = (
    "JSON-RPC 2.0 in the `Content-Length` frames of the Language Server Protocol, with its lifecycle: `initialize` "
    "takes `InitializationOptions`, and gives `Capabilities` as `capabilities.experimental.turnfold`. "
    "A method with no result is a notification. `x-served-by` says which side answers. "
    "In params, an unknown field is ignored with a warning, and null for an optional field reads as absent."
)


def document() -> Json:
    results = [method.result for method in METHODS.values() if method.result]
    params = [method.params for method in METHODS.values()]
    _, schemas = msgspec.json.schema_components(
        [InitializationOptions, Capabilities, *params, *results], ref_template=_SCHEMA_REF
    )
    errors = {
        code.name: {"code": code.value, "message": code.name.replace("_", " ").capitalize()} for code in ErrorCode
    }
    return {
        "openrpc": "1.3.2",
        "info": {"title": "Turnfold", "version": str(PROTOCOL_VERSION), "description": _DESCRIPTION},
        "methods": [_describe(method, schemas[method.params.__name__]) for method in METHODS.values()],
        "components": {"schemas": dict(sorted(schemas.items())), "errors": errors},
    }


def render() -> str:
    return json.dumps(document(), indent=2) + "\n"


def _describe(method: Method, params_schema: Json) -> Json:
    required = params_schema["required"]
    params = [
        {"name": name, "required": name in required, "schema": schema}
        for name, schema in params_schema["properties"].items()
    ]
    described: Json = {
        "name": method.name,
        "summary": method.summary,
        "x-served-by": method.served_by,
        "paramStructure": "by-name",
        "params": sorted(params, key=lambda param: not param["required"]),  # the order that OpenRPC demands
    }
    if method.result:
        described["result"] = {"name": "result", "schema": _result_schema(method, method.result.__name__)}
    if method.result and method.served_by == "server":
        described["errors"] = [{"$ref": f"#/components/errors/{code.name}"} for code in ErrorCode]
    return described | {"examples": [_example(method)]}


def _result_schema(method: Method, type_name: str) -> Json:
    schema = {"$ref": _SCHEMA_REF.format(name=type_name)}
    return {"anyOf": [schema, {"type": "null"}]} if method.served_by == "host" else schema


def _example(method: Method) -> Json:
    name, example = (EXAMPLES | HOST_EXAMPLES)[method.name].name, published_examples()[method.name]
    pairing: Json = {
        "name": name,
        "params": [{"name": name, "value": value} for name, value in example.params.items()],
    }
    if example.result is not None:
        pairing["result"] = {"name": "result", "value": example.result}
    return pairing
