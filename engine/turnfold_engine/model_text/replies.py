"""Shortens a reply by leaving out lines and sentences. It adds nothing, since the text stays the model's own."""

import re
from itertools import islice

_LINE = re.compile(r"^[ \t]*+```.*+(?:\n(?![ \t]*+```).*+)*+(?:\n.*+)?|^.*", re.MULTILINE)  # A fenced block is one.
_SENTENCE = re.compile(r".{25,}?(?:(?<!\be\.g)(?<!\bi\.e)[.!?]\**(?=\s)|[。！？])\s*|.+")
_OPENING_LETTERS = 120  # A first sentence alone is often no more than "Done."
_ASKING = re.compile(r"[?？][\s*]*+\Z|\bI can\b")
_CLOSING_SENTENCES, _MOST_ASKED_CHARS = 4, 400
_ITEM = re.compile(r"\s*(?:[-*•|]|\*{0,2}\w{1,2}[.)]\s)")
# When each kind of sentence is taken.
_OPENING, _QUESTION, _ITEM_OPENING, _PARAGRAPH_OPENING, _HEADING, _REST, _CODE = range(7)


def shortened_reply(text: str, chars: int) -> str:
    """It keeps the opening, then questions and the end, then the first sentence of each item of a list."""
    if len(text) <= chars:
        return text
    lines = _LINE.findall(text.strip())
    sentences: list[tuple[int, int, str]] = []
    opening = 0
    for number, line in enumerate(lines):
        is_code, is_question = line.lstrip().startswith("```"), line.rstrip().endswith(("?", "？"))
        # A line keeps its first sentences. Code is cut only by the opening, and then shows it: its fence stays open.
        pieces = line.splitlines(keepends=True) if is_code and opening < _OPENING_LETTERS else [line]
        for place, sentence in enumerate(pieces if is_code else _SENTENCE.findall(line) if line.strip() else ()):
            if opening < _OPENING_LETTERS:
                turn, opening = _OPENING, opening + sum(map(str.isalnum, sentence))
            elif is_code or line.startswith("#"):
                turn = _CODE if is_code else _HEADING
            elif is_question or (number == len(lines) - 1 and not place):
                turn = _QUESTION
            else:
                turn = _REST if place else _ITEM_OPENING if _ITEM.match(line) else _PARAGRAPH_OPENING
            sentences.append((turn, number, sentence))
    kept: dict[int, str] = {}
    full, spare = set[int](), chars * 3 // 2
    for turn, number, sentence in sorted(sentences, key=lambda each: each[:2]):
        # A sentence that is cut may change its meaning, so the opening gets some more room before that happens.
        if number not in full and len(sentence) <= chars + spare * (turn == _OPENING):
            kept[number] = kept.get(number, "") + sentence
            chars -= len(sentence) + 1
        elif kept:
            full.add(number)
        else:
            return sentence[:chars].rpartition(" ")[0].strip() or sentence.strip()[:chars]
    # A "yes" points to the closing question or offer, so that stays whatever the limit.
    closing = (each for each in reversed(sentences[-_CLOSING_SENTENCES:]) if _ASKING.search(each[2]))
    for _, number, asked in islice(closing, 1):
        if asked not in kept.get(number, "") and len(asked) <= _MOST_ASKED_CHARS and "```" not in lines[number]:
            kept[number] = f"{kept.get(number, '').rstrip()}\n{asked}".lstrip()
    return "\n".join(kept[number].rstrip() for number in sorted(kept)).strip() or text.strip()[:chars]
