import pytest

from samples import Prompt
from tests.engine.chats import Chat
from tests.hosting import LocalHost


@pytest.fixture
def host():
    with LocalHost() as started:
        yield started


@pytest.fixture(params=[False, True], ids=["summaries", "bypassed"])
def chat(host, request):
    return Chat(host, bypassSummaries=request.param).add(Prompt("Migrate the billing tables."))
