"""Made-up calls, results and notices, each in the shape that one host gives it."""

import json

import pytest

from tests.engine.drafts import lines_read
from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history import outcomes, voices
from turnfold_engine.history.conventions import Conventions

SCRIPT = "Script completed\nWall time 0.2 seconds\nOutput:\n"
WARNED = "[SYSTEM NOTIFICATION - NOT USER INPUT]\n" + "No person wrote this.\n" * 30
STEER = "\n\n[OUT-OF-BAND USER MESSAGE — sent during the turn]\nUse port 81\n[/OUT-OF-BAND USER MESSAGE]"
FOLDER_RULES = "\n\n--- Newly Discovered Project Context ---\nUse tabs.\n--- End Project Context ---"
HINTS = "\n\n[Subdirectory context discovered: api/AGENTS.md]\nUse tabs."


def call(name, arguments):
    return Part(Kind.CALL, (), name=name, input=arguments)


def result(text, outcome="unstated"):
    return Part(Kind.RESULT, (), text, outcome=outcome)


def untrusted(text):
    return f"<untrusted_context>\n{text}\n</untrusted_context>"


def batch(*operations):
    return json.dumps([{"query": "q", "result": text, "success": success} for text, success in operations])


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "target"),
    [
        ("Monitor", {"command": "tail -f log", "description": "Watch"}, "run", "tail -f log"),
        ("exec", {"command": "make"}, "run", "make"),
        ("codemode", {"code": "await tools.bash({command: 'make'})"}, "run", "make"),
        ("ast_edit", {"ops": [], "paths": ["a.ts", "b.ts"]}, "edit", "a.ts; b.ts"),
        ("read_files", {"files": [{"path": "a.py"}, {"path": "b.py", "start_line": 4}]}, "read", "a.py; b.py"),
        ("run_commands", {"commands": ["make", "ls"]}, "run", "make; ls"),
        ("search_codebase", {"queries": ["tax", "fee"]}, "search", "tax; fee"),
        ("editor", {"path": "a.py", "old_text": "x", "new_text": "y"}, "edit", "a.py"),
        ("skills", {"skill": "pdf"}, "skill", "pdf"),
        ("process", {"action": "poll", "session_id": "proc_1"}, "poll", "action=poll, session_id=proc_1"),
        ("ask_question", {"question": "Which?", "options": []}, "ask", "Which?"),
        # These have a known name, but are some other program's tools.
        ("ask_question", {"question": "How?"}, "other", "How?"),
        ("ask", {"query": "How?"}, "other", "How?"),
        ("process", {"order": "A-1"}, "other", "A-1"),
    ],
)
def test_a_hosts_tool_has_its_kind_and_target(name, arguments, kind, target):
    conventions, made = Conventions({}), call(name, arguments)
    assert (conventions.kind(made), conventions.target(made)) == (kind, target)


@pytest.mark.parametrize(
    ("flag", "text", "outcome"),
    [
        ("unstated", SCRIPT + '{"exit_code": 2, "output": "no"}', "failed"),
        ("unstated", SCRIPT + '{"exit_code": 0, "output": "yes"}', "succeeded"),
        ("unstated", SCRIPT + "text", "unstated"),
        ("succeeded", "exec_command failed for `/bin/sh -lc make`: Rejected", "failed"),
        ("unstated", "Script terminated\nWall time 9 seconds\nOutput:\n", "failed"),
        ("succeeded", untrusted("Output: no\nExit Code: 2\nProcess Group PGID: 7"), "failed"),
        ("succeeded", untrusted("Command was automatically cancelled because it was slow."), "failed"),
        ("succeeded", '<task id="ses_1" state="error">\n<task_error>\nno\n</task_error>\n</task>', "failed"),
        ("unstated", batch(("yes", True), ("no", False)), "failed"),
        ("unstated", batch(("yes", True)), "succeeded"),
        ("unstated", '[{"job": 1, "status": "failed"}]', "unstated"),
        ("unstated", "[write_to_file for 'a'] Result:\nThe user denied this operation.", "failed"),
        ("unstated", "The tool execution failed with the following error:\n<error>\nno\n</error>", "failed"),
        ("unstated", '{"output": "no", "exit_code": 1}' + STEER, "failed"),
        ("unstated", '{"output": "no", "exit_code": 1}' + HINTS, "failed"),
        ("unstated", "<exception>Timed out</exception>\n<returncode>-1</returncode>", "failed"),
    ],
)
def test_the_outcome_is_read_from_where_the_host_puts_it(flag, text, outcome):
    assert outcomes.outcome_of(result(text, flag)) == outcome


