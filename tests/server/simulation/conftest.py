import json
import tempfile

import pytest

from samples import story, write
from turnfold_server.cli import main


@pytest.fixture
def save(tmp_path):
    def saved(messages, name="log.json"):
        (tmp_path / name).write_text(json.dumps(messages), encoding="utf-8")
        return tmp_path / name

    return saved


@pytest.fixture
def log(save):
    """Several times the window that `simulate` gives."""
    return save(write("anthropic", story(seed=1, steps=60)))


@pytest.fixture
def simulate(capsys, tmp_path, monkeypatch):
    """Runs the command, and gives its status, stdout and stderr."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "80")
            patch.setattr(tempfile, "tempdir", str(scratch))
            status = main(["simulate", "--limit", "8k", "--tokenizer", "estimate", *map(str, arguments)])
        assert not list(scratch.iterdir())
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def report(simulate):
    def reported(*arguments):
        status, out, err = simulate("--json", *arguments)
        assert (status, err) == (0, "")
        return json.loads(out)

    return reported
