"""What a session cost without Turnfold, and what the report says of the difference."""

import json
import re
from contextlib import suppress

import pytest
from genai_prices import Usage, calc_price

from samples import Prompt, Step, story, write
from turnfold_engine.base.calibration import Scale
from turnfold_engine.base.models import CachePrices
from turnfold_server.log_tools.simulation.billing import Billing
from turnfold_server.log_tools.simulation.input_prices import PRICES, input_price
from turnfold_server.log_tools.simulation.results import Figures, Recall
from turnfold_server.log_tools.simulation.verdict import best_preset

STEP = "word " * 490  # about 500 tokens


def session(counts, model="claude-sonnet-4-6", hour=False, start=0):
    """A Claude Code log. Each count is a request's tokens and how many were cached, or the text of a compaction."""
    records = [{"type": "user", "message": {"role": "user", "content": "Tidy up."}}]
    for number, count in enumerate(counts):
        if isinstance(count, str):
            records.append({"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": count}})
            continue
        written = count[0] - count[1]
        usage = {"cache_read_input_tokens": count[1], "cache_creation_input_tokens": written}
        usage["cache_creation"] = {f"ephemeral_{'1h' if hour else '5m'}_input_tokens": written}
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"job {number}"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": f"{number} {STEP}"}
        reply = {"role": "assistant", "model": model, "content": [call], "usage": usage}
        records.append({"type": "assistant", "timestamp": start + number, "message": reply})
        records.append({"type": "user", "message": {"role": "user", "content": [result]}})
    return records


def growing(requests, first=1000):
    return [(first + 520 * number, first + 520 * (number - 1) if number else 0) for number in range(requests)]


def test_the_hosts_bill_is_the_providers_counts_and_its_own_summary(report, save):
    counts = [(1000, 200), (1520, 1000), (2040, 0), "word " * 99 + "word", (1600, 900), (2120, 1600)]
    (log,) = report(save(session(counts)), "--preset", "light")["logs"]
    host = log["runs"]["host"]
    requests = 0.1 * (200 + 1000 + 900 + 1600) + 1.25 * (800 + 520 + 2040 + 700 + 520)
    summary = 0.1 * 2040 + 5 * 100
    assert host["sizes"] == [1000, 1520, 2040, 1600, 2120]
    assert host["figures"]["pricedTokens"] == pytest.approx(requests + summary)
    assert host["figures"]["dollars"] == pytest.approx((requests + summary) * 3 / 10**6)
    assert (log["isRecorded"], host["figures"]["plans"], host["figures"]["bill"]) == (True, 1, 1)


def test_where_nothing_is_pruned_the_bill_is_the_hosts_whatever_the_cache_did(report, simulate, save, tmp_path):
    file = save(session([(3000, 2500), (3900, 3000), (4300, 0), (5200, 2500), (5600, 5120), (6400, 5700)]))
    found = report(file, "--limit", "64k")
    assert {figures["bill"] for figures in found["total"].values()} == {1}
    assert found["recommendation"]["verdict"] == "same"
    out = simulate(file, "--limit", "64k", "--html", tmp_path / "page.html")[1]
    assert out.strip().endswith("Turnfold would save nothing here: there is too little to prune.")
    assert '<dt>Input cost</dt><dd class="big ">no change</dd>' in (tmp_path / "page.html").read_text("utf-8")


def test_it_says_plainly_when_turnfold_would_cost_more(report, simulate, save):
    file = save(session([each for _ in range(8) for each in (*growing(5), "In short.")][:-1]))
    found = report(file, "--limit", "64k")
    best = found["total"][found["recommendation"]["preset"]]
    assert (found["recommendation"]["verdict"], best["bill"] > 1.2, best["cost"]) == ("costs-more", True, 1)
    ending = " ".join(simulate(file, "--limit", "64k")[1].split("\n\n")[-1].split())
    assert ending.startswith(
        f"Turnfold would cost more: at best, with auto, {best['bill'] - 1:.0%} more than as recorded ($"
    )


