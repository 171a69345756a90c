"""Lists all that a plan could keep of what it removes, and ranks it by what its loss would cost.

1. The user's words, answers and refusals.
2. What the live request rests on: its documents, and what the host says only once.
3. The ledger of acts that changed something outside.
4. Where things stand.
5. What was found, and what the model said.
6. Code, and other text that can be read again.

The first four are tiers. The last two compete by worth, which fades with age.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind
from turnfold_engine.base.plan import Line
from turnfold_engine.history import outcomes, paths, voices
from turnfold_engine.history.conventions import is_compress, texts_in
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.structure import shortened, unwrapped
from turnfold_engine.model_text import fact_text, note_text, wording
from turnfold_engine.model_text.fact_text import MOST_CHARS, SHORT_CHARS
from turnfold_engine.model_text.note_text import Entry, Rank
from turnfold_engine.model_text.replies import shortened_reply
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_engine.pruning.edits.folds import LEAST_REPLY_CHARS
from turnfold_engine.pruning.edits.protection import tasks_of
from turnfold_engine.pruning.ladder.attention import Attention
from turnfold_engine.pruning.ladder.excerpts import Pieces
from turnfold_engine.pruning.ladder.known_files import KnownFiles
from turnfold_engine.pruning.ladder.selection import Option, Tier, Topic, forms
from turnfold_engine.pruning.ladder.tuning import TUNING

_LIVE_PROMPTS = 3  # A request often takes a few prompts to state and to amend.
_FIRST_CHARS = 400  # The shortest form of a passage.
_FINDING_BYTES = 160  # A shorter remark most often only announces a call.
_ATTEMPTS = 8  # Of a check that still fails, this many runs and edits are kept.
_LINE_TOKENS = 18  # for a line's name, status and handle
_WEIGHED = 4  # Pieces are weighed only of the best sources, up to this many times the budget.
_DOCUMENT = re.compile(r"\.(?:md|mdx|txt|rst|adoc|org)\Z", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{4,}")
_CARRIED: dict[Rank, tuple[Tier, float]] = {
    Rank.USER: (Tier.USER, 1),
    Rank.HOST: (Tier.BASIS, 1),
    Rank.ACT: (Tier.LEDGER, 1),
    Rank.LINK: (Tier.STATE, 1),
    Rank.STATE: (Tier.ORDINARY, TUNING.changed),
    Rank.CHANGED: (Tier.ORDINARY, TUNING.changed),
    Rank.SUMMARY: (Tier.ORDINARY, TUNING.changed),
    Rank.COMMAND: (Tier.ORDINARY, TUNING.act),
    Rank.REMARK: (Tier.ORDINARY, TUNING.remark),
    Rank.FINDING: (Tier.ORDINARY, TUNING.hint),
    Rank.HINT: (Tier.ORDINARY, TUNING.output),
}


def is_act(fact: Fact) -> bool:
    """Whether it belongs in the ledger. Edits of files have a list of their own."""
    return fact.act in ("act", "change") and fact.kind in ("run", "other", "script") and fact.ending != "refused"


def act_entry(fact: Fact) -> Entry:
    if fact.commands:
        return Entry(fact.position, Rank.COMMAND, fact_text.line(fact))
    table, row = fact_text.row(fact)
    return Entry(fact.position, Rank.ACT, row, table)


def ready(entry: Entry, tier: Tier, worth: float) -> Option:
    """The option of an entry that has only one form, and is written already."""
    return Option(tier, worth, len(entry.text.encode()) // 3 + 2, Topic(lambda _: entry))


def carried_options(entries: Sequence[Entry], fade: float) -> Iterator[Option]:
    """For the entries of a note that has come back in a history. The later ones are the newer."""
    for number, entry in enumerate(entries, 1):
        if entry.rank in _CARRIED:
            tier, worth = _CARRIED[entry.rank]
            yield ready(entry, tier, worth * fade * (1 + number / len(entries)) / 2)


class Ranking:
    def __init__(self, draft: Draft, spans: Sequence[range], budget: int, recent_tokens: int) -> None:
        """`spans` has the positions that the new notes cover. The steps there have been folded already."""
        self._draft, self._history, self._budget, self._life = draft, draft.history, budget, max(recent_tokens, 1000)
        self._spans, self._work = spans, draft.work
        covered = bytearray(len(draft.tokens))
        for span in spans:
            covered[span.start : span.stop] = b"\1" * len(span)
        self.facts = [
            x for x in draft.work.facts if covered[x.position] and (x.tool.result or x.position) in draft.edits
        ]
        self._covered = covered
        live = draft.prompts[-_LIVE_PROMPTS:]
        self._live_start = self._history.turn_start(live[0]) if live else 0
        self._asked = " ".join(
            self._history.parts[at].text for n in live for at in self._history.turns[n].positions
        ).lower()
        self._attention = Attention(self._history, draft.live_positions)
        self._outputs: list[tuple[Fact, float, Rank, str]] = []
        self._uses = Counter(fact.call.name for fact in draft.work.facts)

    def fade(self, position: int, life: float = 1) -> float:
        """Half is left after `recentToolTokens` more tokens of history."""
        age = self._history.totals[-1] - self._history.totals[self._history.index_of(position)]
        return 1 / (1 + age / (self._life * life))

    def options(self, lines: Sequence[Line], *, has_remarks: bool, has_excerpts: bool) -> list[Option]:
        """`lines` are those that the notes inherit."""
        found = [*self._inherited(lines), *self._state(), *self._from_calls(), *self._from_texts(lines, has_remarks)]
        history, draft = self._history, self._draft
        shown = "\n".join(
            draft.text_at(at)
            if at in draft.edits or history.parts[at].kind is not Kind.CALL
            else "\n".join(x for _, x in texts_in(history.parts[at].input))
            for number in draft.turns_shown(draft.first_turn, len(history.turns))
            for at in history.turns[number].positions
        )
        pieces = Pieces(self._attention, shown, self.fade)
        files = KnownFiles(draft, self._spans[-1].stop) if has_excerpts else None
        if files:
            self._add_files(files, pieces)
        most = pieces.tokens + self._budget * _WEIGHED // 2 if files else 0
        for fact, worth, rank, folder in self._outputs:
            found += self._line_and_output(fact, worth, rank, folder, pieces if pieces.tokens < most else None, files)
        return [*found, *pieces.options()]

    def reply_options(self, position: int, text: str) -> Iterator[Option]:
        """`text` is the reply as the last view showed it. Its shortest form is in the draft already."""
        number = self._history.turn_at(position)
        later = sum(prompt > number for prompt in self._draft.prompts[-50:])
        is_plan = later <= _LIVE_PROMPTS and voices.proposes_plan(text)
        topic = Topic(lambda keys: Entry(position, Rank.REPLY, shortened_reply(text, keys[-1])))
        worth = TUNING.reply / (1 + (later - 1) / TUNING.reply_life)
        chars = range(3 * LEAST_REPLY_CHARS, len(text))
        topic.tokens = -self._draft.tokens[position]
        return forms(topic, Tier.BASIS if is_plan else Tier.ORDINARY, worth, chars, self._density(position))

    def _density(self, position: int) -> float:
        part = self._history.parts[position]
        return min(2.0, self._history.tokens[position] / max(1, len(part.text))) if not part.ciphertext else 0.3

    def _passage(self, at: int, rank: Rank, label: str, text: str, tier: Tier, worth: float) -> Iterator[Option]:
        """What the user or the host said keeps its two ends. Any other text is cut by its structure."""

        def write(keys: list[int]) -> Entry:
            if rank in (Rank.USER, Rank.HOST):
                return Entry(at, rank, label + wording.passage(text, keys[-1], is_exact=rank is Rank.USER))
            return Entry(
                at, rank, label + wording.block(shortened(mask(text).strip(), keys[-1], self._attention.mentions))
            )

        chars = range(_FIRST_CHARS, min(len(text), MOST_CHARS) or 1)
        density = len(text[:_FIRST_CHARS].encode()) / (len(text[:_FIRST_CHARS]) or 1) / 3.5
        for option in forms(Topic(write, len(label) // 3 + 4), tier, worth, chars, density):
            # A long document must not push the ledger out.
            is_long = tier is Tier.BASIS and option.key * density > self._budget / 4
            yield option._replace(tier=Tier.STATE) if is_long else option

    def _inherited(self, lines: Sequence[Line]) -> Iterator[Option]:
        for line in lines:
            if line.section == "link":
                yield ready(Entry(line.position, Rank.LINK, line.text), Tier.STATE, self.fade(line.position) / 2)
            else:
                worth = TUNING.changed * self.fade(line.end - 1, TUNING.line_life)
                yield from self._passage(
                    line.position, Rank.SUMMARY, fact_text.SUMMARY, line.text, Tier.ORDINARY, worth
                )
        for at, notes in self._draft.own_notes.items():
            for note in notes if self._covered[at] and at in self._draft.edits else ():
                yield from carried_options(note_text.read(note.text, note.ranks, at), self.fade(at, TUNING.line_life))

    def _state(self) -> Iterator[Option]:
        work = self._work
        moves = (fact for fact in reversed(work.facts) if any(each.moves for each in fact.commands))
        if (moved := next(moves, None)) and self._covered[moved.position] and moved.ending != "refused":
            *_, (_, folder) = moved.placed_commands()
            if folder and folder != work.start:
                yield ready(Entry(moved.position, Rank.STATE, fact_text.last_move(folder)), Tier.STATE, 2)
        for task in tasks_of(work.facts).values():
            if task.is_closed and task.created and task.updated and self._covered[task.updated.position]:
                entry = Entry(
                    task.updated.position, Rank.STATE, fact_text.task(task.created.target, task.status), fact_text.TASKS
                )
                is_shown = not self._draft.is_dropped(task.created.position)
                yield ready(entry, Tier.STATE if is_shown else Tier.ORDINARY, TUNING.act * self.fade(entry.position))

    def _standing(self) -> set[int]:
        """The positions of the calls that say where things stand: running jobs, the branch, and failed attempts."""
        facts = self._work.facts
        found = {fact.position for fact in self._work.jobs.values()}
        switches = (
            x for x in reversed(facts) if x.ending in ("ok", "returned") and any(each.switches for each in x.commands)
        )
        found.update(fact.position for fact in [next(switches, None)] if fact)
        live = [fact for fact in facts if fact.position >= self._live_start]
        runs: dict[tuple[str | None, str], list[Fact]] = {}
        for fact in (fact for fact in live if fact.source.act == "check" and fact.ending != "running"):
            has_failed = fact.ending == "failed" or (fact.ending == "returned" and outcomes.shows_failure(fact.output))
            runs[fact.identity] = [*runs.pop(fact.identity, ()), fact] if has_failed else []
        for failures in [each for each in runs.values() if len(each) > 1][-1:]:
            edits = [
                x
                for x in live
                if x.changes and x.ending == "ok" and failures[0].position < x.position < failures[-1].position
            ]
            found.update(fact.position for fact in (*failures[-_ATTEMPTS:], *edits[-_ATTEMPTS:]))
        return found

    def _from_calls(self) -> Iterator[Option]:
        """The newest first, since a later call can make an earlier one out of date."""
        standing, seen, later_uses = self._standing(), set[object](), Counter[str]()
        tail = (fact for fact in self._work.facts if fact.position >= self._spans[-1].stop)
        seen.update(fact.identity for fact in tail)
        named = [path for x in self.facts if x.changes or x.kind == "read" for path in self._paths(x)]
        root = posixpath.commonpath([posixpath.dirname(x) for x in named[-40:] if x.startswith("/")] or [""])
        root = root if len(root) > 12 else ""
        act_tokens = 0
        for fact in reversed(self.facts):
            at, fade = fact.position, self.fade(fact.position, TUNING.line_life)
            if is_compress(fact.call):
                continue
            is_stub, has_worked = wording.is_stub(fact.output), fact.ending in ("ok", "returned")
            is_latest = fact.identity not in seen
            seen.add(fact.identity)
            if fact.additions or fact.ending == "refused" or fact.kind in ("ask", "tell", "plan"):
                yield from self._said(fact, seen) if not is_stub else ()
                if fact.ending == "refused" or (has_worked and fact.kind in ("ask", "tell", "plan")):
                    continue
            if at in standing:
                first = fact.changes[0] if fact.changes else None
                text = fact_text.attempt(first.path, first.old or "", first.new) if first else fact_text.line(fact)
                yield ready(Entry(at, Rank.COMMAND if is_act(fact) else Rank.STATE, text), Tier.STATE, 1 + fade)
            if has_worked and (fact.ending == "ok" if fact.changes else fact.kind == "read"):
                verb, rank, worth = (
                    (fact_text.CHANGED, Rank.CHANGED, TUNING.changed)
                    if fact.changes
                    else (fact_text.READ, Rank.HINT, TUNING.hint)
                )
                for path in (path for path in self._paths(fact) if (verb, path) not in seen):
                    seen.update([(verb, path), (fact_text.READ, path)])
                    folder = root if path.startswith(f"{root}/") else ""
                    text = wording.quoted(path[len(folder) + 1 :] if folder else path, SHORT_CHARS)
                    yield ready(
                        Entry(at, rank, text, fact_text.files_heading(verb, folder)), Tier.ORDINARY, worth * fade
                    )
            if (
                at in standing
                or (fact.kind == "edit" and fact.ending == "ok")
                or fact.kind in ("todo", "task-create", "task-update")
            ):
                continue
            if is_stub and not is_act(fact):
                continue
            if (fact.kind in ("other", "script", "agent", "skill") and not fact.commands) or fact.kind == "skill":
                if is_act(fact) and act_tokens < 4 * self._budget:
                    yield (option := ready(act_entry(fact), Tier.LEDGER, fade))
                    act_tokens += option.tokens
                if (is_latest or is_act(fact)) and not is_stub:
                    yield from self._finding(fact, later_uses[fact.call.name])
                later_uses[fact.call.name] += 1
            elif is_act(fact):
                self._outputs.append(
                    (fact, TUNING.act * fade * (2 if fact.act == "act" or fact.commits else 1), Rank.COMMAND, "")
                )
            elif is_latest:
                is_check = fact.source.act == "check"
                is_telling = is_check or fact.ending not in ("ok", "returned") or fact.kind == "edit"
                folder = (
                    paths.file_name(fact.identity[0] or "") if is_check and fact.identity[0] != self._work.start else ""
                )
                self._outputs.append(
                    (
                        fact,
                        (TUNING.act if is_telling else TUNING.hint) * fade * (1 if is_check else fade),
                        Rank.FINDING,
                        folder,
                    )
                )

    def _paths(self, fact: Fact) -> list[str]:
        named = [change.path for change in fact.changes] or [fact.target] * bool(fact.target)
        return [paths.resolved(fact.folder, path) or path for path in dict.fromkeys(named)]

    def _said(self, fact: Fact, seen: set[object]) -> Iterator[Option]:
        """What the user or the host said through a call, and what the model said to the user."""
        at, passage = fact.position, partial(self._passage, fact.position, worth=self.fade(fact.position))
        for each in fact.additions:
            if each.voice == "user" or each not in seen:
                rank, tier = (Rank.USER, Tier.USER) if each.voice == "user" else (Rank.HOST, Tier.BASIS)
                yield from passage(rank, fact_text.addition_label(fact, each), each.text, tier)
            seen.add(each)
        has_words = any(each.voice == "user" for each in fact.additions)
        if fact.ending == "refused":
            said = "" if has_words else f" {wording.quoted(fact.output, SHORT_CHARS)}"
            yield ready(
                Entry(at, Rank.USER, f"{fact_text.subject(fact, SHORT_CHARS)}: refused{said}"), Tier.USER, self.fade(at)
            )
        elif fact.ending not in ("ok", "returned") or has_words:
            pass
        elif fact.kind == "ask":
            yield from passage(Rank.USER, fact_text.answer_label(fact), fact.output, Tier.USER)
        elif fact.kind == "tell":
            yield from passage(Rank.HOST, fact_text.ASSISTANT, "\n".join(fact_text.said_to_user(fact)), Tier.BASIS)
        elif fact.kind == "plan" and "plan" not in seen:
            seen.add("plan")
            # The user may have edited the plan, and then the result has the one that counts.
            plan = max([fact.output, *(text for _, text in texts_in(fact.call.input))], key=len)
            yield from passage(
                Rank.HOST,
                fact_text.plan_label(fact),
                fact.output if 2 * len(fact.output) > len(plan) else plan,
                Tier.BASIS,
            )

    def _finding(self, fact: Fact, later_uses: int) -> Iterator[Option]:
        """For a skill, a subagent's report, or the result of a tool that is not known."""
        at, size = fact.position, self._history.tokens[fact.tool.result or fact.position]
        worth = (TUNING.report if fact.kind == "agent" else TUNING.lookup) * self.fade(at) ** 2
        if fact.kind == "skill" and at < self._draft.live_positions.start:
            yield ready(
                Entry(at, Rank.HINT, f"{fact_text.subject(fact)}: {wording.SKILL_REMARK}"),
                Tier.ORDINARY,
                TUNING.hint * self.fade(at),
            )
            return
        if is_act(fact) and len(fact.output) <= SHORT_CHARS:
            return
        # One of many like lookups is for one item of the work. One that is alone, or is named, is for all of it.
        words = _WORD.findall(f"{fact.call.name} {fact.target}".lower())
        is_named = len(fact.target) > 0 and fact.target.lower() in self._asked
        is_alone = self._uses[fact.call.name] <= 2 or (
            not later_uses and self._uses[fact.call.name] < 5 and any(map(self._asked.__contains__, words[1:]))
        )
        is_basis = fact.kind == "skill" or (
            fact.act == "look" and at >= self._live_start and (is_alone or is_named) and size < self._budget / 3
        )
        is_basis &= fact.ending in ("ok", "returned")
        if not is_basis and worth < TUNING.least:
            return
        label = f"{fact_text.subject(fact)}: {fact.ending}; recall {fact.result.handle} "
        if fact.kind == "skill" and len(fact.output) > MOST_CHARS:
            label += f"({wording.SKILL_REMARK}) "
        text, tier = unwrapped(fact.output), Tier.BASIS if is_basis else Tier.ORDINARY
        options = list(self._passage(at, Rank.STATE if is_basis else Rank.FINDING, label, text, tier, worth))
        if fact.act == "look" and not is_basis and fact.kind != "skill" and len(text) > _FIRST_CHARS:
            # Its shortest form is a row that only names it.
            topic, write = options[0].topic, options[0].topic.write
            table, row = fact_text.row(fact)
            topic.write = lambda keys: write(keys) if keys[-1] else Entry(at, Rank.HINT, row, table)
            options[0] = options[0]._replace(tokens=options[0].tokens + topic.tokens - len(row) // 3)
            topic.tokens = 0
            yield Option(tier, max(worth * 1.01, TUNING.hint * self.fade(at)), len(row) // 3 + 2, topic)
        yield from options

    def _from_texts(self, lines: Sequence[Line], has_remarks: bool) -> Iterator[Option]:
        """The model's remarks, and the reports in the host's notices."""
        draft, parts = self._draft, self._history.parts
        summarised = [range(line.position, line.end) for line in lines if line.section == "summary"]
        for at in sorted(draft.host_texts):
            part = parts[at]
            if self._covered[at] and at in draft.edits and (part.is_report or outcomes.reported_job(part.text)):
                label = f"{fact_text.NOTICE}; recall {part.handle} "
                yield from self._passage(
                    at, Rank.FINDING, label, part.text, Tier.ORDINARY, TUNING.report * self.fade(at, 2)
                )
        for span in self._spans if has_remarks else ():
            for at in (at for at in span if parts[at].kind is Kind.REPLY and draft.is_dropped(at)):
                text = parts[at].text.strip()
                worth = TUNING.remark * self.fade(at, 2) * min(1, len(text.encode()) / _FINDING_BYTES) ** 2
                if worth >= TUNING.least and not any(at in each for each in summarised):
                    topic = Topic(partial(_remark, at, text), 5)
                    yield from forms(topic, Tier.ORDINARY, worth, range(_FIRST_CHARS, len(text)), self._density(at))

    def _add_files(self, files: KnownFiles, pieces: Pieces) -> None:
        def is_basis(path: str) -> bool:
            return bool(_DOCUMENT.search(path)) and paths.file_name(path).lower() in self._asked

        def promise(path: str) -> tuple[bool, float]:
            return is_basis(path), (1 + self._attention.of_file(path)) * self.fade(files.last_use[path])

        for path in sorted(files.last_use, key=promise, reverse=True):
            if pieces.tokens < self._budget * _WEIGHED:
                file = files.rebuilt(path)
                is_small = sum(len(run.text) for run in file.runs) < self._budget
                pieces.add_file(
                    file, files.last_use[path], Tier.BASIS if is_basis(path) and is_small else Tier.ORDINARY
                )

    def _line_and_output(
        self, fact: Fact, worth: float, rank: Rank, folder: str, pieces: Pieces | None, files: KnownFiles | None
    ) -> Iterator[Option]:
        """A line for a command or a search, and the pieces of its output that are not known as a file's."""
        at, size = fact.position, len(fact.output)
        if files and at in files.ranges and (pieces is None or files.lines_shown(fact)):
            return
        tokens = (
            _LINE_TOKENS
            + (min(len(fact.source.target), fact_text.TARGET_CHARS) + (size if size <= SHORT_CHARS else 40)) // 3
        )

        def write(output: str) -> Entry:
            return Entry(at, rank, fact_text.line(fact, folder, output))

        is_clean = (
            fact.source.act == "check" and fact.ending != "failed" and not outcomes.shows_failure(fact.output)
            if pieces
            else True
        )
        if pieces and size > SHORT_CHARS and not is_clean and not wording.is_stub(fact.output):
            lines = outcomes.output_lines(fact.output)
            focus = 1 + _FIRST_CHARS * TUNING.hint / size
            topic = pieces.add_output(lines, TUNING.output * focus * self.fade(at), tokens, write)
        else:
            topic = Topic(lambda _: write(""), tokens)
        if fact.kind != "read" and worth >= TUNING.least:
            yield Option(Tier.ORDINARY, worth * 40 / tokens, 0, topic, -1)


def _remark(position: int, text: str, keys: list[int]) -> Entry:
    short = shortened_reply(text, keys[-1])
    return Entry(
        position, Rank.REMARK, fact_text.ASSISTANT + wording.passage(short + " […]" * (short != text), MOST_CHARS)
    )
