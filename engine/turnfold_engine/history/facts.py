"""Reads each tool call once into a fact: what kind of act it was, on what, in which folder, and how it ended.

Stubs, notes, excerpts and handovers say only what these facts hold.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, TypeAlias

from msgspec import Struct

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.policy import Policy
from turnfold_engine.history import outcomes, paths, voices
from turnfold_engine.history.conventions import Conventions, arguments, is_compress, joined_texts, seems_to_read
from turnfold_engine.history.file_changes import Change, changes_of
from turnfold_engine.history.history import History
from turnfold_engine.history.hosts import ANY_HOST
from turnfold_engine.history.outcomes import Ending
from turnfold_engine.history.scans import Finding
from turnfold_engine.history.shell import Command, Effect, commands_in
from turnfold_engine.history.turns import Tool
from turnfold_protocol.settings import Convention, ToolKind

Act: TypeAlias = Effect | Literal["edit"]  # An edit changes only the files that it names.

_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "dir_path")
_BY_WEIGHT: tuple[Act, ...] = ("look", "check", "act", "edit", "change")
_ENDINGS: dict[str, Ending] = {"succeeded": "ok", "failed": "failed", "unstated": "returned"}
_NO_RESULT = Part(Kind.RESULT, ())


class Fact(Struct, gc=False):
    tool: Tool
    position: int
    call: Part  # A result that has no call stands in for it, since a provider's own tool may be read as one part.
    inner_calls: list[Part]  # Those that a script makes. Any other call stands for itself.
    result: Part
    kind: ToolKind
    act: Act
    target: str
    ending: Ending  # `ok` only where the host says so, and nothing in the command could have hidden a failure.
    output: str  # The result, less the additions.
    additions: list[voices.Addition]
    job: str  # The id of the job that the result says is running.
    commands: list[Command]
    changes: list[Change]  # They were made only if it ended `ok`.
    named_folder: str  # The one that its arguments give.
    # These depend on the facts before it.
    folder: str | None = ""  # Where it began, in the terms of `paths.resolved`.
    origin: "Fact | None" = None  # For a poll, the call that started the job.
    row: tuple[str, str] | None = None  # `fact_text` keeps its wording here, since every later plan asks again.

    @property
    def source(self) -> "Fact":
        """The call whose output the result has."""
        return self.origin or self

    @property
    def identity(self) -> tuple[str | None, str]:
        """A folder and a text, the same for two calls of which the later makes the earlier one's output out of date."""
        source = self.source
        if source.act == "check":
            checks = [(folder, each) for each, folder in source.placed_commands() if each.effect == "check"]
            return checks[0][0], "; ".join(" ".join([each.program, *each.arguments]) for _, each in checks)
        return source.folder, source.target if source.commands else f"{source.call.name} {source.call.text}"

    @property
    def script(self) -> str:
        """A command as it was typed, or the program that made several, unless its escapes could hide a credential."""
        if self.inner_calls[1:] and mask(given := joined_texts([each.input for each in self.inner_calls])) == given:
            return joined_texts(self.call.input).strip()
        return self.target.strip()

    @property
    def has_worked(self) -> bool:
        """Whether nothing says otherwise."""
        return self.ending in ("ok", "returned")

    @property
    def shows_failure(self) -> bool:
        """For a check, whose output may tell what its status hid."""
        return self.ending == "failed" or (self.ending == "returned" and outcomes.shows_failure(self.output))

    @property
    def may_have_run(self) -> bool:
        """A call that the user stopped may have done some of its work first."""
        return self.ending != "refused" or (self.kind != "edit" and bool(outcomes.INTERRUPTION.match(self.output)))

    @property
    def is_outward(self) -> bool:
        """Whether one of its commands is known to change something beyond the working files."""
        return any(each.is_outward for each in self.commands)

    def placed_commands(self) -> Iterator[tuple[Command, str | None]]:
        """Each command, with the folder that it leaves the shell in."""
        folder = self.folder
        for command in self.commands:
            if command.moves:
                is_sure = len(command.operands) == 1 and not command.is_nested and "cd: " not in self.output
                folder = paths.in_shell(folder, command.operands[0]) if is_sure else None
            yield command, folder


