"""The work of the stages that select: it folds the old steps, and chooses once what their notes keep.

1. `_depth` and `_spans` say how much leaves the steps, and which runs share a note. The listed stages bound both.
2. The folds are applied, with every reply at its shortest.
3. `Ranking` lists all that could be kept, and `select` takes what fits.
4. `_write` makes the notes. They are written anew from the history's facts, never from earlier notes.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, starmap
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.hashing import as_handle, digest_of
from turnfold_engine.base.originals import Original, RangeMember
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Ledger, Line, Note, NoteKind
from turnfold_engine.model_text import fact_text, note_text, wording
from turnfold_engine.model_text.note_text import ACTS, Entry, Rank
from turnfold_engine.plans.archive import original, range_handle
from turnfold_engine.pruning.edits import folds
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import Depth, Fold
from turnfold_engine.pruning.ladder.ranking import LIVE_PROMPTS, Ranking, is_act
from turnfold_engine.pruning.ladder.selection import Option, select, tokens_of, written
from turnfold_engine.pruning.ladder.stage import Limits
from turnfold_engine.pruning.ladder.tuning import TUNING

OLD_TOOLS, REMAINING_TOOLS, WORKING_SET, RUNS, PREFIX = (
    "old-tools", "remaining-tools", "working-set", "assistant-runs", "prefix-summary",
)  # fmt: skip
_CALL_TOKENS = 40  # About what a call takes once its result is a stub.
_FRAME_TOKENS = 50  # The same for a note with no entries.


class Folded(NamedTuple):
    """A fold that has been applied, and whose note is still to be written."""

    fold: Fold
    kind: NoteKind
    lines: tuple[Line, ...]
    replies: dict[int, str]  # As the last view showed them, by position.
    stage: str  # It is charged for the note.


def plan(draft: Draft, limits: Limits, stages: Sequence[str]) -> None:
    """`stages` are the names of the listed stages that select, in their order."""
    removing = [name for name in stages if name != WORKING_SET]
    end = limits.recent if removing == [OLD_TOOLS] else limits.tail
    end = max([end, *(draft.history.turn_at(note.end) for note in draft.notes if note.handle)])
    depth = _depth(draft, end, limits, removing) if removing else "results"
    spans = _spans(draft, end, limits, depth, removing) if removing else []
    draft.stage = WORKING_SET
    draft.replace_notes([note for note in draft.notes if note.kind == "working-set"], [])
    if not (found := folds.find_folds(draft, spans, depth)):
        return
    made = [_apply(draft, fold, depth, limits.recent, removing) for fold in found]

    bare = draft.size + _FRAME_TOKENS * (len(made) + 1)
    budget = max(limits.target - bare, min(limits.chosen * 2 // 3, (limits.trigger - bare) // 3), 0)
    essential = max(int(TUNING.essential * (limits.trigger - bare)), (limits.fit - bare) // 4, 0)
    covered = [range(each.fold.start, each.fold.end) for each in made]
    ranking = Ranking(draft, covered, max(budget, essential // 2), limits.recent_tokens)
    lines = [line for each in made for line in each.lines]
    options = ranking.options(lines, has_remarks=depth == "steps" or RUNS in stages, has_excerpts=WORKING_SET in stages)
    options += (option for each in made for reply in each.replies.items() for option in ranking.reply_options(*reply))
    chosen = select(options, budget, essential)

    # Sizes were estimates, so the least worthy go if the notes come out too large.
    overrun = max(0, tokens_of([option for option in chosen if option.tier]) - int(budget * TUNING.shared))
    most = min(bare + budget + min(overrun, essential) + budget // 20, max(limits.fit, bare))
    while True:
        trial = draft.copy()
        _write(trial, made, ranking, written(chosen))
        if (excess := trial.size - most) <= 0 or not chosen:
            break
        chosen = _without_last(chosen, excess + budget // 50)
    draft.adopt(trial)
    draft.overrun = max(0, draft.size - max(limits.target, bare))


def write_block(draft: Draft, fold: Fold, label: str, summary: str, budget: int) -> Note | None:
    """Applies a fold that the model has summarised. Its note also keeps what cannot be had again, within `budget`."""
    folded = _apply(draft, fold, "steps", 0, [RUNS])._replace(kind="block")
    ranking = Ranking(draft, [range(fold.start, fold.end)], budget, budget)
    links = [line for line in folded.lines if line.section == "link"]
    options = ranking.options(links, has_remarks=False, has_excerpts=False)
    entries = written(select((option for option in options if option.tier), 0, budget))
    said = [note_text.acts_left_out(count)] if (count := len(_acts_left_out(draft, ranking, entries))) else []
    entries.insert(0, Entry(fold.start, Rank.SUMMARY, f"{label}: {wording.block(mask(summary))}"))
    return _note(draft, folded._replace(lines=(Line(fold.start, fold.end, "summary", summary), *links)), entries, said)


def _without_last(chosen: list[Option], tokens: int) -> list[Option]:
    end = len(chosen)
    while end and tokens > 0:
        end -= 1
        tokens -= chosen[end].tokens + max(0, chosen[end].topic.tokens) // 2 + 1
    return chosen[:end]


def _depth(draft: Draft, end: int, limits: Limits, stages: Sequence[str]) -> Depth:
    """The least that leaves the steps cheap. A summary stage that is listed first goes first."""
    if stages[0] in (RUNS, PREFIX):
        return "steps"
    calls = remarks = remark_calls = 0
    for _, turn in draft.steps(end):
        words = draft.tokens_at(draft.shown(turn, Kind.REPLY)) if turn.tools else 0
        calls, remarks, remark_calls = calls + len(turn.tools), remarks + words, remark_calls + bool(words)
        if remarks + remark_calls * _CALL_TOKENS > TUNING.in_place * limits.chosen:
            return "steps" if RUNS in stages or PREFIX in stages else "calls"
    is_cheap = remarks + calls * _CALL_TOKENS <= TUNING.in_place * limits.chosen and not draft.policy.required
    return "results" if is_cheap else "calls"


def _spans(draft: Draft, end: int, limits: Limits, depth: Depth, stages: Sequence[str]) -> list[tuple[int, int]]:
    """A span of turns for each note. The newest runs that made calls have one each, and the older ones share one."""
    history = draft.history
    blocks = [note for note in draft.notes if note.kind == "block"]
    # The model's own blocks stay, unless they leave too little for all else. Then the oldest are taken in.
    while PREFIX in stages and draft.notes_tokens(blocks) > limits.chosen // 2:
        del blocks[0]
    edges = [draft.first_turn, *(history.turn_at(at) for block in blocks for at in (block.start, block.end)), end]
    with_calls = [number for number, turn in draft.steps(end) if turn.tools and not folds.is_reply(draft, turn)]
    prompts = [number for number in draft.prompts if not draft.is_gone(history.turns[number])]
    # A span begins at the prompt before a run with calls, unless that lies inside an earlier note.
    starts = sorted({prompts[at - 1] for number in with_calls if (at := bisect_right(prompts, number))})[1:]
    starts = [number for number in starts if not draft.notes_within(*[history.turn_start(number)] * 2)]
    if PREFIX in stages or depth != "steps":
        cheap = int(TUNING.in_place * limits.chosen) // (_CALL_TOKENS + _FRAME_TOKENS)
        own = min(cheap, LIVE_PROMPTS) if stages[0] != PREFIX else 0
        starts = starts[len(starts) - own :] if own < len(starts) else starts
    spans: list[tuple[int, int]] = []
    for first, last in zip(edges[::2], edges[1::2], strict=True):
        first = max(first, draft.first_turn)
        spans += pairwise([first, *(number for number in starts if first < number < last), last])
    return [(first, last) for first, last in spans if first < last]


def _apply(draft: Draft, fold: Fold, depth: Depth, first_recent: int, stages: Sequence[str]) -> Folded:
    history = draft.history
    summaries = [name for name in stages if name in (RUNS, PREFIX)]
    is_shared = any(fold.start < history.turn_start(number) < fold.end for number in draft.prompts)
    summary = PREFIX if PREFIX in summaries and (is_shared or RUNS not in summaries) else RUNS
    tools = [summary] if stages[0] in summaries else [name for name in stages if name not in summaries]
    recent = history.turn_start(first_recent)

    def credited(at: int) -> str:
        if history.parts[at].kind is Kind.REPLY and summaries:
            return summary
        if at < recent and OLD_TOOLS in tools:
            return OLD_TOOLS
        return REMAINING_TOOLS if REMAINING_TOOLS in tools else tools[0]

    lines, replies = tuple(folds.lines_of(draft, fold)), {at: draft.text_at(at) for at in fold.replies if summaries}
    before = draft.savings.copy()
    for draft.stage, own in groupby(sorted(fold.drops, key=credited), credited):
        draft.drop(own)
    for at, edit in fold.edits.items():
        draft.stage = credited(at)
        draft.put(at, edit)
    draft.stage = summary
    for at, text in replies.items():
        folds.shorten_reply(draft, at, text, folds.LEAST_REPLY_CHARS)
    draft.stage = stage = max(
        [*tools, *summaries],
        key=lambda name: draft.savings[name] - before[name] if name != summary or not fold.drops else 0,
    )
    draft.replace_notes(fold.notes, [])
    has_lost_words = depth == "steps" or any(note.is_fold for note in fold.notes)
    kind: NoteKind = "tools" if not has_lost_words else "prefix" if summary == PREFIX else "run"
    return Folded(fold, kind, lines, replies, stage)


def _write(draft: Draft, made: list[Folded], ranking: Ranking, entries: list[Entry]) -> None:
    history, starts = draft.history, [each.fold.start for each in made]
    owned: list[list[Entry]] = [[] for _ in made]
    files = []
    for entry in entries:
        if entry.rank is Rank.FILE:
            files += [entry] * bool(entry.text)
        elif entry.rank is Rank.REPLY:
            draft.stage = draft.edited_by.get(entry.position, RUNS)
            folds.show_reply(draft, entry.position, entry.text)
        else:
            owned[bisect_right(starts, entry.position) - 1].append(entry)

    left_out = _acts_left_out(draft, ranking, entries)
    by_note = Counter(bisect_right(starts, at) - 1 for at in left_out)
    last = None
    for number, (each, own) in enumerate(zip(made, owned, strict=True)):
        fold, draft.stage = each.fold, each.stage
        said = [note_text.acts_left_out(by_note[number])] * bool(by_note[number])
        owed = Counter(key for key in ranking.owed if fold.start <= key[0] < fold.end and draft.is_dropped(key[0]))
        missing = Counter(rank for _, rank in (owed - Counter(entry[:2] for entry in own)).elements())
        said += starmap(note_text.others_left_out, missing.items())
        if left_out and each is made[-1] and (draft.policy.recovery.tool or draft.policy.recovery.command):
            said.append(note_text.ledger(len(left_out), _archive_ledger(draft, fold.end)))
        if note := _note(draft, each, own, said):
            draft.replace_notes([], [last := note])
    if files and last:
        draft.stage = WORKING_SET
        files.sort(key=lambda entry: entry.position)
        end, shown = made[-1].fold.end, {entry.position for entry in files}
        note = Note("working-set", end, end, "", note_text.working_set(entry.text for entry in files))
        sources = {at for fact in ranking.facts if fact.position in shown for at in fact.tool.positions}
        note = replace(note, sources=tuple(sorted(sources)), made_at=len(history.messages))
        carrier = next((each.fold.carrier for each in reversed(made) if each.fold.carrier is not None), None)
        draft.replace_notes([], [folds.placed(draft, note, carrier)])


def _note(draft: Draft, folded: Folded, entries: list[Entry], said: list[str]) -> Note | None:
    """`said` has lines about the note itself. It gives None if nothing in the fold's range has left the view."""
    history, (fold, kind, lines, _, _) = draft.history, folded
    if not (fold.drops or fold.notes) and draft.edits.keys().isdisjoint(range(fold.start, fold.end)):
        return None
    numbers = draft.turns_shown(history.turn_at(fold.start), history.turn_at(fold.end))
    turns = (history.turns[number] for number in numbers)
    edits = (draft.edits.get(at) for turn in turns for at in draft.shown(turn, Kind.REPLY))
    if shortened := sum(edit is not None and edit.action == "shorten" for edit in edits):
        said, kind = [*said, note_text.replies_shortened(shortened)], "run" if kind == "tools" else kind
    prompts = (history.turns[number] for number in draft.prompts)
    if gone := sum(fold.start <= turn.start < fold.end and draft.is_gone(turn) for turn in prompts):
        said, kind = [*said, note_text.exchanges_removed(gone)], "prefix" if kind != "block" else kind
    handle = range_handle(history, fold.start, fold.end)
    frame = [Entry(fold.end, Rank.FRAME, each) for each in said]
    is_carried = fold.carrier is not None and bool(fold.drops or fold.notes)
    text, ranks = note_text.write(kind, handle, entries + frame, is_carried=is_carried)
    kept = {entry.position for entry in entries if entry.rank in (Rank.LINK, Rank.SUMMARY)}
    own = tuple(line for line in lines if line.position in kept)
    note = Note(kind, fold.start, fold.end, handle, text, ranks=ranks, lines=own, made_at=len(history.messages))
    return folds.placed(draft, note, fold.carrier)


