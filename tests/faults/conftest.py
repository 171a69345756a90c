import pytest

from samples import FORMAT_NAMES
from tests.faults.chat import Chat
from tests.hosting import LocalHost
from tests.sweeps import swept


@pytest.fixture
def host(tmp_path):
    with LocalHost(tmp_path) as host:
        yield host


@pytest.fixture(params=swept(FORMAT_NAMES, quick=3))
def chat(request, host):
    return Chat(host, request.param)
