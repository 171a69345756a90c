"""The eight promises, over seeded conversations in every format."""

import os

import pytest

from samples import FORMAT_NAMES
from tests.promises import checks
from tests.promises.seeds import seeds
from tests.promises.session import Session, summarise
from turnfold import Connection

PROMISES = [
    checks.valid,
    checks.recoverable,
    checks.fits,
    checks.verbatim,
    checks.never_in_the_models_voice,
    checks.stable,
    checks.monotonic,
]


@pytest.fixture(scope="module")
def state_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def other_server(state_dir):
    """Another process, whose sets have another order. It shares the state folder, since views name paths in it."""
    options = {"stateDir": str(state_dir), "tokenizer": "estimate"}
    env = os.environ | {"PYTHONHASHSEED": "1"}
    with Connection(options=options, handlers={"host/summarize": summarise}, env=env) as connection:
        yield connection


@pytest.mark.parametrize("seed", seeds())
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_the_promises_hold(format_name, seed, state_dir, other_server):
    session = Session(format_name, seed, state_dir)
    for number, exchange in enumerate(session.exchanges):
        for promise in PROMISES:
            try:
                promise(exchange)
            except AssertionError as error:
                error.add_note(f"Broken: {promise.__name__}, at request {number}, after the move `{exchange.move}`")
                raise
    checks.deterministic(session, other_server)
