"""Model summaries: builds a job for each new outline, and checks whether an answer may replace the outline."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.hashing import digest_of
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line, Note, Plan
from turnfold_engine.metering.budget import Budget
from turnfold_engine.model_text import fact_text, note_text, summary_prompt, wording
from turnfold_engine.model_text.note_text import Entry, Rank
from turnfold_engine.plans.archive import label
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.ladder.planner import PREFIX, RUNS

SECTIONS = summary_prompt.SECTIONS
_REPLACED = (Rank.SUMMARY, Rank.REMARK, Rank.HINT)
_LEAST_REPLACED = 400  # tokens; for less, six headings cost more than they save
_LEAST_ALLOWANCE = 100
_MOST_ALLOWANCE = 4000
_PROMPT_SHARE = 0.6  # of the room
_MOST_PROMPT = 48_000
_CHARS_PER_TOKEN = 3
_MOST_REPEATS = 4  # of one line in one section
_NOTHING = re.compile(r"\W*+(?:none|n/a|nothing)?\W*+", re.IGNORECASE)
_DECORATION = re.compile(r"^[#*_\s\d.)-]+|[*_:\s]+$")


class SummaryJob(NamedTuple):
    key: str
    prompt: str
    max_chars: int
    note: Note
    most_tokens: int  # a longer text would save nothing, or would not fit


def summary_jobs(earlier: Plan, draft: Draft, budget: Budget, guidance: str) -> list[SummaryJob]:
    """One job for each outline that the draft adds. The jobs share the headroom, so any set of answers fits."""
    old = {note.handle for note in earlier.notes if note.is_summary}
    new = (note for note in draft.notes if note.is_summary and note.handle not in old)
    replaced = {note: tokens for note in new if (tokens := _replaced_tokens(earlier, draft, note)) >= _LEAST_REPLACED}
    headroom = max(0, budget.trigger - draft.size) // 2
    longest = min(_MOST_ALLOWANCE, budget.fit // 8)
    wanted = {note: min(max(tokens // 4, _LEAST_ALLOWANCE), longest) for note, tokens in replaced.items()}
    jobs = []
    for note, tokens in replaced.items():
        frame = draft.notes_tokens([_with_body(note, "")])
        outline = draft.notes_tokens([note]) - frame
        most = min(outline + headroom * wanted[note] // max(1, sum(wanted.values())), tokens - frame - 1)
        allowance = min(most, max(outline, wanted[note]), longest)
        if allowance >= _LEAST_ALLOWANCE:
            key = digest_of((note.handle, guidance)).hex()
            max_chars = allowance * _CHARS_PER_TOKEN
            entries = [(heading, mask(text)) for heading, text in _entries(earlier, draft, note)]
            if prompt := _prompt(entries, draft, budget, guidance, max_chars):
                jobs.append(SummaryJob(key, prompt, max_chars, note, min(most, 2 * allowance)))
    return jobs


def summary_problem(text: str, job: SummaryJob, draft: Draft) -> str | None:
    """Why an answer cannot be used, or None if it can."""
    sections = _sections(text)
    if not text.strip():
        return "it was blank"
    if missing := [heading for heading in SECTIONS if heading not in sections]:
        return f"it lacked {len(missing)} of the {len(SECTIONS)} sections"
    # If only the last section is empty, the answer was cut off. If others are too, the model had nothing to say.
    if [heading for heading in SECTIONS if not sections[heading]] == SECTIONS[-1:]:
        return "it was cut off"
    if any(sentence in text for sentence in summary_prompt.OWN_SENTENCES):
        return "it repeated the prompt"
    if all(_NOTHING.fullmatch(line) for lines in sections.values() for line in lines):
        return "it said nothing"
    if any(times > _MOST_REPEATS for lines in sections.values() for times in Counter(lines).values()):
        return "it repeated itself"
    if draft.history.reader.tokenizer.count(wording.escape_marks(text.strip())) > job.most_tokens:
        return "it was too long"
    return None


def apply_summary(draft: Draft, job: SummaryJob, text: str) -> None:
    if summary_problem(text, job, draft) is None:
        draft.stage = PREFIX if job.note.kind == "prefix" else RUNS
        draft.replace_notes([job.note], [_with_body(job.note, text.strip())])


def _with_body(note: Note, body: str) -> Note:
    """The note with a model's summary in the place of its remarks and hints. The facts stay beside it."""
    entries = [each for each in note_text.read(note.text, note.ranks, note.end) if each.rank not in _REPLACED]
    summary = Entry(note.start, Rank.SUMMARY, fact_text.SUMMARY + wording.block(mask(body)))
    text, ranks = note_text.write(note.kind, note.handle, [summary, *entries])
    links = (line for line in note.lines if line.section == "link")
    return replace(note, text=text, ranks=ranks, lines=(Line(note.start, note.end, "summary", body), *links))


