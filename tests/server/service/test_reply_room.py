"""Every request leaves the reply its room, however the model counts and whatever window an overflow has taught."""

import pytest

from samples import Call, Prompt, Step, write
from turnfold_server.estimator.estimate import estimate

WINDOW, RESERVE = 8192, 3000


def step(number, lines, code=True):
    line = "    total_{0} = price * {1} + tax\n" if code else "The build ran again, and it took a little longer.\n"
    output = "".join(line.format(number, each) for each in range(lines))
    return Step(calls=[Call(f"call{number}", "bash", {"command": f"make part{number}"}, output)])


def counted(result, ratio, overhead=0):
    """A provider's count, in which lines of code are `ratio` times Turnfold's."""
    texts = [message["content"] or "" for message in result["messages"]]
    texts = [text if isinstance(text, str) else "".join(block["text"] for block in text) for text in texts]
    code = sum(estimate(text) for text in texts if "total_" in text)
    return round(result["ours"] + overhead + (ratio - 1) * code)


def process(host, script, limit, **params):
    messages = write("openai-chat", script)
    result = host.process("openai-chat", messages, limit, **{"reserveTokens": RESERVE} | params)
    plain = host.process("openai-chat", result["messages"], 10**7, sessionKey="count", ephemeral=True)
    return result | {"ours": plain["tokens"]["after"]}


ERRORS = {
    "both sizes": lambda size: f"request ({size} tokens) exceeds the available context size ({WINDOW} tokens)",
    "with the reply": lambda size: f"input and max_tokens exceed context limit: {size} + {RESERVE} > {WINDOW}",
    "the limit alone": lambda _: f"The prompt exceeds the context window ({WINDOW})",
    "no size": lambda _: "context_length_exceeded",
}


@pytest.mark.parametrize("overhead", [0, 2000])
@pytest.mark.parametrize("wording", ERRORS)
def test_the_reserve_stays_whole_after_an_overflow(host, wording, overhead):
    script, params = [Prompt("Fix the build.")], {"model": "gpt-5", "overheadTokens": overhead, "triggerRatio": 1}
    while (size := counted(result := process(host, script, 64_000, **params), 1, overhead)) <= WINDOW:
        script.append(step(len(script), 30))
    error = {"message": ERRORS[wording](size), "status": 400}
    sizes = [counted(process(host, script, 64_000, overflowError=error, reportedFor=result["revision"], **params), 1)]
    for _ in range(25):
        script.append(step(len(script), 15))
        sizes.append(counted(process(host, script, 64_000, **params), 1, overhead))
    least = 0.6 if wording in ("no size", "the limit alone") else 0.8  # The reserve is taken once, not twice.
    assert least * (WINDOW - RESERVE) < max(sizes) <= WINDOW - RESERVE


def test_a_reserve_for_a_larger_window_takes_half_of_the_real_one(host):
    script, params = [Prompt("Fix the build."), *(step(n, 30) for n in range(30))], {"reserveTokens": 32_000}
    size = process(host, script, 128_000, **params)["ours"]
    result = process(host, script, 128_000, overflowError={"message": ERRORS["both sizes"](size)}, **params)
    assert result["fits"] and 0.3 * WINDOW < result["tokens"]["trigger"] < 0.5 * WINDOW


@pytest.mark.parametrize(("model", "limit"), [("local", WINDOW), (None, WINDOW), ("Qwen3.5-9B", 65_536)])
def test_a_first_request_fits_a_dense_vocabulary(host, model, limit):
    for share in (0.6, 0.7, 0.75, 0.8, 0.9, 1.5):
        script = [Prompt("Fix the build."), step(0, int(share * (limit - RESERVE) / 12))]
        result = process(host, script, limit, model=model, sessionKey=f"first-{share}")
        assert counted(result, 1.36) <= limit - RESERVE, share


@pytest.mark.parametrize("lines", [150, 250, 280, 310, 500])
def test_code_fits_after_usage_that_was_all_prose(host, lines):
    script = [Prompt("Fix the build."), step(0, 60, code=False)]
    result = process(host, script, WINDOW, model="gemma-4")
    usage = {"providerReportedTokens": counted(result, 1.36), "reportedFor": result["revision"]}
    result = process(host, [*script, step(1, lines)], WINDOW, model="gemma-4", **usage)
    assert counted(result, 1.36) <= WINDOW - RESERVE


@pytest.mark.parametrize(
    ("model", "limit"), [("gpt-oss-20b", WINDOW), ("claude-opus-5-6", 16_000), ("local", 128_000), (None, 128_000)]
)
def test_other_models_keep_the_usual_trigger(host, model, limit):
    result = process(host, [Prompt("Hello")], limit, model=model, preset="light")
    assert result["tokens"]["trigger"] == pytest.approx(0.85 * (limit - RESERVE), abs=1)


def test_usage_gives_a_small_window_its_usual_trigger_back(host):
    script = [Prompt("Fix the build."), step(0, 60)]
    first = process(host, script, WINDOW, model="local")
    usage = {"providerReportedTokens": first["ours"], "reportedFor": first["revision"]}
    later = process(host, [*script, step(1, 10)], WINDOW, model="local", **usage)
    assert first["tokens"]["trigger"] < later["tokens"]["trigger"] == pytest.approx(0.85 * (WINDOW - RESERVE), abs=1)
