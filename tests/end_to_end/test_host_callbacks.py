from base64 import b64decode
from queue import Queue
from threading import Event

import pytest

from samples import Prompt, Step, write
from tests.hosting import KEY, text_of, warning_codes
from tests.server.service.talk import (
    HANG_SECONDS,
    chat,
    links_in,
    params_of,
    refusal,
    runs,
    shot,
    shot_steps,
    summary_for,
)

ONE_JOB = params_of(write("anthropic", chat(16)), 16_000, stages=["prefix-summary"])


@pytest.fixture
def silent(spawn):
    """A server whose summariser does not answer, with queues of the jobs and cancellations that the host gets."""
    jobs, cancellations, over = Queue(), Queue(), Event()

    def summarize(job):
        jobs.put(job)
        over.wait()
        return {"text": summary_for(job)}

    handlers = {"host/summarize": summarize, "$/cancelRequest": cancellations.put}
    yield lambda **options: (spawn(handlers, **options), jobs, cancellations)
    over.set()


def test_a_host_prices_stores_summarises_and_sees_progress(spawn):
    shelf, progress = {}, []

    def store(file):
        shelf[link := f"shelf://{file['id']}"] = b64decode(file["data"])
        return {"link": link}

    handlers = {
        "host/priceAttachment": lambda _: {"tokens": 50_000},
        "host/storeAttachment": store,
        "host/summarize": lambda job: {"text": summary_for(job)},
        "$/progress": progress.append,
    }
    history = write("anthropic", [Prompt("Look."), *shot_steps(0, 3), Step("Seen."), *runs(16)])
    params = params_of(history, 16_000, attachments={"key": "a", "keepRecentImages": 0}, workDoneToken="t")
    params["stages"] = ["attachments", "assistant-runs"]
    result = spawn(handlers).request("compact/process", params)

    assert (result["fits"], result["warnings"], result["tokens"]["before"] // 50_000) == (True, [], 3)
    assert [shelf[link] for link in links_in(result["messages"])] == [shot(n).data for n in range(3)]
    assert "WRITTEN" in text_of(result["messages"])
    kinds = [each["value"]["kind"] for each in progress if each["token"] == "t"]
    assert (kinds[0], set(kinds[1:-1]), kinds[-1]) == ("begin", {"report"}, "end")


def test_errors_and_odd_answers_leave_the_digest(spawn):
    answers = [None, {}, {"text": 7}, "text", RuntimeError("no")]

    def summarize(job):
        if isinstance(answer := answers[int(job["sessionKey"])], Exception):
            raise answer
        return answer

    server = spawn({"host/summarize": summarize})
    for key in range(len(answers)):
        result = server.request("compact/process", ONE_JOB | {"sessionKey": str(key)})
        assert (result["fits"], warning_codes(result)) == (True, ["summary-failed"])


def test_a_time_out_cancels_the_hosts_work(silent):
    server, _, cancellations = silent(hostTimeoutMs=1000)
    result = server.request("compact/process", ONE_JOB)
    assert (result["fits"], warning_codes(result)) == (True, ["summary-failed"])
    assert "id" in cancellations.get(timeout=HANG_SECONDS)


def test_a_call_that_waits_can_be_cancelled_or_bypassed_and_holds_up_no_other(silent):
    server, jobs, cancellations = silent()
    call = server.submit("compact/process", ONE_JOB)
    jobs.get(timeout=HANG_SECONDS)
    assert server.request("compact/process", ONE_JOB | {"sessionKey": "other", "summariesAllowed": False})["fits"]
    server.cancel(call)
    assert refusal(call.result).code == -32800
    assert "id" in cancellations.get(timeout=HANG_SECONDS)
    assert not server.request("session/status", {"sessionKey": KEY})["exists"]

    call = server.submit("compact/process", ONE_JOB)
    jobs.get(timeout=HANG_SECONDS)
    server.notify("compact/configure", {"sessionKey": KEY, "bypassSummaries": True})
    assert call.result()["messages"] == ONE_JOB["messages"]
    assert "id" in cancellations.get(timeout=HANG_SECONDS)
