"""The real Codex, set up from the wheel that `make test-hosts` has installed. The other hosts are in setup.test.ts."""

import os
import subprocess

from tests.conftest import ROOT
from tests.gateway.codex.test_codex import CODEX, OFFLINE, Model, environment, reader
from tests.gateway.provider import Provider

TURNFOLD = ROOT / "clients/typescript/hosts/.venv/bin/turnfold"


def test_codex_in_a_new_shell_is_pruned_by_the_config_file_until_it_is_removed(tmp_path):
    home, project = tmp_path / "home", tmp_path / "project"
    for folder in (home / ".codex", home / ".config/turnfold", project):
        folder.mkdir(parents=True)
    (home / ".bashrc").write_text(own := "alias codex='codex exec --skip-git-repo-check'\n")
    (home / ".config/turnfold/config.toml").write_text('tokenizer = "estimate"\n[codex]\nmax_request_tokens = "40k"')

    with Provider() as provider:
        provider.default = model = Model(project, reader)
        (home / ".codex/config.toml").write_text(f'{OFFLINE}openai_base_url = "{provider.url}/v1"\n')
        env = environment(home, provider) | {"SHELL": "/bin/bash", "CODEX_API_KEY": "made-up"}
        env["PATH"] += os.pathsep + str(CODEX.parent)

        def run(*command):
            options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "timeout": 600}
            ran = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, **options)
            assert ran.returncode == 0, ran.stdout + ran.stderr[-3000:]
            return ran.stdout

        assert "Codex: set up" in run(TURNFOLD, "setup", "--yes")
        assert "ok       codex" in run(TURNFOLD, "doctor")
        assert run("bash", "-ic", "codex 'Read every page.'").strip() == "Read."

    assert not model.refused and max(seen.tokens for seen in model.accepted) <= 40_000
    assert "codex" in run(TURNFOLD, "stats")
    run(TURNFOLD, "setup", "--remove", "--yes")
    assert (home / ".bashrc").read_text() == own
