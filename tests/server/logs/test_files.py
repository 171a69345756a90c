"""What holds for every kind of file, however it was saved or damaged."""

import copy
import json
from contextlib import suppress
from random import Random

import pytest

from samples import FORMAT_NAMES, Call, Prompt, Step, screenshot, write
from tests.server.logs import test_claude_code, test_codex, test_gemini_cli, test_opencode, test_pi
from tests.server.logs.saving import as_lines
from turnfold_engine.formats import FORMATS
from turnfold_server.log_tools.logs import LogError, read_log

MESSAGES = [
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "one\u2028two \ufffd"},
    {"role": "user", "content": "日本語 🎉", "pinned": True, "weight": -1.5e3, "note": 'a "b" \\ \x01'},
]
SAVED = as_lines(MESSAGES)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(SAVED, id="plain"),
        pytest.param(b"\xef\xbb\xbf" + SAVED, id="byte-order mark"),
        pytest.param(SAVED.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(b"\n" + SAVED.replace(b"\n", b"\n \n"), id="blank lines"),
        pytest.param(SAVED.replace(b"\n", b""), id="one line"),
        pytest.param("\n".join(json.dumps(message, indent=2) for message in MESSAGES).encode(), id="pretty"),
        pytest.param(json.dumps(MESSAGES).encode(), id="one list"),
        pytest.param(SAVED.replace("\ufffd".encode(), rb"\ud83c"), id="unpaired surrogate"),
    ],
)
def test_the_way_of_saving_does_not_matter(data):
    log = read_log(data, "saved")

    assert (log.messages, log.warnings) == (MESSAGES, [])


