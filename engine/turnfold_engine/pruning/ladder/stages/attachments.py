"""Puts links in the place of older images and files, and keeps a view within limits on bytes and images."""

from turnfold_engine.base.calibration import SizeLimits
from turnfold_engine.base.plan import Edit
from turnfold_engine.model_text import wording
from turnfold_engine.plans.sizes import images_shown
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.protection import recent_images
from turnfold_engine.pruning.ladder.stage import StageContext

_SIZE_TARGET = 0.5  # A plan goes down to this share of a limit, so that the next screenshot does not cost another.
_WRAPPING_BYTES = 300  # for the way back, and the escaping of a note in JSON


def offload_attachments(context: StageContext) -> None:
    draft, history = context.draft, context.draft.history
    recent = recent_images(history, draft.policy)
    for at in _inline(draft, history.turn_start(context.limits.tail)) if draft.policy.attachments else ():
        if at not in recent and history.attachments[at].info.bytes and history.attachments[at].price is not None:
            _offload(context, at, least_saving=1)

    if (max_bytes := draft.policy.max_bytes) and (size := _bytes_shown(draft)) > max_bytes:
        newest = history.turns[-1]  # Its files give way only if they are too large by themselves.
        own = sum(len(held.media.data or "") for at, held in history.attachments.items() if at >= newest.start)
        for at in _inline(draft, newest.end if own > max_bytes else newest.start):
            goal = max_bytes if at in recent else max_bytes * _SIZE_TARGET
            if size > goal and history.attachments[at].info.bytes and _remove(context, at):
                size -= _bytes_saved(draft, at)
    if (max_images := draft.policy.size_limits.images) and (count := images_shown(history, draft.edits)) > max_images:
        for at in _inline(draft, history.turns[-1].start):
            if count > max_images * _SIZE_TARGET and _remove(context, at):
                count -= 1


def _remove(context: StageContext, position: int) -> bool:
    """Takes a file out, whatever its tokens. With no link to give, a handle will do once the provider has refused."""
    draft, held = context.draft, context.draft.history.attachments[position]
    if position in draft.live_positions:
        return False
    if draft.policy.attachments and held.info.bytes and _offload(context, position, least_saving=-context.limits.fit):
        return True
    if has_refused := draft.policy.size_limits != SizeLimits():
        handle = draft.history.parts[position].handle
        draft.put(position, Edit("link", wording.attachment_stub(held.info.media_type, handle)))
    return has_refused


def _inline(draft: Draft, end: int) -> list[int]:
    start = draft.history.turn_start(draft.first_turn)
    held = (at for at in draft.history.attachments if start <= at < end)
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
    # With no file to link to, the handle serves: the archive holds whatever a plan takes out of the view.
    edit = Edit("link", wording.link(info, location or context.draft.history.parts[position].handle))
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
