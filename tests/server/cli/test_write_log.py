import json
import os
import re
import shlex
import subprocess
import sys
from uuid import uuid4

import pytest

from tests.server.cli.compacting import Compactor, claude_code_records
from tests.server.logs.saving import as_lines
from turnfold_engine.formats import FORMATS
from turnfold_server.log_tools.logs import read_log

ORIGINAL = as_lines(claude_code_records())


@pytest.fixture
def compact(tmp_path, capsys):
    return Compactor(tmp_path, capsys)


@pytest.fixture
def log(compact):
    return compact.save(ORIGINAL, "original.jsonl")


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new.jsonl"


def records_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_log(compact, log, new, *settings):
    """Also saves the view beside the new log, for `assert_resumable`."""
    return compact(log, *settings, "--write-log", new, "--output", new.with_suffix(".view"))


def assert_resumable(path):
    view = json.loads(path.with_suffix(".view").read_bytes())
    assert b"recall h" not in path.read_bytes()
    chain = [record for record in records_in(path) if "uuid" in record]
    assert read_log(path.read_bytes(), "new").messages == view
    assert [record["parentUuid"] for record in chain] == [None, *(record["uuid"] for record in chain[:-1])]
    assert len({record["uuid"] for record in chain}) == len(chain)
    assert not any(any(record["message"]["usage"].values()) for record in chain if record["type"] == "assistant")
    assert {violation.rule for violation in FORMATS["anthropic"].check(view)} <= {"ends-with-model"}


@pytest.mark.parametrize("settings", ["--limit 8k", "--limit 24k", "--limit 24k --bypass-summaries", "--limit 1M"])
def test_the_new_log_reads_back_as_the_view(compact, log, new, settings):
    ran = write_log(compact, log, new, *settings.split())

    assert (ran.status, ran.out) == (0, "")
    assert shlex.join(["claude", "--resume", str(new)]) in ran.err
    assert_resumable(new)
    assert log.read_bytes() == ORIGINAL


def test_the_command_that_the_new_log_names_gives_an_original(compact, log, new):
    write_log(compact, log, new, "--limit", "8k")

    text = new.read_text()
    _, *command = shlex.split(re.search(r"behind an id: (.*?) ID]", text)[1])
    recalled = compact.turnfold(*command, re.search(r"id (h\d{15})", text)[1])
    assert recalled.status == 0 and recalled.out.strip()


def test_what_was_pruned_is_gone_from_the_file_and_the_file_is_private(compact, log, new):
    compact(log, "--limit", "8k", "--write-log", new)

    assert new.stat().st_size < len(ORIGINAL) / 4
    assert os.name == "nt" or new.stat().st_mode & 0o077 == 0


def test_a_new_log_can_be_compacted_again(compact, log, new, tmp_path):
    compact(log, "--limit", "30k", "--write-log", new)

    assert write_log(compact, new, tmp_path / "newer.jsonl", "--limit", "8k").status == 0
    assert_resumable(tmp_path / "newer.jsonl")


def test_the_session_takes_its_id_from_the_files_name(compact, log, tmp_path):
    new = tmp_path / f"{uuid4()}.jsonl"

    assert f"claude --resume {new.stem}" in compact(log, "--limit", "16k", "--write-log", new).err
    assert {record["sessionId"] for record in records_in(new)} == {new.stem}


def test_a_folder_gets_a_file_named_after_a_new_session(compact, log, tmp_path):
    written = compact(log, "--limit", "16k", "--write-log", tmp_path, "--json").json["newLog"]

    new = tmp_path / f"{written['sessionId']}.jsonl"
    assert written["path"] == str(new)
    assert {record["sessionId"] for record in records_in(new)} == {written["sessionId"]}


@pytest.mark.parametrize(("model", "keeps_thinking"), [("claude-opus-4-5", True), ("claude-opus-5-5", False)])
def test_thinking_that_is_bound_to_the_old_session_goes(compact, new, model, keeps_thinking):
    compact(compact.save(as_lines(claude_code_records(model=model))), "--limit", "1M", "--write-log", new)

    assert (b'"type":"thinking"' in new.read_bytes()) == keeps_thinking


def test_a_file_is_replaced_only_when_asked(compact, log, new):
    new.write_text("precious")

    refused = compact(log, "--limit", "16k", "--write-log", new)

    assert (refused.status, new.read_text()) == (2, "precious")
    assert "--overwrite" in refused.err
    assert write_log(compact, log, new, "--limit", "16k", "--overwrite").status == 0
    assert_resumable(new)


@pytest.mark.parametrize("flag", ["--write-log", "--output"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_written_under_any_name(compact, log, new, flag, link):
    if link:
        link(log, new)

    ran = compact(log, "--limit", "16k", flag, new if link else log, "--overwrite")

    assert (ran.status, log.read_bytes()) == (2, ORIGINAL)
    assert "is the input file" in ran.err


def test_nor_when_it_comes_on_stdin(compact, log):
    command = [sys.executable, "-m", "turnfold_server", "compact", "-", *compact.settings, "--limit", "16k"]
    with log.open("rb") as stdin:
        ran = subprocess.run([*command, "--write-log", log, "--overwrite"], stdin=stdin, capture_output=True)

    assert (ran.returncode, log.read_bytes()) == (2, ORIGINAL)
    assert b"is the input file" in ran.stderr


def test_the_view_cannot_replace_the_new_log(compact, log, new):
    assert "the same file" in compact(log, "--limit", "16k", "--write-log", new, "--output", new).err
    assert not new.exists()


def test_recorded_logs_read_back_as_their_views(compact, recorded, new):
    paths = sorted(recorded.glob("claude-code/*.jsonl"))
    assert paths
    for path in paths:
        view = new.with_name("new.view")

        assert compact(path, "--limit", "64k", "--write-log", new, "--overwrite", "--output", view).status == 0
        assert_resumable(new)
