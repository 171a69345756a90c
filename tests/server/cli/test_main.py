import argparse
import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from turnfold import Connection
from turnfold_protocol.errors import invalid_params
from turnfold_server.cli import COMMANDS, main, serve
from turnfold_server.cli.arguments import token_count
from turnfold_server.cli.terminal import describe

TURNFOLD = [sys.executable, "-m", "turnfold_server"]


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"turnfold {version('turnfold')}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    assert main([command, "--help"]) == 0
    assert capsys.readouterr().out.startswith(f"usage: turnfold {command}")


@pytest.mark.parametrize("argv", [[], ["prune"], ["tokenizer"]])
def test_a_missing_or_unknown_command_is_a_usage_error(argv, capsys):
    assert main(argv) == 2
    assert capsys.readouterr().err.startswith("usage: turnfold")


def test_ctrl_c_is_quiet(monkeypatch, capsys):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setattr(serve, "run", interrupted)

    assert (main(["serve"]), *capsys.readouterr()) == (130, "", "")


def test_a_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*TURNFOLD, "compact", "-", "--limit", "1k", "--tokenizer", "estimate", "--state-dir", tmp_path]
    saved = json.dumps([{"role": "user", "content": "Hello"}]).encode()

    ran = subprocess.run(command, input=saved, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert (ran.returncode, ran.stderr) == (141, b"")


def test_serve_takes_what_stock_clients_pass(tmp_path):
    command = [*TURNFOLD, "serve", "--stdio", f"--clientProcessId={os.getpid()}"]

    with Connection(command, options={"stateDir": str(tmp_path), "tokenizer": "estimate"}) as connection:
        assert connection.capabilities["tokenizer"] == "estimate"


def test_serve_imports_nothing_of_the_other_commands():
    code = "import sys, turnfold_server.cli as cli; cli.main(['serve']); print(*sys.modules, file=sys.stderr)"

    modules = set(subprocess.run([sys.executable, "-c", code], input="", capture_output=True, text=True).stderr.split())

    assert {name for name in modules if name.startswith("turnfold_server.cli.")} == {
        "turnfold_server.cli.serve",
        "turnfold_server.cli.arguments",
    }
    assert not modules & {"psycopg", "rich", "tiktoken", "turnfold_server.log_tools"}


@pytest.mark.parametrize("text", ["128000", "128k", "128K", "128,000", "128_000", "0.128m", " 128k "])
def test_a_count_may_be_written_in_several_ways(text):
    assert token_count(text) == 128_000


@pytest.mark.parametrize("text", ["", "k", "-1", "128.000", "12,8k", "1,28,000", "0.0001k", "1e5", "128kb", "9" * 40])
def test_a_count_that_could_be_misread_is_refused(text):
    with pytest.raises(argparse.ArgumentTypeError, match="128,000 or 128k"):
        token_count(text)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("reserveTokens", "--reserve: Expected less than --limit"),
        ("stages[2]", "--stages: Expected less than --limit"),
        ("messages[0].role", "Expected less than --limit - at `$.messages[0].role`"),
    ],
)
def test_an_error_names_the_flag_that_set_the_bad_field(path, expected):
    assert describe(invalid_params(path, "Expected less than `contextLimit`")) == expected