class Work:
    """A history's facts, in order, and where they leave things."""

    def __init__(self, history: History, policy: Policy) -> None:
        self.facts: list[Fact] = []
        self.jobs: dict[str, Fact] = {}  # The start of each job whose end the history does not have, by id.
        self.start: str | None = ""  # The folder that the agent was started in.
        self.folder: str | None = ""  # The shell's.
        self.outside_changes: list[tuple[int, str]] = []  # Where a host reports one, and the file if it names one.
        self._resolved = cache(paths.resolved)
        for at, found in history.scan(_read, policy.conventions, policy.read_only):
            if isinstance(found, Fact):
                self._follow_folder(found)
                self._follow_job(found)
                self.facts.append(found)
            elif folder := outcomes.stated_folder(found.text):
                self.start = self.folder = paths.resolved(None, folder)
            elif (path := outcomes.changed_outside(found.text)) is not None:
                self.outside_changes.append((at, path))
            elif self.jobs:
                self._end(self.jobs.get(outcomes.reported_job(found.text)))
        self._by_tool = {fact.tool: fact for fact in self.facts}

    def of(self, tool: Tool) -> Fact:
        return self._by_tool[tool]

    def _follow_folder(self, fact: Fact) -> None:
        name = fact.call.name
        is_in_shell = bool(fact.commands) and name not in ANY_HOST.fresh_shells
        fact.folder = self.folder if is_in_shell else self.start
        if fact.named_folder:
            fact.folder = self._resolved(fact.folder, fact.named_folder)
        if not (is_in_shell and any(each.moves and not each.is_apart for each in fact.commands) and fact.may_have_run):
            return
        *_, (_, last) = fact.placed_commands()
        if name in ANY_HOST.lasting_shells and fact.has_worked:
            reset = outcomes.stated_folder(fact.output)
            self.folder = paths.resolved(None, reset) if reset else last
        elif last != self.folder:
            self.folder = None

    def _follow_job(self, fact: Fact) -> None:
        fact.origin = None
        if fact.kind == "poll" and self.jobs:
            named = (str(value) for inner in fact.inner_calls for value in arguments(inner).values())
            fact.origin = next(filter(None, map(self.jobs.get, named)), None)
            if fact.ending != "running":
                self._end(fact.origin)
        if fact.job:
            self.jobs[fact.job] = fact.source

    def _end(self, origin: Fact | None) -> None:
        self.jobs = {job: start for job, start in self.jobs.items() if start is not origin}


def _read(
    history: History, first: int, overrides: Mapping[str, Convention], read_only: Mapping[str, bool]
) -> Iterator[Finding[Fact | Part]]:
    """The facts, and the texts under the user's role, since a host may report in those."""
    conventions, parts = Conventions(overrides), history.parts
    for turn in history.turns[first:]:
        if turn.role == "user":
            yield from ((at, parts[at]) for at in turn.positions if parts[at].text.startswith(("<", "[")))
        for tool in turn.tools:
            yield turn.start, read_fact(history, tool, conventions, read_only)


def read_fact(history: History, tool: Tool, conventions: Conventions, read_only: Mapping[str, bool]) -> Fact:
    position = tool.positions[0]
    call, result = history.parts[position], _NO_RESULT if tool.result is None else history.parts[tool.result]
    kind, commands = conventions.kind(call), []
    acts: list[Act] = []
    inner_calls = conventions.calls_in(call)
    for inner in inner_calls:
        if (convention := conventions.of(inner)).kind == "run" and (line := conventions.target(inner)):
            own = [] if line.startswith("apply_patch") else commands_in(line)
            commands += own
            acts += ["edit" if each.written and each.effect != "change" else each.effect for each in own] or ["edit"]
        else:
            acts.append(_act(convention, inner, read_only))
    act = max(acts, key=_BY_WEIGHT.index)
    if kind in ("read", "search", "run") and conventions.of(call).note:
        kind, act, commands = "other", "change", []
    changes = list(changes_of(conventions, call)) if "edit" in acts else []
    output, additions = voices.split_result(result.text, call.name)
    job = outcomes.running_job(result) if kind not in ("read", "edit", "search") else ""
    ending = _ENDINGS[outcomes.outcome_of(result, is_script=conventions.of(call).kind == "script")]
    if result is _NO_RESULT:
        ending = "no result"
    elif outcomes.is_refusal(result):
        ending = "refused"
    elif job or result.pending or (kind == "poll" and outcomes.is_unfinished(result)):
        ending = "running"
    elif kind == "edit" and ending != "failed":
        ending = "ok" if outcomes.confirms_edit(result) else "returned"
    elif ending == "ok" and commands and (commands[-1].joiner == "&" or any(x.hides_status for x in commands[:-1])):
        ending = "returned"  # The shell's status is only that of its last command.
    is_tools_own = ending == "ok" or (ending == "returned" and result.outcome == "succeeded")
    if not is_tools_own and (answer := voices.answer_in(output)):
        additions = [voices.Addition("user", answer), *additions]
    given = arguments(inner_calls[0]) if kind in ("run", "edit", "skill") else {}
    folder = next((value for key in _FOLDER_ARGUMENTS if isinstance(value := given.get(key), str)), "")
    return Fact(
        tool, position, call, inner_calls, result, kind, act, conventions.target(call), ending, output, additions, job,
        commands, changes, folder,
    )  # fmt: skip


def _act(convention: Convention, call: Part, read_only: Mapping[str, bool]) -> Act:
    if convention.kind == "edit":
        return "edit"
    if convention.kind == "poll":
        return "change" if arguments(call).get("chars") else "look"
    if convention.kind in ("other", "script"):
        reads = read_only.get(call.name, seems_to_read(call) or is_compress(call))
        return "look" if reads and not convention.note else "change"
    return "change" if convention.kind in ("agent", "run") else "look"
