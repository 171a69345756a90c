import json
import runpy
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.sweeps import swept
from turnfold_protocol.errors import ErrorCode
from turnfold_protocol.methods import METHODS

FOLDER = ROOT / "protocol/conformance"
CASES = sorted(FOLDER.glob("cases/*.json"))
STEPS = [step for case in CASES for step in json.loads(case.read_bytes())["steps"]]
SERVER = [sys.executable, "-m", "turnfold_server", "serve"]


def run(*args):
    return subprocess.run([sys.executable, FOLDER / "python/run.py", *args], capture_output=True, text=True)


# `make test` also runs every case, through the TypeScript runner.
@pytest.mark.parametrize("case", swept(CASES, quick=2), ids=lambda case: case.stem)
def test_the_server_passes(case):
    done = run("--case", case, "--", *SERVER)
    assert (done.returncode, done.stdout) == (0, f"ok   {case.stem}\n1 of 1 cases passed\n"), done.stderr


def test_every_method_has_a_case_where_it_works():
    working = {step.get(kind) for step in STEPS if "error" not in step for kind in ("request", "notify", "receive")}
    assert working >= {*METHODS, "initialize", "initialized", "shutdown", "exit", "$/progress", "window/logMessage"}
    assert any("cancel" in step for step in STEPS)


def test_every_error_code_has_a_case():
    from_server = {step["error"]["code"] for step in STEPS if "error" in step and "answer" not in step}
    from_host = {step["error"]["code"] for step in STEPS if "error" in step and "answer" in step}
    # An internal error is a bug, so no input can be relied on to draw one from a server.
    assert from_server == set(ErrorCode) - {ErrorCode.INTERNAL_ERROR}
    assert ErrorCode.INTERNAL_ERROR in from_host


def test_patterns_match_as_the_examples_say():
    matches = runpy.run_path(FOLDER / "python/patterns.py")["matches"]
    for example in json.loads((FOLDER / "pattern-examples.json").read_bytes()):
        assert all(matches(example["pattern"], value, {}) for value in example["matches"]), example
        assert not any(matches(example["pattern"], value, {}) for value in example["differs"]), example


def test_a_wrong_answer_fails_its_case(tmp_path):
    case = tmp_path / "wrong.json"
    case.write_text(json.dumps({"steps": [{"request": "shutdown", "error": {"code": 1}}]}))
    done = run("--case", case, "--", *SERVER)
    assert "FAIL wrong: step 1: $.error.code: expected 1, got -32002" in done.stdout
    assert done.returncode == 1


@pytest.mark.parametrize(
    "command",
    [["turnfold-no-such-command"], [sys.executable, "-c", "print('Hello')"], [sys.executable, "-c", "open(0).read()"]],
    ids=["missing", "no frames", "silent"],
)
def test_what_is_no_server_passes_nothing(command):
    done = run("--timeout", "0.1", "--", *command)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, f"0 of {len(CASES)} cases passed")
