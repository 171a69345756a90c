"""`turnfold setup` in a new home, with no host on PATH. `make test-hosts` runs it with the real ones."""

import io
import json
import shutil
import subprocess
import sys

import pytest

from turnfold_server.cli import main
from turnfold_server.setup import codex
from turnfold_server.setup.claude_code import ClaudeCode
from turnfold_server.setup.hosts import HOSTS, check

BASH = shutil.which("bash")
PLUGIN = ".claude/skills/turnfold"
VARIABLES = "CLAUDE_CONFIG_DIR PI_CODING_AGENT_DIR PI_CONFIG_DIR OPENCODE_CONFIG_DIR ZDOTDIR XDG_CONFIG_HOME"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the shell's files are those of Linux")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in VARIABLES.split():
        monkeypatch.delenv(name, raising=False)
    home = tmp_path / "my hôme"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("SHELL", "/bin/bash")
    return home


@pytest.fixture
def setup(capsys):
    def run(*arguments):
        status = main(["setup", *arguments])
        return status, "".join(capsys.readouterr())

    return run


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def contents(folder):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def levels(name):
    return [level for level, _ in check(HOSTS[name])]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_all_is_set_up_once_and_removed_without_a_trace(home, setup, monkeypatch, shell):
    monkeypatch.setenv("SHELL", f"/bin/{shell}")
    write(home / ".config/opencode/opencode.jsonc", '{ // mine, not turnfold\'s\n "plugin": ["other",] }')
    write(home / ".claude/skills/mine/SKILL.md", "Mine")
    before = contents(home)
    assert setup(*HOSTS, "--yes")[0] == 0
    assert [levels(name) for name in HOSTS] == [["ok"]] * len(HOSTS)
    after = contents(home)
    assert before.items() < after.items()
    status, shown = setup(*HOSTS)
    assert (status, shown.count("already set up"), contents(home)) == (0, len(HOSTS), after)
    assert setup("--remove", "--yes")[0] == 0
    assert contents(home) == before
    assert setup("--remove") == (0, "Nothing is set up.\n")


def test_it_finds_a_host_by_its_folder_or_its_program(home, setup, tmp_path):
    status, shown = setup("--yes")
    assert status == 1 and "Found none of Claude Code" in shown
    (home / ".pi/agent").mkdir(parents=True)
    write(tmp_path / "bin/codex", "").chmod(0o755)
    assert (levels("pi"), levels("opencode")) == (["warning"], [])
    setup("--yes")
    assert [name for name in HOSTS if levels(name) == ["ok"]] == ["codex", "pi"]


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("\n", 1), ("no\n", 1), ("", 1), (None, 2)])
def test_it_shows_the_change_and_asks(home, setup, monkeypatch, answer, status):
    terminal = io.StringIO(answer)
    terminal.isatty = lambda: answer is not None
    monkeypatch.setattr(sys, "stdin", terminal)
    got, shown = setup("pi")
    assert got == status and f"write {home}/.pi/agent/extensions/turnfold.ts" in shown
    assert bool(contents(home)) == (status == 0)


@pytest.mark.parametrize("text", [b"", b"# mine", b"# mine\n", b"# mine\r\n\r\n", b"\xef\xbb\xbf# caf\xe9\n"])
def test_a_start_up_file_keeps_its_bytes_its_mode_and_its_link(home, setup, text):
    write(home / "dotfiles/bashrc", text).chmod(0o640)
    (home / ".bashrc").symlink_to("dotfiles/bashrc")
    before = contents(home)
    setup("codex", "--yes")
    assert (home / ".bashrc").is_symlink() and b"function codex" in (home / "dotfiles/bashrc").read_bytes()
    setup("--remove", "--yes")
    assert contents(home) == before


def test_what_the_user_adds_later_stays(home, setup):
    start_up = write(home / ".bashrc", "# before")
    setup("codex", "pi", "--yes")
    start_up.write_text(start_up.read_text() + "# after\n")
    other = write(home / ".pi/agent/extensions/other.ts", "")
    setup("--remove", "--yes")
    assert start_up.read_text() == "# before\n# after\n"
    assert list(other.parent.iterdir()) == [other]


