import pytest

from samples import FORMAT_NAMES
from tests.hosting import LocalHost
from tests.kernel.agent import Agent
from tests.sweeps import swept


@pytest.fixture
def host():
    with LocalHost() as host:
        yield host


@pytest.fixture
def exact_host(vocabularies):
    with LocalHost(options={"tokenizer": str(vocabularies / "o200k_base.tiktoken")}) as host:
        yield host


@pytest.fixture(params=swept(FORMAT_NAMES, quick=3))
def format_name(request):
    return request.param


@pytest.fixture
def agent(host):
    """Twenty steps in, far from a nudge. m2 to m16 can be compressed."""
    agent = Agent(host, limit=200_000).work(20)
    agent.turn()
    return agent
