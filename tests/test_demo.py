import os
import re
import subprocess
import sys

from tests.conftest import ROOT


def test_the_demo_prunes_recalls_and_leaves_nothing_behind(tmp_path):
    places = dict.fromkeys(["TMPDIR", "TEMP", "XDG_DATA_HOME"], str(tmp_path))
    environment = os.environ | places | {"PYTHONIOENCODING": "ascii"}

    ran = subprocess.run([sys.executable, "-m", "examples.demo"], cwd=ROOT, env=environment, capture_output=True)

    assert (ran.returncode, ran.stderr) == (0, b"")
    assert re.search(rb"pruned [1-9]\d* times.*recall h\d+.*FAILURES", ran.stdout, re.DOTALL)
    assert ran.stdout.count(b"  yes  ") == 4
    assert not list(tmp_path.iterdir())
