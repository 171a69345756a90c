import pytest

from tests.adapters.offline import go_offline
from tests.adapters.provider import Provider
from tests.clients.conftest import traffic  # noqa: F401
from turnfold import Client

pytest.register_assert_rewrite("tests.adapters.checks")
go_offline()


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    with Client(state_dir=tmp_path_factory.mktemp("state"), tokenizer="estimate") as client:
        yield client


@pytest.fixture
def provider(monkeypatch):
    with Provider() as provider:
        for name, value in provider.environment.items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture
def late_client(provider, tmp_path):
    from tests.adapters.checks import LateServer  # after its asserts are set to be rewritten

    with Client(transport=LateServer(provider), max_restarts=99, state_dir=tmp_path, tokenizer="estimate") as client:
        yield client
