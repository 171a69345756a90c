import pytest

from turnfold_engine.base.models import Profile, profile
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.settings import ModelRule
from turnfold_server.assembly import check_rules

FAMILIES = {
    Profile(images="claude"): """
        claude-sonnet-4-20250514 claude-3-5-sonnet claude-3-5-sonnet-20241022 claude-3-7-sonnet-latest claude-opus-4-1
        claude-3-opus-20240229 claude-3-haiku@20240307 anthropic/claude-opus-4.6 claude-haiku-4-5-20251001
        anthropic.claude-3-5-sonnet-20241022-v2:0 anthropic.claude-v2 claude-4.5-sonnet claude-opus-4-6[1m]""",
    Profile(images="claude-4.7"): """
        claude-opus-4-7 claude-opus-4.10 claude-sonnet-5 claude-opus-5-20260601 claude-opus-5-1 claude-fable-5
        claude-fable-5-20260609 claude-sonnet-5-1m claude-mythos-5 claude-mythos-preview""",
    Profile(bound=True, images="claude-4.7"): """
        claude-fable-5-1 claude-fable-6 us.anthropic.claude-opus-5-5-v1 anthropic/claude-sonnet-5.5 claude-haiku-5-5
        claude-opus-5-5@20261001 claude-opus-5-10 claude-sonnet-6-20270101 claude-opus-10 claude-5.5-sonnet Opus-5.5
        claude-mythos-5-1 global.anthropic.claude-mythos-5-2 claude-saga-1 claude-saga-4-5 claude-opus-latest opus
        claude_opus_5_5 ClaudeOpus5.5 opusplan""",
    Profile(images="gpt-4o"): "gpt-4o gpt-4o-2024-08-06 gpt-4.1 gpt-41 openai/o3",
    Profile(images="gpt-5"): "gpt-5 gpt-5-2025-08-07 gpt-5.1-codex",
    Profile(images="gpt-5.2"): "gpt-5.2 gpt-5.3-codex gpt-5-4 gpt-5.4-2026-03-05",
    Profile(images="gpt-5.5"): "gpt-5.5 GPT-5.5-pro",
    Profile(images="gpt-5.6"): "openai/gpt-5.6 gpt-5.10 gpt-6",
    Profile(images="gemini-2.5"): "gemini-2.5-pro models/gemini-2.0-flash",
    Profile(images="gemini-3"): "gemini-3-pro-preview google/gemini-3.5-flash gemini-flash-latest",
    Profile(required=True): "deepseek-reasoner deepseek-ai/DeepSeek-V4 moonshotai/kimi-k2.6 k2p5 mimo-v2.5-pro mimo_v2",
    Profile(): "qwen3-coder gpt-oss-20b gpt-35-turbo octopus-6 google/gemma-3-27b-it mistral-large-latest",
}


@pytest.mark.parametrize(
    ("model", "facts"), [(model, facts) for facts in FAMILIES for model in FAMILIES[facts].split()]
)
def test_built_in_rules(model, facts):
    assert profile(model) == facts


def test_for_each_fact_the_first_rule_that_states_it_wins():
    overrides = [
        ModelRule(pattern="other", required=True),
        ModelRule(pattern="OPUS", bound=False),
        ModelRule(pattern="claude", bound=True, required=True),
    ]
    assert profile("claude-opus-5-5", overrides) == Profile(required=True, images="claude-4.7")


def test_an_absent_model_matches_only_a_rule_for_every_model():
    assert profile(None) == Profile()
    assert profile(None, [ModelRule(pattern="", images="gpt-4o")]) == Profile(images="gpt-4o")


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999999999}", "(" * 5000], ids=range(3))
def test_a_bad_pattern_is_named(pattern):
    with pytest.raises(TurnfoldError, match=r"initializationOptions\.models\[1\]\.pattern") as caught:
        check_rules([ModelRule(pattern="fine"), ModelRule(pattern=pattern)])
    assert caught.value.code == ErrorCode.INVALID_PARAMS
