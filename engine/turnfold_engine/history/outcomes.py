"""Reads from a result how its call ended, and the lines of its output that say so best."""

import re
from itertools import islice
from typing import Literal, TypeAlias

import msgspec

from turnfold_engine.base.parts import Outcome, Part
from turnfold_engine.history.hosts import ANY_HOST
from turnfold_engine.history.voices import split_result

# returned: nothing says how it ended.
Ending: TypeAlias = Literal["ok", "failed", "refused", "running", "returned", "no result"]

_EDGE_CHARS = 300
_JOB_CHARS = 600
_SCANNED_CHARS = 4000
_NOTICE_CHARS = 1500  # A host may put a long warning ahead of what a notice reports.


class _Patterns:
    """Hosts' patterns, each with one group. Those that hold only at the start are tried only there, for speed."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._at_start = re.compile("|".join(each for each in patterns if each.startswith(r"\A")))
        self._anywhere = [re.compile(each, re.MULTILINE) for each in patterns if not each.startswith(r"\A")]

    def group(self, text: str) -> str:
        found = self._at_start.match(text) or next(filter(None, (each.search(text) for each in self._anywhere)), None)
        return found[found.lastindex or 0] if found else ""


_HOST_EXIT_CODES = _Patterns(ANY_HOST.exit_codes)
_JOBS = _Patterns(ANY_HOST.jobs)
_FOLDERS = _Patterns(ANY_HOST.folders)
_POINTER = re.compile("|".join(ANY_HOST.pointers))
_JOB_REPORTS = [re.compile(pattern) for pattern in ANY_HOST.job_reports]
_UNFINISHED = re.compile("|".join(ANY_HOST.unfinished))
_HOST_FAILURE = re.compile("|".join(ANY_HOST.failures))
_HEADER = re.compile("|".join(ANY_HOST.headers))
_WRAPPING = re.compile("|".join(ANY_HOST.wrapping))
_OUTSIDE_CHANGE = re.compile("|".join(ANY_HOST.changes))

# These are guesses, for a result whose host states no outcome.
_EXIT_CODE = re.compile(
    r"^[\[(<]?(?:(?:process|command) (?:exited|finished|failed) with (?:exit )?(?:code|status)|exit (?:code|status))"
    r":? ?(-?\d+)",
    re.IGNORECASE | re.MULTILINE,
)
_FAILED_OPENING = re.compile(
    r"\s*+(?:error\b|fatal:|traceback \(|<tool_use_error>|apply_patch verification failed)", re.IGNORECASE
)
_JOB_REPORT = re.compile(r"\b(?:task|agent|job)[_-]id\W{1,4}([\w-]+)")
_JSON_OPENINGS = ("{", "[{")
_OUTPUT_KEYS = ("output", "stdout", "stderr", "content", "result", "error")
_EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_SUCCESS_KEYS = ("success", "ok")
_REPORT_KEYS = {*_EXIT_CODE_KEYS, *_SUCCESS_KEYS, "total_lines"}
_OUTPUT_WRAPPER_KEYS = {"output", "error", "metadata", "session_id", "chunk_id", "wall_time_seconds", "status"}
_ERROR_KEYS = ("error", "errors", "is_error", "isError")
_FAILED_STATUSES = ("error", "failed", "failure")

_STOPPED = "(?:rejected|denied|declined|refused|aborted|cancell?ed|interrupted)"
_REFUSAL = re.compile(
    rf"\b[Uu]ser (?:has )?(?:{_STOPPED}|(?:doesn't|does not|did not) (?:want|approve|allow))"
    rf"|{_STOPPED} by (?:the )?user"
)
# Without a flag it must be said of the call itself, since a record may tell of what some other user did.
_CALL_WORDS = r"(?i:the|this|tool|call|use|command|patch|exec\w*|operation|action|edit|permission|request|was|has|been)"
_BARE_REFUSAL = re.compile(rf"\W*+(?:(?:{_CALL_WORDS}|\w++(?=:))\W++)*(?i:{_REFUSAL.pattern})")
INTERRUPTION = re.compile(".{0,600}(?:aborted|cancell?ed|interrupted)")
_MADE = re.compile(
    r"(?i)\b(?:success\w*|updated|created|edited|replaced|wrote|written|applied|patched|saved|done|ok)\b|\A\{\}\Z"
)
_NOT_MADE = re.compile(rf"(?i)\b(?:not|no (?:changes?|match\w*)|nothing|unable|cannot|failed|pending|{_STOPPED})\b|n't")
_NAME_OR_PATH = re.compile(r"\S*[/\\]\S*|\S+\.\w+")
_REJECTION = re.compile(r"STOP\b|(?i:invalid|unknown|malformed|required|missing|expected|\bmust\b)")
_ERROR_WORD = re.compile(r"error|exception|fail|fatal|panic|denied|not found|no such|cannot|unable", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"^no |\b(?:unknown|invalid|unrecogni[sz]ed|unexpected|missing|illegal|refused|aborted|timed out|can't"
    r"|(?:could|does|did)(?: not|n't))\b",
    re.IGNORECASE,
)
_ERROR_NAMES = ("error", "exception", "fatal", "panic")
_NAMED_ERROR = re.compile("(?:" + "|".join(_ERROR_NAMES) + r")(?:\[\w{1,20}\]| \w{1,20}\d)?:", re.IGNORECASE)
# A count of tests or problems, or git's line for a new commit.
# The first is quick to search for, because it opens with a digit and only then looks behind it.
_TALLY = re.compile(r"\d(?<!\w\d)\d*+ (?:pass|fail|error|warning|problem|issue|test)")
_TALLY_OPENING = re.compile(r"\[[^\]]{1,100} [0-9a-f]{7,12}\] |FAIL")
_BAD_TALLY = re.compile(r"FAIL|[1-9]\d* (?:fail|error|problem)")
_TALLY_LINES = 2
_LAST_LINES = 2
_FOUND = re.compile(r"^(?:[\w.@-]*+[/\\])*+([\w-]++(?:\.\w++)++)(?::|$)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


def outcome_of(result: Part, *, is_script: bool = False) -> Outcome:
    """What the host states comes first, in a field or in its own wrapping of the output. Then a guess.

    Its flag of success is not believed for a script, or if the output reports a failure.
    """
    if result.outcome == "failed":
        return "failed"
    text = split_result(result.text, "")[0]
    edges = _edges(text, _EDGE_CHARS)
    if _HOST_FAILURE.match(edges):
        return "failed"
    if stated := _HOST_EXIT_CODES.group(edges):
        return _by_exit_code(stated)
    found = set(map(_by_fields, _json_reports(_without_header(text))))
    if result.outcome == "succeeded" and not is_script:  # A host may mean only that the tool did not raise.
        return "unstated" if "failed" in found or _FAILED_OPENING.match(edges) else "succeeded"
    if found:
        return "failed" if "failed" in found else "unstated" if "unstated" in found else "succeeded"
    if _FAILED_OPENING.match(edges):
        return "failed"
    codes = _EXIT_CODE.findall(edges) if _has_any(edges, ("code", "status")) else []
    return _by_exit_code(codes[-1]) if codes else "unstated"


def has_failed(result: Part) -> bool:
    return outcome_of(result) == "failed"


def running_job(result: Part) -> str:
    """The id of the job that a result says is still running, or an empty string."""
    return _JOBS.group(_edges(result.text, _JOB_CHARS))


def stated_folder(text: str) -> str:
    return _FOLDERS.group(_edges(text, _EDGE_CHARS).rstrip())


def changed_outside(notice: str) -> str | None:
    """The file that a host says has changed, an empty string if any may have, or None if it says neither."""
    found = _OUTSIDE_CHANGE.match(notice)
    return (found[found.lastindex] if found.lastindex else "") if found else None


def is_pointer(result: Part) -> bool:
    """Whether a read's result only points to an earlier one."""
    return len(result.text) < _NOTICE_CHARS and bool(_POINTER.match(result.text))


