"""Lists all that a plan could keep of what it removes, and ranks it by what its loss would cost.

1. The user's words, answers and refusals.
2. What the live request rests on: its documents, and what the host says only once.
3. The ledger of acts that changed something outside.
4. Where things stand.
5. What was found, and what the model said.
6. Code, and other text that can be read again.

The first four are tiers. The last two compete by worth, which fades with age. Calls are taken newest first, and
once several budgets' worth of a kind has been listed, the older ones of that kind are not read.
"""

import posixpath
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line
from turnfold_engine.history import outcomes, paths, voices
from turnfold_engine.history.conventions import is_compress, texts_in
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.structure import compacted, shortened
from turnfold_engine.model_text import fact_text, note_text, wording
from turnfold_engine.model_text.fact_text import MOST_CHARS, SHORT_CHARS, TARGET_CHARS
from turnfold_engine.model_text.note_text import Entry, Rank
from turnfold_engine.model_text.replies import shortened_reply
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import LEAST_REPLY_CHARS
from turnfold_engine.pruning.edits.protection import tasks_of
from turnfold_engine.pruning.ladder.attention import Attention
from turnfold_engine.pruning.ladder.excerpts import Pieces
from turnfold_engine.pruning.ladder.known_files import KnownFiles
from turnfold_engine.pruning.ladder.selection import Option, Tier, Topic, forms, ready
from turnfold_engine.pruning.ladder.standing import last_move, standing
from turnfold_engine.pruning.ladder.tuning import TUNING

LIVE_PROMPTS = 3  # A request often takes a few prompts to state and to amend.
_FIRST_CHARS = 400  # The shortest form of a passage.
_LONG = 1200  # characters
_FINDING_BYTES = 160  # A shorter remark most often only announces a call.
_LINE_TOKENS = 18  # for a line's name, status and handle
_MARKED = 1e-4  # The worth of words that are only marked as the user's, beside that of an answer.
_SPARE_TOKENS = 24_000  # Twice the budget of each kind is listed, and up to this much more.
_MOST_REMARKS = 750
_LINE = -1  # The key of a command's line. Its other options are pieces of its script and its output.
_DOCUMENT = re.compile(r"\.(?:md|mdx|txt|rst|adoc|org)\Z", re.IGNORECASE)
_LINK = re.compile(r"https?://[^\s<>\"')]*[\w/]")
_NUMBER = re.compile(r"(?:(?<=[#/])|\b[A-Z]{2,8}-)\d{2,8}\b")  # an issue's, say, which may be inside a link
_REASON = re.compile(r"\b(?:because|but|instead|rather|turns out|cause|don't|doesn't)\b")  # A finding, however short.
_WORD = re.compile(r"[^\W_]{4,}")
_CARRIED: dict[Rank, tuple[Tier, float]] = {
    Rank.USER: (Tier.USER, 1),
    Rank.HOST: (Tier.BASIS, 1),
    Rank.ACT: (Tier.LEDGER, 1),
    Rank.LINK: (Tier.STATE, 1),
    Rank.STATE: (Tier.ORDINARY, TUNING.changed),
    Rank.CHANGED: (Tier.ORDINARY, TUNING.changed),
    Rank.SUMMARY: (Tier.ORDINARY, TUNING.changed),
    Rank.COMMAND: (Tier.ORDINARY, TUNING.command),
    Rank.REMARK: (Tier.ORDINARY, TUNING.remark),
    Rank.FINDING: (Tier.ORDINARY, TUNING.hint),
    Rank.HINT: (Tier.ORDINARY, TUNING.output),
}


def is_act(fact: Fact) -> bool:
    """Whether it belongs in the ledger. Edits of files have a list of their own."""
    return fact.act in ("act", "change") and fact.kind in ("run", "other", "script") and fact.ending != "refused"


