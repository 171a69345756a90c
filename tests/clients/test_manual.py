import re
import subprocess
import sys

import pytest

from tests.clients.homes import without_the_users_files
from tests.conftest import ROOT


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


EXAMPLES = examples_in("guides/own-loop.md") + examples_in("reference/clients.md")


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_example_runs(number, tmp_path):
    env = without_the_users_files(tmp_path)
    done = subprocess.run([sys.executable, "-c", EXAMPLES[number]], env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout.split()[0]) == ("", "unchanged")


@pytest.mark.parametrize("page", ["reference/kernel.md", "guides/settings.md"])
def test_a_guides_example_runs(page, tmp_path):
    (example,) = examples_in(page)
    env = without_the_users_files(tmp_path)
    done = subprocess.run([sys.executable, "-c", example], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
