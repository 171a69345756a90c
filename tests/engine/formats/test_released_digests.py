"""Stored plans match messages by digest and address parts by position, so a closer reading may change neither.

The digests in `released_digests.jsonl` were made by the first release. Never make them again.
"""

import json
from pathlib import Path

import pytest

from tests.engine.test_history import reader_of

RELEASED = [json.loads(line) for line in Path(__file__).with_name("released_digests.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("released", RELEASED, ids=lambda released: f"{released['format']}-{released['digest']}")
def test_a_message_has_the_digest_and_the_parts_that_it_had(released):
    message = reader_of(released["format"]).read(b"", released["message"])
    assert (message.digest.hex(), len(message.parts)) == (released["digest"], released["parts"])
