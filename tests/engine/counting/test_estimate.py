import string
from random import Random

import pytest

from bench.fitting.words import words_in
from tests.engine.counting.odd_texts import between, odd_texts
from tests.engine.counting.texts import PROSE, hard_texts
from turnfold_engine.formats import FORMATS
from turnfold_engine.metering.budget import ESTIMATE_MARGIN
from turnfold_server.estimator.estimate import PIECE_TOKENS, TABLES, estimate
from turnfold_server.estimator.scripts import RUN
from turnfold_server.log_tools.logs import read_log
from turnfold_server.tokenizers import open_counter

TEXTS = hard_texts()
ODD = odd_texts()


@pytest.fixture(scope="module")
def exact(vocabularies):
    return open_counter(str(vocabularies / "o200k_base.tiktoken")).count


@pytest.mark.parametrize("name", TEXTS)
def test_hard_text_is_neither_far_under_nor_far_over(name, exact):
    assert 0.95 <= estimate(TEXTS[name]) / exact(TEXTS[name]) <= 1.4


@pytest.mark.parametrize("name", PROSE)
def test_prose_is_within_a_tenth_in_every_script(name, exact):
    assert estimate(TEXTS[name]) == pytest.approx(exact(TEXTS[name]), rel=0.1)


@pytest.mark.parametrize("name", ["Chinese", "traditional Chinese", "Japanese", "Korean", "Russian"])
@pytest.mark.parametrize("around", ["{}", "Run `make test` in src/cart.py: {} (see getTotal)"])
def test_a_short_message_in_another_script_is_within_a_tenth(name, around, exact):
    text = around.format(PROSE[name])
    assert estimate(text) == pytest.approx(exact(text), rel=0.1)


def test_the_table_of_words_is_that_of_the_vocabulary(vocabularies):
    assert words_in((vocabularies / "o200k_base.tiktoken").read_bytes()) == TABLES.words


def test_no_odd_text_is_under_by_more_than_the_margin_and_nearly_all_err_high(exact):
    ratios = {name: estimate(text) / exact(text) for name, text in ODD.items()}
    assert {name: ratio for name, ratio in ratios.items() if ratio * (1 + ESTIMATE_MARGIN) < 1} == {}
    # Scripts other than Latin are counted and not guessed, so the error of the sample shows on either side.
    low = {name for name, ratio in ratios.items() if ratio < (0.96 if RUN.search(ODD[name]) else 1)}
    assert low == {"Cyrillic syllables", "test dots"}
    # A sample cuts a long run into short ones, and a repeated pattern is priced as if its repeats never merged.
    high = {name for name, ratio in ratios.items() if ratio > 2.5}
    assert high == {"empty Windows lines", "abab…", "haha…", "a run of ✓", "a run of я"}
    assert [name for name in high if ratios[name] > 3] == ["empty Windows lines"]


@pytest.mark.parametrize("length", [20, 100, 250, 1000])
@pytest.mark.parametrize("name", ["DNA", "syllables", "English in capitals", "shuffled Russian", "shuffled Thai"])
def test_odd_text_is_not_under_in_short_pieces_either(name, length, exact):
    pieces = [ODD[name][start : start + length] for start in range(0, 12_000, length)]
    assert sum(map(estimate, pieces)) >= sum(map(exact, pieces))


def test_a_long_run_of_one_character(exact):
    characters = string.ascii_letters + string.punctuation + "0 \t\n、。" + between("─", "▟")
    ratios = {character: estimate(character * 3000) / exact(character * 3000) for character in characters}
    # Up to 128 of these are one token, so the few tokens of a sample's cut ends weigh heavily in a run of 3,000.
    cheapest = {character: ratios.pop(character) for character in "#/_ "}
    assert {character: ratio for character, ratio in ratios.items() if not 0.97 <= ratio <= 1.5} == {}
    assert {character: ratio for character, ratio in cheapest.items() if not 1 <= ratio <= 2.5} == {}


@pytest.mark.parametrize("unit", ["la", "CA", "CAG", "the", "на", "*./"])
def test_a_repeated_pattern_errs_high(unit, exact):
    assert estimate(unit * 2000) >= exact(unit * 2000)


@pytest.mark.parametrize("filler", [" ", " the value is"])
def test_a_table_is_sampled_across_its_columns_whatever_its_width(filler, exact):
    chance = Random(1)
    for width in (64, 80, 127, 196, 317, 509, 1201):
        rows = ("".join(chance.choices("acgt", k=width // 2)) + filler * width for _ in range(40_000 // width))
        table = "\n".join(row[: width - 1] for row in rows)
        assert 0.95 <= estimate(table) / exact(table) <= 1.5, width


@pytest.mark.parametrize("text", ["The build failed again.", "    return self.items[0]\n", "getElementById(1234567)"])
def test_a_short_text_of_common_words_is_exact(text, exact):
    assert estimate(text) == exact(text)


def test_recorded_conversations_are_within_a_twentieth(recorded, exact):
    ratios = {}
    for path in (each for each in recorded.glob("*/*.json*") if each.parent.name != "other-work"):
        log = read_log(path.read_bytes(), path.name)
        texts = [part.text for message in log.messages for part in FORMATS[log.format].read(message).parts]
        ratios[path.name] = sum(map(estimate, texts)) / sum(map(exact, texts))
    assert ratios
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.05)


def test_only_the_empty_text_is_free():
    assert estimate("") == 0
    assert min(estimate(chr(code)) for code in (*range(0x3100), 0xD800, 0xDFFF, 0x10FFFF)) == 1


def test_a_text_costs_little_less_than_its_prefix():
    """It can cost less: a longer text has more windows in its sample, and they stand for all of their section."""
    text, most = ("".join(PROSE.values()) + TEXTS["minified JSON"][:2000]) * 4, 0
    for end in range(0, len(text), 37):
        tokens = estimate(text[:end])
        assert tokens >= 0.9 * most - 2, end
        most = max(most, tokens)


def test_a_blob_costs_about_the_same_inside_prose():
    """Not exactly the same, since the sample's windows fall elsewhere."""
    prose, blob = TEXTS["English"], TEXTS["base64"]
    assert estimate(prose + blob + prose) == pytest.approx(2 * estimate(prose) + estimate(blob), rel=0.03)


def test_the_cache_is_bounded_and_changes_no_count():
    before = estimate(ODD["syllables"])
    for number in range(40_000):
        estimate(chr(0x20000 + number))
    assert len(PIECE_TOKENS) < 40_000
    assert estimate(ODD["syllables"]) == before
