import json
import subprocess
import sys

import msgspec
import pytest

from samples import FORMAT_NAMES, story, write
from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import run_service
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.scorer import Scorer


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_every_format(report, save, format_name):
    file = save(write(format_name, story(seed=1, steps=60, images=True)))
    (log,) = report(file, "--format", format_name, "--preset", "light", "--limit", "12k")["logs"]
    unpruned, light = (log["runs"][name]["figures"] for name in ("unpruned", "light"))
    assert unpruned["requests"] == light["requests"] == len(log["runs"]["light"]["sizes"]) == 60
    assert unpruned["overflows"] > 0 == light["overflows"]
    assert (unpruned["cost"], unpruned["rewrites"], unpruned["lines"]["missed"]) == (1, 0, 0)
    assert 0 < light["rewrites"] <= light["plans"]
    assert light["names"]["needed"] == unpruned["names"]["needed"] > 0
    assert light["prompts"]["missed"] == 0
    assert sum(stage["savedTokens"] for stage in log["runs"]["light"]["stages"]) > 0
    changes = log["runs"]["light"]["changes"]
    assert changes and all(change["message"] < log["historyLengths"][change["request"]] for change in changes)


def test_it_agrees_with_a_host_that_sends_each_history_whole(report, log, tmp_path):
    recording = Recording("anthropic", json.loads(log.read_bytes()), ESTIMATE)
    scorer = Scorer(recording.content, 8000)

    async def host(service):
        sizes = []
        for history, reply in recording.requests():
            messages = list(map(msgspec.Raw, history))
            params = ProcessParams(session_key="k", format="anthropic", messages=messages, context_limit=8000)
            view = (await service.process(params)).messages
            sizes.append(scorer.score(history, list(map(bytes, view)), reply).tokens)
        return sizes

    sizes = run_service(host, InitializationOptions(state_dir=str(tmp_path / "state"), tokenizer="estimate"))
    run = report(log, "--preset", "max", "--preset", "light")["logs"][0]["runs"]["light"]
    assert run["sizes"] == pytest.approx(sizes, abs=80)  # each cites a transcript with a path of its own
    assert run["figures"]["rewrites"] == scorer.figures.rewrites


def test_it_gives_the_same_figures_each_time(report, log):
    assert report(log, "--preset", "max") == report(log, "--preset", "max", "--preset", "max")


def test_reserve_and_overhead_take_room(report, log):
    sizes = report(log, "--preset", "light", "--limit", "1M")["logs"][0]["runs"]["light"]["sizes"]
    total = report(log, "--preset", "light", "--limit", "12k", "--reserve", "4k", "--overhead", "1k")["total"]
    assert total["unpruned"]["peakTokens"] == max(sizes) + 1000
    assert total["unpruned"]["overflows"] == sum(size > 7000 for size in sizes)
    assert total["light"]["peakTokens"] <= 8000


def test_prices_are_the_models_unless_they_are_given(report, simulate, log):
    def priced(*flags):
        (found,) = report(log, "--preset", "max", *flags)["logs"]
        return found["prices"], found["runs"]["max"]["figures"]["cost"]

    (usual, usual_cost), (cheap, cheap_cost) = priced(), priced("--model", "claude-fable-5-2")
    assert [(each["read"], each["write"]) for each in (usual, cheap)] == [(0.1, 1.25), (0.025, 1.25)]
    assert cheap_cost > usual_cost
    out = simulate(log, "--preset", "max", "--cache-read-price", "0.5", "--cache-write-price", "2")[1]
    assert "Prices as given: 0.5 a cached token, 2 any other." in out