def carried_options(entries: Sequence[Entry], fade: float) -> Iterator[Option]:
    """For the entries of a note that has come back in a history. The later ones are the newer."""
    for number, entry in enumerate(entries, 1):
        if entry.rank in _CARRIED:
            tier, worth = _CARRIED[entry.rank]
            yield ready(entry, worth * fade * (1 + number / len(entries)) / 2, tier)


class Ranking:
    def __init__(self, draft: Draft, spans: Sequence[range], budget: int, recent_tokens: int) -> None:
        """`spans` has the positions that the new notes cover. The steps there have been folded already."""
        history, work = draft.history, draft.work
        self._draft, self._history, self._work, self._spans = draft, history, work, spans
        self._budget, self._life = budget, max(recent_tokens, 1000)
        self._listed = 2 * budget + min(2 * budget, _SPARE_TOKENS)
        self._now = history.totals[history.index_of(spans[-1].stop - 1) + 1]
        self._time = cache(lambda at: history.totals[history.index_of(history.turn_ends[history.turn_at(at)] - 1) + 1])
        self._covered = covered = bytearray(len(draft.tokens))
        for span in spans:
            covered[span.start : span.stop] = b"\1" * len(span)
        self.facts = [x for x in work.facts if covered[x.position] and (x.tool.result or x.position) in draft.edits]
        self.owed: list[tuple[int, Rank]] = []  # The entries that a note must count if it leaves them out.
        live = [history.turns[number].positions for number in draft.prompts[-LIVE_PROMPTS:]]
        self._live_start = live[0].start if live else 0
        asked = " ".join(history.parts[at].text[:MOST_CHARS] for positions in live for at in positions)
        first = history.turns[draft.prompts[0]].positions if draft.prompts else ()
        self._task = " ".join(history.parts[at].text[:_LONG] for at in first)  # The first prompt sets it.
        self._asked = asked.lower()
        self._references = {found for form in (_LINK, _NUMBER) for found in form.findall(asked)}
        self._attention = Attention(history, draft.live_positions)
        self._document_tokens = 0
        self._runs = defaultdict[tuple[str | None, str], list[int]](list)  # The positions of each command's runs.
        for fact in work.facts:
            self._runs[fact.folder, fact.target].append(fact.position)
        self._uses = Counter(name for name, _ in {(fact.call.name, fact.call.text) for fact in work.facts})

    def fade(self, position: int, life: float = 1) -> float:
        """Half is left once `life` times `recentToolTokens` of later history have left the view too."""
        return 1 / (1 + max(0, self._now - self._time(position)) / (self._life * life))

    def options(self, lines: Sequence[Line], *, has_remarks: bool, has_excerpts: bool) -> list[Option]:
        """`lines` are those that the notes inherit."""
        calls = [fact for fact in reversed(self.facts) if not is_compress(fact.call)]
        fixed = standing(self._work, self._live_start)
        # Of equal looks or checks, only the latest is of use.
        latest = {fact.identity: fact for fact in self._work.facts}
        unknown, known = list[Fact](), list[Fact]()
        for fact in calls:
            if fact.position not in fixed and _has_own_entry(fact) and (is_act(fact) or latest[fact.identity] is fact):
                is_unknown = fact.kind == "skill" or (fact.kind in ("other", "script", "agent") and not fact.commands)
                (unknown if is_unknown or self._fetches_named(fact) else known).append(fact)
        return [
            *self._inherited(lines),
            *self._said(calls),
            *self._ledger(unknown),
            *self._state([fact for fact in calls if fact.position in fixed]),
            *self._file_names(calls),
            *self._findings(unknown),
            *self._reports(),
            *(self._remarks(lines) if has_remarks else ()),
            *self._commands_and_files(known, has_excerpts),
        ]

    def _passage(
        self, at: int, rank: Rank, label: str, text: str, tier: Tier, worth: float, hint: Entry | None = None
    ) -> Iterator[Option]:
        """What the user or the host said keeps its two ends. Any other text is cut by its structure."""
        is_spoken = rank in (Rank.USER, Rank.HOST)
        self.owed += [(at, rank)] * (rank is Rank.USER)
        whole = text if is_spoken else compacted(text)

        def write(keys: list[int]) -> Entry:
            if hint and not keys[-1]:
                return hint
            if is_spoken:
                return Entry(at, rank, label + wording.passage(text, keys[-1], is_exact=rank is Rank.USER))
            if keys[-1] >= len(whole):
                return Entry(at, rank, label + wording.block(mask(whole)))
            return Entry(at, rank, label + wording.block(shortened(mask(text), keys[-1], self._attention.mentions)))

        topic, opening = Topic(write, len(label) // 3 + 4), whole[:_FIRST_CHARS]
        density = len(opening.encode()) / (len(opening) or 1) / (2.8 if whole.startswith(("{", "[")) else 3.6)
        if hint:
            yield Option(tier, max(worth * 1.01, self._hint_worth(at)), 0, topic)
        chars = range(_FIRST_CHARS, min(len(whole), MOST_CHARS) or 1)
        for option in forms(topic, tier, worth, chars, density, TUNING.finding_decay):
            # Past their share, long documents compete with all else, or they would push the work itself out.
            self._document_tokens += option.tokens * (tier is Tier.BASIS and not is_spoken)
            is_long = tier is Tier.BASIS and not is_spoken and option.key > _LONG
            if is_long and self._document_tokens > self._budget * TUNING.documents:
                yield option._replace(tier=Tier.ORDINARY, worth=TUNING.hint * option.worth)
            else:
                yield option

    def _hint_worth(self, at: int) -> float:
        """The model should know what it has looked up for the request under way."""
        is_live = at >= self._draft.live_positions.start
        return TUNING.finding * self.fade(at, TUNING.line_life) if is_live else TUNING.hint * self.fade(at)

    def _inherited(self, lines: Sequence[Line]) -> Iterator[Option]:
        """Links and summaries, and the entries of notes that have come back in the history."""
        for at, end, section, text in ((line.position, line.end, line.section, line.text) for line in lines):
            if section == "link":
                yield ready(Entry(at, Rank.LINK, text), self.fade(at) / 2, Tier.STATE)
            else:
                worth = TUNING.changed * self.fade(end - 1, TUNING.line_life)
                yield from self._passage(at, Rank.SUMMARY, fact_text.SUMMARY, text, Tier.ORDINARY, worth)
        for at, notes in self._draft.own_notes.items():
            for note in notes if self._covered[at] and at in self._draft.edits else ():
                yield from carried_options(note_text.read(note.text, note.ranks, at), self.fade(at, TUNING.line_life))

    def _said(self, calls: Sequence[Fact]) -> Iterator[Option]:
        """What the user or the host said through a call, and what the model said to the user."""
        seen, has_plan = set[voices.Addition](), False
        for fact in (x for x in calls if (x.additions or _is_spoken(x)) and not wording.is_stub(x.output)):
            at = fact.position
            passage = partial(self._passage, at, worth=self.fade(at))
            for each in (each for each in fact.additions if each.voice == "user" or each not in seen):
                rank, tier = (Rank.USER, Tier.USER) if each.voice == "user" else (Rank.HOST, Tier.BASIS)
                # A page can print the mark too, so it must not displace what the user is known to have said.
                worth = self.fade(at) * (_MARKED if fact.has_worked and rank is Rank.USER else 1)
                yield from passage(rank, fact_text.addition_label(fact, each), each.text, tier, worth=worth)
            seen.update(fact.additions)
            has_words = any(each.voice == "user" for each in fact.additions)
            if fact.ending == "refused":
                self.owed.append((at, Rank.USER))
                yield ready(Entry(at, Rank.USER, fact_text.refusal(fact, has_words)), self.fade(at), Tier.USER)
            elif has_words or not fact.has_worked:
                continue
            elif fact.kind == "ask":
                yield from passage(Rank.USER, fact_text.answer_label(fact), fact.output, Tier.USER)
            elif fact.kind == "tell":
                yield from passage(Rank.HOST, fact_text.ASSISTANT, "\n".join(fact_text.said_to_user(fact)), Tier.BASIS)
            elif fact.kind == "plan" and not has_plan:
                # The user may have edited the plan, and then the result has the one that counts.
                has_plan, given = True, max(["", *(text for _, text in texts_in(fact.call.input))], key=len)
                plan = fact.output if 2 * len(fact.output) > len(given) else given
                yield from passage(Rank.HOST, fact_text.plan_label(fact), plan, Tier.BASIS)

    def _ledger(self, calls: Sequence[Fact]) -> Iterator[Option]:
        """An act has no claim to a tier once its whole exchange has left, the user's words included."""
        tokens, tables = 0, set[str]()
        for fact in (fact for fact in calls if is_act(fact) and tokens < 2 * self._budget):
            table, row = fact_text.row(fact)
            worth = TUNING.command * self.fade(fact.position, TUNING.line_life) / (1 if fact.has_worked else 2)
            tier = Tier.ORDINARY if self._has_left(fact) else Tier.LEDGER
            option = ready(Entry(fact.position, Rank.ACT, row, table), worth, tier)
            yield option._replace(tokens=option.tokens + len(table) // 3 * (table not in tables))
            tables.add(table)
            tokens += option.tokens

    def _has_left(self, fact: Fact) -> bool:
        prompts = self._draft.prompts
        asked = bisect_right(prompts, self._history.turn_at(fact.position))
        return asked > 0 and self._draft.is_gone(self._history.turns[prompts[asked - 1]])

    def _state(self, calls: Sequence[Fact]) -> Iterator[Option]:
        for fact in calls:
            change = fact.changes[0] if fact.changes and not fact.commands else None
            text = fact_text.attempt(change.path, change.old or "", change.new) if change else fact_text.line(fact)
            entry = Entry(fact.position, Rank.COMMAND if is_act(fact) else Rank.STATE, text)
            yield ready(entry, 1 + self.fade(fact.position), Tier.STATE)
        if (moved := last_move(self._work)) and self._covered[at := moved[0].position]:
            yield ready(Entry(at, Rank.STATE, fact_text.last_move(moved[1])), 2, Tier.STATE)
        for task in tasks_of(self._work.facts).values():
            if task.is_closed and task.created and task.updated and self._covered[at := task.updated.position]:
                entry = Entry(at, Rank.STATE, fact_text.task(task.created.target, task.status), fact_text.TASKS)
                # A task whose creation is still in view would look open.
                tier = Tier.ORDINARY if self._draft.is_dropped(task.created.position) else Tier.STATE
                yield ready(entry, TUNING.command * self.fade(at), tier)

    def _file_names(self, calls: Sequence[Fact]) -> Iterator[Option]:
        changed, read = dict[str, int](), dict[str, int]()
        for fact in reversed(calls):
            if fact.changes and fact.ending == "ok":
                changed |= {paths.resolved(fact.folder, x.path) or x.path: fact.position for x in fact.changes}
            elif fact.kind == "read" and fact.has_worked and fact.target:
                read[paths.resolved(fact.folder, fact.target) or fact.target] = fact.position
        newest = sorted((path for path in changed | read if path.startswith("/")), key=(changed | read).__getitem__)
        folders = sorted(map(posixpath.dirname, newest[-20:]))
        strays = len(folders) // 8  # A scratch file elsewhere must not lengthen every other path.
        root = posixpath.commonpath(folders[strays : len(folders) - strays] or [""]).rstrip("/")
        for path, at in (read | changed).items():
            rank, worth = (Rank.CHANGED, TUNING.changed) if path in changed else (Rank.HINT, TUNING.finding)
            self.owed += [(at, rank)] * (path in changed)
            folder = root if root and path.startswith(f"{root}/") else ""
            name = wording.quoted(path.removeprefix(f"{folder}/") if folder else path, SHORT_CHARS)
            entry = Entry(at, rank, name, fact_text.files_heading(path in changed, folder))
            yield ready(entry, worth * self.fade(at, TUNING.line_life))

    def _findings(self, calls: Sequence[Fact]) -> Iterator[Option]:
        """Skills, subagents' reports, and the results of tools that are not known."""
        tokens, later_uses = 0, Counter[str]()
        for fact in (fact for fact in calls if not wording.is_stub(fact.output)):
            at, is_basis = fact.position, self._is_basis(fact, later_uses[fact.call.name])
            later_uses[fact.call.name] += 1
            if fact.kind == "skill" and at < self._draft.live_positions.start:
                entry = Entry(at, Rank.HINT, f"{fact_text.subject(fact)}: {wording.SKILL_REMARK}")
                yield ready(entry, TUNING.changed * self.fade(at))
            elif is_act(fact) and len(fact.output) <= SHORT_CHARS:
                continue  # The ledger has all of it.
            elif is_basis:
                text = "\n".join(outcomes.output_lines(fact.output)) if fact.commands else fact.output
                yield from self._passage(at, Rank.STATE, fact_text.finding_label(fact), text, Tier.BASIS, self.fade(at))
            elif self._hint_worth(at) >= TUNING.least:
                table, row = fact_text.row(fact) if fact.act == "look" else ("", "")
                hint = Entry(at, Rank.HINT, row, table) if row else None
                if tokens < self._listed:
                    text, life = fact.output, TUNING.line_life if fact.kind == "agent" else 1
                    # What says that a job has started has found nothing yet.
                    worth = TUNING.hint * self.fade(at) if fact.job else TUNING.finding * self.fade(at, life) ** 2
                    label = fact_text.finding_label(fact)
                    yield from self._passage(at, Rank.FINDING, label, text, Tier.ORDINARY, worth, hint)
                    tokens += min(len(text), MOST_CHARS) // 4
                elif hint:
                    yield ready(hint, self._hint_worth(at))

    def _fetches_named(self, fact: Fact) -> bool:
        """Whether a command looks up a number or a link that the user gave, such as an issue's."""
        if fact.act != "look" or len(fact.commands) != 1 or not fact.has_worked:
            return False
        return not self._references.isdisjoint(fact.commands[0].operands)

    def _is_basis(self, fact: Fact, later_uses: int) -> bool:
        """One of many like lookups is for one item of the work. One that is alone, or is named, is for all of it."""
        if not fact.has_worked or fact.kind == "skill" or fact.commands:
            return fact.has_worked
        size, uses = self._history.tokens[fact.tool.result or fact.position], self._uses[fact.call.name]
        # Whatever its name, a tool that gives far more prose than it was given may have fetched a document.
        is_prose = size > 5 * self._history.tokens[fact.position] and fact.output[:1] not in "{["
        is_fetch = fact.act == "look" or (fact.kind == "other" and is_prose)
        if not is_fetch or size >= self._budget / 3:
            return False
        if fact.position < self._live_start:  # A job may run over many prompts.
            is_alone = uses == 1 and size < self._budget / 6
            return (is_alone or fact.target in _LINK.findall(self._task)) and not self._has_left(fact)
        is_named = len(fact.target) > 2 and fact.target.lower() in self._asked
        words = _WORD.findall(f"{fact.call.name} {fact.target}".lower())[1:]
        return is_named or uses <= 2 or (uses < 5 and not later_uses and any(word in self._asked for word in words))

    def _reports(self) -> Iterator[Option]:
        """What subagents and jobs reported through the host's notices."""
        for at in sorted(self._draft.host_texts):
            part = self._history.parts[at]
            if self._covered[at] and at in self._draft.edits and (part.is_report or outcomes.reported_job(part.text)):
                worth = TUNING.finding * self.fade(at, TUNING.line_life) ** 2
                label, text = fact_text.notice_label(part), "\n".join(outcomes.output_lines(part.text))
                yield from self._passage(at, Rank.FINDING, label, text, Tier.ORDINARY, worth)

    def _remarks(self, lines: Sequence[Line]) -> Iterator[Option]:
        """What the model said between its calls, unless a summary stands for it."""
        draft, parts, tokens, said = self._draft, self._history.parts, 0, set[str]()
        summarised = [range(line.position, line.end) for line in lines if line.section == "summary"]
        for at in (at for span in reversed(self._spans) for at in reversed(span) if parts[at].kind is Kind.REPLY):
            if tokens > self._listed or len(said) > _MOST_REMARKS:
                break
            text = parts[at].text.strip()
            if draft.is_dropped(at) and text not in said and not any(at in each for each in summarised):
                said.add(text)
                weight = 2 if _REASON.search(text) else min(1, len(text.encode()) / _FINDING_BYTES) ** 2
                worth = TUNING.remark * self.fade(at, TUNING.line_life) * weight
                topic = Topic(partial(_remark, at, text), 5)
                yield from forms(topic, Tier.ORDINARY, worth, range(_FIRST_CHARS, len(text)), self._density(at))
                tokens += self._history.tokens[at] // 2

    def reply_options(self, position: int, text: str) -> Iterator[Option]:
        """`text` is the reply as the last view showed it. Its shortest form is in the draft already."""
        number = self._history.turn_at(position)
        later = sum(prompt > number for prompt in self._draft.prompts[-50:])
        tier = Tier.BASIS if later <= LIVE_PROMPTS and voices.proposes_plan(text) else Tier.ORDINARY
        topic = Topic(lambda keys: Entry(position, Rank.REPLY, shortened_reply(text, keys[-1])))
        topic.tokens = -self._draft.tokens[position]
        worth = TUNING.reply / (1 + max(0, later - 1) / TUNING.reply_life)
        worth *= self.fade(position, TUNING.line_life) ** 0.5
        return forms(topic, tier, worth, range(3 * LEAST_REPLY_CHARS, len(text)), self._density(position))

    def _density(self, position: int) -> float:
        part = self._history.parts[position]
        return min(2.0, self._history.tokens[position] / max(1, len(part.text))) if not part.ciphertext else 0.3

    def _commands_and_files(self, calls: Sequence[Fact], has_excerpts: bool) -> Iterator[Option]:
        """The pieces of files, a line for each command or search, and the pieces of any output that is no file's."""
        files = KnownFiles(self._draft, self._spans[-1].stop) if has_excerpts else None
        pieces, reads = Pieces(self._attention, self._draft, self.fade), self._draft.reads
        if files:
            self._add_files(files, pieces)
            yield from self._last_edit(files.last_edit)
        most = pieces.tokens + self._listed // 2 if files else 0
        for fact in calls:
            has_space = pieces.tokens < most
            if not (files and reads.ranges(fact) and (not has_space or reads.lines(fact))):
                yield from self._command(fact, pieces if files else None, has_space)
        yield from pieces.options()

    def _last_edit(self, fact: Fact | None) -> Iterator[Option]:
        """Excerpts show where a file stands, but not what was just done to it."""
        if fact and self._covered[at := fact.position] and at in self._draft.edits and len(fact.call.text) < _LONG:
            yield ready(Entry(at, Rank.FINDING, fact_text.edit(fact)), TUNING.script * self.fade(at, TUNING.line_life))

    def _add_files(self, files: KnownFiles, pieces: Pieces) -> None:
        words = set(_WORD.findall(f"{self._asked} {self._task.lower()}"))
        words.discard("skill")  # A skill ends with its request.

        def sure_chars(path: str) -> int:
            """A document that a prompt names is sure of its place up to this length. A word may match by chance."""
            name = paths.file_name(path).lower() if _DOCUMENT.search(path) else "\0"
            return self._budget if name in self._asked else self._budget // 2 * (name.rpartition(".")[0] in words)

        def promise(path: str) -> tuple[int, float]:
            return sure_chars(path), (1 + self._attention.of_file(path)) * self.fade(files.last_use[path])

        for path in sorted(files.last_use, key=promise, reverse=True):
            if pieces.tokens < self._listed:
                file = files.rebuilt(path)
                size = sum(len(run.text) for run in file.runs)
                is_sure = size < sure_chars(path) and self._document_tokens < self._budget * TUNING.documents / 2
                self._document_tokens += size // 4 * is_sure
                pieces.add_file(file, files.last_use[path], Tier.BASIS if is_sure else Tier.ORDINARY)

    def _command(self, fact: Fact, pieces: Pieces | None, has_space: bool) -> Iterator[Option]:
        """Its line and, given `pieces`, the rest of a long command. Its output is listed while there is space."""
        at, size, length = fact.position, len(fact.output), len(fact.source.script)
        fade, is_check = self.fade(at, TUNING.line_life), fact.source.act == "check"
        # What has been run again will be run once more, so its last run is quoted exactly.
        runs = self._runs[fact.folder, fact.target] if fact.commands and length < _FIRST_CHARS else []
        is_habit = len(runs) > 1 and runs[-1] == at and not fact.is_outward
        if is_act(fact) or is_check or is_habit:
            worth = TUNING.command * fade * (1 + (is_habit or fact.is_outward))
        else:
            worth = (TUNING.hint if fact.has_worked and fact.kind != "edit" else TUNING.command) * fade**1.5
        if worth < TUNING.least:
            return
        folder = paths.file_name(fact.identity[0] or "") if is_check and fact.identity[0] != self._work.start else ""
        rank = Rank.COMMAND if is_act(fact) else Rank.FINDING

        def write(script: str = "", output: str = "") -> Entry:
            script = wording.block(mask(fact.script), is_apart=True) if is_habit else script
            return Entry(at, rank, fact_text.line(fact, folder, script, output))

        chars = (length if is_habit else min(length, TARGET_CHARS)) + (size if size <= SHORT_CHARS else 80)
        topic = Topic(lambda _: write(), _LINE_TOKENS + chars // 3, is_nested=False)
        # A check that passed has said all that it has to say in its line.
        has_output = has_space and size > SHORT_CHARS and (not is_check or fact.shows_failure)
        lines = outcomes.output_lines(fact.output) if has_output else []
        if lines and lines[0].startswith(("{", "[{")) and lines[-1].endswith(("}", "]")) and not fact.is_outward:
            label, worth = fact_text.finding_label(fact), TUNING.script * self.fade(at) ** 2
            yield from self._passage(at, rank, label, "\n".join(lines), Tier.ORDINARY, worth, write())
            return
        has_script = bool(fact.commands) and length > TARGET_CHARS and not (fact.changes or is_habit)
        if pieces and (lines or has_script):
            pieces.add_call(fact, topic, write, has_script=has_script, output=lines)
        if fact.kind != "read":
            tier = Tier.LEDGER if fact.is_outward and at >= self._live_start else Tier.ORDINARY
            yield Option(tier, worth * 40 / topic.tokens, 0, topic, _LINE)


def _remark(position: int, text: str, keys: list[int]) -> Entry:
    short = shortened_reply(text, keys[-1])
    return Entry(position, Rank.REMARK, fact_text.remark(short, is_whole=short == text))


def _is_spoken(fact: Fact) -> bool:
    return fact.ending == "refused" or (fact.has_worked and fact.kind in ("ask", "tell", "plan"))


def _has_own_entry(fact: Fact) -> bool:
    """Edits that were made show in their files, and tasks in their list."""
    is_listed = (fact.kind == "edit" and fact.ending == "ok") or fact.kind in ("todo", "task-create", "task-update")
    return not (is_listed or _is_spoken(fact) or (wording.is_stub(fact.output) and not is_act(fact)))
