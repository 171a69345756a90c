import json
import re
from io import BytesIO

import PIL.Image
import pytest

from samples import FORMAT_NAMES, STANDING_RULE, Call, Prompt, Step, System, requests, screenshot, story, write
from tests.provider_types import assert_provider_accepts
from turnfold_engine.formats import FORMATS


def steps_of(script):
    return [entry for entry in script if isinstance(entry, Step)]


def calls_of(script):
    return [call for step in steps_of(script) for call in step.calls]


def texts_of(script):
    texts = [entry.text for entry in script] + [step.reasoning for step in steps_of(script)]
    for call in calls_of(script):
        texts += [call.output, call.input.get("content")]
    return [text for text in texts if text]


def test_a_seed_always_tells_the_same_story():
    assert story(1, 40, images=True) == story(1, 40, images=True)
    assert story(1, 40) != story(2, 40)


@pytest.mark.parametrize("steps", [0, 1, 5, 6, 7, 36, 41])
@pytest.mark.parametrize("prompts_every", [None, 1, 2, 6, 17])
def test_runs_have_the_length_asked_for(steps, prompts_every):
    script = story(3, steps, prompts_every=prompts_every)
    shape = "".join("P" if isinstance(entry, Prompt) else "c" if entry.calls else "r" for entry in script[1:])

    assert len(steps_of(script)) == steps
    closed_runs = f"(Pc{{{prompts_every - 1}}}r)*" if prompts_every else ""
    assert re.fullmatch(f"{closed_runs}Pc{{{min(steps, 1)},{prompts_every or ''}}}", shape)


@pytest.mark.parametrize("prompts_every", [None, 1, 3, 12])
def test_no_text_occurs_twice_or_inside_another(prompts_every):
    script = story(4, 250, prompts_every=prompts_every, images=True)
    texts = texts_of(script)
    everything = "\0".join(texts)

    assert [text for text in texts if everything.count(text) > 1] == []
    assert len({call.id for call in calls_of(script)}) == len(calls_of(script))


@pytest.mark.parametrize("seed", range(3))
def test_a_short_story_has_a_bit_of_everything(seed):
    script = story(seed, 36, images=True)
    calls = calls_of(script)

    assert STANDING_RULE in script[1].text
    assert script[1].images
    assert {call.name for call in calls} == {"read", "edit", "write", "bash", "grep", "todowrite", "skill"}
    assert {call.name for call in calls if call.failed} == {"bash", "edit"}
    assert any(call.images for call in calls)
    assert any(len(step.calls) > 1 for step in steps_of(script))
    assert not "".join(texts_of(script)).isascii()


def test_edits_quote_what_was_read_and_later_reads_show_them():
    known, changes_seen = {}, 0
    for call in calls_of(story(5, 300)):
        path = call.input.get("path")
        if call.name == "read" and "offset" not in call.input:
            content = "\n".join(re.findall(r"(?m)^ *\d+\t(.*)$", call.output))
            assert known.setdefault(path, content) == content
            changes_seen += "# SHOP-" in content
        elif call.name == "edit":
            assert (call.input["oldText"] in known[path]) != call.failed
            known[path] = known[path].replace(call.input["oldText"], call.input["newText"])
    assert changes_seen


def test_reasoning_can_be_left_out_of_the_same_story():
    assert steps_of(story(6, 30, reasoning=False)) == [
        Step(step.text, "", step.calls) for step in steps_of(story(6, 30))
    ]


def test_screenshots_are_real_and_differ():
    assert PIL.Image.open(BytesIO(screenshot(1, width=90, height=40).data)).size == (90, 40)
    assert len({screenshot(seed, width=1, height=1) for seed in range(20)}) == 20


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
class TestEveryFormat:
    def test_every_request_is_valid(self, format_name):
        scripts = [
            story(1, 36, images=True),
            story(2, 20, prompts_every=None, reasoning=False),
            story(3, 9, prompts_every=2),
            [Prompt("Look"), Step(calls=[Call("c1", "read", {}, "No image", failed=True, images=[screenshot(1)])])],
            [Prompt("", [screenshot(2)]), System("Time is short."), Step("A chart."), Prompt("Thanks")],
        ]
        histories = [history for script in scripts for history in requests(format_name, script)]

        assert [violation for history in histories for violation in FORMATS[format_name].check(history)] == []
        assert_provider_accepts(format_name, histories)

    def test_a_longer_script_only_adds_messages(self, format_name):
        script = story(7, 15, prompts_every=6, images=True)
        whole = write(format_name, script)

        for length in range(len(script)):
            start = write(format_name, script[:length])
            assert start == whole[: len(start)]

    def test_every_text_is_written_once(self, format_name):
        script = story(8, 30, images=True)[1:]
        written = json.dumps(write(format_name, script), ensure_ascii=False)
        bodies = {call.input.get("content") for call in calls_of(script)}  # some formats encode these twice

        for text in set(texts_of(script)) - bodies:
            assert written.count(json.dumps(text, ensure_ascii=False)) == 1
        assert script[0].images[0].base64 in written

    def test_the_model_is_called_after_prompts_and_results(self, format_name):
        call = Call("c1", "bash", {"command": "ls"}, "Makefile")
        script = [System("Be brief."), Prompt("Look"), Step(calls=[call]), Step("One file."), Prompt("Thanks")]

        assert list(requests(format_name, script)) == [write(format_name, script[:length]) for length in (2, 3, 5)]

    def test_only_a_leading_system_entry_is_ever_left_out(self, format_name):
        written = json.dumps(write(format_name, [System("Be brief."), Prompt("Look"), System("Time is short.")]))

        assert ("Be brief." in written) == (format_name not in ("anthropic", "gemini", "pi", "opencode"))
        assert "Time is short." in written
