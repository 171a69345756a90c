"""Fills in the kernel's texts, which are in `data/texts.toml`, and words the ranges that they list."""

import json
from collections.abc import Iterable, Mapping, Sequence
from string import Template

from turnfold_engine.base.data import load
from turnfold_engine.model_text import wording
from turnfold_protocol.errors import invalid_params

DEFAULTS = load("texts.toml", dict[str, str])
STOP_AT = 3  # the number of rejections in a row at which the model is told to stop calling `compress`
_NUDGES_WITH_RANGES = ("nudge.ranges", "nudge.blocks", "nudge.repeat")
_QUOTED_CHARS = 60
_HEAD_CHARS = 20


class Texts:
    def __init__(self, replacements: Mapping[str, str] | None, field: str = "texts") -> None:
        for name, text in (replacements or {}).items():
            if name not in DEFAULTS:
                raise invalid_params(field, f"Unknown text {name[:40]!r}; expected one of {', '.join(DEFAULTS)}")
            if not text.strip():
                raise invalid_params(f"{field}.{name}", "Expected some text, since providers refuse a blank one")
            if unknown := set(Template(text).get_identifiers()).difference(placeholders(name)):
                known = "".join(f"${each}, or " for each in placeholders(name))
                problem = f"Unknown placeholder ${min(unknown)[:40]}; expected {known}$$ for a dollar sign"
                raise invalid_params(f"{field}.{name}", problem)
        self._texts = DEFAULTS | dict(replacements or {})

    def __call__(self, text_name: str, /, **values: object) -> str:
        return Template(self._texts[text_name]).safe_substitute(values)

    def feedback(self, detail: str, rejects: int) -> str:
        """The text of a rejection. It escalates, since a weak model that reads the same error just repeats its call."""
        if rejects < STOP_AT:
            return detail
        return f"{detail}\n{self('stop')}" if rejects == STOP_AT else self("stop.short")


def placeholders(name: str) -> list[str]:
    """The placeholders that a host's replacement for this text may use."""
    alike = _NUDGES_WITH_RANGES if name in _NUDGES_WITH_RANGES else (name,)
    return Template(" ".join(DEFAULTS[each] for each in alike)).get_identifiers()


def listing(spans: Sequence[tuple[str, str]], lines: Iterable[str]) -> dict[str, str]:
    """The placeholders that list ranges. The example has them all, since a weak model sends only those it is shown."""
    refs = ", ".join(range_name(start, end) for start, end in spans)
    ranges = [{"startRef": start, "endRef": end, "summary": "<your summary>"} for start, end in spans]
    return {"refs": refs, "ranges": "\n".join(lines), "example": json.dumps({"ranges": ranges})}


def range_name(start_ref: str, end_ref: str) -> str:
    return f"{start_ref} to {end_ref}"


def range_line(name: str, tokens: int, steps: int, first: str = "", last: str = "") -> str:
    """Messages show no refs, so a range is listed with what the model did in its first and last steps."""
    line = f"- {name} ({tokens} tokens)"
    if not steps:
        return line
    return f"{line}: 1 step, {first}" if steps == 1 else f"{line}: {steps} steps, from {first} to {last}"


def call_label(name: str, target: str) -> str:
    """A long target loses its middle, because paths and commands tend to begin alike and differ at the end."""
    if len(target) > _QUOTED_CHARS:
        target = f"{target[:_HEAD_CHARS]}…{target[_HEAD_CHARS + 1 - _QUOTED_CHARS :]}"
    return labelled(wording.plain_name(name), target)


def labelled(name: str, text: str, most_chars: int = _QUOTED_CHARS) -> str:
    return f"{name} {wording.quoted(text, most_chars)}" if text else name
