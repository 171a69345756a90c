"""The estimate's error against o200k_base, and its speed beside tiktoken's.

Usage: python -m bench.estimate [--tokenizer FILE] [LOG ...]
"""

import argparse
import time
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from tests.engine.counting.odd_texts import odd_texts
from tests.engine.counting.texts import hard_texts
from turnfold_engine.formats import FORMATS
from turnfold_server.estimator.estimate import PIECE_TOKENS, estimate
from turnfold_server.log_tools.logs import read_log
from turnfold_server.tokenizers import open_counter

WINDOW = 30_000


def parts_of(path: Path) -> list[str]:
    log = read_log(path.read_bytes(), path.name)
    return [part.text for message in log.messages for part in FORMATS[log.format].read(message).parts]


def lowest_window(estimated: list[int], real: list[int]) -> float | None:
    """The lowest error over every shortest stretch of whole parts that reaches `WINDOW` tokens."""
    guess, truth = [0, *accumulate(estimated)], [0, *accumulate(real)]
    errors = [
        (guess[end] - guess[start]) / (truth[end] - truth[start]) - 1
        for start in range(len(truth))
        if (end := bisect_left(truth, truth[start] + WINDOW)) < len(truth)
    ]
    return min(errors, default=None)


def seconds(count: Callable[[str], int], texts: list[str]) -> float:
    PIECE_TOKENS.clear()  # A new server has met no words yet.
    start = time.process_time()
    for text in texts:
        count(text)
    return time.process_time() - start


def print_accuracy(samples: dict[str, list[str]], exact: Callable[[str], int]) -> None:
    print(f"| Text | Tokens | Error | Lowest in {WINDOW:,} tokens |\n|---|--:|--:|--:|")
    for name, texts in samples.items():
        estimated, real = list(map(estimate, texts)), list(map(exact, texts))
        lowest = lowest_window(estimated, real)
        window = "" if lowest is None else f"{lowest:+.1%}"
        print(f"| {name} | {sum(real):,} | {sum(estimated) / sum(real) - 1:+.1%} | {window} |")


def print_speed(texts: list[str], exact: Callable[[str], int]) -> None:
    ours, theirs = (min(seconds(count, texts) for _ in range(3)) for count in (estimate, exact))
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print(f"\n{len(texts):,} texts, {megabytes:.1f} MB, best of 3 in CPU time:", end=" ")
    print(f"{megabytes / ours:.0f} MB/s, {theirs / ours:.1f} times as fast as tiktoken.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, metavar="LOG", help="a saved conversation")
    parser.add_argument("--tokenizer", default="o200k_base", help="the path of the vocabulary, if not installed")
    options = parser.parse_args()
    exact = open_counter(options.tokenizer).count
    logs = {path.name: parts_of(path) for path in options.logs}
    generated = {name: [text] for name, text in (hard_texts() | odd_texts()).items()}
    print_accuracy(logs | generated, exact)
    print_speed([text for texts in (logs or generated).values() for text in texts], exact)


if __name__ == "__main__":
    main()