def test_a_saving_names_a_preset_and_the_money(report, save):
    found = report(save(session(growing(120))), "--preset", "light")
    ours, host = found["total"]["light"], found["total"]["host"]
    assert ours["bill"] == pytest.approx(ours["dollars"] / host["dollars"], abs=1e-4)
    assert found["recommendation"] == {
        "preset": "light",
        "verdict": "saves",
        "text": f"Use Turnfold with the preset light: the input would have cost {1 - ours['bill']:.0%} less than as "
        f"recorded (${ours['dollars']:.2f} against ${host['dollars']:.2f}). "
        "The host sent 106 requests over --limit, so it had a larger window.",
    }


def test_it_says_so_if_the_default_costs_more_than_the_preset_that_it_names(report, save):
    cycles = [each for _ in range(4) for each in (*growing(20), "In short.")][:-1]
    found = report(save(session(cycles)), "--limit", "16k", "--preset", "auto", "--preset", "max")
    assert found["recommendation"]["preset"] == "max"
    more = found["total"]["auto"]["bill"] - 1
    assert f"The default, auto, would have cost {more:.0%} more." in found["recommendation"]["text"]


def test_with_no_counts_the_host_summarises_when_it_is_nearly_full(report, save):
    chat = [each for number in range(40) for each in (Prompt(f"{number} {STEP}"), Step("Noted"))]
    found = report(save(write("anthropic", chat)), "--preset", "light")
    (log,) = found["logs"]
    host, whole = log["runs"]["host"], log["runs"]["unpruned"]["sizes"]
    first = next(number for number, size in enumerate(whole) if size > 0.9 * 8000)
    assert host["sizes"][: first + 1] == [*whole[:first], 720 + whole[first] - whole[first - 1]]
    assert max(host["sizes"]) <= 0.9 * 8000
    assert (log["isRecorded"], host["figures"]["plans"], host["figures"]["dollars"]) == (False, 3, None)
    assert "$" not in found["recommendation"]["text"]


def test_claudes_hour_long_cache_is_priced_as_such(report, save):
    (log,) = report(save(session(growing(2), hour=True)), "--preset", "light")["logs"]
    assert log["runs"]["host"]["figures"]["pricedTokens"] == 2 * 1520 + 0.1 * 1000


def test_a_users_own_size_and_price(report, save):
    flags = ("--preset", "auto", "--limit", "200k", "--max-request", "12k", "--input-price", "100")
    auto = report(save(session(growing(40))), *flags)["total"]["auto"]
    assert auto["peakTokens"] <= 12_000
    assert auto["dollars"] == pytest.approx(auto["pricedTokens"] / 10**4)


def test_misses_count_in_a_window_that_the_history_never_fills(report, save):
    file = save(write("anthropic", story(seed=1, steps=150)))
    total = report(file, "--preset", "auto", "--limit", "1M", "--max-request", "20k")["total"]
    assert total["unpruned"]["overflows"] == 0 < total["auto"]["lines"]["missed"]


@pytest.mark.parametrize(
    ("host_cached", "repeated", "cached"),
    [(100_000, 40_000, 40_000), (98_000, 40_000, 38_000), (0, 40_000, 0), (5000, 40_000, 5000), (0, 150_000, 0)],
)
def test_a_view_loses_what_the_host_lost_of_the_cache(host_cached, repeated, cached):
    billing = Billing(Scale(5000), repeated=100_000, cached=host_cached)
    assert billing.cost(CachePrices(read=0, write=1), 200_000, repeated) == 200_000 - cached


