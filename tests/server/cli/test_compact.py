import json
import re
import shlex
from pathlib import Path

import pytest

from samples import FORMAT_NAMES, STANDING_RULE, Call, Prompt, Step, story, write
from tests.server.cli.compacting import SCRIPT, Compactor, claude_code_records
from tests.server.logs.saving import as_lines
from turnfold_engine.base.parts import strings
from turnfold_engine.formats import FORMATS
from turnfold_server.estimator.estimate import ESTIMATE

MESSAGES = write("openai-chat", SCRIPT)
CALLS = [call for entry in SCRIPT if isinstance(entry, Step) for call in entry.calls]


@pytest.fixture
def compact(tmp_path, capsys):
    return Compactor(tmp_path, capsys)


@pytest.fixture
def saved(compact):
    return compact.save(MESSAGES)


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_list_in_any_format_gives_a_valid_view_that_fits(compact, format_name):
    report = compact(compact.save(write(format_name, SCRIPT)), "--limit", "16k", "--json").json

    assert (report["format"], report["outcome"], report["fits"], report["warnings"]) == (
        format_name,
        "planned",
        True,
        [],
    )
    assert report["tokens"]["after"] < 16_000 < report["tokens"]["before"]
    assert report["messageCounts"]["after"] == len(report["view"])
    assert not list(FORMATS[format_name].check(report["view"]))
    assert STANDING_RULE in " ".join(strings(report["view"]))


def test_the_view_goes_to_stdout_and_the_table_to_stderr(compact, saved):
    ran, report = compact(saved, "--limit", "16k"), compact(saved, "--limit", "16k", "--json").json

    assert ran.json == report["view"]
    assert report["stages"]
    for stage in report["stages"]:
        assert re.search(rf"{stage['name']} +{stage['savedTokens']:,} ", ran.err)
    assert f"Fits: {report['tokens']['after']:,} tokens, in a room of 16,000." in ran.err
    assert report["transcriptPath"] in ran.err
    assert CALLS[0].output in Path(report["transcriptPath"]).read_text("utf-8")


def test_the_suggested_commands_work(compact, saved):
    recall, search = map(shlex.split, re.findall(r"^  turnfold (.*)", compact(saved, "--limit", "16k").err, re.M))

    recalled = compact.turnfold(*recall)
    found = compact.turnfold(*("Traceback" if word == "WORDS" else word for word in search))

    assert (recalled.status, found.status) == (0, 0)
    assert any(call.output in recalled.out for call in CALLS)
    assert "Traceback" in found.out


def test_a_small_conversation_is_unchanged_unless_forced(compact, saved):
    ran = compact(saved, "--limit", "50k")

    assert ran.json == MESSAGES
    assert "Unchanged" in ran.err
    assert "recall" not in ran.err
    assert compact(saved, "--limit", "50k", "--force", "--json").json["outcome"] == "planned"


def test_output_takes_the_view(compact, saved, tmp_path):
    view = compact(saved, "--limit", "16k", "-o", "-").json

    assert compact(saved, "--limit", "16k", "--output", tmp_path / "view.json", "--quiet") == (0, "", "")
    assert json.loads((tmp_path / "view.json").read_bytes()) == view
    assert "view" not in compact(saved, "--limit", "16k", "--output", tmp_path / "view.json", "--json").json


@pytest.mark.parametrize(
    ("format_name", "key", "system"),
    [
        ("anthropic", "messages", "system"),
        ("openai-responses", "input", "instructions"),
        ("gemini", "contents", "systemInstruction"),
    ],
)
def test_a_body_comes_back_as_a_body_with_its_overhead_counted(compact, format_name, key, system):
    rest = {"model": "some-model", system: "Be brief. " * 500, "tools": [{"name": "read"}] * 100, "temperature": 0.5}
    saved = compact.save(rest | {key: write(format_name, SCRIPT)})

    report = compact(saved, "--limit", "20k", "--json").json
    bare = compact(saved, "--limit", "20k", "--json", "--overhead", "0").json

    assert report["view"].pop(key) != write(format_name, SCRIPT)
    assert report["view"] == rest
    assert report["overheadTokens"] > ESTIMATE.count(rest[system]) + 300
    assert report["tokens"]["before"] == bare["tokens"]["before"] + report["overheadTokens"]


