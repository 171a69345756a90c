"""Words what a turn did as lines, each of which states one fact. Stubs and notes are made of these."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.base.plan import Line, Section
from turnfold_engine.history import outcomes, voices
from turnfold_engine.history.conventions import arguments, texts_in
from turnfold_engine.history.file_changes import changes_of, folder_of, may_write, without_folder_change
from turnfold_engine.history.turns import Tool, Turn
from turnfold_engine.model_text import outline_text, wording
from turnfold_engine.pruning.edits.draft import Draft
from turnfold_protocol.settings import ToolKind

CARRIER_KINDS = ("ask", "plan", "skill")  # The kinds of tool whose result is the user's words or an instruction.
TARGET_CHARS = 120
_ERROR_CHARS = 300
_GIST_CHARS = 200
SHORT_RESULT_CHARS = 100  # A result this short is quoted whole, in place of its handle.
_SHORT_INPUT_CHARS = 300  # Other arguments that come to no more than this get no handle of their own.
_REPORT_CHARS = 3000
_COMMAND_CHARS = 1000  # Only this much of a command is searched.
_LISTED_FILES = 4  # A line names this many of the files inside a provider's result. Its note's handle has them all.
_JOB_TURNS = 200  # How far back the call that started a job is looked for.
_PLAN = "plan"  # The subject of every plan, so that the newest replaces the others.

_CHECK = re.compile(
    r"(?<![\w/.-])(?:\w{0,4}(?:test|lint|check|build)s?|typecheck|tsc|mypy|vet|clippy|make|compile"
    r"|jest|mocha|rspec|rubocop|phpunit|tox|pyright|flake8)\b"
)
# These look for the start of a word after its letters, because a pattern that opens with letters is found much faster.
_GIT = r"""git(?<!\wgit) (?:-[Cc] (?:[^\s"']|"[^"]{0,99}"|'[^']{0,99}'){1,300}+ ){0,9}"""
_COMMITS = re.compile(rf"{_GIT}(?:commit|push|merge|rebase|tag)\b|gh(?<!\wgh) (?:pr|issue) (?:create|merge)\b")
_COMMIT_WITH_OPTIONS = re.compile(rf"{_GIT}commit(?: --(?!message)[\w-]+| -[nsS]\b)*")
_SEPARATOR = re.compile(r"&&|[;\n]")
_NEW_COMMIT = re.compile(r"\[[^\]]{1,100} [0-9a-f]{7,12}\] ")
_LOOKS = re.compile(
    r"(?:cat|sed -n|nl|head|tail|rg|grep|find|ls|wc|pwd|tree|which|ps|stat|du"
    r"|git (?:status|diff|log|show|blame|grep|rev-parse|rev-list|ls-files)|gh \w{1,20} (?:view|list|diff))\b"
)
_AFTER_COMMAND = re.compile(r" 2>&1| \| ")
_JOB_ARGUMENT = re.compile(r"(?:^|_)p?id$|Id$")
_REFUSED = re.compile(r"reject|declin|not approve|doesn't want|cancel|keep planning", re.IGNORECASE)
_FILE_KINDS = ("read", "edit", "search")  # Only these can bring in the rules of a folder.
_QUESTION_ARGUMENTS = ("question", "prompt", "message", "text")


def current_lines(draft: Draft, turns: Sequence[Turn]) -> list[Line]:
    """The `turn_lines` of some turns, less most that an outline would discard for a later one on the same subject."""
    latest: dict[str, int] = {}
    found = []
    for turn in reversed(turns):
        found.append(lines := turn_lines(draft, turn, latest))
        for line in lines:
            if line.subject:
                latest.setdefault(line.subject, line.position)
    return [line for lines in reversed(found) for line in lines]


def turn_lines(draft: Draft, turn: Turn, latest: Mapping[str, int] = {}) -> list[Line]:
    """The lines for all that a turn shows and that can be removed, apart from the model's own words.

    `latest` has the position of a line on each of some subjects. An earlier call on one of them need not be worded.
    """
    lines: list[Line] = []
    for tool in turn.tools:
        if not draft.is_dropped(tool.positions[0]) and not draft.ties.is_answered_later(tool):
            lines += _work_lines(draft, tool, latest) + carried_lines(draft, tool)
    for at in turn.positions:
        if (edit := draft.edits.get(at)) and edit.action == "link":
            lines.append(Line(at, "link", edit.text))
        elif at in draft.host_texts and not draft.is_dropped(at):
            lines += _host_lines(draft, at)
    return lines


def said_lines(draft: Draft, turn: Turn) -> Iterator[Line]:
    """The model's words in a step, whole. Words that the user then answered are a reply."""
    number = draft.history.turn_at(turn.end)
    is_last = not turn.tools and not draft.is_host_turn(number)
    for at in draft.shown(turn, Kind.REPLY):
        text = draft.history.parts[at].text
        if is_last and (plan := voices.plan_in(text)):
            yield Line(at, "answer", outline_text.proposed_plan(plan), _PLAN)
            text = text.replace(plan, "…")
        if text.strip():
            yield Line(at, "reply" if is_last else "said", wording.passage(text, len(text)))


def stub_line(draft: Draft, tool: Tool, *, input_shown: bool) -> str:
    """The tool's name, target and status, and the handles that recall what is not shown."""
    call, result = _call_and_result(draft, tool)
    input_handle = "" if input_shown or tool.call is None else call.handle
    result_handle = result.handle if result and result.text else ""
    return wording.tool_line(_subject(draft, call), _status(result), result_handle, input_handle, _media(draft, tool))


def carried_lines(draft: Draft, tool: Tool) -> list[Line]:
    """The user's words and the instructions that a tool call carried. They outlive the call."""
    call, result = _call_and_result(draft, tool)
    if result is None:
        return []
    at, kind, text = tool.positions[0], draft.conventions.kind(call), result.text
    if text.startswith(wording.STUB_OPENING) and kind in CARRIER_KINDS:
        return outline_text.read(text.partition("\n")[2], at)
    words, rules = voices.user_words_in(text), voices.rules_in(text) if kind in _FILE_KINDS else []
    lines = [Line(at, "user", outline_text.user_words(call.name, each)) for each in words]
    lines += [Line(at, "rule", outline_text.rule(call.name, each), each.partition("\n")[0]) for each in rules]
    if kind not in CARRIER_KINDS or words or outcomes.has_failed(result):
        return lines
    if kind == "ask":
        asked = [each for name, each in texts_in(call.input) if name in _QUESTION_ARGUMENTS and each not in text]
        return [Line(at, "answer", outline_text.answer(call.name, "\n".join([*asked, *_chosen(call, text)]), text))]
    if kind == "skill":
        is_in_force = at >= draft.live_positions.start and len(text) > SHORT_RESULT_CHARS
        skill = Line(at, "skill", outline_text.skill(text), f"skill {draft.conventions.target(call)}")
        return [skill, *lines] if is_in_force else lines
    if _REFUSED.search(text[:_GIST_CHARS].partition("\n")[0]):
        return [Line(at, "answer", outline_text.answer(call.name, "", text))]
    # The user may have edited the plan, and then the result has the one that counts.
    plan = max([text, *(each for _, each in texts_in(call.input))], key=len)
    return [Line(at, "answer", outline_text.agreed_plan(text if 2 * len(text) > len(plan) else plan), _PLAN)]


def first_call(draft: Draft, tool: Tool) -> Part:
    """The call whose output a result has. For a poll, that is the call that started the job."""
    call = draft.history.parts[tool.positions[0]]
    ids = _polled_ids(draft, call)
    return (_job_start(draft, tool.positions[0], ids) or call) if ids else call


def is_check(draft: Draft, call: Part) -> bool:
    """Whether a call runs tests or a build, or commits. If it succeeds, its line says all that is of use."""
    return _section(draft.conventions.kind(call), draft.conventions.target(call)) == "check"


def _chosen(call: Part, answer: str) -> Iterator[str]:
    """What the chosen options meant, since an answer often has only their labels."""
    questions = arguments(call).get("questions")
    for question in questions if isinstance(questions, list) else [call.input]:
        options = question.get("options") if isinstance(question, dict) else None
        for option in options if isinstance(options, list) else ():
            if isinstance(option, dict) and option.get("description") and str(option.get("label")) in answer:
                yield f"{option['label']}: {option['description']}"


def _work_lines(draft: Draft, tool: Tool, latest: Mapping[str, int]) -> list[Line]:
    call, result = first_call(draft, tool), _call_and_result(draft, tool)[1]
    at, conventions = tool.positions[0], draft.conventions
    kind, is_noted = conventions.kind(call), conventions.of(call).note
    has_worked = result is not None and not outcomes.has_failed(result)
    lines = _file_lines(draft, at, call) if has_worked else []
    if has_worked and not is_noted and ((kind == "edit" and lines) or kind in ("ask", "plan", "todo")):
        return lines

    target = conventions.target(call)
    handle = result.handle if result and len(result.text) > SHORT_RESULT_CHARS else ""
    if has_worked and kind == "read" and target and not is_noted and not tool.attachments:
        return [Line(at, "saw", wording.file_line(target, handle), f"saw {target}")]
    identity = _identity(draft, call)
    if at < latest.get(identity, at) and not is_noted:
        return lines

    subject, section, status = _subject(draft, call), _section(kind, target), _status(result)
    if section == "check":
        subject = wording.in_folder(subject, folder_of(conventions, call))
    if result and outcomes.running_job(result):
        section = "job"
    elif result and outcomes.is_unfinished(result) and (ids := _polled_ids(draft, draft.history.parts[at])):
        section, status = "job", wording.running(ids[0])
    elif result and not has_worked:
        tally = outcomes.tally_lines(result.text) if section == "check" else []
        tally = [line for line in tally if line not in status]
        status += f" {wording.quoted(' | '.join(tally), _GIST_CHARS)}" if tally else ""
        section = "check" if section == "check" else "failed"
    elif kind == "skill":
        status += f"; {wording.SKILL_REMARK}"
    elif result and kind != "agent" and (gist := _gist(result.text, section)):
        status += f" {wording.quoted(gist, _GIST_CHARS)}"
    is_input_cut = len(target) > TARGET_CHARS or len(call.text) > len(target) + _SHORT_INPUT_CHARS
    input_handle = call.handle if is_input_cut and call is not result else ""
    is_commit = has_worked and _NEW_COMMIT.search(status) and "push" not in target[-TARGET_CHARS:]
    if is_commit and (command := _commit_command(target)):
        # The output has the commit's message, so the rest of the command would only repeat it.
        subject, handle, input_handle = wording.commit(call.name, command, TARGET_CHARS), "", ""
    text = wording.tool_line(subject, status, handle, input_handle, _media(draft, tool))
    if result and section == "report":
        text += f" {wording.passage(result.text, _REPORT_CHARS)}"
    return [*lines, Line(at, "note" if is_noted else section, text, identity)]


def _commit_command(command: str) -> str:
    """How a commit was run: what comes before its message, apart from plain `cd` and `git` commands."""
    if not (found := _COMMIT_WITH_OPTIONS.search(command, 0, _COMMAND_CHARS)):
        return ""
    *earlier, own = map(str.strip, _SEPARATOR.split(command[: found.end()]))
    return " && ".join([*(each for each in earlier if each and not each.startswith(("cd ", "git "))), own])


def _file_lines(draft: Draft, position: int, call: Part) -> list[Line]:
    """A line for each file that a call changed. A whole new file has the handle of its text."""
    is_whole = {change.path: change.old is None for change in changes_of(draft.conventions, call)}
    handle = call.handle if any(is_whole.values()) else ""
    return [
        Line(position, "wrote", wording.file_line(path, handle if is_whole[path] else ""), f"wrote {path}")
        for path in is_whole
    ]


def _host_lines(draft: Draft, position: int) -> list[Line]:
    """A note of Turnfold's own gives its lines back, and a notice about a job gives the job's report."""
    part = draft.history.parts[position]
    if wording.is_note_or_nudge(part.text):
        return outline_text.read(wording.note_body(part.text), position)
    if not (job := outcomes.reported_job(part.text)):
        return []
    call = _job_start(draft, position, [job])
    text = wording.tool_line(wording.NOTICE, "", part.handle, "", ())
    subject = _identity(draft, call) if call else ""
    return [Line(position, "report", f"{text} {wording.passage(part.text, _REPORT_CHARS)}", subject)]


def _call_and_result(draft: Draft, tool: Tool) -> tuple[Part, Part | None]:
    """A result that has no call stands in for it, since a provider's own tool may be read as one part."""
    parts = draft.history.parts
    return parts[tool.positions[0]], None if tool.result is None else parts[tool.result]


def _subject(draft: Draft, call: Part) -> str:
    name, target = wording.plain_name(call.name or wording.UNKNOWN_TOOL), draft.conventions.target(call)
    return f"{name} {wording.quoted(without_folder_change(target), TARGET_CHARS)}" if target else name


def _identity(draft: Draft, call: Part) -> str:
    """The same for two calls of which the later makes the earlier one's outcome out of date."""
    if draft.conventions.kind(call) == "run":
        command = without_folder_change(draft.conventions.target(call))
        if len(command) <= _COMMAND_CHARS and not _COMMITS.search(command):
            if _section("run", command) != "check":
                return command
            return wording.in_folder(_AFTER_COMMAND.split(command)[0], folder_of(draft.conventions, call))
    return f"{call.name} {call.handle}"


def _status(result: Part | None) -> str:
    if result is None:
        return wording.NO_RESULT
    if (outcome := outcomes.outcome_of(result)) == "failed":
        return wording.failure(outcomes.error_summary_line(result.text), _ERROR_CHARS)
    return wording.running(job) if (job := outcomes.running_job(result)) else wording.STATUSES[outcome]


def _media(draft: Draft, tool: Tool) -> list[tuple[str, str]]:
    history = draft.history
    attached = [(history.attachments[at].info.media_type, history.parts[at].handle) for at in tool.attachments]
    if tool.result is None or not (result := history.parts[tool.result]).embedded:
        return attached
    pairs = zip(result.embedded[:_LISTED_FILES], result.embedded_parts, strict=False)
    return [*attached, *((media.media_type, part.handle) for media, part in pairs)]


@lru_cache(maxsize=1)  # It is asked several times about each call.
def _section(kind: ToolKind, target: str) -> Section:
    if kind == "run":
        command = without_folder_change(target[:_COMMAND_CHARS])
        if _COMMITS.search(command):
            return "check"
        if _LOOKS.match(command) and not may_write(command):
            return "looked"
        return "check" if _CHECK.search(command.partition("\n")[0]) else "ran"
    if kind == "agent":
        return "report"
    if kind == "skill":
        return "check"
    return "looked" if kind in ("search", "read", "poll", "task-create", "task-update") else "ran"


def _gist(output: str, section: Section) -> str:
    if wording.is_stub(output):
        return ""
    if len(output) <= SHORT_RESULT_CHARS:
        return " | ".join(filter(None, map(str.strip, outcomes.output_lines(output))))
    return " | ".join(outcomes.tally_lines(output) or outcomes.last_lines(output)) if section == "check" else ""


def _polled_ids(draft: Draft, call: Part) -> list[str]:
    if draft.conventions.kind(call) != "poll":
        return []
    return [str(value) for inner in draft.conventions.calls_in(call) for value in _job_arguments(inner)]


def _job_arguments(call: Part) -> Iterator[object]:
    return (value for name, value in arguments(call).items() if _JOB_ARGUMENT.search(name))


def _job_start(draft: Draft, position: int, ids: list[str]) -> Part | None:
    """The call before a position that started one of these jobs."""
    history, number = draft.history, draft.history.turn_at(position)
    for turn in reversed(history.turns[max(0, number - _JOB_TURNS) : number] if ids else []):
        for call, result, _ in turn.tools:
            if call is None or result is None or draft.conventions.kind(history.parts[call]) == "poll":
                continue
            if outcomes.running_job(history.parts[result]) in ids:
                return history.parts[call]
    return None
