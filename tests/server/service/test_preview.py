from samples import Prompt, Step, write
from tests.hosting import KEY, text_of
from tests.server.service.talk import Summariser, chat, files_in, long_history, refusal, shot, shot_steps


def preview(host, messages, limit, **params):
    return host.process("anthropic", messages, limit, method="compact/plan", **params)


def test_a_preview_is_the_view_that_process_then_gives(host):
    seen = preview(host, long_history(), 16_000, returnSnapshot=True)
    assert not list(host.state_dir.iterdir())
    assert not host.request("session/status", {"sessionKey": KEY})["exists"]
    assert "snapshot" not in seen and "revision" not in seen
    made = host.process("anthropic", long_history(), 16_000)
    assert made["outcome"] == seen["outcome"] == "planned"
    assert (seen["messages"], seen["tokens"]) == (made["messages"], made["tokens"])
    assert seen["stages"] == made["plan"]["stages"]


def test_a_preview_leaves_a_stored_plan_and_its_calibration_alone(host):
    made = host.process("anthropic", long_history(), 32_000)
    files, status = files_in(host.state_dir), host.request("session/status", {"sessionKey": KEY})
    deeper = preview(host, long_history(), 8000, providerReportedTokens=2 * made["tokens"]["after"])
    assert deeper["outcome"] == "planned"
    assert (files_in(host.state_dir), host.request("session/status", {"sessionKey": KEY})) == (files, status)
    same = preview(host, long_history(), 32_000)
    assert (same["outcome"], same["messages"], same["stages"]) == ("replayed", made["messages"], [])


def test_a_preview_takes_a_base(host):
    history = long_history()
    base = {"revision": host.process("anthropic", history[:3], 99_000)["revision"], "keep": 3}
    assert preview(host, history[3:], 99_000, base=base)["delta"]["messages"] == history[3:]
    assert refusal(preview, host, [], 99_000, base=base, sessionKey="other").code == 1001


def test_a_preview_lists_the_summary_jobs_that_process_then_sends(new_host):
    model = Summariser()
    host, history = new_host(handlers=model.handlers), write("anthropic", chat(12))
    jobs = preview(host, history, 12_000)["summaryJobs"]
    assert jobs and not model.jobs
    assert preview(host, history, 12_000, summariesAllowed=False)["summaryJobs"] == []
    host.process("anthropic", history, 12_000)
    assert sorted(model.jobs, key=str) == sorted(jobs, key=str)


def test_a_preview_shows_summaries_that_are_paid_for_and_lists_no_job_for_them(new_host):
    host, history = new_host(handlers=Summariser().handlers), write("anthropic", chat(12))
    side = host.process("anthropic", history, 12_000, ephemeral=True)
    seen = preview(host, history, 12_000)
    assert (seen["summaryJobs"], seen["messages"]) == ([], side["messages"])
    assert "WRITTEN" in text_of(seen["messages"])


def test_a_preview_lists_attachment_jobs_and_asks_nobody(new_host):
    asked = []
    host = new_host(handlers={"host/storeAttachment": asked.append, "host/priceAttachment": asked.append})
    history = write("anthropic", [Prompt("Look."), *shot_steps(0, 10), Step("Seen."), *chat(2, words=5)])
    jobs = preview(host, history, 14_000, attachments={"key": "a"})["attachmentJobs"]
    assert [(job["mediaType"], job["width"], job["bytes"]) for job in jobs] == [
        ("image/png", 1000, len(shot(n).data)) for n in range(8)
    ]
    assert not asked and not list(host.state_dir.iterdir())