def test_a_body_with_one_text_as_its_input_stays_so(compact):
    assert compact(compact.save({"input": "Hello"}), "--limit", "1k").json == {"input": "Hello"}


def test_a_view_that_does_not_fit_is_written_and_has_its_own_status(compact):
    messages = write("openai-chat", [Prompt("word " * 5_000)])

    ran = compact(compact.save(messages), "--limit", "1k")

    assert (ran.status, json.loads(ran.out)) == (3, messages)
    assert "Does not fit" in ran.err


def test_ending_with_a_reply_is_no_damage_but_a_missing_result_is(compact):
    messages = write("anthropic", [Prompt("Look"), Step(calls=[Call("c1", "ls", {}, "Makefile")]), Step("Done")])

    assert compact(compact.save(messages), "--limit", "1k", "--json").json["warnings"] == []
    messages[2]["content"] = "Stop"
    assert "at message 1: call c1 has no result" in compact(compact.save(messages), "--limit", "1k").err


def test_the_files_text_is_never_markup_or_an_escape(compact):
    ran = compact(
        compact.save({"model": "[/red] :cat: \x1b[2J", "messages": MESSAGES}, "[bold].json"), "--limit", "16k"
    )

    assert "[bold].json: request body, openai-chat, [/red] :cat: \\x1b[2J," in ran.err


def test_the_settings_reach_the_plan(compact, saved):
    def report(*arguments):
        return compact(saved, "--limit", "20k", "--json", "--tokenizer", "estimate", *arguments).json

    ratios = report("--model", "claude-opus-4-5", "--reserve", "4k", "--trigger", "90%", "--target", "0.6")
    assert (ratios["room"], ratios["tokens"]["trigger"], ratios["tokens"]["target"]) == (16_000, 14_400, 9_600)
    assert report("--preset", "max")["tokens"]["trigger"] < report()["tokens"]["trigger"]
    assert [stage["name"] for stage in report("--stages", "old-tools")["stages"]] == ["old-tools"]
    said = [entry.text for entry in SCRIPT if isinstance(entry, Step) and entry.text]
    assert set(said) <= set(strings(report("--bypass-summaries")["view"]))


def test_a_pin_keeps_a_call_and_one_that_matches_nothing_is_a_warning(compact, saved):
    call = max(CALLS[:8], key=lambda call: len(call.output))

    report = compact(saved, "--limit", "20k", "--json", "--pin", call.id, "--pin", "0", "--pin", "raed").json

    assert call.output in strings(report["view"])
    assert call.output not in strings(compact(saved, "--limit", "20k").json)
    [warning] = report["warnings"]
    assert warning["code"] == "pin-unmatched" and "'raed'; the closest tool is 'read'" in warning["message"]


def test_older_images_become_files(compact):
    saved = compact.save(write("anthropic", story(seed=1, steps=40, prompts_every=8, images=True)))

    view = compact(saved, "--limit", "24k", "--keep-images", "0").json

    links = [link for text in strings(view) for link in re.findall(r"\[image/png \d+x\d+ → (.*?)\]", text)]
    assert links
    assert all(Path(link).read_bytes().startswith(b"\x89PNG") for link in links)


def test_a_session_replays_its_plan_as_the_conversation_grows(compact, saved):
    first = compact(saved, "--limit", "16k", "--key", "shop", "--json").json
    more = {"role": "user", "content": "Thanks"}

    second = compact(compact.save([*MESSAGES, more]), "--limit", "16k", "--key", "shop", "--json").json

    assert (second["outcome"], second["sessionKey"], second["view"]) == ("replayed", "shop", [*first["view"], more])


def test_without_a_session_no_run_affects_the_next(compact, saved):
    first = compact(saved, "--limit", "24k", "--json").json
    compact(saved, "--limit", "8k")

    assert compact(saved, "--limit", "24k", "--json").json == first


