import os
from contextlib import ExitStack
from functools import partial

import pytest

from bench.postgres_server import postgres_server
from tests.hosting import LocalHost


@pytest.fixture(scope="session")
def postgres():
    for name in [name for name in os.environ if name.startswith("PG")]:  # libpq would take them as defaults
        del os.environ[name]
    with postgres_server() as server:
        yield server


@pytest.fixture
def database(postgres):
    name = postgres.new_database()
    yield name
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def url(postgres, database):
    """That of an empty database, for a role that is no superuser."""
    return postgres.url(database)


@pytest.fixture
def sql(postgres, database):
    return partial(postgres.execute, database=database)


@pytest.fixture
def new_host(url):
    """Each has a disk of its own."""
    with ExitStack() as stack:
        yield lambda handlers=None, **options: stack.enter_context(
            LocalHost(options={"store": url} | options, handlers=handlers)
        )
