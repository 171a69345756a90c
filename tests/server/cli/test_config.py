import json
import re
import shlex
import tomllib

import pytest
from msgspec.structs import fields

from samples import story, write
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.settings import Convention, ModelRule
from turnfold_server.cli import main
from turnfold_server.config import load_config

DEFAULT_PRESET = next(field.default for field in fields(ProcessParams) if field.name == "preset")
FULL = """
preset = "moderate"  # a comment
target_ratio = "20%"
recent_tool_tokens = "12k"
protected_tools = ["Skill"]
cache_minutes = 5
conventions.open_doc = { kind = "read", target = "id" }
models = [{ pattern = "mine", alternate = true }]

[pi]
preset = "max"
kernel = true
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("TURNFOLD_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "config.toml"


@pytest.fixture
def compact(tmp_path, capsys):
    def run(*flags):
        (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "Hello"}]))
        status = main(["compact", str(tmp_path / "chat.json"), "--limit", "100k", "--json", *flags])
        out, error = capsys.readouterr()
        return (status, error) if status else json.loads(out)

    return run


def shown(capsys, *host):
    assert main(["config", "--json", *host]) == 0
    settings = json.loads(capsys.readouterr().out)["settings"]
    return {name: (setting["value"], setting["source"]) for name, setting in settings.items()}


@pytest.mark.parametrize("saved", [FULL.encode(), FULL.replace("\n", "\r\n").encode("utf-8-sig")])
def test_values_are_read_as_people_write_them(file, saved):
    file.write_bytes(saved)

    config = load_config()

    assert config.params == {
        "preset": "moderate",
        "target_ratio": 0.2,
        "recent_tool_tokens": 12_000,
        "protected_tools": ("Skill",),
        "conventions": {"open_doc": Convention(kind="read", target="id")},
    }
    assert config.options == {"models": (ModelRule(pattern="mine", alternate=True),)}
    assert config.host_options == {"cache_minutes": 5}


def test_with_no_file_all_is_at_the_protocols_default(file, capsys):
    settings = shown(capsys)

    assert settings["preset"] == (DEFAULT_PRESET, "default")
    assert {source for _, source in settings.values()} == {"default"}
    assert not {"session_key", "messages", "force", "usage"} & set(settings)


def test_each_setting_says_where_it_came_from(file, capsys, monkeypatch):
    file.write_text(f'namespace = "mine"\n{FULL}'.replace('target_ratio = "20%"', ""))
    monkeypatch.setenv("TURNFOLD_NAMESPACE", "theirs")

    assert shown(capsys)["preset"] == shown(capsys, "codex")["preset"] == ("moderate", "file")
    assert shown(capsys, "pi")["preset"] == ("max", "[pi]")
    assert shown(capsys)["namespace"] == ("theirs", "TURNFOLD_NAMESPACE")


def test_what_it_prints_is_a_file_with_the_same_settings(file, capsys):
    file.write_text(FULL)
    before = load_config("pi")

    assert main(["config"]) == 0
    file.write_text(printed := capsys.readouterr().out)

    assert tomllib.loads(printed)["pi"] == {"preset": "max", "kernel": True}
    assert load_config("pi") == before


def test_each_key_is_described_and_its_example_is_valid(file, capsys):
    assert main(["config", "--json"]) == 0
    about = {name: each["about"] for name, each in json.loads(capsys.readouterr().out)["settings"].items()}
    examples = {name: re.search(r"as in (.*[]}])", text) for name, text in about.items()}
    lines = [
        found[1] if found[1].startswith(name) else f"{name} = {found[1]}" for name, found in examples.items() if found
    ]
    file.write_text("\n".join(lines))

    assert all(about.values())
    assert {name for name, (_, source) in shown(capsys).items() if source == "file"} == {
        "conventions",
        "models",
        "retention",
    }


def test_a_password_is_not_shown(file, capsys):
    file.write_text('store = "postgresql://me:hunter2@127.0.0.1/db"')

    assert shown(capsys)["store"] == ("postgresql://me:***@127.0.0.1/db", "file")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('presett = "max"', "presett: unknown key. Did you mean preset?"),
        ("targetRatio = 0.2", "targetRatio: unknown key. Did you mean target_ratio?"),
        ('[claude]\npreset = "max"', "claude: unknown key. Did you mean claude-code?"),
        ('[pi]\npreset = "heavy"', "pi.preset: expected one of"),
        ('[pi]\nstate_dir = "x"', "pi.state_dir: all hosts share this setting"),
        ("pi = true", "pi: expected a table"),
        ("target_ratio = 30", "target_ratio: expected a share above 0 and up to 1, such as 0.35 or 35%, not '30'"),
        ('recent_tool_tokens = "lots"', "recent_tool_tokens: expected a whole number"),
        ("recent_tool_tokens = 80k", "Check recent_tool_tokens. Any value but a number, true or false needs quotes"),
        ('bypass_summaries = "yes"', "bypass_summaries: expected bool, got str"),
        ("protected_tools = [1]", "protected_tools[0]: expected str, got int"),
        ('conventions.open = { knd = "read" }', "conventions.open.knd: unknown key. Did you mean kind?"),
        ("cache_minutes = nan", "cache_minutes: expected float"),
        ('state_dir = ""', "state_dir: expected a path"),
        ("trigger_ratio = 0.5\n[codex]\ntarget_ratio = 0.6", "target_ratio: Expected less than the trigger"),
        ("max_request_tokens = 80", "max_request_tokens: expected at least 1,000 tokens, such as 80k, not '80'"),
        ("retention.max_age = 30", "retention.max_age: expected str, got int"),
        ('retention.max_size = "500"', "retention: Expected a size with its unit"),
        ('state_dir = "C:\\Users"\n', "Check state_dir. A value with a backslash needs single quotes"),
        ('stages = ["nope"]', "stages: "),
        ('store = "mysql://db"', "store: Expected a postgresql:// URL"),
        ('models = [{ pattern = "(" }]', "models: "),
    ],
)
def test_a_wrong_key_or_value_is_named(file, capsys, text, problem):
    file.write_text(text)

    assert main(["config"]) == 1
    error = capsys.readouterr().err
    assert error.startswith(f"turnfold: {file}: ") and problem in error


def test_another_encoding_is_named(file, capsys):
    file.write_text('preset = "max"', "utf-16")

    assert main(["status"]) == 1
    assert "not UTF-8" in capsys.readouterr().err


def test_a_flag_wins_over_the_file(file, compact):
    file.write_text('tokenizer = "estimate"\ntrigger_ratio = 0.5')

    assert compact()["tokens"]["trigger"] == 50_000
    assert compact("--trigger", "60%")["tokens"]["trigger"] == 60_000


def test_a_refused_value_is_blamed_on_what_set_it(file, compact):
    file.write_text("trigger_ratio = 0.5\ntarget_ratio = 0.6")
    problem = "Expected less than the trigger ratio (0.5)\n"

    assert compact() == (1, f"turnfold: {file}: target_ratio: {problem}")
    assert compact("--target=0.7") == (2, f"turnfold: --target: {problem}")


def test_a_relative_folder_is_beside_the_file(file, compact, capsys):
    file.write_text('state_dir = "kept"')

    compact("--key", "chat", "--force")

    assert load_config().options == {"state_dir": str(file.parent / "kept")}
    assert not (file.parent / "data").exists()


def test_a_folder_in_a_flag_wins_over_a_database_in_the_file(file, tmp_path, capsys):
    file.write_text('store = "no database at all"')

    assert main(["status", "--state-dir", str(tmp_path / "state")]) == 0
    assert main(["status"]) == 1


@pytest.fixture
def long_chat(tmp_path):
    (tmp_path / "long.json").write_text(json.dumps(write("openai-chat", story(seed=1, steps=30))))
    return str(tmp_path / "long.json")


@pytest.mark.parametrize("text", ['namespace = "work"', 'store = "no database at all"'])
def test_the_command_that_compact_prints_finds_its_originals(file, long_chat, capsys, text):
    file.write_text(text)
    assert main(["compact", long_chat, "--limit", "8k", "--key", "chat"]) == 0
    command = next(line for line in capsys.readouterr().err.splitlines() if "turnfold recall" in line)

    assert main(shlex.split(command)[1:]) == 0
    assert main(["status", "chat", "--store", "sqlite"]) == 0  # so `gc` and `search --all` reach them too


def test_simulate_goes_by_the_file_and_still_compares_presets(file, long_chat, capsys):
    def simulated(text, *flags):
        file.write_text(text)
        assert main(["simulate", long_chat, "--limit", "8k", "--preset", "light", "--json", *flags]) == 0
        report = json.loads(capsys.readouterr().out)
        return report["setup"], report["logs"][0]["runs"]["light"]

    own = 'max_request_tokens = "6k"\nbypass_summaries = true'
    assert simulated(own) == simulated("", "--max-request", "6k", "--bypass-summaries")
    assert simulated(
        'preset = "max"\ntarget_ratio = 0.1\nbypass_summaries = true', "--no-bypass-summaries"
    ) == simulated("")
    assert {stage["name"] for stage in simulated('stages = ["old-tools"]')[1]["stages"]} == {"old-tools"}


@pytest.mark.parametrize(
    "argv", [["gc"], ["run"], ["compact", "-", "--limit=1M", "--max-request=80"], ["status", "--store", "mysql://db"]]
)
def test_wrong_arguments_exit_with_2(file, argv):
    assert main(argv) == 2
