"""The eight promises and the rules for a true view, over seeded conversations in every format."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from samples import FORMAT_NAMES
from tests.promises import checks
from tests.promises.seeds import seeds
from tests.promises.session import Session, answers_to
from tests.sweeps import swept

PROMISES = [
    checks.valid,
    checks.in_order,
    checks.recoverable,
    checks.fits,
    checks.verbatim,
    checks.never_in_the_models_voice,
    checks.gains_no_authority,
    checks.stable,
    checks.monotonic,
    checks.as_it_was,
]


@pytest.fixture(scope="module")
def other_process():
    """Its sets have another order."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("seed", swept(seeds()))
@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_the_promises_hold(format_name, seed, tmp_path, other_process):
    session = Session(format_name, seed, tmp_path)
    for number, exchange in enumerate(session.exchanges):
        for promise in PROMISES:
            try:
                promise(exchange)
            except AssertionError as error:
                error.add_note(f"Broken: {promise.__name__}, at request {number}, after the move `{exchange.move}`")
                raise
    # The session has deleted its state, and the folder is the same because views name paths in it.
    checks.deterministic(session.calls, other_process.submit(answers_to, session.calls, tmp_path).result())
