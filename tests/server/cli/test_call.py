import json
import subprocess
import sys

import pytest

from tests.clients.homes import without_the_users_files

STEP = {"kind": "tool", "callId": "c1", "name": "bash", "input": {}, "output": "a line of the log\n" * 4000}
HISTORY = [{"role": "user", "items": [{"kind": "text", "text": "Build it"}]}, {"role": "assistant", "items": [STEP]}]
PARAMS = {"sessionKey": "chat", "format": "turns", "messages": HISTORY, "contextLimit": 8000}


@pytest.fixture
def call(tmp_path):
    def run(method, params, *flags):
        return subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "turnfold_server", "call", method, *flags],
            input=params if isinstance(params, str) else json.dumps(params),
            capture_output=True,
            encoding="utf-8",
            env=without_the_users_files(tmp_path) | {"TURNFOLD_CONFIG": str(tmp_path / "config.toml")},
        )

    return run


def test_one_call_prunes_and_the_next_finds_it_without_the_lsp_libraries(call):
    pruned = call("compact/process", PARAMS)
    assert json.loads(pruned.stdout)["outcome"] == "planned"
    assert "turnfold_engine" in pruned.stderr and "pygls" not in pruned.stderr
    assert json.loads(call("archive/search", {"sessionKey": "chat", "query": "line of the log"}).stdout)["hits"]


def test_a_param_wins_over_the_hosts_table_and_that_over_the_file(call, tmp_path):
    (tmp_path / "config.toml").write_text("trigger_ratio = 0.5\n[pi]\ntrigger_ratio = 0.6")
    runs = [(PARAMS,), (PARAMS, "--host", "pi"), (PARAMS | {"triggerRatio": 0.7}, "--host", "pi")]
    triggers = [json.loads(call("compact/plan", *run).stdout)["tokens"]["trigger"] for run in runs]
    assert triggers == pytest.approx([4000, 4800, 5600], abs=2)


@pytest.mark.parametrize(("params", "problem"), [("[", "Expected a JSON object"), ({}, "sessionKey")])
def test_bad_params_give_one_line_and_no_result(call, params, problem):
    done = call("compact/process", params)
    assert (done.returncode, done.stdout) == (1, "")
    assert problem in done.stderr.splitlines()[-1]
