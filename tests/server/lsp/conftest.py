import pytest

from tests.raw_server import RawServer
from tests.server.lsp.fake_service import COMMAND, OFFERS, act


@pytest.fixture(scope="package")
def shared_server():
    with RawServer(COMMAND) as server:
        yield server.initialize(host=OFFERS, hostTimeoutMs=1500)


@pytest.fixture
def server(shared_server):
    """An initialized server. After each test it must still answer, owe no answer, and have logged no "secret"."""
    shared_server.asides.clear()
    yield shared_server
    assert shared_server.request("archive/recall", act("echo", "alive"))["result"]["text"] == "alive"
    assert "secret" not in shared_server.stderr() + str(shared_server.asides)


@pytest.fixture
def new_server():
    with RawServer(COMMAND) as server:
        yield server
