import os
import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_the_example_runs(number, tmp_path):
    folders = ("HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "TURNFOLD_TOKENIZER_DIR", "TIKTOKEN_CACHE_DIR")
    env = os.environ | dict.fromkeys(folders, str(tmp_path))
    done = subprocess.run([sys.executable, "-c", EXAMPLES[number]], env=env, capture_output=True, text=True)
    assert (done.stderr, done.stdout.split()[0]) == ("", "unchanged")
