"""The stubs and labels that stand for pruned content, and the escaping of untrusted text inside them."""

import re

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.hashing import HANDLE
from turnfold_engine.base.parts import Kind, Part
from turnfold_protocol.host import AttachmentInfo

STUB_OPENING = "[turnfold pruned"
# Turnfold's own marks, and the tags that hosts put around their orders.
_MARKS = re.compile(
    r"<(?=\s*+/?\s*+(?:turnfold|(?:system|environment|user)[_-]|[\w-]{0,30}[_-](?:reminder|notification|notice)\b))"
    r"|\[(?=\s*+/?\s*+(?:turnfold|out-of-band))",
    re.IGNORECASE,
)
_NOT_IN_NAMES = re.compile(r"[^\w.:/+*-]")
_SPEAKERS = {Kind.PROSE: "user", Kind.REPLY: "assistant"}
_CUT = " […] "
_MASKED_BEYOND = 300  # A credential that a cut would split is still recognised.
SKILL_REMARK = "load the skill again to follow it"
SUPERSEDED_REMARK = "a later read covers it"


def escape_marks(text: str) -> str:
    """Escapes untrusted text so that it cannot open or close a mark of Turnfold's or of a host's."""
    return _MARKS.sub("‹", text) if "<" in text or "[" in text else text


def quoted(text: str, most: int) -> str:
    """Puts untrusted text on one line of at most `most` characters, inside quotes that it cannot close."""
    text = mask(text[: most + _MASKED_BEYOND])
    line = " ".join(text[: most + 1].splitlines()).strip()
    return _in_quotes(line[:most] + "…" * (len(text) > most))


def passage(text: str, most: int, *, is_exact: bool = False) -> str:
    """Puts untrusted text inside quotes with its line breaks. Past `most` characters, its middle is removed.

    Credentials are masked, except in the user's own words, which are exact.
    """
    return _in_quotes(_without_middle((text if is_exact else mask(text)).strip(), most))


def block(text: str, *, is_apart: bool = False) -> str:
    """Quotes masked output, with each of its lines on a line of its own."""
    return _in_quotes(f"\n{text}\n" if is_apart or "\n" in text else text)


def _in_quotes(text: str) -> str:
    return f"«{escape_marks(text).replace('«', '‹').replace('»', '›')}»"


def _without_middle(text: str, most: int) -> str:
    """Keeps more of the end, where proposals are. It cuts at a line break or a space if one is near."""
    if len(text) <= most + len(_CUT):
        return text
    kept, slack = most * 2 // 5, most // 16
    head, tail = text[:kept], text[len(text) - (most - kept) :]
    end = next((at for mark in "\n " if (at := head.rfind(mark, kept - slack)) > 0), kept)
    start = next((at + 1 for mark in "\n " if (at := tail.find(mark, 0, slack)) >= 0), 0)
    return f"{head[:end]}{_CUT}{tail[start:]}"


def plain_name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name[:80])


def stub(*facts: str) -> str:
    return f"{STUB_OPENING}: {said}]" if (said := "; ".join(filter(None, facts))) else f"{STUB_OPENING}]"


def is_stub(text: str) -> bool:
    """Recognises a stub in a view that a host has sent back as its history. It is trusted only to hold no output."""
    return text.startswith(STUB_OPENING)


def clipped(text: str, kept: int, handle: str) -> str:
    head, tail = text[: kept - kept // 3], text[len(text) - kept // 3 :]
    return f"{head}\n[turnfold clipped {len(text) - kept} characters here; recall {handle}]\n{tail}".strip("\n")


def link(info: AttachmentInfo, location: str) -> str:
    size = f" {info.width}x{info.height}" if info.width else ""
    return f"[{plain_name(info.media_type)}{size} → {location}]"


def citation(transcript_path: str) -> str:
    return f"\n[turnfold: the whole conversation so far can be read and searched in {transcript_path}]"


def attachment_stub(media_type: str, handle: str) -> str:
    return stub(f"{plain_name(media_type)}; recall {handle}")


def host_text_stub(handle: str) -> str:
    return stub(f"text from the host; recall {handle}")


def is_host_text_stub(text: str) -> bool:
    return is_stub(text) and HANDLE.sub("", text) == host_text_stub("")


def resolved_pointer(pointer: str, handle: str, earlier: str) -> str:
    """`earlier` is empty if there is no room for it."""
    said = f"{pointer}\n[turnfold: that earlier result had been pruned; recall {handle}"
    return f"{said}. It was:]\n{earlier}" if earlier else f"{said}]"


def part_label(index: int, part: Part) -> str:
    speaker, failed = _SPEAKERS.get(part.kind, part.kind), "failed" if part.error_flag else ""
    return " ".join(f"message {index}: {speaker} {part.name} {part.call_id} {failed}".split())