def is_refusal(result: Part) -> bool:
    """Whether a result says, and says little else, that the user stopped its call. Some formats have no flag."""
    opening = _without_header(result.text[:_JOB_CHARS]).strip()[:_EDGE_CHARS].partition("\n")[0]
    if "user" not in opening.lower() or not _REFUSAL.search(opening):
        return False
    is_bare = len(result.text) < _EDGE_CHARS and bool(_BARE_REFUSAL.match(opening))
    return has_failed(result) or (is_bare and result.outcome == outcome_of(result) == "unstated")


def confirms_edit(result: Part) -> bool:
    """Whether the result of an edit that has not failed says that it was made."""
    opening = _without_header(result.text)[:_EDGE_CHARS].strip().partition("\n")[0]
    words = _NAME_OR_PATH.sub("", opening)
    return not _NOT_MADE.search(words) and (outcome_of(result) == "succeeded" or bool(_MADE.search(words)))


def is_unfinished(poll_result: Part) -> bool:
    return bool(_UNFINISHED.match(poll_result.text, 0, _JOB_CHARS))


def reported_job(notice: str) -> str:
    """The id of the job whose end a notice reports, or an empty string."""
    searched = [*((pattern, _NOTICE_CHARS) for pattern in _JOB_REPORTS), (_JOB_REPORT, _EDGE_CHARS)]
    return next((found[1] for pattern, chars in searched if (found := pattern.search(notice, 0, chars))), "")


def is_failed_compress(result: Part) -> bool:
    """Whether this result of a `compress` call is a rejection. The text is read too, as a format may have no flag."""
    opening = result.text[:_EDGE_CHARS].strip().partition("\n")[0]
    return has_failed(result) or bool(_REJECTION.search(opening) or _ERROR_WORD.search(opening))


def printed(text: str) -> str:
    """A tool's output, without the host's header or report. `text` is what `split_result` leaves."""
    text = _without_header(text)
    outputs = [output for report in _json_reports(text) for output in _outputs_in(report)]
    return "\n".join(filter(None, outputs)) if outputs else text