def test_calibrating_goes_by_the_providers_counts(compact):
    records = claude_code_records()
    saved = compact.save(as_lines(records))
    reported = max(record["message"].get("usage", {}).get("input_tokens", 0) for record in records)

    calibrated = compact(saved, "--limit", "100k", "--json", "--calibrate").json
    plain = compact(saved, "--limit", "100k", "--json").json

    assert (plain["outcome"], codes(plain)) == ("unchanged", ["usage-higher"])
    assert (calibrated["outcome"], codes(calibrated)) == ("planned", [])
    assert reported <= calibrated["tokens"]["before"] < 1.1 * reported
    assert compact(saved, "--limit", "100k", "--json", "--calibrate").json == calibrated


def test_calibrating_believes_a_count_far_above_the_window_that_is_asked_for(compact):
    records = claude_code_records()
    reported = max(record["message"].get("usage", {}).get("input_tokens", 0) for record in records)
    records[1]["message"]["usage"] = {"input_tokens": 100}

    calibrated = compact(compact.save(as_lines(records)), "--limit", "80k", "--json", "--calibrate").json

    assert "usage-ignored" not in codes(calibrated)
    assert calibrated["tokens"]["before"] >= reported


def test_a_real_vocabulary_counts(compact, saved, vocabularies):
    report = compact(saved, "--limit", "16k", "--json", "--tokenizer", vocabularies / "o200k_base.tiktoken").json

    assert (report["tokenizer"], report["fits"]) == ("o200k_base", True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--limit 0", 2, "--limit: expected more than zero"),
        ("--limit lots", 2, "--limit: expected a whole number"),
        ("--limit 8k --target 35", 2, "--target: expected a share"),
        ("--limit 8k --trigger nan", 2, "--trigger: expected a share"),
        ("--limit 8k --output .", 2, "--output: . is a folder"),
        ("--limit 8k --key=", 2, "--key: expected a name"),
        ("--limit 8k --reserve 8k", 2, "--reserve: Expected less than --limit (8000)"),
        ("--limit 8k --trigger 0.5 --target 0.6", 2, "--target: Expected less than"),
        ("--limit 8k --stages old-tools,magic", 2, "--stages: Unknown stage 'magic'"),
        ("--limit 8k --tokenizer gpt2", 2, "--tokenizer: Expected"),
        ("--limit 8k --format gemini", 1, "saved.json, line 1: "),
        ("--limit 8k --calibrate", 2, "--calibrate: found no provider's counts in this message list"),
        ("--limit 8k --calibrate --key shop", 2, "cannot be combined"),
        ("--limit 8k --write-log new.jsonl", 2, "--write-log takes a Claude Code log"),
        ("--limit 8k --output saved.json", 2, "--output: saved.json is the input file"),
        ("--limit 8k --output nowhere/view.json", 2, "--output: there is no folder nowhere"),
        ("--limit 8k --state-dir saved.json", 1, "saved.json"),
    ],
)
def test_a_bad_argument_is_named(compact, saved, monkeypatch, arguments, status, message):
    monkeypatch.chdir(saved.parent)

    ran = compact(saved, *arguments.split())

    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err.splitlines()[-1]
    assert json.loads(saved.read_bytes()) == MESSAGES


def test_no_credential_is_quoted_in_a_report_a_note_or_an_error(compact):
    key = "ghp_" + "aB3dE6gH9" * 4
    printed = Step(calls=[Call("env", "bash", {"command": "cat .env"}, f"GITHUB_TOKEN={key}\n{'filler ' * 3000}")])
    saved = compact.save(write("anthropic", [Prompt("Look"), printed, *story(seed=5, steps=120)[1:]]))

    pruned = compact(saved, "--limit", "12k", "--json", "--pin", key)
    broken = compact(compact.save(b'{"role": "user", "content": %b}' % key.encode()), "--limit", "12k")

    assert "[masked]" in pruned.json["warnings"][0]["message"] and "[masked]" in broken.err
    assert key[:12] not in pruned.out + pruned.err + broken.err
