"""Describes Turnfold's public surface as lines of the form `subject: fact`.

To record a release, run this file with the Python of that release's checkout:

    CHECKOUT/.venv/bin/python tests/surface/facts.py CHECKOUT > tests/surface/released.txt
"""

import argparse
import inspect
import json
import re
import sys
from enum import Enum
from pathlib import Path
from typing import Unpack, get_args, get_origin, is_typeddict

import turnfold
from turnfold_server import cli, service

# The fact that a caller must supply something. Unlike any other fact, it may be dropped but not added.
REQUIRES = "requires "


def surface(root):
    parts = [protocol(root), command("turnfold", None), environment(root), typescript(root), vscode(root)]
    parts += [exports(turnfold), exports(service)]
    return {f"{subject}: {fact}" for part in parts for subject, fact in part}


def breaks(released, current):
    """What would stop a program that was written against `released` from working with `current`."""
    subjects = {line.partition(": ")[0] for line in released}
    found = [f"gone: {line}" for line in released - current if f": {REQUIRES}" not in line]
    for line in current - released:
        subject, _, fact = line.partition(": ")
        if fact.startswith(REQUIRES) and subject in subjects:
            found.append(f"new: {line}")
    return sorted(found)


def protocol(root):
    document = json.loads((root / "protocol/openrpc.json").read_bytes())
    schemas = document["components"]["schemas"]
    for name, error in document["components"]["errors"].items():
        yield f"error {name}", f"has the code {error['code']}"
    yield from fields("initializationOptions", schemas["InitializationOptions"], schemas, from_host=True)
    yield from fields("capabilities", schemas["Capabilities"], schemas, from_host=False)
    for method in document["methods"]:
        name, is_called_by_host = method["name"], method["x-served-by"] == "server"
        yield name, f"is a {'request' if 'result' in method else 'notification'} to the {method['x-served-by']}"
        params = {
            "type": "object",
            "properties": {param["name"]: param["schema"] for param in method["params"]},
            "required": [param["name"] for param in method["params"] if param["required"]],
        }
        yield from fields(f"{name} params", params, schemas, from_host=is_called_by_host)
        if "result" in method:
            yield from fields(f"{name} result", method["result"]["schema"], schemas, from_host=not is_called_by_host)


def fields(path, schema, schemas, from_host):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    for choice in schema.get("anyOf", []):
        yield from fields(path, choice, schemas, from_host)
    if "enum" in schema:
        yield from ((path, f"may be {json.dumps(value)}") for value in schema["enum"])
    elif "anyOf" not in schema and schema.get("type") != "null":
        yield path, f"may be {schema.get('type', 'any JSON')}"
    for name in schema.get("required", []):
        yield path, REQUIRES + name if from_host else f"always has {name}"
    for name, inner in schema.get("properties", {}).items():
        yield from fields(f"{path}.{name}", inner, schemas, from_host)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from fields(f"{path}[]", schema[key], schemas, from_host)


def command(name, parser):
    parser = parser or cli._parser(None)
    yield name, "is a command"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from command(f"{name} {word}", subcommand(word) if name == "turnfold" else inner)
            continue
        for argument in action.option_strings or [action.metavar]:
            yield name, f"takes {argument}"
            if action.required:
                yield name, REQUIRES + argument
            yield from ((f"{name} {argument}", f"may be {choice}") for choice in action.choices or ())


def subcommand(word):
    """A command gets its arguments only when it is the one chosen."""
    [commands] = [action for action in cli._parser(word)._actions if isinstance(action, argparse._SubParsersAction)]
    return commands.choices[word]


def environment(root):
    for folder, pattern in (("server", "*.py"), ("clients/python", "*.py"), ("clients/typescript/src", "*.ts")):
        for file in (root / folder).rglob(pattern):
            for name in re.findall(r'(?:environ\.get\("|environ\["|getenv\("|\benv\.)([A-Z_]{4,})', read(file)):
                yield "environment", f"has {name}"


def exports(package):
    for name in package.__all__:
        subject, value = f"{package.__name__}.{name}", getattr(package, name)
        yield subject, "is exported"
        if inspect.isclass(value):
            yield from members(subject, value)


def members(subject, cls):
    if issubclass(cls, Enum):
        yield from ((subject, f"has {member.name} = {member.value}") for member in cls)
        return
    if is_typeddict(cls):
        yield from ((subject, f"has {name}") for name in cls.__annotations__)
        return
    own_classes = [base for base in cls.__mro__ if base.__module__.startswith("turnfold")]
    names = {name for base in own_classes for name in [*vars(base), *inspect.get_annotations(base)]}
    for base in own_classes:
        if inspect.isfunction(init := vars(base).get("__init__")) and init.__code__.co_filename.endswith(".py"):
            names.update(re.findall(r"self\.(\w+)(?:: .*?)? = ", inspect.getsource(init)))
    for name in names:
        if not name.startswith("_") or name in ("__enter__", "__aenter__"):
            yield subject, f"has {name}"
            if inspect.isfunction(method := getattr(cls, name, None)):
                yield from parameters(f"{subject}.{name}()", method)
    if not getattr(cls, "_is_protocol", False) and (not issubclass(cls, Exception) or "__init__" in names):
        yield from parameters(f"{subject}()", cls)


def parameters(subject, function):
    yield subject, "is awaited" if inspect.iscoroutinefunction(function) else "is called"
    listed = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for number, each in enumerate(listed, 1):
        if get_origin(each.annotation) is Unpack:
            yield from ((subject, f"takes {name}") for name in get_args(each.annotation)[0].__annotations__)
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield subject, f"takes {each.name}"
            if each.kind is not each.KEYWORD_ONLY:
                yield subject, f"takes {each.name} as argument {number}"
            if each.default is each.empty:
                yield subject, REQUIRES + each.name


def typescript(root):
    package = root / "clients/typescript"
    for entry, built in json.loads(read(package / "package.json"))["exports"].items():
        yield f"npm {entry}", "is an entry point"
        built = built if isinstance(built, str) else built["default"]
        if built.endswith(".js"):
            source = package / built.replace("./dist/", "src/")
            yield from ((f"npm {entry}", f"exports {name}") for name in typescript_exports(source))
    client = re.search(r"^export class Turnfold\b.*?^}", read(package / "src/client.ts"), re.MULTILINE | re.DOTALL)
    for name in re.findall(r"^  (?:(?:static|async|get|readonly) )*(\w+)[(<:]", client[0], re.MULTILINE):
        yield "npm . Turnfold", f"has {name}"


def typescript_exports(module):
    text = read(module.with_suffix(".ts"))
    yield from re.findall(r"^export (?:async )?(?:interface|type|class|const|function) (\w+)", text, re.MULTILINE)
    yield from re.findall(r"^export (default) ", text, re.MULTILINE)
    for names in re.findall(r"^export (?:type )?{(.*?)}", text, re.MULTILINE | re.DOTALL):
        yield from (name.split()[-1] for name in names.split(",") if name.strip())
    for other in re.findall(r'^export \* from "(.+)"', text, re.MULTILINE):
        yield from typescript_exports(module.parent / other)


def vscode(root):
    contributes = json.loads(read(root / "clients/vscode/package.json"))["contributes"]
    yield from (("VS Code", f"has the command {each['command']}") for each in contributes["commands"])
    yield from (("VS Code", f"has the setting {name}") for name in contributes["configuration"]["properties"])


def read(file):
    return file.read_text(encoding="utf-8")


if __name__ == "__main__":
    print(*sorted(surface(Path(sys.argv[1]))), sep="\n")
