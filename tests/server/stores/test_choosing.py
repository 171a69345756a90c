"""Which store a server or a command opens. No test here connects to a database."""

import json
import sys

import pytest

from tests.hosting import LocalHost
from tests.server.stores.filled import Filled
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server.cli import main


def refusal(**options):
    with pytest.raises(TurnfoldError) as raised:
        LocalHost(options=options)
    assert raised.value.code == ErrorCode.INVALID_PARAMS
    return raised.value.message


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mysql://app:SECRET@127.0.0.1/db",
        "password=SECRET",
        "postgresql://app:a@SECRET@127.0.0.1/db",
        "postgresql://app:a/SECRET@127.0.0.1/db",
        "postgresql://app:SECRET/a@127.0.0.1/db",
        "postgresql://app:a?SECRET@127.0.0.1/db?x",
        "postgresql://app:%zzSECRET@127.0.0.1/db",
        "postgresql://app:%ffSECRET@127.0.0.1/db",
        "postgresql://app:SECRET@[::1/db",
        "postgresql://app:SECRET@127.0.0.1/db?unknown=1",
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(url):
    message = refusal(store=url)
    assert "postgresql://" in message and "SECRET" not in message


@pytest.mark.parametrize(
    "command",
    [
        "--store URL status",
        "status --stor=URL",
        "status URL",
        "status --state-dir URL",
        "import URL",
        "import backup.jsonl URL",
        "compact log.jsonl --limit 9k --store URL",
    ],
)
@pytest.mark.parametrize("url", ["postgresql://app:SECRET@127.0.0.1/db", "postgres://127.0.0.1/db?password=SECRET"])
def test_a_url_in_the_wrong_place_is_not_quoted(command, url, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    assert main(command.replace("URL", url).split())
    assert "SECRET" not in "".join(capsys.readouterr())


def test_a_url_is_not_taken_for_a_folder():
    message = refusal(stateDir="postgresql://app:SECRET@127.0.0.1/db")
    assert "`store`" in message and "SECRET" not in message


@pytest.mark.parametrize("namespace", ["", "a\nb", "n" * 201])
def test_a_bad_namespace_is_refused(namespace):
    assert "namespace" in refusal(namespace=namespace)


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "turnfold_server.stores.postgres.store", None)
    assert "turnfold[postgres]" in refusal(store="postgresql://127.0.0.1/db")


def test_a_named_folder_overrides_the_environments_store_but_not_its_namespace(tmp_path, capsys, monkeypatch):
    store = Filled(tmp_path, capsys)
    store.add("chat")
    monkeypatch.setenv("TURNFOLD_STORE", "not a store")
    assert store.keys() == ["chat"]
    assert main(["status"]) == 1 and "TURNFOLD_STORE" in capsys.readouterr().err
    monkeypatch.setenv("TURNFOLD_NAMESPACE", "other")
    assert store.keys() == []
    assert json.loads(store.run("status", "--namespace", "default", "--json")[1])["conversations"]