def _sections(text: str) -> dict[str, list[str]]:
    """Splits an answer by heading, whatever its markup. Text before the first heading has the key ''."""
    titles = {heading.removeprefix("## ").lower(): heading for heading in SECTIONS}
    lines: list[str] = []
    sections = {"": lines}
    for line in text.splitlines():
        title, _, rest = line.partition(":")
        if heading := titles.get(_DECORATION.sub("", title[:60]).lower()):
            lines, line = sections.setdefault(heading, []), rest.strip("*_ ")
        if line.strip():
            lines.append(line.strip())
    return sections


def _replaced_tokens(earlier: Plan, draft: Draft, note: Note) -> int:
    """The tokens that the note's range had in the earlier plan's view."""
    fresh = (at for at in range(note.start, note.end) if at in draft.edits and at not in earlier.edits)
    old_notes = [old for old in earlier.notes if note.start <= old.start and old.end <= note.end]
    return sum(draft.history.tokens[at] - draft.tokens[at] for at in fresh) + draft.notes_tokens(old_notes)


def _entries(earlier: Plan, draft: Draft, note: Note) -> Iterator[tuple[str, str]]:
    """What to summarise, as headings and texts: the summaries that the note replaces, and the other originals."""
    history = draft.history
    summaries = {line.position: line for old in earlier.notes for line in old.lines if line.section == "summary"}
    at = note.start
    if at and history.turns[history.turn_at(at) - 1].role == "user":
        at = history.turns[history.turn_at(at) - 1].start  # the request that the work was for
    while at < note.end:
        if old := summaries.get(at):
            yield summary_prompt.EARLIER_SUMMARY, old.text
            at = max(old.end, at + 1)
            continue
        if history.parts[at].text and history.parts[at].kind not in (Kind.REASONING, Kind.OPAQUE):
            yield label(history, at), history.parts[at].text
        at += 1


def _prompt(entries: list[tuple[str, str]], draft: Draft, budget: Budget, guidance: str, max_chars: int) -> str:
    """Truncates the entries, then removes the oldest, until the prompt fits. It is empty if no entry would be left."""
    count, most = draft.history.reader.tokenizer.count, min(int(budget.fit * _PROMPT_SHARE), _MOST_PROMPT)
    length = most * _CHARS_PER_TOKEN
    while entries:
        if len(entries) > most // 10:  # Their headings alone are too long, so no length is worth trying.
            length = min(length, 200)
        prompt = summary_prompt.prompt(entries, length, guidance, max_chars)
        if len(prompt) < 10 * most and count(prompt) <= most:
            return prompt
        if length > 200:
            length = length * 2 // 3
        else:
            plain = [at for at, (heading, _) in enumerate(entries) if heading != summary_prompt.EARLIER_SUMMARY] or [0]
            gone = set(plain[: len(plain) // 4 + 1])
            entries = [entry for at, entry in enumerate(entries) if at not in gone]
    return ""