@pytest.mark.parametrize("ending", [b"", b"\n"])
@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_a_last_line_cut_off_anywhere_is_a_warning(ensure_ascii, ending):
    last = json.dumps(MESSAGES[-1], ensure_ascii=ensure_ascii).encode()
    for length in range(1, len(last)):
        piece = last[:length]
        if ending:  # an editor that adds a newline has also dealt with half a character
            piece = piece.decode(errors="ignore").encode()
        log = read_log(as_lines(MESSAGES[:-1]) + piece + ending, "saved")

        assert log.messages == MESSAGES[:-1]
        assert log.warnings == ["The last record, from line 3, is cut off and was left out."]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"", "saved: the file is empty"),
        (b"\xef\xbb\xbf \r\n", "saved: the file is empty"),
        (SAVED.decode().encode("utf-16"), "saved, line 1: not UTF-8"),
        (SAVED + b'{"role": "user", "content": "caf\xe9"}', "saved, line 4: not UTF-8"),
        (b"Dear diary", "saved, line 1: not valid JSON: Expecting value at column 1"),
        (SAVED + b"goodbye", "saved, line 4: not valid JSON"),
        (b'{"role": "user"\n' + SAVED, "saved, line 2: not valid JSON: .* in the record that starts on line 1"),
        (json.dumps(MESSAGES).encode()[:-9], "saved, line 1: the JSON that starts here is cut off"),
        (SAVED + b'{"role":\n' + as_lines(MESSAGES[:1]), "saved, line 4: the JSON that starts here is cut off"),
        (b'{"role": "us\r\n' + SAVED, "saved, line 1: not valid JSON: the line ends inside a string"),
        (b"[]", "saved: not a conversation"),
        (b"17", "saved: not a conversation"),
        (b'{"name": "shop", "type": "module"}', "saved: not a conversation"),
        (SAVED + b"[1]", "saved, line 4: Expected `object`, got `array`"),
        (SAVED + b'{"role": "user", "content": 5}', r"saved, line 4: Expected .* at `\$\.content`"),
        (b"```json\n" + SAVED, "saved, line 1: not valid JSON: .* found '```json'"),
        (json.dumps([*MESSAGES[:2], {"role": "user", "content": 5}], indent=1).encode(), "saved, line 12: Expected"),
        (json.dumps({"n": [1, {}], "messages": [MESSAGES[0], {}]}, indent=1).encode(), "saved, line 11: Expected"),
        (SAVED + b"[" * 100_000, "saved, line 4: the JSON is nested too deeply"),
        (SAVED + b"1" * 5_000, "saved, line 4: a number has too many digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_file_the_line_and_the_cause(data, error):
    with pytest.raises(LogError, match=f"^{error}"):
        read_log(data, "saved")


@pytest.mark.parametrize(
    "data",
    [
        as_lines([{"type": "user.message", "data": {"content": "Hello"}}]),
        as_lines([{"type": "user", "message": {"role": "user", "parts": [{"text": "Hello"}]}}] * 2),
        b"# A chat in Markdown",
    ],
    ids=["unlike any", "like Claude Code's", "not JSON"],
)
def test_an_unknown_hosts_log_is_refused_with_the_hosts_that_are_read(data):
    with pytest.raises(LogError, match="Claude Code, Codex, Gemini CLI, mini-swe-agent, OpenCode or pi"):
        read_log(data, "saved")


def test_a_number_that_json_lacks_is_null_with_a_warning():
    log = read_log(SAVED + b'{"role": "user", "content": "Hi", "cost": NaN, "time": NaN}', "saved")

    assert log.messages[-1] == {"role": "user", "content": "Hi", "cost": None, "time": None}
    assert log.warnings == ["NaN, in the record from line 4, is not JSON and was read as null."]


SCRIPT = [Prompt("Look", [screenshot(1, 8, 8)]), Step("Looking", "Why", [Call("c1", "ls", {"path": "."}, "Makefile")])]
SOUND_FILES = {
    "claude-code": [*test_claude_code.PARALLEL, *test_claude_code.compaction("r2")],
    "pi": [
        *test_pi.OPENING,
        test_pi.entry("compaction", "3", "2", summary="Before", firstKeptEntryId="1"),
        test_pi.entry("context_edit", "4", "3", targetId="2", replacement={"content": "Good day"}),
    ],
    "codex": [
        *test_codex.OPENING,
        test_codex.line("compacted", message="Hi", replacement_history=[test_codex.HELLO]),
        test_codex.line("event_msg", type="thread_rolled_back", num_turns=1),
    ],
    "opencode": [
        test_opencode.export(
            test_opencode.HELLO, test_opencode.HI, *test_opencode.COMPACTION, revert={"messageID": "5"}
        )
    ],
    "gemini-cli": [
        test_gemini_cli.HEADER,
        {"$set": {"messages": [test_gemini_cli.LOOK]}},
        test_gemini_cli.LOOKING,
        test_gemini_cli.message("3", "user", test_gemini_cli.BOTH),
        {"$rewindTo": "3"},
    ],
    "trajectory": [{"trajectory_format": "mini-swe-agent-1", "info": {}, "messages": write("openai-chat", SCRIPT)}],
    "body": [{"model": "some-model", "system": "Be brief", "messages": write("anthropic", SCRIPT)}],
    **{f"{name} list": write(name, SCRIPT) for name in FORMAT_NAMES},
}
ODD_VALUES = [None, True, 0, -1, 1.5, "", "1", "user", "message", [], [None], [{}], [[]], {}, {"type": []}]


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damaged(records, random):
    records = json.loads(json.dumps(records))
    for _ in range(random.randint(1, 3)):
        found = list(slots(records))
        if not found:
            break
        (owner, key), (other, other_key) = random.choice(found), random.choice(found)
        if random.random() < 0.25:
            del owner[key]
        else:
            owner[key] = copy.deepcopy(random.choice(ODD_VALUES) if random.random() < 0.7 else other[other_key])
    data = bytearray(as_lines(records))
    if data and random.random() < 0.1:
        data[random.randrange(len(data))] = random.randrange(256)
    return bytes(data)


@pytest.mark.parametrize("kind", SOUND_FILES)
def test_a_damaged_file_gives_readable_messages_or_a_log_error(kind):
    random = Random(kind)
    logs = []
    for _ in range(200):
        with suppress(LogError):
            logs.append(read_log(damaged(SOUND_FILES[kind], random), "saved"))

    assert 0 < len(logs) < 200
    assert all(FORMATS[log.format].read(message) for log in logs for message in log.messages)


def test_recorded_logs_are_recognised_and_lose_no_call(recorded):
    formats = {"claude-code": "anthropic", "codex": "openai-responses", "gemini-cli": "gemini"}
    paths = sorted(path for path in recorded.glob("*/*.json*") if path.parent.name != "other-work")
    assert paths
    for path in paths:
        log = read_log(path.read_bytes(), "saved")

        assert (log.format, log.warnings) == (formats.get(path.parent.name, path.parent.name), [])
        assert log.model
        assert "orphan-result" not in {violation.rule for violation in FORMATS[log.format].check(log.messages)}


@pytest.mark.parametrize("opening", [test_claude_code.OPENING, test_pi.OPENING], ids=["claude-code", "pi"])
def test_a_message_in_a_record_of_an_unknown_type_is_a_warning(opening):
    log = read_log(as_lines([*opening, {"type": "aside", "message": MESSAGES[0]}]), "saved")

    assert len(log.messages) == 2
    assert log.warnings == ["Messages in records of the unknown type 'aside' were left out."]
