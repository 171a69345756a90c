from types import SimpleNamespace

import pytest

import turnfold
from samples import Prompt, write
from tests.clients.histories import plain_framework
from tests.server.service.talk import tool_steps
from turnfold.adapters import pruner


@pytest.mark.parametrize(("options", "outcome"), [({}, "unchanged"), ({"cache_minutes": 5}, "planned")])
def test_an_adapter_prunes_early_only_after_a_pause_that_outlasts_the_cache(options, outcome, tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(pruner, "time", SimpleNamespace(time=lambda: clock.now))
    request = pruner.Request("chat", write("anthropic", [Prompt("Go"), *tool_steps(0, 40)]), None, None, None, 20_000)
    with turnfold.Client(state_dir=tmp_path, tokenizer="estimate", in_process=True) as client:
        adapter = pruner.Pruner(plain_framework("anthropic"), {"client": client, **options})
        outcomes = []
        for clock.now in (0, 4 * 60, 8 * 60, 14 * 60):
            outcomes.append(adapter.prepare(request).view.outcome)
    assert outcomes == ["unchanged"] * 3 + [outcome]
