import pytest

from samples import FORMAT_NAMES
from tests.faults.chat import Chat
from tests.hosting import LocalHost


@pytest.fixture
def host(tmp_path):
    with LocalHost(tmp_path) as host:
        yield host


@pytest.fixture(params=FORMAT_NAMES)
def chat(request, host):
    return Chat(host, request.param)
