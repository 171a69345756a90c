"""Words a fact for a stub or a note. Whatever came from outside is quoted, and no outcome is guessed."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from turnfold_engine.base.credentials import mask
from turnfold_engine.base.parts import Part
from turnfold_engine.history import outcomes
from turnfold_engine.history.conventions import arguments, texts_in
from turnfold_engine.history.facts import Fact
from turnfold_engine.history.structure import shortened, unwrapped
from turnfold_engine.history.voices import Addition
from turnfold_engine.model_text.wording import block, passage, plain_name, quoted

TARGET_CHARS = 120
SHORT_CHARS = 200  # A result this short is quoted whole, in place of its handle.
MOST_CHARS = 24_000  # No text is quoted at greater length.
_ERROR_CHARS = 300
_CELL_CHARS = 80
_MOST_CELLS = 6
_OPENING_CD = re.compile(r"\Acd [^\s;&]++ *+(?:&&|;|\n)\s*+")
_OPENING_PATH = re.compile(r"\A\w++=/[\w./-]{40,}+ *+(?:&&|;|\n)\s*+")
_TELLING_KEY = re.compile(r"(?i:(?:\A|[_-])(?:id|uuid|number|ref|reference|url|status|state|error))\Z|[a-z]Id\Z")
_ID = re.compile(r"(?!\d{4}-\d\d-\d\d|-?\d+\Z)(?=\D*\d)[\w#-]{5,48}")  # whatever its field is called
_SETBACK = re.compile(r"(?i)[^.=]*=false\Z|(?!.*=(?:0|false)\Z)(?:[^=]*|[^=]*=\w*)(?:fail|error|declin|reject|denied)")
_QUESTION_ARGUMENTS = ("question", "prompt", "message", "text", "title", "content")

ASSISTANT, SUMMARY = "Assistant: ", "Summary by a model: "


def name(fact: Fact) -> str:
    return plain_name(fact.source.call.name or "tool")


def command(fact: Fact) -> str:
    """A call's target. An opening `cd` is left out, as the folder is given apart. So is a long path's assignment."""
    return _OPENING_PATH.sub("… ", _OPENING_CD.sub("", fact.source.target.strip(), count=1))


def subject(fact: Fact, chars: int = TARGET_CHARS) -> str:
    return f"{name(fact)} {quoted(target, chars)}" if (target := command(fact)) else name(fact)


def status(fact: Fact) -> str:
    if fact.ending == "failed" and (error := outcomes.error_summary_line(fact.output)):
        return f"failed with {quoted(error, _ERROR_CHARS)}"
    if fact.ending == "running":
        return f"went on as job {plain_name(fact.job)}" if fact.job else "had not ended by then"
    return fact.ending


def gist(fact: Fact) -> str:
    """The whole of a short output, or the lines in which a check or a commit says how it ended."""
    is_small = len(fact.output) <= 2 * SHORT_CHARS
    if is_small and len(whole := "\n".join(outcomes.output_lines(fact.output))) <= SHORT_CHARS:
        return whole.strip()
    source = fact.source
    reporting = (each.effect == "check" or each.program == "git" for each in source.commands)
    has_verdict = source.act == "check" or any(reporting)
    return " | ".join(outcomes.verdict_lines(fact.output)) if has_verdict and source.act != "look" else ""


def line(fact: Fact, folder: str = "", script: str = "", output: str = "") -> str:
    """`script` and `output` are quoted already. Without them, the line has the command's start and the gist."""
    said, brief = status(fact), "" if output else gist(fact)
    if output or (brief and brief not in said):
        is_repeated = fact.ending == "failed" and said[len("failed with «") : -1] in (output or brief)
        said = f"{'failed' if is_repeated else said} {output or passage(brief, _ERROR_CHARS)}"
    elif fact.act == "look" and (files := outcomes.files_found(fact.output)):
        said += f", naming {quoted(', '.join(files), SHORT_CHARS)}"
    handle = f"; recall {fact.result.handle}" if len(fact.output) > SHORT_CHARS + len(brief) else ""
    is_whole = script and "\n…\n" not in script
    called = f"{name(fact)} {script}" if is_whole else subject(fact) + f", in part {script}" * bool(script)
    return f"{called}{f' in {quoted(folder, TARGET_CHARS)}' if folder else ''}: {said}{handle}"


def row(fact: Fact) -> tuple[str, str]:
    """The heading of a table of like calls, and this call's row: its short arguments, and what its result gave."""
    fact.row = fact.row or _row(fact)
    return fact.row


def _row(fact: Fact) -> tuple[str, str]:
    given = dict(_cells(arguments(fact.call) or {"input": fact.call.input}))
    got: dict[str, str] = {}
    if fact.act == "look":
        outcome = f"{status(fact)}; " * (not fact.has_worked) + fact.result.handle
    elif not fact.has_worked:
        outcome = status(fact)
    elif got := _telling_fields(fact.output, {*given.values()}):
        outcome = quoted(" | ".join(got.values()), _ERROR_CHARS)
    elif len(output := unwrapped(fact.output)) > SHORT_CHARS:
        is_prose = "\n" not in output and output[0] not in "{["  # It keeps its ends, since a last word may mislead.
        brief = passage(output, 160) if is_prose else quoted(shortened(mask(output), 160), _ERROR_CHARS)
        outcome = f"{brief}; recall {fact.result.handle}"
    else:
        outcome = quoted(output, SHORT_CHARS) if output.strip() else fact.ending
    columns = " → ".join(" | ".join(each) for each in (given, got) if each)
    heading = (
        f"{'Some lookups with' if fact.act == 'look' else 'Calls of'} {name(fact)} {quoted(columns, _ERROR_CHARS)}:"
    )
    return heading, f"{quoted(' | '.join(given.values()), 2 * _ERROR_CHARS)} → {outcome}"


