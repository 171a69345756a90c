"""Each example runs as it is written, in an empty folder, with the turnfold that is installed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters import offline
from tests.adapters.provider import ANSWER, READS, TASK, read_file
from tests.clients.homes import without_the_users_files
from tests.conftest import ROOT

HANG_SECONDS = 600  # importing a framework is slow on a busy machine


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run(source, folder, *arguments):
    (script := folder / "example.py").write_text(source, "utf-8")
    command = [sys.executable, "-P", offline.__file__, script, *arguments]
    env = without_the_users_files(folder / "home")
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=HANG_SECONDS)
    assert done.returncode == 0 and "urnfold" not in done.stderr and "tried to reach" not in done.stderr, done.stderr
    return done.stdout.strip()


def finish_task(source, provider, folder, *arguments):
    """The provider's window is far smaller than the example says, so the example learns it from an overflow."""
    for number in range(READS):
        Path(folder, f"{number}.log").write_text(read_file(f"{number}.log"))
    provider.refused_step = None
    assert run(source, folder, *arguments) == ANSWER
    assert provider.faults == [] and 0 < provider.refusals < READS / 3


@pytest.mark.parametrize("source", examples_in("python-frameworks.md"), ids=["langchain", "agents", "pydantic-ai"])
def test_a_frameworks_example_finishes_a_long_task(source, provider, tmp_path):
    finish_task(source, provider, tmp_path)


@pytest.mark.parametrize(
    "command", ["anthropic", "openai", "litellm openai/gpt-4.1", "litellm anthropic/claude-sonnet-4-6"]
)
def test_an_sdks_example_finishes_a_long_task(command, provider, tmp_path):
    name, *arguments = command.split()
    finish_task((ROOT / f"examples/sdks/{name}_agent.py").read_text("utf-8"), provider, tmp_path, TASK, *arguments)


@pytest.mark.parametrize("number", range(len(examples_in("python.md"))))
def test_an_example_of_the_client_runs(number, tmp_path):
    assert run(examples_in("python.md")[number], tmp_path).startswith("unchanged")