def test_a_folder_stands_for_the_logs_in_it(simulate, tmp_path):
    folder = tmp_path / "projects"
    (folder / "shop/subagents").mkdir(parents=True)
    for number, name in enumerate(["a", "b", "c", "subagents/d"]):
        records = session(growing(3 + number), start=1000 * number)
        (folder / f"shop/{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    (folder / "shop/index.json").write_text('{"entries": []}')
    (folder / "shop/title.jsonl").write_text('{"type": "summary", "summary": "A title"}')
    (folder / "shop/notes.md").write_text("Notes")

    status, out, err = simulate(folder, folder / "shop/a.jsonl")
    assert (status, err) == (0, "Passed over 2 files with no conversation to replay. Name one to see why.\n")
    assert "4 logs, 18 requests" in out
    assert [line.split()[0] for line in out.splitlines() if ".jsonl" in line] == [f"{name}.jsonl" for name in "dcba"]

    (folder / "shop/b.jsonl").write_text("\n".join(map(json.dumps, session(growing(3)))).replace('"t1"', "t1"))
    status, out, err = simulate(folder)
    assert (status, "b.jsonl, line 4: not valid JSON" in err, "3 logs" in out) == (1, True, True)
    assert simulate(folder / "shop/subagents/../..", "--html", folder / "shop/a.jsonl")[0] == 2


def test_a_folder_with_no_logs(simulate, tmp_path):
    (tmp_path / "empty").mkdir()
    status, _, err = simulate(tmp_path / "empty")
    assert (status, "there is no .jsonl or .json file in" in err) == (2, True)


def test_what_a_fork_shares_with_its_parent_is_billed_once(report, save):
    parent, fork = save(session(growing(3)), "parent.json"), save(session(growing(5)), "fork.json")
    both, alone = report(parent, fork), report(fork)
    assert [log["repeatedRequests"] for log in both["logs"]] == [0, 3]
    for name in ("host", "auto"):
        assert both["total"][name]["dollars"] == pytest.approx(alone["total"][name]["dollars"])


def test_a_total_weighs_each_log_by_its_models_price(report, save):
    long = save(session(growing(120), "claude-haiku-4-5"), "long.json")
    found = report(long, save(session(growing(5), "claude-opus-4-1", start=1000)), "--preset", "light")
    ours, host = found["total"]["light"], found["total"]["host"]
    assert ours["bill"] == pytest.approx(ours["dollars"] / host["dollars"], abs=1e-4)
    partly = report(long, save(session(growing(5), "local", start=1000)), "--preset", "light")
    assert "for the 1 log with a known price" in partly["recommendation"]["text"]


@pytest.mark.parametrize(
    ("auto", "deep", "best"),
    [
        (Figures(bill=0.8), Figures(bill=0.77), "auto"),
        (Figures(bill=0.8), Figures(bill=0.6, edits=Recall(100, 1)), "max"),
        (Figures(bill=0.8), Figures(bill=0.6, edits=Recall(100, 3)), "auto"),
        (Figures(bill=1.1), Figures(bill=0.9, edits=Recall(100, 3)), "max"),
        (Figures(bill=1.2), Figures(bill=1.1), "max"),
        (Figures(bill=0.8, overflows=1), Figures(bill=0.9), "max"),
    ],
)
def test_which_preset_is_recommended(auto, deep, best):
    assert best_preset({"max": deep, "auto": auto}) == best


def test_input_prices_are_those_of_the_list():
    def listed(name):
        dotted = re.sub(r"(?<=\d)-(?=\d)", ".", name) if name.startswith(("gpt", "gemini")) else name
        for model in (dotted, f"claude-{dotted}", f"claude-{dotted}-20250514", f"{dotted}-preview"):
            with suppress(LookupError):
                return float(calc_price(Usage(input_tokens=1000), model).input_price) * 1000
        return None

    assert {name: listed(name) for name in PRICES} == pytest.approx(PRICES)


@pytest.mark.parametrize(
    ("model", "price"),
    [
        ("claude-sonnet-4-20250514", 3),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", 5),
        ("anthropic/claude-sonnet-4.6", 3),
        ("claude-opus-4-6[1m]", 5),
        ("gpt-5.1-codex-mini", 0.25),
        ("models/gemini-3.1-pro-preview", 2),
        ("gpt-5-pro", None),
        ("claude-opus-9", None),
        (None, None),
    ],
)
def test_a_price_is_known_only_for_the_very_model(model, price):
    assert input_price(model) == price
