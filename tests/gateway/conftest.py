import pytest

from tests.gateway.provider import Provider
from tests.gateway.support import Gateway

collect_ignore = ["codex"]  # `make test-hosts` installs Codex, and names this folder.


@pytest.fixture(scope="session")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(shared_provider):
    shared_provider.reset()
    return shared_provider


@pytest.fixture(scope="session")
def shared_gateway(shared_provider, tmp_path_factory):
    with Gateway(shared_provider.url, tmp_path_factory.mktemp("gateway") / "state") as started:
        yield started


@pytest.fixture
def gateway(shared_gateway, provider):
    """One for all the tests that need no flags of their own. Each has its own `topic`, and a reset provider."""
    return shared_gateway


@pytest.fixture
def topic(request):
    return request.node.name
