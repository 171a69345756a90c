"""The two commands' flags and lifetimes. A script stands in for Codex here; `codex/` runs the real one."""

import asyncio
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gateway.support import FITS, TOO_LONG, TURNFOLD, Gateway, history
from turnfold_server.cli import main
from turnfold_server.gateway import codex
from turnfold_server.gateway.codex import Codex
from turnfold_server.gateway.commands import arguments, run

URL = "http://127.0.0.1:1"
# It asks the gateway for one page, waits for a line on stdin, and asks again.
STAND_IN = """
import signal, sys, urllib.request
signal.signal(signal.SIGINT, signal.SIG_IGN)
for _ in range(2):
    url = sys.argv[3].split('"')[1]
    print(url, urllib.request.urlopen(url + "/models").status, flush=True)
    sys.stdin.readline()
sys.exit(7)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.delenv("CODEX_API_KEY", raising=False)
    monkeypatch.setattr(codex, "_SYSTEM_CONFIG", tmp_path / "system.toml")
    return tmp_path


def program(folder, source):
    (folder / "codex").write_text(f"#!{sys.executable}\n{source}")
    (folder / "codex").chmod(0o700)
    return str(folder / "codex")


def test_by_default_a_view_names_a_file_that_has_the_originals(gateway, provider, topic):
    gateway.ask("openai-chat", messages := history("openai-chat", topic, TOO_LONG))

    view = provider.seen[0].body.decode()
    assert "recall" not in view
    assert messages[2]["content"] in Path(re.search(r"/[^\s\"]*transcript\.md", view)[0]).read_text()


def test_recall_and_search_start_no_event_loop(gateway, topic, monkeypatch, capsys):
    """One would never wake in Codex's sandbox."""
    gateway.ask("openai-chat", messages := history("openai-chat", topic, TOO_LONG), {"thread-id": topic})
    monkeypatch.delattr(asyncio.BaseEventLoop, "run_forever")
    conversation = ["--state-dir", str(gateway.state_dir), f"codex-{topic}"]

    assert main(["search", *conversation, "river"]) == 0
    assert main(["recall", *conversation, capsys.readouterr().out.split()[0]]) == 0
    assert capsys.readouterr().out in [message["content"] for message in messages]


@pytest.mark.sweep
def test_a_view_can_name_a_shell_command_that_prints_an_original(provider, tmp_path):
    flags = ("--recovery", "command", "--namespace", "two words", "--force", "--pin", "call_1")
    with Gateway(provider.url, tmp_path / "it's state", *flags) as gateway:
        for steps in (2 * FITS, 2 * FITS + 1):
            gateway.ask("openai-chat", messages := history("openai-chat", "commands", steps))

    view = "\n".join(message.get("content") or "" for message in provider.seen[0].messages)
    command = re.search(r"behind an id: (.*) ID\]", view)[1]
    step, handle = re.search(r"«commands (\d+)».*?(h\d{15})", view).groups()
    original = subprocess.run([*shlex.split(command), handle], capture_output=True, text=True).stdout
    assert original == messages[2 + 2 * int(step)]["content"]
    assert messages[4]["content"] in view
    assert "transcript.md" not in view
    assert "2 requests, 1 plan;" in gateway.output


@pytest.mark.parametrize(
    "upstream",
    ["api.example", "ftp://localhost", "http://me:secret@localhost", "http://localhost?key=secret", "http://:1"],
)
def test_an_upstream_must_be_a_plain_url_and_is_not_quoted(upstream, capsys):
    assert main(["gateway", "--upstream", upstream, "--limit", "1k"]) == 2

    error = capsys.readouterr().err
    assert "expected an http or https URL" in error
    assert "secret" not in error


@pytest.fixture
def start_error(tmp_path, capsys):
    """What `turnfold gateway` prints when it does not start with these flags."""
    command = ["gateway", "--upstream", URL, "--limit", "1k", "--state-dir", str(tmp_path), "--tokenizer", "estimate"]

    def start_error(*flags, status=2):
        assert main([*command, "--port", "0", *flags]) == status
        return capsys.readouterr().err

    return start_error


