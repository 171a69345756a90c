"""Logs as people save them, through the command."""

import json
import os
import subprocess
import sys
from random import Random

import pytest

from tests.server.cli.compacting import Compactor, claude_code_records
from tests.server.logs.saving import as_lines
from tests.server.logs.test_files import SOUND_FILES, damaged

RECORDS = claude_code_records()
SAVED = as_lines(RECORDS)
LINES = SAVED.splitlines(keepends=True)


@pytest.fixture
def compact(tmp_path, capsys):
    return Compactor(tmp_path, capsys)


@pytest.fixture
def view(compact):
    return compact(compact.save(SAVED), "--limit", "16000").json


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\xef\xbb\xbf" + SAVED, id="byte-order mark"),
        pytest.param(SAVED.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(b"\n" + SAVED.replace(b"\n", b"\n\t\n"), id="blank lines"),
        pytest.param(SAVED.replace(b"\n", b"", 5), id="several records on a line"),
        pytest.param("\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(), id="pretty"),
        pytest.param(json.dumps(RECORDS, indent=2).encode(), id="one list"),
    ],
)
def test_the_way_of_saving_does_not_change_the_view(compact, view, data):
    assert compact(compact.save(data), "--limit", "16000").json == view


@pytest.mark.parametrize("limit", ["16k", "16K", "16,000", "0.016M"])
def test_nor_does_the_way_of_writing_the_limit(compact, view, limit):
    assert compact(compact.save(SAVED), "--limit", limit).json == view


def test_nor_does_the_files_name(compact, view):
    assert compact(compact.save(SAVED, "mes données 日本語 (1).TXT"), "--limit", "16k").json == view


def test_stdin_works_in_an_ascii_locale(compact, view):
    command = [sys.executable, "-m", "turnfold_server", "compact", "-", *compact.settings, "--limit", "16k"]

    ran = subprocess.run(command, input=SAVED, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert (ran.returncode, json.loads(ran.stdout)) == (0, view)
    assert ran.stderr.startswith(b"stdin: Claude Code log")


def test_a_last_line_cut_off_is_a_warning(compact, view):
    ran = compact(compact.save(SAVED + LINES[-1][:50]), "--limit", "16k", "--quiet")

    assert ran.json == view
    assert f"warning: The last record, from line {len(LINES) + 1}, is cut off" in ran.err


@pytest.mark.parametrize(
    "line", [b"oops\n", LINES[3][:40] + b"\n", b'{"type": "user", "message": 5}\n', b'"caf\xe9"\n']
)
def test_any_other_fault_names_the_file_and_the_line(compact, line):
    saved = compact.save(b"".join([*LINES[:3], line, *LINES[3:]]))

    ran = compact(saved, "--limit", "16k")

    assert (ran.status, ran.out, len(ran.err.splitlines())) == (1, "", 1)
    assert ran.err.startswith(f"turnfold: {saved}, line ")
    assert "line 4" in ran.err


def test_a_missing_file_is_named(compact, tmp_path):
    missing = tmp_path / "gone.jsonl"

    assert compact(missing, "--limit", "16k") == (1, "", f"turnfold: {missing}: No such file or directory\n")


@pytest.mark.parametrize("depth", [198, 199, 950, 5_000])
def test_nesting_is_served_up_to_the_limit(compact, depth):
    data = b'[{"role": "user", "content": "Hi", "extra": %s}]' % (b"[" * depth + b"]" * depth)

    ran = compact(compact.save(data), "--limit", "16k")

    assert (ran.status, "line 1: the JSON is nested too deeply" in ran.err) == (
        (0, False) if depth < 199 else (1, True)
    )


@pytest.mark.parametrize("kind", SOUND_FILES)
def test_a_damaged_file_gives_a_view_or_one_line(compact, kind):
    random = Random(kind)
    for _ in range(12):
        ran = compact(compact.save(damaged(SOUND_FILES[kind], random)), "--limit", "200", "--force")

        assert len(ran.err.splitlines()) == 1 if ran.status == 1 else json.loads(ran.out)