@pytest.fixture
def counted_log(tmp_path):
    """A pi log of requests ten minutes apart. Its provider counts half as much again, and 2,000 for the tools."""
    messages = write("pi", story(seed=1, steps=30))
    recording = Recording("pi", messages, ESTIMATE)
    counts = [2000 + recording.sizes_before()[index] * 3 // 2 for index in recording.reply_indexes]
    for number, (index, count) in enumerate(zip(recording.reply_indexes, counts, strict=True)):
        messages[index] |= {"usage": {"input": count}, "timestamp": 1_800_000_000_000 + 600_000 * number}
    (tmp_path / "pi.jsonl").write_text("\n".join(json.dumps({"type": "message", "message": m}) for m in messages))
    return tmp_path / "pi.jsonl", counts


def test_it_goes_by_the_providers_counts(report, counted_log):
    file, counts = counted_log
    flags = (file, "--preset", "light", "--limit", counts[-1] * 9 // 10)
    (counted,), (uncounted,) = report(*flags)["logs"], report(*flags, "--no-provider-counts")["logs"]
    assert (counted["countedRequests"], counted["runs"]["unpruned"]["sizes"]) == (30, counts)
    assert counted["runs"]["light"]["figures"]["plans"] > 0 == counted["runs"]["light"]["figures"]["overflows"]
    assert uncounted["countedRequests"] == uncounted["runs"]["light"]["figures"]["plans"] == 0


def test_an_idle_cache_expires(report, counted_log):
    file, counts = counted_log

    def bill(minutes):
        flags = ("--preset", "light", "--limit", "1M", "--cache-write-price", 1, "--cache-read-price", 0)
        return report(file, *flags, "--cache-minutes", minutes)["total"]["unpruned"]["pricedTokens"]

    assert (bill(5), bill(60)) == (sum(counts), pytest.approx(counts[-1], rel=0.01))


def test_pruning_early_lowers_the_bill_where_the_cache_expires(report, counted_log):
    file, counts = counted_log
    flags = (file, "--preset", "light", "--limit", counts[-1] * 5 // 4, "--cache-minutes", 5)
    usual, early = (report(*flags, *more)["total"]["light"] for more in ([], ["--prune-early"]))
    assert early["plans"] > usual["plans"] == 0
    assert early["pricedTokens"] < usual["pricedTokens"]


def test_bypassing_summaries_summarises_nothing(report, save):
    file = save(write("anthropic", story(seed=1, steps=150)))

    def fates(*flags):
        return {
            change["fate"] for change in report(file, "--preset", "max", *flags)["logs"][0]["runs"]["max"]["changes"]
        }

    assert "summarized" in fates() - fates("--bypass-summaries")


def test_a_vocabulary_is_reported_by_name(report, log, vocabularies):
    found = report(log, "--preset", "light", "--tokenizer", vocabularies / "o200k_base.tiktoken")
    assert found["setup"]["tokenizer"] == "o200k_base"
    assert found["total"]["light"]["overflows"] == 0


def test_the_table_has_each_log_and_the_total(simulate, report, log, save):
    other = save(write("pi", story(seed=2, steps=5)), "[bold]x.json")
    status, out, _ = simulate(log, other)
    rows = [line.split() for line in out.splitlines() if line.startswith(" light")]
    total = report(log, other)["total"]["light"]
    assert status == 0
    assert "[bold]x.json" in out.replace("\n", "")
    assert "2 logs, 65 requests" in out
    assert [out.count(f"\n {name} ") for name in ("host alone", "auto", "max", "no pruning")] == [3, 6, 6, 3]
    assert rows[3] == ["light", "0%", "–", "–", "–", "–", "–"]
    assert (rows[4][1], *rows[4][3:6]) == ("0", f"{total['bill']:.3f}", "–", str(total["plans"]))


def test_a_log_that_was_cut_off_is_replayed_with_a_warning(simulate, log, tmp_path):
    log.write_text("\n".join(map(json.dumps, json.loads(log.read_bytes())))[:-5])
    status, out, err = simulate(log, "--preset", "light", "--json", "--html", tmp_path / "page.html")
    (warning,) = json.loads(out)["logs"][0]["warnings"]
    assert (status, warning["code"]) == (0, "log-damaged")
    assert warning["message"] in err and warning["message"] in (tmp_path / "page.html").read_text("utf-8")


def test_bad_logs_fail_the_command_but_not_the_other_logs(simulate, log, save, tmp_path):
    unanswered = save([{"role": "user", "content": "Hello"}], "unanswered.json")
    (tmp_path / "junk.json").write_text("junk")
    status, out, err = simulate(tmp_path / "absent\x1b.json", unanswered, tmp_path / "junk.json", log, "--json")
    assert status == 1
    assert [each["file"] for each in json.loads(out)["logs"]] == [str(log)]
    absent, no_reply, junk = err.splitlines()
    assert "absent\\x1b.json" in absent and "no request to replay" in no_reply and "junk.json" in junk
    assert simulate(unanswered)[:2] == (1, "")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--reserve", "6k", "--overhead", "2k"], "leave nothing of --limit"),
        (["--tokenizer", "absent"], "--tokenizer: "),
        (["--html", "absent/page.html"], "a folder that exists"),
        (["--html", "."], "a folder that exists"),
        (["--html", "log.json"], "is one of the logs"),
    ],
)
def test_bad_options(simulate, log, monkeypatch, flags, said):
    monkeypatch.chdir(log.parent)
    before = log.read_bytes()
    status, out, err = simulate(log, *flags)
    assert (status, out, log.read_bytes()) == (2, "", before)
    assert said in err


def test_serving_loads_nothing_of_this():
    code = "import sys, turnfold_server.cli.serve, turnfold_server.assembly, turnfold_server.lsp; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"jinja2", "turnfold_server.log_tools.simulation"}.isdisjoint(loaded)