@pytest.mark.sweep
def test_a_bad_flag_fails_at_the_start(start_error):
    assert start_error("--reserve", "2k").startswith("turnfold: --reserve: Expected less than --limit")


def test_a_busy_port_is_named(start_error):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])

        assert f"--port {port}: Address already in use" in start_error("--port", port, status=1)


def test_a_gateway_is_not_its_own_upstream(start_error, provider):
    assert "own address" in start_error("--upstream", provider.url, "--port", str(provider.server_port))


@pytest.mark.parametrize(("scheme", "problem"), [("socks5", "httpx[socks]"), ("gopher", "has a bad URL")])
def test_a_proxy_that_cannot_be_used_is_reported_and_not_quoted(scheme, problem, start_error, provider, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("all_proxy", f"{scheme}://me:secret@127.0.0.1:{provider.server_port}")

    error = start_error(status=1)

    assert problem in error
    assert "secret" not in error


@pytest.mark.parametrize(("given", "direct"), [("", "127.0.0.1"), ("a.example", "a.example,127.0.0.1"), ("*", "*")])
def test_codex_reaches_the_gateway_without_the_users_proxy(given, direct, monkeypatch, capfd):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, given)

    run._run_to_end(["sh", "-c", 'echo "$NO_PROXY $no_proxy"'])

    assert capfd.readouterr().out == f"{direct} {direct}\n"


def test_without_the_extra_the_error_names_it(home, monkeypatch, capsys):
    monkeypatch.setattr(arguments, "_EXTRA", ("a_module_that_is_missing",))

    assert main(["run", "--", program(home, "")]) == 1
    assert "turnfold[gateway]" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "problem"), [([], "Expected `-- codex`"), (["/absent/codex"], "not found")])
def test_run_starts_only_codex(command, problem, capsys):
    assert main(["run", "--", *command]) == 2
    assert problem in capsys.readouterr().err


@pytest.mark.sweep
def test_run_serves_one_process_through_ctrl_c_and_edits_no_configuration(home, provider):
    (home / "config.toml").write_text(config := 'model = "any"\n')
    flags = ["--upstream", provider.url, "--state-dir", home / "state", "--tokenizer", "estimate"]
    screen, terminal = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}

    with subprocess.Popen([*TURNFOLD, "run", *flags, "--", program(home, STAND_IN)], text=True, **pipes) as process:
        url, status = process.stdout.readline().split()
        process.send_signal(signal.SIGINT)
        rest, _ = process.communicate("\n\n", timeout=60)
    os.close(terminal)
    errors = os.read(screen, 1000).decode()
    os.close(screen)

    assert (status, rest, process.returncode) == ("200", f"{url} 200\n", 7)
    assert [seen.path for seen in provider.seen] == ["/v1/models"] * 2
    assert errors == "turnfold: 0 requests, 0 plans; 0 tokens sent in place of 0\r\n"
    assert (home / "config.toml").read_text() == config


@pytest.mark.parametrize(
    ("given", "base_url", "key", "limit"),
    [
        ([], "http://user", "openai_base_url", 244_800),
        (["-p", "small"], "http://own", "model_providers.own.base_url", 90_000),
        (["--profile=small", "-cmodel_provider=openai"], "http://user", "openai_base_url", 90_000),
        (["exec", "--config", "model_auto_compact_token_limit = 50000"], "http://user", "openai_base_url", 50_000),
        (["exec", "--ignore-user-config"], "http://system", "openai_base_url", 244_800),
        (["exec", "--", "-p", "small"], "http://user", "openai_base_url", 244_800),
    ],
)
def test_the_upstream_and_the_limit_come_from_codexs_configuration(given, base_url, key, limit, home):
    (home / "system.toml").write_text('openai_base_url = "http://system"')
    (home / "config.toml").write_text('openai_base_url = "http://user"\n[model_providers.own]\nbase_url = "http://own"')
    (home / "small.config.toml").write_text('model_provider = "own"\nmodel_context_window = 100_000')

    found = Codex(["codex", *given])

    assert (found.base_url(), found.context_limit("any", [])) == (base_url, limit)
    assert found.command_through(URL) == ["codex", "--no-daemon", "-c", f'{key}="{URL}"', *given]


