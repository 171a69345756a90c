from contextlib import ExitStack

import pytest

from turnfold import Connection


@pytest.fixture
def spawn(tmp_path):
    """Starts servers that share one state folder."""
    with ExitStack() as servers:

        def start(handlers=None, **options):
            options = {"stateDir": str(tmp_path / "state"), "tokenizer": "estimate", **options}
            return servers.enter_context(Connection(options=options, handlers=handlers))

        yield start
