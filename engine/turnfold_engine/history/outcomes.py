"""Reads from a result how its call ended, and the lines of its output that say so best."""

import re
from itertools import islice

import msgspec
from msgspec.structs import force_setattr

from turnfold_engine.base.parts import Outcome, Part
from turnfold_engine.history.hosts import HOSTS
from turnfold_engine.history.voices import without_additions

_EDGE_CHARS = 300
_JOB_CHARS = 600
_SCANNED_CHARS = 4000
_NOTICE_CHARS = 1500  # A host may put a long warning ahead of what a notice reports.


def _by_line(pattern: str) -> re.Pattern[str]:
    """A pattern that opens with a word is found ten times as fast as one with `^`, so that test is moved behind it."""
    return re.compile(re.sub(r"\A\^(\w+) ", r"\1(?<![^\\n]\1) ", pattern), re.MULTILINE)


_HOST_EXIT_CODES = [_by_line(pattern) for host in HOSTS.values() for pattern in host.exit_codes]
_JOBS = [_by_line(pattern) for host in HOSTS.values() for pattern in host.jobs]
_JOB_REPORTS = [re.compile(pattern) for host in HOSTS.values() for pattern in host.job_reports]
_UNFINISHED = re.compile("|".join(pattern for host in HOSTS.values() for pattern in host.unfinished))
_HOST_FAILURE = re.compile("|".join(pattern for host in HOSTS.values() for pattern in host.failures))
_HEADER = re.compile("|".join(pattern for host in HOSTS.values() for pattern in host.headers))
_WRAPPING = re.compile("|".join(pattern for host in HOSTS.values() for pattern in host.wrapping))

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
_ERROR_KEYS = ("error", "errors", "is_error", "isError")
_FAILED_STATUSES = ("error", "failed", "failure")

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
_TALLY_LINES = 3
_LAST_LINES = 2
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


def outcome_of(result: Part) -> Outcome:
    """It is kept on the part, since most stages ask for it."""
    outcome: Outcome | None = getattr(result, "known_outcome", None)
    if outcome is None:
        force_setattr(result, "known_outcome", outcome := _read_outcome(result))
    return outcome


def _read_outcome(result: Part) -> Outcome:
    """What the host states comes first, whether in a field or in its own wrapping of the output. Then a guess."""
    if result.outcome == "failed":
        return "failed"
    text = without_additions(result.text)
    edges = _edges(text, _EDGE_CHARS)
    if _HOST_FAILURE.match(edges):
        return "failed"
    if stated := next(filter(None, (pattern.search(edges) for pattern in _HOST_EXIT_CODES)), None):
        return _by_exit_code(stated[1])
    if result.outcome == "succeeded":
        return "succeeded"
    if reports := _json_reports(_without_header(text)):
        found = set(map(_by_fields, reports))
        return "failed" if "failed" in found else "unstated" if "unstated" in found else "succeeded"
    if _FAILED_OPENING.match(edges):
        return "failed"
    codes = _EXIT_CODE.findall(edges) if _has_any(edges, ("code", "status")) else []
    return _by_exit_code(codes[-1]) if codes else "unstated"


def has_failed(result: Part) -> bool:
    return outcome_of(result) == "failed"


def running_job(result: Part) -> str:
    """The id of the job that a result says is still running, or an empty string."""
    edges = _edges(result.text, _JOB_CHARS)
    return next((found[1] for pattern in _JOBS if (found := pattern.search(edges))), "")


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


def output_lines(text: str) -> list[str]:
    """The lines of a tool's output, without what the host put around them."""
    text = _without_header(without_additions(text))
    outputs = [output for report in _json_reports(text) for output in _outputs_in(report)]
    lines = ("\n".join(filter(None, outputs)) if outputs else text).split("\n")
    first, end = 0, len(lines)
    while first < end and _WRAPPING.fullmatch(lines[first]):
        first += 1
    while first < end and (not lines[end - 1].strip() or _WRAPPING.fullmatch(lines[end - 1])):
        end -= 1
    return lines[first:end]


def error_summary_line(error: str) -> str:
    """The line of a failure that says best what went wrong. It is empty if none seems to."""
    lines = _telling_lines(error) or [""]
    # A traceback ends with its cause; a compiler starts with it.
    ordered = lines[::-1] if any("Traceback (" in line for line in lines) else lines
    signs = (_NAMED_ERROR, _ERROR_WORD, _COMPLAINT)
    # A single word after other lines is the end of a list, not a message.
    last = lines[-1] if len(lines) == 1 or " " in lines[-1] or not lines[-1].isascii() else ""
    return next((line for sign in signs for line in ordered if sign.search(line)), last)


def names_an_error(output: str) -> bool:
    lines = _telling_lines(output)
    suspects = (line for line in lines if ":" in line and _has_any(line, _ERROR_NAMES))
    return any(line.startswith("FAIL") for line in lines) or any(map(_NAMED_ERROR.search, suspects))


def tally_lines(output: str) -> list[str]:
    """The last lines of a command's output that count tests or problems, or that name a new commit."""
    found = (line for line in reversed(_telling_lines(output)) if _TALLY.search(line) or _TALLY_OPENING.match(line))
    return list(islice(found, _TALLY_LINES))[::-1]


def last_lines(output: str) -> list[str]:
    return _telling_lines(output)[-_LAST_LINES:]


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
    keys = _OUTPUT_KEYS if report.keys() & _REPORT_KEYS else ("output",)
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
