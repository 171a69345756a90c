import pytest

from tests.local.servers import MODELS, WINDOW, llama_server


@pytest.fixture(scope="session", params=MODELS)
def llama(request, tmp_path_factory):
    """The URL of a llama.cpp server, once for each chat template."""
    with llama_server(tmp_path_factory.mktemp("llama"), request.param, WINDOW) as url:
        yield url
