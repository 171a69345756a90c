"""Views that are too large, and counts that are wrong."""

import json
from random import Random
from unittest.mock import Mock

import anyio
import pytest

from samples import Image, Step, requests, screenshot
from tests.faults.chat import Chat, lines, sweep_formats
from tests.hosting import LocalHost, warning_codes
from tests.promises.seeing import least_tokens, seen
from turnfold_engine.pruning.ladder.replay_or_plan import run_ladder
from turnfold_server.tokenizers import open_counter


def test_too_big_to_compact(chat):
    flood = lines("flood", 16_000).replace("\n", " ")
    result = chat.ask("Show the log.").add(Step(calls=[chat.call("bash", {"command": "cat log"}, flood)])).process(8000)
    assert result["fits"]
    assert 2000 < least_tokens(chat.shown) <= 8000
    [clipped] = chat.texts("result")
    assert clipped.startswith(flood[:1000])
    assert flood[-1000:] in clipped
    assert chat.recalled() == [flood]


@pytest.fixture(scope="module")
def real_count(vocabularies):
    return open_counter(str(vocabularies / "o200k_base.tiktoken")).count


def test_wrong_counts_of_chinese(chat, real_count):
    random = Random(1)
    phrases = ["订单处理中断", "请检查库存记录", "退款已经完成", "数据库连接超时", "重新计算运费", "，", "。"]
    chinese = "".join(random.choices(phrases, k=2000))[:4000]
    assert len(chinese) / 4 < 2000 < real_count(chinese)
    result = chat.ask("Read it.").add(Step(calls=[chat.call("read", {"path": "log.txt"}, chinese)])).process(2000)
    assert (result["outcome"], result["fits"]) == ("planned", True)
    assert sum(real_count(part.text) for part in chat.shown) <= 2000


def test_wrong_counts_from_usage_of_zero(chat):
    chat.ask("Read them all.").work(5).process(8000)
    result = chat.work(20).process(8000, providerReportedTokens=0)
    assert (result["outcome"], result["fits"]) == ("planned", True)
    assert result["tokens"]["before"] > 8000


@pytest.mark.parametrize("names_its_revision", [False, True])
def test_wrong_counts_from_usage_before_a_prune(chat, names_its_revision):
    full = chat.ask("Read them all.").work(22, 1000).process(32_000)
    stale = {"providerReportedTokens": 30_000} | ({"reportedFor": full["revision"]} if names_its_revision else {})
    outcomes = [chat.work(1, 100).process(32_000, **stale)["outcome"] for _ in range(4)]
    assert (full["outcome"], outcomes) == ("unchanged", ["planned", "replayed", "replayed", "replayed"])


@sweep_formats
def test_one_long_turn(chat):
    chat.ask("Read every file.").work(500, 150)
    view, base, plans = [], {}, 0
    for history in requests(chat.format, chat.script):
        result = chat.host.process(chat.format, history[base.get("keep", 0) :], 16_000, base=base or None)
        delta = result.get("delta") or {"keep": 0, "messages": result["messages"]}
        view, base = view[: delta["keep"]] + delta["messages"], {"revision": result["revision"], "keep": len(history)}
        assert result["fits"]
        assert result["tokens"]["after"] <= 16_000
        assert (view[0], view[-1]) == (history[0], history[-1])
        plans += result["outcome"] == "planned"
    assert least_tokens(seen(chat.format, view)) <= 16_000
    assert 5 <= plans <= 20


@sweep_formats
def test_the_nudge_is_ignored(chat):
    chat.ask("Read every file.")
    results = [chat.work(1, 1500).turn(24_000) for _ in range(30)]
    assert all(result["fits"] and result["tokens"]["after"] <= 24_000 for result in results)
    first_plan = [result["outcome"] for result in results].index("planned")
    assert any(result["nudge"]["shouldInject"] for result in results[:first_plan])
    assert least_tokens(chat.shown) <= 24_000 < results[-1]["tokens"]["before"]


@pytest.mark.parametrize(("limit", "reserve"), [(20_000, 0), (64_000, 44_000)])
def test_model_switch(chat, limit, reserve):
    assert chat.ask("Read every file.").work(30, 1000).process(64_000)["outcome"] == "unchanged"
    result = chat.process(limit, reserveTokens=reserve)
    assert (result["outcome"], result["fits"]) == ("planned", True)
    assert least_tokens(chat.shown) <= 20_000

    result = chat.process(limit, reserveTokens=reserve + 16_000)
    assert (result["outcome"], result["fits"]) == ("planned", True)
    assert least_tokens(chat.shown) <= 4000


@sweep_formats
def test_bytes_not_tokens(chat):
    """One format has the real sizes, which take seconds. The others have a fiftieth."""
    size = 4_000_000 if chat.format == "anthropic" else 80_000
    for number in range(20):
        padded = Image(screenshot(number).data.ljust(size, b"\0"))
        chat.ask(f"Look at screenshot {number}.", padded).add(Step("I see it."))
    newest = f"data:image/png;base64,{padded.base64}"
    result = chat.ask("Which differ?").process(200_000, attachments={"key": "model", "maxBytes": 8 * size})
    assert (result["plan"]["reason"], result["fits"]) == ("bytes", True)
    assert len(json.dumps(chat.view)) <= 8 * size
    assert chat.texts("attachment")[-1] == newest
    links = [text for text in chat.texts("prose", "context") if text.startswith("[image/png 640x400 → ")]
    assert len(links) + len(chat.texts("attachment")) == 20


@sweep_formats
def test_stalls_from_counting_a_long_history_again(chat, monkeypatch):
    chat.ask("Read every file.").work(2000 if chat.format in ("turns", "opencode") else 1000, 20)
    assert len(chat.history) > 2000
    assert chat.process(32_000)["outcome"] == "planned"

    counted = []
    monkeypatch.setattr(
        "turnfold_engine.history.message.Reader.block_tokens", lambda _, text: counted.append(text) or 1
    )
    assert chat.ask("And now?").process(32_000)["outcome"] == "replayed"
    assert counted == ["And now?"]


def test_stalls_from_a_slow_summariser(tmp_path):
    async def never_answer(job):
        await anyio.sleep_forever()

    with LocalHost(tmp_path, options={"hostTimeoutMs": 50}, handlers={"host/summarize": never_answer}) as host:
        result = Chat(host, "anthropic").ask("Explain them.").work(40, 50, saying=400).process(8000)
    assert (result["outcome"], result["fits"]) == ("planned", True)
    assert warning_codes(result) == ["summary-failed"]


@sweep_formats
def test_stalls_from_planning_in_vain_while_protected_content_holds_the_view_past_the_trigger(chat, monkeypatch):
    chat.ask(lines("requirement", 12_000)).work(8, 1000)
    assert chat.process(20_000, triggerRatio=0.6)["outcome"] == "planned"

    climbs = Mock(wraps=run_ladder)
    monkeypatch.setattr("turnfold_engine.pruning.ladder.replay_or_plan.run_ladder", climbs)
    for _ in range(3):
        result = chat.work(1, 20).process(20_000, triggerRatio=0.6)
        assert result["tokens"]["after"] > result["tokens"]["trigger"]
    assert climbs.call_count == 0
    assert chat.work(3, 1000).process(20_000, triggerRatio=0.6)["outcome"] == "planned"