def test_a_base_url_on_codexs_command_line_becomes_the_upstream(home):
    found = Codex(["codex", "--no-daemon", "exec", "-c", "openai_base_url=http://given"])

    assert found.base_url() == "http://given"
    assert "given" not in json.dumps(found.command_through(URL))
    assert found.command_through(URL).count("--no-daemon") == 1


@pytest.mark.parametrize(
    ("status", "expected"),
    [("Logged in using ChatGPT", "chatgpt.com"), ("API key configured - sk-***", "api.openai.com")],
)
def test_otherwise_the_upstream_follows_the_login(status, expected, home):
    assert expected in Codex([program(home, f"import sys; sys.exit({status!r})")]).base_url()


ECHO = """
import sys
if sys.argv[1:] == ["login", "status"]:
    sys.exit("Not logged in")
print(sys.argv[1:])
sys.exit(7)
"""


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["--oss"], "not pruned. With --oss"),
        (["-c", "model_provider=ollama"], "has no model_providers.ollama.base_url"),
        ([], "not logged in"),
        (["login"], ""),
        (["exec", "--help"], ""),
    ],
)
def test_a_codex_that_needs_no_gateway_or_can_have_none_runs_as_typed(given, said, home, monkeypatch, capfd):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    assert main(["run", "--", program(home, ECHO), *given]) == 7

    output, errors = capfd.readouterr()
    assert output == f"{given}\n"
    assert said in errors if said else not errors


CATALOGUE = [
    {"slug": "big", "context_window": 500_000, "max_context_window": 800_000},
    {"slug": "big-mini", "context_window": 100_000, "max_context_window": 100_000, "auto_compact_token_limit": 70_000},
]


@pytest.mark.parametrize(
    ("model", "setting", "limit"),
    [
        ("big", "", 450_000),
        ("big", "model_context_window = 1_000_000", 720_000),
        ("big", "model_auto_compact_token_limit = 900_000", 450_000),
        ("big-mini-2027", "", 70_000),
        ("other", "", 244_800),
    ],
)
def test_the_limit_is_the_size_at_which_codex_would_summarise(model, setting, limit, home):
    (home / "config.toml").write_text(setting)
    found = Codex([program(home, f"print({json.dumps({'models': CATALOGUE})!r})")])

    assert found.context_limit(model, found.catalogue()) == limit


@pytest.mark.parametrize(
    ("trusted", "given", "limit"),
    [
        ("shop", [], 60_000),
        ("shop", ["-C", "web"], 45_000),
        ("shop", ["-c", "model_auto_compact_token_limit=80000"], 80_000),
        ("shop", ["--cd", "../branch"], 30_000),
        ("other", ["-C", "web"], 244_800),
    ],
)
def test_a_projects_limits_count_only_if_it_is_trusted(trusted, given, limit, home, monkeypatch):
    projects = {
        "shop": 'model_auto_compact_token_limit = 60_000\nopenai_base_url = "http://project"',
        "shop/web": "model_context_window = 50_000",
        "branch": "model_auto_compact_token_limit = 30_000",
    }
    for name, settings in projects.items():
        (home / name / ".codex").mkdir(parents=True)
        (home / name / ".codex/config.toml").write_text(settings)
    (home / "shop/.git").mkdir()
    (home / "branch/.git").write_text(f"gitdir: {home}/shop/.git/worktrees/branch\n")
    trust = f"[projects.'{home / trusted}']\ntrust_level = 'trusted'"
    (home / "config.toml").write_text(f'openai_base_url = "http://user"\n{trust}')
    monkeypatch.chdir(home / "shop")

    found = Codex(["codex", *given])

    assert (found.base_url(), found.context_limit("any", [])) == ("http://user", limit)
