import re
import subprocess
import sys

import pytest

from tests.clients.homes import without_the_users_files
from tests.conftest import ROOT

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_example_runs(number, tmp_path):
    env = without_the_users_files(tmp_path)
    done = subprocess.run([sys.executable, "-c", EXAMPLES[number]], env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout.split()[0]) == ("", "unchanged")


@pytest.mark.parametrize("page", ["kernel.md", "summaries.md"])
def test_a_guides_example_runs(page, tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    env = without_the_users_files(tmp_path)
    done = subprocess.run([sys.executable, "-c", example], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
