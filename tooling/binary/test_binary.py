"""What `make binary-packages` leaves in dist/ works with an empty PATH, and so with no Python to find."""

import json
import re
import shutil
import sys
import zipfile

import pytest

from samples import story, write
from tests.conftest import ROOT
from tests.packaging.test_installs import check_set_up, run
from turnfold_server.cli import COMMANDS

DIST = ROOT / "dist"
NODE = shutil.which("node")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """A copy, away from where it was built."""
    return shutil.copytree(DIST / "turnfold", tmp_path_factory.mktemp("my app") / "é", symlinks=True) / "turnfold"


@pytest.fixture
def bare(tmp_path):
    return {"cwd": tmp_path, "env": {"PATH": "", "HOME": str(tmp_path)}}


def test_it_passes_the_conformance_cases(program, bare):
    done = run(sys.executable, ROOT / "protocol/conformance/python/run.py", "--", program, "serve", **bare)
    cases = len(list(ROOT.glob("protocol/conformance/cases/*.json")))
    assert done.stdout.endswith(f"{cases} of {cases} cases passed\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_bundled(program, bare, command):
    assert f"turnfold {command}" in run(program, command, "--help", **bare).stdout


def test_doctor_starts_the_server_and_names_the_command_for_it(program, bare):
    report = run(program, "doctor", **bare).stdout
    assert "starts, prunes, recalls and searches" in report
    assert f"{program} serve" in report


def test_it_carries_the_plugins(program, tmp_path):
    check_set_up(program, program.parent, tmp_path / "home")


def test_the_tools_for_logs_have_their_templates(program, bare, tmp_path):
    (tmp_path / "log.json").write_text(json.dumps(write("anthropic", story(1, 20))))
    run(program, "simulate", "log.json", "--limit", "16k", "--html", "page.html", **bare)
    assert "<svg" in (tmp_path / "page.html").read_text()


def test_the_npm_package_runs_the_readme_example_on_its_own_server(bare, tmp_path):
    (tarball,) = DIST.glob("turnfold-*.tgz")
    example = re.search(r"^```js\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "example.mjs").write_text(example[1])
    run("npm", "install", "--no-audit", "--no-fund", tarball, cwd=tmp_path)
    assert run(NODE, "example.mjs", **bare).stdout

    # Measuring an image takes Pillow's shared libraries, which the build reaches through symbolic links.
    (packed,) = tmp_path.glob("node_modules/turnfold/bin/*/turnfold")
    case = ROOT / "protocol/conformance/cases/attachments.json"
    run(sys.executable, ROOT / "protocol/conformance/python/run.py", "--case", case, "--", packed, "serve", **bare)


def test_the_extension_finds_its_own_server(bare, tmp_path):
    (vsix,) = DIST.glob("turnfold-*.vsix")
    with zipfile.ZipFile(vsix) as archive:
        for entry in archive.infolist():  # As VS Code does, this keeps each file's mode.
            archive.extract(entry, tmp_path)
            (tmp_path / entry.filename).chmod(entry.external_attr >> 16 or 0o644)
    find = 'require("./extension/build/src/launch.js").programPath("", require("node:path").resolve("extension"))'
    found = run(NODE, "--print", find, **bare).stdout.strip()
    assert found.startswith(str(tmp_path / "extension/bin"))
    assert run(found, "--version", **bare).stdout.startswith("turnfold ")
