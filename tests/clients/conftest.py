import json
from typing import NamedTuple

import pytest

from turnfold import Client, Connection
from turnfold.values import encode


class Submitted(NamedTuple):
    connection: Connection
    method: str
    params: dict


@pytest.fixture
def traffic(monkeypatch):
    """Every request that is sent, as it looks on the wire."""
    submitted, submit = [], Connection.submit

    def recording(connection, method, params=None, *rest):
        submitted.append(Submitted(connection, method, json.loads(encode(params))))
        return submit(connection, method, params, *rest)

    monkeypatch.setattr(Connection, "submit", recording)
    return submitted


@pytest.fixture
def options(tmp_path):
    return {"state_dir": tmp_path, "tokenizer": "estimate"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Client(state_dir=tmp_path_factory.mktemp("state"), tokenizer="estimate") as client:
        yield client


@pytest.fixture
def session(client, request):
    return client.session(request.node.name, format="openai-chat", context_limit=20_000)