def _acts_left_out(draft: Draft, ranking: Ranking, entries: list[Entry]) -> list[int]:
    """A position for each act that neither a note lists nor the view shows."""
    listed = Counter(entry.position for entry in entries if entry.rank in ACTS)
    acts = Counter(fact.position for fact in ranking.facts if is_act(fact) and draft.is_dropped(fact.position))
    for at, notes in draft.own_notes.items():
        for note in notes if at in draft.edits else ():
            acts[at] += sum(rank in ACTS for rank in note.ranks) + note_text.acts_left_out_in(note.text)
    return list((acts - listed).elements())


def _archive_ledger(draft: Draft, end: int) -> str:
    """Lists every act before a position, and gives the list's handle. What an earlier list has is not stored again."""
    earlier = draft.ledger
    members = [RangeMember("", earlier.handle)] * bool(earlier.handle)
    own = [(at, note) for at, notes in draft.own_notes.items() if earlier.end <= at < end for note in notes]
    lists = [handle for _, note in own if (handle := note_text.ledger_in(note.text))]
    members += (RangeMember("", handle) for handle in lists)
    carried = (entry for at, note in own if not lists for entry in note_text.read(note.text, note.ranks, at))
    texts = [f"{entry.table} {entry.text}".strip() for entry in carried if entry.rank in ACTS]
    for fact in (fact for fact in draft.work.facts if earlier.end <= fact.position < end and is_act(fact)):
        texts.append(fact_text.line(fact) if fact.commands else " ".join(fact_text.row(fact)))
    if not texts and len(members) == 1:
        return members[0].handle
    text = original(Part(Kind.CONTEXT, (), "\n".join(texts)))
    members.append(RangeMember("acts", text.handle))
    handle = as_handle(digest_of(("ledger", members)))
    draft.originals = [*draft.originals, text, Original(handle, "range", msgspec.json.encode(members).decode())]
    draft.ledger = Ledger(handle, end)
    return handle