@pytest.mark.parametrize(
    ("started", "notice", "job"),
    [
        (
            "Command did not complete within its 120s timeout and was moved to the background (ID: b7x).",
            f"{WARNED}\n<task-notification>\n<task-id>b7x</task-id>\n</task-notification>",
            "b7x",
        ),
        (
            "Monitor started (task m1, timeout 9s).",
            f"<system-reminder>\n{WARNED}\n<task-notification><task-id>m1</task-id></task-notification></system-reminder>",
            "m1",
        ),
        ("Workflow launched in background. Task ID: w2", "<job_notice>job_id: w2</job_notice>", "w2"),
        (
            '<task id="ses_1" state="running">\n<task_result>\nStarted.\n</task_result>\n</task>',
            '<task id="ses_1" state="completed">\n<task_result>\nDone.\n</task_result>\n</task>',
            "ses_1",
        ),
        (
            "building\n" * 200 + "\nBackgrounded as job bg_3; " + "its output comes later. " * 12,
            "<system-notice>\nBackground job bg_3 has completed.\nok\n</system-notice>",
            "bg_3",
        ),
        (
            json.dumps({"output": "Background process started", "session_id": "proc_9", "exit_code": 0}),
            "[IMPORTANT: Background process proc_9 completed (exit code 0).\nOutput:\nok]",
            "proc_9",
        ),
    ],
)
def test_a_job_is_known_by_its_id_from_its_start_to_its_report(started, notice, job):
    assert outcomes.running_job(result(started)) == outcomes.reported_job(notice) == job
    assert voices.host_text(notice, {}).role == "notice"


def test_a_job_is_found_inside_a_wrapping_but_not_inside_output():
    assert outcomes.running_job(result(untrusted("Command moved to background (PID: 41). Output hidden."))) == "41"
    assert outcomes.running_job(result("notes.txt:\nProcess running with session ID 5")) == ""


@pytest.mark.parametrize(
    ("name", "arguments", "text", "first"),
    [
        ("exec", "text((await tools.exec_command({cmd: 'cat a.py'})).output)", SCRIPT + "\nx = 1\ny = 2", 1),
        ("exec", "text(await tools.exec_command({cmd: 'cat a.py'}))", SCRIPT + '{"output": "x = 1\\ny = 2"}', 1),
        ("run_shell_command", {"command": "cat a.py"}, untrusted("Output: x = 1\ny = 2\nProcess Group PGID: 7"), 1),
        ("read_file", {"file_path": "a.py"}, "x = 1\ny = 2" + FOLDER_RULES, 1),
        (
            "read_file",
            {"file_path": "a.py", "start_line": 8},
            "\nIMPORTANT: The file content has been truncated.\nStatus: 8-9\nAction: go on\n\n"
            "--- FILE CONTENT (truncated) ---\nx = 1\ny = 2",
            8,
        ),
        ("read", {"path": "a.py:3-4"}, "[a.py#1F2E]\n3:x = 1\n4:y = 2", 3),
        ("read_files", {"files": [{"path": "a.py", "start_line": 9}]}, batch((" 9 | x = 1\n10 | y = 2", True)), 9),
        ("read_file", {"path": "a.py"}, "[read_file for 'a.py'] Result:\nx = 1\ny = 2", 1),
        (
            "read_file",
            {"path": "a.py", "offset": 5},
            json.dumps({"content": "5|x = 1\n6|y = 2", "total_lines": 6}) + HINTS,
            5,
        ),
    ],
)
def test_a_read_gives_the_files_lines_and_nothing_of_the_hosts(name, arguments, text, first):
    assert lines_read(name, arguments, text) == [("a.py", first, ["x = 1", "y = 2"])]


def test_an_empty_output_is_empty_without_its_report():
    assert outcomes.output_lines('{"output": "", "metadata": {"exit_code": 0}}') == []


def test_a_file_of_json_is_not_taken_for_a_tools_report():
    text = '{"title": "Home", "content": "Welcome"}'
    assert outcomes.output_lines(text) == [text]


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("# AGENTS.md instructions\n\n<INSTRUCTIONS>\nUse tabs.\n</INSTRUCTIONS>", "instruction"),
        ('<codex_internal_context source="goal">\nGo on.\n</codex_internal_context>', "instruction"),
        ("Background execution update:\n<background_output>\nok\n</background_output>\n\nIt has ended.", "notice"),
        ("[TASK RESUMPTION] It was stopped a day ago.", "notice"),
        ("[TASK RESUMPTION] It was stopped.\n<user_message>\nUse port 81\n</user_message>", None),
        ("<system-notice>\nThe user spoke.\n</system-notice>\nUse port 81", None),
        ('<user_input mode="act">Use port 81</user_input>', None),
        ('<task id="1">Use port 81</task>', None),
    ],
)
def test_a_hosts_text_is_told_from_the_users(text, role):
    found = voices.host_text(text, {})
    assert (found and found.role) == role


@pytest.mark.parametrize(
    ("tool", "printed", "added", "found"),
    [
        ("terminal", '{"output": "ok"}', STEER, ("user", "Use port 81")),
        ("terminal", json.dumps({"content": "x" * 900}), HINTS, ("host", HINTS.strip())),
        ("read_file", "x = 1", FOLDER_RULES, ("host", "--- Newly Discovered Project Context ---\nUse tabs.")),
    ],
)
def test_what_a_host_adds_to_a_result_is_found(tool, printed, added, found):
    assert voices.split_result(printed + added, tool) == (printed, [found])


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("terminal", "x" * 900 + HINTS),
        ("terminal", json.dumps({"output": "page" + STEER})),
        ("terminal", "page" + STEER + "\nmore of the page"),
        ("web_fetch", "page" + FOLDER_RULES),
    ],
)
def test_a_hosts_mark_counts_only_where_the_host_puts_it(tool, text):
    assert voices.split_result(text, tool) == (text, [])


def test_a_models_own_answer_tag_is_not_the_users():
    assert voices.answer_in("I counted the rows.\n<answer>42</answer>") == ""
    assert voices.answer_in("[ask_followup_question for 'How many?'] Result:\n<answer>42</answer>") == "42"
