"""Each way to install, in a new virtual environment, runs the README's example in an empty folder."""

import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.clients.homes import without_the_users_files
from tests.conftest import ROOT

HANG_SECONDS = 900
SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=HANG_SECONDS, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check_set_up(program, installation, home):
    """Each plugin comes from the installation, and removing it leaves the home empty."""
    home.mkdir()
    env = {"HOME": str(home), "USERPROFILE": str(home), "PATH": ""}
    run(program, "setup", "claude-code", "pi", "--yes", env=env)
    source = ROOT / "clients/claude-code/plugin"
    for name in (".claude-plugin/plugin.json", "hooks/hooks.json", "hooks/register.ts", "state.d.ts"):
        assert (home / ".claude/skills/turnfold" / name).read_bytes() == (source / name).read_bytes()
    loader = (home / ".pi/agent/extensions/turnfold.ts").read_text()
    adapter = Path(json.loads(re.search(r'import\((".*?")\)', loader)[1]))
    assert adapter.is_file() and adapter.resolve().is_relative_to(installation.resolve())
    run(program, "setup", "--remove", "--yes", env=env)
    assert list(home.iterdir()) == []


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (built,) = folder.glob("turnfold-*-py3-none-any.whl")
    return built


def git_url(_):
    """It installs the last commit, so it also finds a file that was never added."""
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_readme_example_runs(source, tmp_path):
    example = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert example, "README.md has no Python example"
    prefix, empty = tmp_path / "venv", tmp_path / "empty"
    venv.create(prefix, with_pip=True)
    python = prefix / SCRIPTS / "python"
    run(python, "-m", "pip", "install", source(tmp_path))
    empty.mkdir()
    outside = {"cwd": empty, "env": without_the_users_files(tmp_path / "home")}

    first, again = (run(python, "-c", example[1], **outside) for _ in range(2))
    assert first.stdout and again.stdout
    assert first.stderr == again.stderr == ""
    assert list(empty.iterdir()) == []

    package = Path(run(python, "-c", "import turnfold; print(turnfold.__path__[0])", **outside).stdout.strip())
    assert package.is_relative_to(prefix.resolve())
    assert (package / "py.typed").is_file()
    assert "serve" in run(prefix / SCRIPTS / "turnfold", "--help", **outside).stdout
    check_set_up(prefix / SCRIPTS / "turnfold", prefix, tmp_path / "new home")
    run(python, ROOT / "protocol/conformance/python/run.py", "--", prefix / SCRIPTS / "turnfold", "serve", **outside)
