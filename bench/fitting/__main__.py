"""Fits the estimate's tables to o200k_base, and rewrites estimate_tables.py.

It needs the `fit` extra. It reads the source files, documents and gettext catalogues in the folders that are named, and
downloads nothing. Each fit starts from the present tables, so the result depends on those as well as on the folders.
"""

import argparse
import importlib.util
import math
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from random import Random

from bench.fitting import source, texts
from bench.fitting.solver import Sample, solve
from turnfold_engine.history.counting import estimate as model
from turnfold_engine.history.counting import estimate_tables as tables
from turnfold_engine.history.counting import unfamiliar
from turnfold_server.tokenizers import open_counter

Count = Callable[[str], int]

_FAMILIAR_TRIGRAMS = 3500
# The vocabulary has whole words of these languages, so their trigrams are familiar too.
_LANGUAGES = ("ar", "de", "es", "fr", "id", "it", "ja", "nl", "pt_BR", "ru", "tr", "uk", "vi", "zh_CN")
_ALPHABETS = range(0x0370, 0x1800)  # the ranges that start here may have common letters
_FITTED_ON_PROSE = (0x0670, 0x1EA0)  # letters that are only ever mixed with others
_LEAST_PROSE = 5000  # letters of an alphabet, from which its common ones can be told
_COMMON_SHARE = 0.94
_MARGIN = 1.06  # unfamiliar text is fitted to this many times its true count
_UNFAMILIAR_LOW_WEIGHT = 30
_BYTE = 255


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.fitting", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="such as .venv or /usr/share/locale")
    parser.add_argument("--tokenizer", default="o200k_base", help="the path of the vocabulary, if not installed")
    parser.add_argument("--pull", type=float, default=3.0, help="how hard the costs of ordinary ASCII resist change")
    options = parser.parse_args()
    exact, chance = open_counter(options.tokenizer).count, Random(0)
    documents, translations = texts.documents(options.folders, chance), texts.translations(options.folders, chance)
    if not documents:
        parser.error("the folders hold no source files or documents")
    prose = [text for samples in translations.values() for text in samples]
    known_prose = [text for language in _LANGUAGES for text in translations.get(language, [])]
    steps: dict[str, Callable[[], None]] = {
        "repeats": lambda: fit_repeats(exact),
        "familiar trigrams": lambda: choose_trigrams([*documents, *known_prose]),
        "unfamiliar text": lambda: fit_unfamiliar(list(texts.unfamiliar(documents, chance)), exact),
        "common letters": lambda: choose_common_letters(known_prose, prose),
        "characters outside ASCII": lambda: fit_characters([*documents, *prose], exact, chance),
        "ordinary text": lambda: fit_ordinary([*documents, *known_prose], exact, options.pull),
    }
    for name, step in steps.items():
        print(f"Fitting {name}", flush=True)
        step()
        Path(importlib.util.cache_from_source(tables.__file__)).unlink(missing_ok=True)
        importlib.reload(tables)  # the next step builds on this one
        importlib.reload(unfamiliar)
        importlib.reload(model)


def fit_repeats(exact: Count) -> None:
    characters = defaultdict[int, str](str)
    for character in sorted(f"\t\n {string.punctuation}{string.ascii_letters}"):
        cost = math.ceil(model.TOKEN * (exact(character * 8192) - exact(character * 4096)) / 4096)
        characters[cost] += character
    characters.pop(tables.OTHER_REPEAT, None)
    source.write_entries("REPEATS", (f"{cost}: {source.quoted(characters[cost])}" for cost in sorted(characters)))


def choose_trigrams(ordinary: Sequence[str]) -> None:
    """Those that the most samples have, so that one long table of data adds little."""
    samples_with = Counter[str]()
    for text in ordinary:
        folded = model.split_bytes(text)[0].translate(unfamiliar.FOLDING).decode("latin-1")
        samples_with.update(sorted({folded[start : start + 3] for start in range(len(folded) - 2)}))
    judged = [each for each, _ in samples_with.most_common() if any(map(set(each).issubset, unfamiliar.JUDGED))]
    lasts = defaultdict[str, str](str)
    for trigram in sorted(judged[:_FAMILIAR_TRIGRAMS]):
        lasts[trigram[:2]] += trigram[2]
    entries = (f"{source.quoted(pair)}: {source.quoted(following)}" for pair, following in lasts.items())
    source.write_entries("FAMILIAR", entries, packed=True)