@pytest.mark.skipif(not BASH, reason="it needs bash")
def test_the_shell_function_passes_words_on_and_lapses_with_the_program(home, setup, monkeypatch):
    program = write(home / "it's $here/turnfold", '#!/bin/sh\nprintf "%s|" "$@"')
    program.chmod(0o755)
    monkeypatch.setattr(codex, "own_program", lambda: [str(program)])
    setup("codex", "--yes")
    script = [BASH, "--norc", "-c", ". ~/.bashrc; type -t codex && codex resume 'a b'"]
    assert subprocess.run(script, capture_output=True, text=True).stdout == "function\nrun|--|codex|resume|a b|"
    program.unlink()
    assert subprocess.run(script, capture_output=True, text=True).stdout == ""


@pytest.mark.parametrize(
    ("host", "path", "text", "problem"),
    [
        ("claude-code", f"{PLUGIN}/SKILL.md", "Mine", "left alone"),
        ("claude-code", ".claude/settings.json", '{"enabledPlugins": {"turnfold@turnfold": true}}', "uninstall"),
        ("claude-code", ".claude/settings.json", '{"enabledPlugins": {"turnfold', "Cannot read"),
        ("codex", ".bashrc", "codex() { :; }\n", "function of your own"),
        ("codex", ".bashrc", "# >>> turnfold setup >>>\nmine\n", "left alone"),
        ("pi", ".pi/agent/extensions/turnfold.ts", "// mine", "left alone"),
        ("pi", ".pi/agent/extensions/turnfold.js", "// mine", "twice"),
        ("pi", ".pi/agent/settings.json", '{"packages": ["~/clone/clients/typescript"]}', "twice"),
        ("opencode", ".config/opencode/opencode.jsonc", '{"plugin": [["~/clone/clients/typescript", {}]]}', "twice"),
    ],
)
def test_a_clash_is_left_alone_and_the_other_hosts_are_done(home, setup, host, path, text, problem):
    write(home / "clone/clients/typescript/package.json", '{"name": "turnfold"}')
    write(home / path, text)
    before = contents(home)
    status, shown = setup(host, "oh-my-pi", "--yes")
    assert status == 1 and problem in shown and levels("oh-my-pi") == ["ok"]
    setup("--remove", "--yes")
    assert contents(home) == before


def test_an_outdated_copy_is_an_error_until_a_session_renews_it(home, setup):
    setup("claude-code", "--yes")
    write(home / PLUGIN / "hooks/register.ts", "// of an earlier release")
    assert levels("claude-code") == ["error"]
    ClaudeCode().refresh()
    assert levels("claude-code") == ["ok"]


def test_a_session_never_renews_the_copy_of_another_installation(home, setup):
    setup("claude-code", "--yes")
    program = home / PLUGIN / "hooks/program.ts"
    program.write_text(program.read_text().replace(json.dumps(sys.executable), '"/other/python"'))
    before = contents(home)
    ClaudeCode().refresh()
    assert contents(home) == before


def test_hooks_that_are_turned_off_are_an_error(home, setup):
    setup("claude-code", "--yes")
    write(home / ".claude/settings.json", '{"disableAllHooks": true}')
    assert levels("claude-code") == ["error"]


def test_an_unknown_host_or_shell_is_named(setup, monkeypatch):
    status, shown = setup("emacs")
    assert status == 2 and "expected one of claude-code" in shown
    monkeypatch.setenv("SHELL", "/bin/tcsh")
    status, shown = setup("codex", "--yes")
    assert status == 1 and "turnfold run -- codex" in shown


def test_a_change_of_shell_is_named(home, setup, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/bash")
    assert setup("codex", "--yes")[0] == 0
    monkeypatch.setenv("SHELL", "/bin/zsh")

    ((level, message),) = check(HOSTS["codex"])

    assert level == "error" and f"but not in {home / '.zshrc'}" in message