def output_lines(text: str) -> list[str]:
    """Its lines, without those that the host puts around them."""
    lines = printed(text).split("\n")
    first, end = 0, len(lines)
    while first < end and _WRAPPING.fullmatch(lines[first]):
        first += 1
    while first < end and (not lines[end - 1].strip() or _WRAPPING.fullmatch(lines[end - 1])):
        end -= 1
    return lines[first:end]


def files_found(output: str) -> list[str]:
    """The names of the files in a search's output, if its lines begin with paths."""
    paths = _FOUND.findall(output, 0, _SCANNED_CHARS)
    return list(dict.fromkeys(paths)) if 2 * len(paths) > output.count("\n", 0, _SCANNED_CHARS) else []


def error_summary_line(error: str) -> str:
    """The line of a failure that says best what went wrong. It is empty if none seems to."""
    lines = _telling_lines(error) or [""]
    # A traceback ends with its cause; a compiler starts with it.
    ordered = lines[::-1] if any("Traceback (" in line for line in lines) else lines
    signs = (_NAMED_ERROR, _ERROR_WORD, _COMPLAINT)
    # A single word after other lines is the end of a list, not a message.
    last = lines[-1] if len(lines) == 1 or " " in lines[-1] or not lines[-1].isascii() else ""
    return next((line for sign in signs for line in ordered if sign.search(line)), last)


def shows_failure(output: str) -> bool:
    """Whether a check's output says that it failed, whatever its status."""
    return any(_BAD_TALLY.search(line) or _NAMED_ERROR.search(line) for line in verdict_lines(output))


def verdict_lines(output: str) -> list[str]:
    """The lines of a check's output that say most about how it ended. Any sign of failure comes before a pass."""
    lines = _telling_lines(output)
    tallies = [line for line in lines if _TALLY.search(line) or _TALLY_OPENING.match(line)]
    bad = [line for line in tallies if _BAD_TALLY.search(line)]
    suspects = (line for line in lines if ":" in line and _has_any(line, _ERROR_NAMES))
    named = list(islice(filter(_NAMED_ERROR.search, suspects), 1))
    return list(dict.fromkeys([*named, *(bad or tallies)[-_TALLY_LINES:]])) or lines[-_LAST_LINES:]


def _telling_lines(text: str) -> list[str]:
    lines = output_lines(text if _without_header(text).startswith(_JSON_OPENINGS) else _edges(text, _SCANNED_CHARS))
    lines = [line[:_SCANNED_CHARS] for line in lines]
    if "\x1b" in text or "\\u001" in text:  # JSON has the escape character escaped.
        lines = [_COLOUR.sub("", line) for line in lines]
    return list(filter(None, map(str.strip, lines)))


def _has_any(text: str, words: tuple[str, ...]) -> bool:
    """It ignores case, and is far quicker than a pattern that does."""
    return any(map(text.lower().__contains__, words))


def _edges(text: str, chars: int) -> str:
    return text if len(text) <= 2 * chars else f"{text[:chars]}\n…{text[-chars:]}"


def _without_header(text: str) -> str:
    return text[found.end() :] if (found := _HEADER.match(text)) else text


def _json_reports(text: str) -> list[dict[str, object]]:
    """A result's JSON object, or one for each operation of a batch. A host may add text after a blank line."""
    if not text.startswith(_JSON_OPENINGS):
        return []
    try:
        value = msgspec.json.decode(text.partition("\n\n")[0], type=dict[str, object] | list[dict[str, object]])
    except (msgspec.DecodeError, RecursionError):
        return []
    if isinstance(value, dict):
        return [value]
    # Any other list is data, whose rows say nothing of how the call ended.
    return value if all(each.keys() >= {"result", "success"} for each in value) else []


def _outputs_in(report: dict[str, object]) -> list[str]:
    """A file of JSON may have a field such as `content` too, so that counts only beside a field such as `success`."""
    is_wrapper = report.keys() - {"original_token_count"} <= _OUTPUT_WRAPPER_KEYS
    keys = _OUTPUT_KEYS if report.keys() & _REPORT_KEYS else ("output",) if is_wrapper else ()
    return [text for key in keys if isinstance(text := report.get(key), str)]


def _by_exit_code(code: str) -> Outcome:
    return "failed" if code.strip("-0") else "succeeded"


def _by_fields(fields: dict[str, object]) -> Outcome:
    metadata = fields.get("metadata")
    fields = fields | metadata if isinstance(metadata, dict) else fields
    if codes := [fields[key] for key in _EXIT_CODE_KEYS if isinstance(fields.get(key), int)]:
        return "failed" if codes[0] else "succeeded"
    if flags := [fields[key] for key in _SUCCESS_KEYS if isinstance(fields.get(key), bool)]:
        return "succeeded" if flags[0] else "failed"
    return "failed" if any(map(fields.get, _ERROR_KEYS)) or fields.get("status") in _FAILED_STATUSES else "unstated"
