"""Each example runs as it is written, in an empty folder, with the turnfold that is installed."""

import logging
import os
import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.adapters.provider import ANSWER, READS, TASK, read_file
from tests.clients.homes import without_the_users_files
from tests.conftest import ROOT
from turnfold.adapters.pruner import _shared_client


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


CLIENT_EXAMPLES = examples_in("guides/own-loop.md") + examples_in("reference/clients.md")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd, caplog, recwarn):
    """An example runs in this process, because importing a framework takes far longer than its task."""

    def run(source, *arguments):
        Path("example.py").write_text(source, "utf-8")
        monkeypatch.setattr(sys, "argv", ["example.py", *arguments])
        runpy.run_path("example.py", run_name="__main__")
        printed = capfd.readouterr()
        logged = [f"{each.name} {each.getMessage()}" for each in caplog.records if each.levelno >= logging.WARNING]
        complaints = "\n".join([printed.err, *logged, *(f"{each.filename} {each.message}" for each in recwarn)])
        assert "urnfold" not in complaints and "tried to reach" not in complaints, complaints
        return printed.out.strip()

    monkeypatch.chdir(tmp_path)
    for name, value in without_the_users_files(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    yield run
    _shared_client(os.getpid()).close()
    _shared_client.cache_clear()


def finish_task(run, source, provider, *arguments):
    """The provider's window is far smaller than the example says, so the example learns it from an overflow."""
    for number in range(READS):
        Path(f"{number}.log").write_text(read_file(f"{number}.log"))
    provider.refused_step = None
    assert run(source, *arguments) == ANSWER
    assert provider.faults == [] and 0 < provider.refusals < READS / 3


@pytest.mark.parametrize("source", examples_in("guides/frameworks.md"), ids=["langchain", "agents", "pydantic-ai"])
def test_a_frameworks_example_finishes_a_long_task(source, run, provider):
    finish_task(run, source, provider)


@pytest.mark.parametrize(
    "command", ["anthropic", "openai", "litellm openai/gpt-4.1", "litellm anthropic/claude-sonnet-4-6"]
)
def test_an_sdks_example_finishes_a_long_task(command, run, provider):
    name, *arguments = command.split()
    finish_task(run, (ROOT / f"docs/examples/{name}_agent.py").read_text("utf-8"), provider, TASK, *arguments)


@pytest.mark.parametrize("number", range(len(CLIENT_EXAMPLES)))
def test_an_example_of_the_client_runs(number, run):
    assert run(CLIENT_EXAMPLES[number]).startswith("unchanged")
