from random import Random

import msgspec
import pytest

from samples import FORMAT_NAMES, story, write
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.history import read_history
from turnfold_engine.history.message import Reader
from turnfold_server.estimator.estimate import estimate


def reader_of(format_name, count=estimate):
    return Reader(FORMATS[format_name], Tokenizer("test", count, False), "claude")


def raws_of(format_name, seed, steps):
    return [msgspec.json.encode(message) for message in write(format_name, story(seed, steps, prompts_every=5))]


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_history_that_is_grown_and_cut_equals_one_read_whole(format_name):
    random, reader, raws = Random(1), reader_of(format_name), raws_of(format_name, 1, 30)
    history, length = None, 0
    for _ in range(40):
        keep = max(0, length - random.choice([0, 0, 0, 1, 4]))
        length = min(len(raws), keep + random.randrange(5))
        history = read_history(reader, history, keep, raws[keep:length])
        assert history == read_history(reader, None, 0, raws[:length])


def test_a_message_is_counted_once_though_it_is_sent_again_or_moves():
    counted = []
    reader = reader_of("anthropic", lambda text: counted.append(text) or 1)
    raws = raws_of("anthropic", 2, 20)
    history = read_history(reader, None, 0, raws)
    counted.clear()
    read_history(reader, history, 0, [*raws[:1], b'{"role":"user","content":"Stop"}', *raws[1:]])
    assert counted == ["Stop"]


@pytest.mark.parametrize(
    ("roles", "length"), [("user system", 0), ("system developer user system", 2), ("system developer", 2)]
)
def test_the_preamble_is_the_system_turns_before_any_other(roles, length):
    raws = [msgspec.json.encode({"role": role, "content": "Hello"}) for role in roles.split()]
    assert read_history(reader_of("openai-chat"), None, 0, raws).preamble == range(length)
