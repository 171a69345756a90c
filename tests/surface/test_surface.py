"""A program written against the release 6b3309b keeps working. `released.txt` is that release's public surface."""

import json
import shutil
from pathlib import Path

import pytest

import turnfold
from tests.conftest import ROOT
from tests.surface.facts import breaks, read, surface
from turnfold_server import cli, service

RELEASED = set(read(Path(__file__).with_name("released.txt")).splitlines())


def test_nothing_that_was_released_has_gone():
    assert breaks(RELEASED, surface(ROOT)) == []


def test_a_removed_method_command_or_export_is_noticed(monkeypatch):
    monkeypatch.delattr(turnfold.Session, "recall")
    monkeypatch.delitem(cli.COMMANDS, "gc")
    monkeypatch.setattr(service, "__all__", [name for name in service.__all__ if name != "Saved"])
    assert set(breaks(RELEASED, surface(ROOT))) >= {
        "gone: turnfold.Session: has recall",
        "gone: turnfold gc: takes --dry-run",
        "gone: turnfold_server.service.Saved: is exported",
    }


@pytest.mark.parametrize(
    ("name", "required", "expected"),
    [
        ("extra", False, []),
        ("extra", True, ["new: archive/search params: requires extra"]),
        ("limit", True, ["new: archive/search params: requires limit"]),
        ("query", False, []),
    ],
)
def test_a_param_may_be_added_or_made_optional_but_not_made_required(tmp_path, name, required, expected):
    shutil.copytree(ROOT / "clients/typescript/src", tmp_path / "clients/typescript/src")
    (tmp_path / "clients/vscode").mkdir()
    (tmp_path / "protocol").mkdir()
    for file in ("clients/typescript/package.json", "clients/vscode/package.json", "protocol/openrpc.json"):
        shutil.copy(ROOT / file, tmp_path / file)
    before = surface(tmp_path)

    document = json.loads(read(tmp_path / "protocol/openrpc.json"))
    [search] = [method for method in document["methods"] if method["name"] == "archive/search"]
    params = {param["name"]: param for param in search["params"]}
    params.setdefault(name, {"name": name, "schema": {"type": "string"}})["required"] = required
    search["params"] = list(params.values())
    (tmp_path / "protocol/openrpc.json").write_text(json.dumps(document))

    assert breaks(before, surface(tmp_path)) == expected
