import pytest

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.outcomes import error_summary_line, has_failed, is_failed_compress, outcome_of
from turnfold_engine.history.voices import host_text
from turnfold_protocol.settings import Convention

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "target"),
    [
        ("Read", {"file_path": "a.py", "limit": 5}, "read", "a.py"),
        ("read_file", {"absolute_path": "/a.py"}, "read", "/a.py"),
        ("read", {"path": "skills/pdf/SKILL.md"}, "skill", "skills/pdf/SKILL.md"),
        ("shell", {"command": ["ls", "-l"]}, "run", "ls -l"),
        ("exec_command", {"cmd": "make"}, "run", "make"),
        ("apply_patch", PATCH, "edit", "a.py, b.py"),
        ("TodoWrite", {"todos": []}, "todo", ""),
        ("shell_call", {"commands": ["make", "ls"]}, "run", "make; ls"),
        ("exec", "const r = await tools.exec_command({cmd: 'cat \\'a\\''}); text(r);", "run", "cat 'a'"),
        ("exec", 'await tools.update_plan({"plan": []});', "todo", ""),
        ("list_directory", {"dir_path": "src"}, "search", "src"),
        ("refund", {"order": "A-1", "note": "long " * 30}, "other", "A-1"),
        ("shell", {"command": "sed -n '1,220p' pdf/SKILL.md"}, "skill", "sed -n '1,220p' pdf/SKILL.md"),
        ("shell", {"command": "cat notes.md > pdf/SKILL.md"}, "run", "cat notes.md > pdf/SKILL.md"),
        ("str_replace_based_edit_tool", {"command": "view", "path": "a.py"}, "read", "a.py"),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "x"}, "edit", "a.py"),
        ("mcp__files__edit_file", {"path": "a.py", "edits": []}, "edit", "a.py"),
        ("writeFile", {"target_file": "a.py", "content": "x"}, "edit", "a.py"),
        ("create_file", {"title": "Budget"}, "other", "Budget"),
        ("files.read_text_file", {"path": "a.py"}, "read", "a.py"),
        ("run_in_terminal", {"command": "make"}, "run", "make"),
        ("ask_human", {"question": "Which?"}, "ask", "Which?"),
        ("ask_wiki", {"question": "Which?"}, "other", "Which?"),
        ("weather", None, "other", ""),
        ("fetch_doc", {"name": "x", "id": 7}, "read", "7"),
    ],
)
def test_a_call_has_a_kind_and_a_target(name, arguments, kind, target):
    conventions = Conventions({"fetch_doc": Convention(kind="read", target="id")})
    call = Part(Kind.CALL, (), name=name, input=arguments)
    assert (conventions.kind(call), conventions.target(call)) == (kind, target)


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Error: no such file", True),
        ("Wall time: 1s\nProcess exited with code 2\nOutput:", True),
        ('{"output": "x", "metadata": {"exit_code": 1}}', True),
        ("<returncode>127</returncode>", True),
        ("Process exited with code 0", False),
        ("errors.py\nmain.py", False),
        ("raise Error('exit code 1')", False),
    ],
)
def test_a_failure_is_told_from_the_text_where_there_is_no_flag(text, failed):
    assert has_failed(Part(Kind.RESULT, (), text)) == failed


@pytest.mark.parametrize(
    ("error", "line"),
    [
        ("Traceback (most recent call last):\n  raise KeyError: a\nValueError: bad row\n", "ValueError: bad row"),
        ("building\na.c:1: error: first\na.c:2: error: second", "a.c:1: error: first"),
        ("starting\npermission denied\nbye", "permission denied"),
        ("working\nthe disk is full", "the disk is full"),
        ('Unknown field: "size"\nAvailable fields:\n  title\n  url', 'Unknown field: "size"'),
        ("No settings were found\n- To make some, run init", "No settings were found"),
        ("src:\nindex.ts\nutils.ts", ""),
        ("Killed", "Killed"),
        ("", ""),
    ],
)
def test_the_telling_line_of_a_failure(error, line):
    assert error_summary_line(error) == line


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("Tool compress not found", True),
        ("ranges: must be array", True),
        ("Validation failed for tool compress", True),
        ("STOP. Do not call compress again.", True),
        ("Compressed into b1.\nThese ranges were refused: m9 is unknown.", False),
        ("ok", False),
    ],
)
def test_a_refusal_of_compress_is_told_from_its_first_line(text, refused):
    assert is_failed_compress(Part(Kind.RESULT, (), text)) == refused


@pytest.mark.parametrize(
    ("flag", "text", "outcome"),
    [
        ("unstated", "all done", "unstated"),
        ("unstated", '{"error": "card_declined"}', "failed"),
        ("unstated", '{"error": null, "rows": 3}', "unstated"),
        ("unstated", '[{"result": "a", "success": true}, {"result": "b", "success": null}]', "unstated"),
        ("unstated", '{"success": true, "errors": ["retried"]}', "succeeded"),
        ("unstated", "log\n" * 200 + "Command exited with code 2", "failed"),
        ("unstated", "Script failed\nWall time 0.1 seconds", "failed"),
        ("unstated", "Exit code: 0\nWall time: 1 seconds\nOutput:\nExit code: 1", "succeeded"),
        ("succeeded", "This file ends with\nexit code 1", "succeeded"),
        # A host may flag only a tool that raised, so where the two disagree, neither is believed.
        ("succeeded", "Error: the card was declined", "unstated"),
        ("succeeded", '{"success": false}', "unstated"),
        ("succeeded", "Output: log\nExit Code: 2\nProcess Group PGID: 77", "failed"),
        ("failed", "<returncode>0</returncode>", "failed"),
    ],
)
def test_what_the_host_states_beats_a_guess(flag, text, outcome):
    assert outcome_of(Part(Kind.RESULT, (), text, outcome=flag)) == outcome


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("<system-reminder>A</system-reminder>\n<system-reminder>B</system-reminder>", "instruction"),
        ("<system-reminder>A</system-reminder>\nFix it.\n<system-reminder>B</system-reminder>", None),
        ("<system-reminder>\nThe user sent a new message while you were working:\nStop\n</system-reminder>", None),
        ("[ask_followup_question for 'Which?'] Result:\n<answer>\nThe first\n</answer>", None),
        ("<task-notification>done</task-notification>", "notice"),
        ("[Request interrupted by user]", "remark"),
        ("<instructions>Be brief.</instructions>", None),
    ],
)
def test_a_text_is_the_hosts_only_if_the_user_wrote_none_of_it(text, role):
    found = host_text(text, {})
    assert (found and found.role) == role