def _cells(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Ids, and then the shortest scalars, by name. Those in lists of records are the last to be taken."""
    cells = sorted(_scalars(fields, ""), key=lambda cell: (_item_number(cell[0]), not _is_telling(*cell), len(cell[1])))
    shown = [cell for number, cell in enumerate(cells[:_MOST_CELLS]) if number < 2 or len(cell[1]) <= _CELL_CHARS]
    # A value is masked beside its name, since that may be all that shows it to be a credential.
    masked = ((key, mask(f'"{key}": "{text[: 5 * _CELL_CHARS]}"')[len(key) + 5 : -1]) for key, text in sorted(shown))
    return [(key, text if len(text) <= _CELL_CHARS else f"{text[:_CELL_CHARS]}…") for key, text in masked]


def _is_telling(key: str, text: str = "") -> bool:
    return bool(_TELLING_KEY.search(key.rpartition(".")[2]) or _ID.fullmatch(text))


def _item_number(key: str) -> int:
    return next((int(step) + 1 for step in key.split(".") if step.isdecimal() and len(step) < 4), 0)


def _scalars(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner in sorted(value):
            yield from _scalars(value[inner], f"{key}.{inner}" if key else inner)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        yield from [(f"{key}.length", str(len(value)))] * (len(value) > 1)  # lest the first few be taken for all
        for number, each in enumerate(value[:1000]):
            yield from _scalars(each, f"{key}.{number}")
    elif value not in (None, "", []):
        yield key, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _telling_fields(output: str, echoed: set[str]) -> dict[str, str]:
    """The ids, the status and any setback in a result that is a JSON object, less what only repeats the call."""
    try:
        fields = msgspec.json.decode(unwrapped(output), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}
    found = list(_scalars(fields, ""))
    telling = [cell for cell in found if _is_telling(*cell) and not _item_number(cell[0]) and cell[1] not in echoed]
    telling.sort(key=lambda cell: (not _is_telling(cell[0]), cell[0].count("."), len(cell[0])))
    setbacks = sorted((cell for cell in found if _SETBACK.match("=".join(cell))), key=lambda cell: cell[1] == "False")
    more = [("more", "…")] * (len(setbacks) > 2)
    return dict(_cells(dict(telling[: _MOST_CELLS // 2] + setbacks[:2] + more))) if telling else {}


def addition_label(fact: Fact, addition: Addition) -> str:
    whose = "Marked as the user's words, in" if addition.voice == "user" else "Added by the host to"
    return f"{whose} the result of {name(fact)}: "


def answer_label(fact: Fact) -> str:
    """It has the questions that the result does not repeat, and what the chosen options meant."""
    asked = [text for text in said_to_user(fact) if text not in fact.output]
    questions = arguments(fact.call).get("questions")
    for question in questions if isinstance(questions, list) else [fact.call.input]:
        options = question.get("options") if isinstance(question, dict) else None
        for option in options if isinstance(options, list) else ():
            if isinstance(option, dict) and option.get("description") and str(option.get("label")) in fact.output:
                asked.append(f"{option['label']}: {option['description']}")
    which = f", which asked {passage(chr(10).join(asked), MOST_CHARS)}" if asked else ""
    return f"The user answered, in the result of {name(fact)}{which}: "


def said_to_user(fact: Fact) -> list[str]:
    return [text for key, text in texts_in(fact.call.input) if key in _QUESTION_ARGUMENTS]


def plan_label(fact: Fact) -> str:
    return f"{name(fact)} returned {quoted(fact.output.strip().partition(chr(10))[0], SHORT_CHARS)}, for the plan: "


def refusal(fact: Fact, has_words: bool) -> str:
    """With `has_words`, what the user said has an entry of its own."""
    return f"{subject(fact, SHORT_CHARS)}: refused{'' if has_words else f' {quoted(fact.output, SHORT_CHARS)}'}"


def finding_label(fact: Fact) -> str:
    return f"{subject(fact)}: {status(fact) if fact.job else fact.ending}; recall {fact.result.handle} "


def edit(fact: Fact) -> str:
    """What it replaced is left out, lest it be taken for the file's text."""
    old = {change.old for change in fact.changes}
    given = "\n".join(f"{key}: {'…' if text in old else text}" for key, text in texts_in(fact.call.input))
    return f"{name(fact)} {block(mask(given))}: {fact.ending}"


def notice_label(notice: Part) -> str:
    job = plain_name(outcomes.reported_job(notice.text))
    return f"Notice from the host{f' on job {job}' * bool(job)}; recall {notice.handle} "


def remark(text: str, *, is_whole: bool) -> str:
    return ASSISTANT + passage(text if is_whole else f"{text} […]", MOST_CHARS)


def files_heading(is_changed: bool, folder: str) -> str:
    verb = "Changed" if is_changed else "Read"
    return f"{verb} in {quoted(folder, _ERROR_CHARS)}:" if folder else f"{verb}:"


def attempt(path: str, old: str, new: str) -> str:
    return f"Edited {quoted(path, TARGET_CHARS)}: {quoted(old, TARGET_CHARS)} → {quoted(new, TARGET_CHARS)}"


def last_move(folder: str) -> str:
    return f"The last `cd` was to {quoted(folder, _ERROR_CHARS)}."


def task(title: str, state: str) -> str:
    return f"{quoted(title, TARGET_CHARS)}: {quoted(state, _CELL_CHARS)}"


TASKS = "Tasks, and the status last given to each:"
