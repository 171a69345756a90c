import string
from itertools import pairwise

import pytest

from tests.engine.counting.texts import hard_texts, unfamiliar_texts
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.counting.estimate import estimate
from turnfold_server.log_tools.logs import read_log
from turnfold_server.tokenizers import open_counter

TEXTS = hard_texts()
UNFAMILIAR = unfamiliar_texts()


@pytest.fixture(scope="module")
def exact(vocabularies):
    return open_counter(str(vocabularies / "o200k_base.tiktoken")).count


@pytest.mark.parametrize("name", TEXTS)
def test_hard_text_is_neither_far_under_nor_far_over(name, exact):
    assert 0.8 <= estimate(TEXTS[name]) / exact(TEXTS[name]) <= 1.4


@pytest.mark.parametrize("name", UNFAMILIAR)
def test_unfamiliar_text_errs_high(name, exact):
    assert 1 <= estimate(UNFAMILIAR[name]) / exact(UNFAMILIAR[name]) <= 2.5


@pytest.mark.parametrize("length", [100, 250, 1000])
def test_unfamiliar_text_errs_high_in_short_pieces_too(length, exact):
    pieces = [UNFAMILIAR["DNA"][start : start + length] for start in range(0, 4000, length)]
    assert sum(map(estimate, pieces)) >= sum(map(exact, pieces))


@pytest.mark.parametrize("character", string.ascii_letters + string.punctuation + "0 \t\n")
def test_a_long_run_of_one_character(character, exact):
    run = character * 5000
    assert 0.9 <= estimate(run) / exact(run) <= 1.5


def test_recorded_conversations_are_within_a_tenth(recorded, exact):
    ratios = {}
    for path in recorded.glob("*/*.json*"):
        log = read_log(path.read_bytes(), path.name)
        texts = [part.text for message in log.messages for part in FORMATS[log.format].read(message).parts]
        ratios[path.name] = sum(map(estimate, texts)) / sum(map(exact, texts))
    assert ratios
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.1)


def test_only_the_empty_text_is_free():
    assert estimate("") == 0
    assert min(estimate(chr(code)) for code in (*range(0x3100), 0xD800, 0xDFFF, 0x10FFFF)) == 1


def test_a_text_never_costs_less_than_its_prefix():
    text = "".join(sample[:30] for sample in TEXTS.values()) + "x" * 70 + " " * 70 + "1234567"
    text += "".join(UNFAMILIAR[name][:300] for name in ("codons", "abab…", "random Thai")) + TEXTS["English"][:300]
    counts = [estimate(text[:end]) for end in range(len(text) + 1)]
    assert all(shorter <= longer for shorter, longer in pairwise(counts))


def test_a_blob_costs_about_the_same_inside_prose():
    prose, blob = TEXTS["English"], TEXTS["base64"]
    assert estimate(prose + blob + prose) == pytest.approx(2 * estimate(prose) + estimate(blob), rel=0.02)
