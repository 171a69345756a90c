"""The prompt that asks a model to summarise earlier work."""

from turnfold_engine.base.data import load
from turnfold_engine.model_text.wording import escape_marks

_WORDS = load("summary_prompt.toml", dict[str, str])
SECTIONS = _WORDS["sections"].splitlines()
OWN_SENTENCES = (*_WORDS["instructions"].splitlines(), _WORDS["task"])
EARLIER_SUMMARY = "earlier summary"
_SPEAKERS = (": user", ": assistant")
_DIALOGUE_WORTH = 4


def prompt(entries: list[tuple[str, str]], entry_chars: int, guidance: str, max_chars: int) -> str:
    """Each entry is a heading and a masked text. A tool's input or output is truncated to `entry_chars`.

    The words of the user and the agent get several times as much, and an earlier summary stays whole.
    """
    shown = (_entry(heading, text, entry_chars) for heading, text in entries)
    closing = filter(None, [_WORDS["task"], guidance, _WORDS["form"].format(max_chars=max_chars), *SECTIONS])
    return "\n".join([_WORDS["instructions"], "<turnfold-record>", *shown, "</turnfold-record>", *closing])


def _entry(heading: str, text: str, length: int) -> str:
    if heading.endswith(_SPEAKERS):
        length *= _DIALOGUE_WORTH
    if len(text) > length and heading != EARLIER_SUMMARY:
        text = f"{text[: length * 2 // 3]} […] {text[-(length // 3) :]}"
    # The text is indented, so that none of its lines can pass for another entry's heading.
    return "\n  ".join([f"[{heading}]", *escape_marks(text).splitlines()])
