from contextlib import ExitStack

import pytest

from tests.hosting import LocalHost


@pytest.fixture
def new_host(tmp_path_factory):
    """Each has a state folder of its own, unless it is given one."""
    with ExitStack() as hosts:
        yield lambda state_dir=None, **settings: hosts.enter_context(
            LocalHost(state_dir or tmp_path_factory.mktemp("state"), **settings)
        )


@pytest.fixture
def host(new_host):
    return new_host()