def fit_unfamiliar(generated: Sequence[str], exact: Count) -> None:
    samples = []
    for text in generated:
        data, others = model.split_bytes(text)
        data, rest = model.shorten_runs(data)
        rest += sum(map(model.character_cost, others))
        rest += model.TOKEN * model.digit_breaks(data.translate(unfamiliar.SHAPES))
        counts = Counter(model.UNFAMILIAR_TABLE.indexes(model.START + data))
        samples.append(Sample(counts, rest, _MARGIN * model.TOKEN * exact(text), _UNFAMILIAR_LOW_WEIGHT))
    source.write_costs("UNFAMILIAR_PAIRS", solve(samples, tables.UNFAMILIAR_PAIRS, 1e-4, _BYTE))


def choose_common_letters(known_prose: Sequence[str], prose: Sequence[str]) -> None:
    """Where several languages share an alphabet, those that the vocabulary knows best decide."""
    uses = _letter_uses(prose) | _letter_uses(known_prose)
    entries = []
    for start, letters in sorted(uses.items()):
        common, covered = "", 0
        for letter, times in letters.most_common():
            if covered < _COMMON_SHARE * letters.total():
                common, covered = common + letter, covered + times
        # Where a letter takes a token or more even in prose, the order of the letters makes little difference.
        if tables.RANGES[start] < model.TOKEN:
            entries.append(f"0x{start:04X}: {source.quoted(''.join(sorted(common)))}")
    source.write_entries("COMMON_LETTERS", entries)


def _letter_uses(prose: Sequence[str]) -> dict[int, Counter[str]]:
    uses: dict[int, Counter[str]] = defaultdict(Counter)
    for character, times in Counter("".join(prose)).items():
        if ord(character) in _ALPHABETS:
            uses[model.range_of(character)][character] = times
    return {start: letters for start, letters in uses.items() if letters.total() >= _LEAST_PROSE}


def fit_characters(ordinary: Sequence[str], exact: Count, chance: Random) -> None:
    groups = tables.FREQUENT
    present = [*(cost for cost, _ in groups), *tables.RANGES.values()]
    group_of = {character: entry for entry, (_, characters) in enumerate(groups) for character in characters}
    range_entry = {start: entry for entry, start in enumerate(tables.RANGES, len(groups))}

    def sample(text: str, margin: float) -> Sample:
        counts = Counter[int]()
        for character, times in Counter(model.split_bytes(text)[1]).items():
            counts[group_of.get(character, range_entry[model.range_of(character)])] += times
        return _sample(text, counts, present, margin * exact(text))

    foreign = [(text, model.split_bytes(text)[1]) for text in ordinary if not text.isascii()]
    samples = [sample(text, 1) for text, others in foreign if not any(unfamiliar.alphabet_stretches(others))]
    for alphabet in _alphabets(chance):
        drawn = sample(texts.drawn(alphabet, chance), _MARGIN)
        samples.append(drawn._replace(low_weight=10 * _UNFAMILIAR_LOW_WEIGHT, weight=0.1))
    costs = iter(solve(samples, present, 1e-3, 4 * model.TOKEN))
    for name in ("FREQUENT", "RANGES"):
        source.write_costs(name, islice(costs, len(getattr(tables, name))))


def _alphabets(chance: Random) -> Iterator[list[str]]:
    """Runs of neighbouring characters, from each range whose cost is not that of its prose."""
    for start, end in pairwise([*tables.RANGES, 0x30000]):
        if start not in tables.COMMON_LETTERS and start not in _FITTED_ON_PROSE:
            assigned = [chr(code) for code in range(start, end) if unicodedata.category(chr(code)) not in ("Cn", "Cs")]
            length = max(64, len(assigned) // 4)
            for _ in range(8):
                first = chance.randrange(max(1, len(assigned) - length))
                yield assigned[first : first + length]


def fit_ordinary(ordinary: Sequence[str], exact: Count, pull: float) -> None:
    present = [cost for name in model.ORDINARY_TABLES for cost in getattr(tables, name)]
    samples = []
    for text in ordinary:
        data = model.START + model.shorten_runs(model.split_bytes(text)[0])[0]
        counts, first = Counter[int](), 0
        for name, table in model.ORDINARY_TABLES.items():
            counts.update({first + index: times for index, times in Counter(table.indexes(data)).items()})
            first += len(getattr(tables, name))
        samples.append(_sample(text, counts, present, exact(text)))
    costs = iter(solve(samples, present, pull, _BYTE))
    for name in model.ORDINARY_TABLES:
        source.write_costs(name, islice(costs, len(getattr(tables, name))))


def _sample(text: str, counts: Counter[int], present: Sequence[int], wanted_tokens: float) -> Sample:
    fitted = sum(present[entry] * times for entry, times in counts.items())
    return Sample(counts, model.TOKEN * model.estimate(text) - fitted, model.TOKEN * wanted_tokens)


if __name__ == "__main__":
    main()
