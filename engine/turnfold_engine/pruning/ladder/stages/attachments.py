"""Puts links in the place of older images and files."""

from turnfold_engine.base.plan import Edit
from turnfold_engine.model_text import wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.protection import recent_images
from turnfold_engine.pruning.ladder.stage import StageContext

_BYTE_TARGET = 0.5  # of maxBytes, so that the next screenshot does not cost another plan
_WRAPPING_BYTES = 300  # the message around a note, in the wordiest format


def offload_attachments(context: StageContext) -> None:
    draft, history = context.draft, context.draft.history
    if (settings := draft.policy.attachments) is None:
        return
    recent = recent_images(history, draft.policy)
    for at in _inline(draft, history.turn_start(context.limits.tail)):
        if at not in recent and history.attachments[at].price is not None:
            _offload(context, at, least_saving=1)

    if settings.max_bytes is None or (size := _bytes_shown(draft)) <= settings.max_bytes:
        return
    # A provider refuses too many bytes whatever the tokens, so only the live request and the newest turn are spared.
    for at in _inline(draft, history.turns[-1].start):
        goal = settings.max_bytes * (1 if at in recent else _BYTE_TARGET)
        if size > goal and at not in draft.live_positions and _offload(context, at, least_saving=-context.limits.fit):
            size -= _bytes_saved(draft, at)


def _inline(draft: Draft, end: int) -> list[int]:
    start = draft.history.turn_start(draft.first_turn)
    held = (at for at, each in draft.history.attachments.items() if start <= at < end and each.info.bytes)
    return [at for at in held if at not in draft.edits and at not in draft.pinned and not _is_fixed(draft, at)]


def _is_fixed(draft: Draft, position: int) -> bool:
    turn = draft.history.turns[draft.history.turn_at(position)]
    owners = (tool.result for tool in turn.tools if position in tool.attachments and tool.result is not None)
    in_models_voice = turn.role == "step" and not draft.history.parts[position].nested
    return in_models_voice or any(draft.history.parts[at].fixed for at in (position, *owners))


def _offload(context: StageContext, position: int, least_saving: int) -> bool:
    info = context.draft.history.attachments[position].info
    if (location := context.link(info)) is None:
        return False
    edit = Edit("link", wording.link(info, location))
    if worthwhile := context.draft.saving({position: edit}) >= least_saving:
        context.draft.put(position, edit)
    return worthwhile


def _bytes_shown(draft: Draft) -> int:
    """An overestimate: an edited message counts at its full size, less the files that were removed from it."""
    history = draft.history
    size = sum(len(note.text.encode()) + _WRAPPING_BYTES for note in draft.notes)
    for message, start in zip(history.messages, history.starts, strict=False):
        if not all(map(draft.is_dropped, range(start, start + len(message.parts)))):
            gone = (start + at for at in message.attachments if start + at in draft.edits)
            size += len(message.raw) + 1 - sum(_bytes_saved(draft, at) for at in gone)
    return size


def _bytes_saved(draft: Draft, position: int) -> int:
    return len(draft.history.attachments[position].media.data or "") - len(draft.edits[position].text.encode())
