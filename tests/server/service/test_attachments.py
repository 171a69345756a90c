from base64 import b64decode, b64encode
from io import BytesIO
from pathlib import Path
from random import Random

import anyio
import pypdf
import pytest

from samples import FORMAT_NAMES, Image, Prompt, Step, requests, screenshot, write
from tests.hosting import text_of, warning_codes
from tests.server.service.talk import (
    SUMMARY_STAGES,
    Summariser,
    chat,
    files_in,
    links_in,
    prose,
    recallable,
    shot,
    shot_steps,
    stage_names,
    tool_step,
    tool_steps,
)

ON = {"key": "a"}
ONLY = {"stages": ["attachments"], "force": True, "attachments": {"key": "a", "keepRecentImages": 0}}
LATER = [Step("Seen."), *chat(2, words=5)]  # puts what precedes it outside the raw tail
SHOTS = [Prompt("Look at each page."), *shot_steps(0, 10), *LATER]


def process(host, script, limit=14_000, **params):
    return host.process("anthropic", write("anthropic", script), limit, **{"attachments": ON} | params)


def pasted(count):
    pairs = ((Prompt(f"See page {n}.", [shot(n)]), Step(f"Page {n} looks fine.")) for n in range(count))
    return [*(entry for pair in pairs for entry in pair), Prompt("And in all?")]


def shown(result, count):
    text = text_of(result["messages"])
    return [n for n in range(count) if shot(n).base64 in text]


def linked(result):
    return [Path(link).read_bytes() for link in links_in(result["messages"])]


def with_block(block):
    return [{"role": "user", "content": [{"type": "text", "text": "See."}, block]}, *write("anthropic", LATER)]


def document(media_type, data):
    source = {"type": "base64", "media_type": media_type, "data": b64encode(data).decode()}
    return {"type": "document", "source": source}


class Shelf:
    """A host's own store."""

    def __init__(self):
        self.files, self.writes = {}, 0
        self.handlers = {"host/storeAttachment": self.store}

    async def store(self, file):
        self.writes += 1
        self.files[link := f"shelf://{file['id']}"] = b64decode(file["data"])
        return {"link": link}


@pytest.mark.parametrize(
    ("format_name", "place"),
    [(name, "prompts") for name in FORMAT_NAMES]
    + [(name, "results") for name in FORMAT_NAMES if name != "openai-chat"],  # whose results hold only text
)
def test_older_screenshots_become_links_to_the_same_bytes(host, format_name, place):
    history = write(format_name, SHOTS if place == "results" else pasted(10))
    params = {"attachments": ON, "model": "claude-sonnet-4-5"}
    result = host.process(format_name, history, 14_000, **params)
    assert (stage_names(result), result["warnings"]) == (["attachments"], [])
    assert (linked(result), shown(result, 10)) == ([shot(n).data for n in range(8)], [8, 9])
    assert text_of(result["messages"]).count("[image/png 1000x1000 → ") == 8

    host.restart()
    files = files_in(host.state_dir)
    again = host.process(format_name, history, 14_000, **params)
    assert (again["outcome"], again["messages"]) == ("replayed", result["messages"])
    assert files_in(host.state_dir) == files


def test_a_long_session_of_screenshots_fits_and_plans_seldom(new_host):
    shelf = Shelf()
    host, plans = new_host(handlers=shelf.handlers), 0
    for count, history in enumerate(requests("anthropic", [Prompt("Look."), *shot_steps(0, 30)])):
        result = host.process("anthropic", history, 16_000, attachments=ON)
        plans += result["outcome"] == "planned"
        assert result["fits"] and shown(result, count)[-2:] == list(range(count))[-2:]
    assert plans <= 4 and shelf.writes == len(shelf.files)


def test_the_prose_around_an_attachment_is_untouched(host):
    image = write("anthropic", [Prompt("", [shot(0)])])[0]["content"][0]
    history = with_block(image)
    history[0]["content"].append({"type": "text", "text": "Why is it red?"})
    before, link, after = host.process("anthropic", history, 14_000, **ONLY)["messages"][0]["content"]
    assert (before, after) == (history[0]["content"][0], history[0]["content"][2])
    assert link == {"type": "text", "text": f"[image/png 1000x1000 → {links_in([link])[0]}]"}


def test_without_the_param_there_are_no_links_and_a_pruned_image_is_recalled(host):
    result = process(host, SHOTS, attachments=None)
    assert result["fits"] and not links_in(result["messages"])
    assert shot(0).url in recallable(host, result["messages"])


@pytest.mark.parametrize(("keep", "spared"), [(0, []), (1, [5]), (4, [2, 3, 4, 5])])
def test_the_last_images_are_spared(host, keep, spared):
    params = ONLY | {"attachments": ON | {"keepRecentImages": keep}}
    assert shown(process(host, [*pasted(6), *LATER], **params), 6) == spared


def test_the_raw_tail_and_a_pin_are_spared(host):
    assert shown(process(host, pasted(6)[:-2], 99_000, pins=[2], **ONLY), 6) == [1, 4, 5]


def test_what_precedes_a_providers_compaction_is_left_alone(host):
    history = write("anthropic", [*pasted(4), *LATER])
    history[3]["content"].insert(0, {"type": "compaction", "content": "Two pages were seen."})
    assert shown(host.process("anthropic", history, 14_000, **ONLY), 4) == [0, 1]


def test_an_image_inside_an_earlier_summary_is_not_stored(host):
    made = process(host, SHOTS, attachments=None, stages=SUMMARY_STAGES)
    assert process(host, SHOTS, **ONLY)["messages"] == made["messages"]
    assert not list(host.state_dir.rglob("*.png"))


@pytest.mark.parametrize(
    "block",
    [
        document("application/zip", b"PK" * 5000),
        write("anthropic", [Prompt("", [Image(b"not a picture" * 500)])])[0]["content"][0],
        write("anthropic", [Prompt("", [screenshot(0, 28, 28)])])[0]["content"][0],
        {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "not base64!"}},
    ],
    ids=["no price", "damaged", "saves nothing", "not inline", "not base64"],
)
def test_an_attachment_that_is_not_worth_a_link_stays(host, block):
    assert host.process("anthropic", with_block(block), 14_000, **ONLY)["outcome"] == "unchanged"
    assert not files_in(host.state_dir)


def test_a_pdf_is_offloaded_and_is_no_recent_image(host):
    writer, file = pypdf.PdfWriter(), BytesIO()
    writer.add_blank_page(612, 792)
    writer.write(file)
    history = with_block(document("application/pdf", file.getvalue()))
    result = host.process("anthropic", history, 14_000, attachments=ON, force=True)
    assert linked(result) == [file.getvalue()] and links_in(result["messages"])[0].endswith(".pdf")


def test_an_image_costs_what_the_model_charges_whatever_its_bytes(host):
    def cost(image, model):
        sizes = (process(host, [Prompt("See.", images)], model=model)["tokens"]["before"] for images in ([image], []))
        return next(sizes) - next(sizes)

    padded = Image(shot(0).data + bytes(200_000))
    assert cost(shot(0), "claude-sonnet-4-5") == cost(padded, "claude-sonnet-4-5") == 1296
    assert (cost(padded, "gpt-4o"), cost(padded, "gemini-3-pro")) == (765, 1120)


def test_the_hosts_price_decides_the_trigger_and_is_asked_once(new_host):
    asked = []
    host = new_host(handlers={"host/priceAttachment": lambda file: asked.append(file) or {"tokens": 9000}})
    assert process(host, SHOTS[:10], 99_000, model="own")["outcome"] == "unchanged"
    result = process(host, SHOTS, 99_000, model="own")
    assert (result["tokens"]["before"] // 9000, result["tokens"]["after"] // 9000) == (10, 2)
    assert len({file["id"] for file in asked}) == len(asked) == 10
    assert (asked[0]["model"], asked[0]["width"], "data" in asked[0]) == ("own", 1000, False)


def test_the_hosts_price_lets_any_file_be_offloaded(new_host):
    host = new_host(handlers={"host/priceAttachment": lambda _: {"tokens": 700}})
    result = host.process("anthropic", with_block(document("application/zip", b"PK" * 50)), 14_000, **ONLY)
    assert linked(result) == [b"PK" * 50]


async def never(_):
    await anyio.sleep_forever()


def throws(_):
    raise RuntimeError("no")


@pytest.mark.parametrize("price", [lambda _: None, lambda _: {"tokens": None}, lambda _: {"tokens": -1}, throws, never])
def test_with_no_price_from_the_host_the_models_rule_stands(host, new_host, price):
    asking = new_host(handlers={"host/priceAttachment": price}, options={"hostTimeoutMs": 50})
    assert process(asking, SHOTS, 99_000)["tokens"] == process(host, SHOTS, 99_000)["tokens"]


def test_the_host_stores_each_file_once_and_a_replay_stores_nothing(new_host):
    shelf = Shelf()
    host = new_host(handlers=shelf.handlers)
    script = [Prompt("Look."), tool_step(99, words=5, images=[shot(0)]), *SHOTS[1:]]
    result = process(host, script)
    assert [shelf.files[link] for link in links_in(result["messages"])] == [shot(n).data for n in (0, *range(8))]
    host.restart()
    assert process(host, script)["messages"] == result["messages"]
    assert shelf.writes == 8 and not list(host.state_dir.rglob("*.png"))


@pytest.mark.parametrize("store", [lambda _: None, lambda _: {"link": None}, lambda _: {"link": " "}, throws, never])
def test_a_file_that_the_host_fails_to_store_stays(new_host, store):
    host = new_host(handlers={"host/storeAttachment": store}, options={"hostTimeoutMs": 50})
    result = process(host, [*pasted(6), *LATER], **ONLY)
    assert (result["outcome"], warning_codes(result)) == ("unchanged", ["attachment-not-stored"])


def test_one_failed_write_spares_only_its_own_file(new_host):
    def store(file):
        return None if b64decode(file["data"]) == shot(2).data else {"link": f"shelf://{file['id']}"}

    result = process(new_host(handlers={"host/storeAttachment": store}), [*pasted(6), *LATER], **ONLY)
    assert (shown(result, 6), len(links_in(result["messages"]))) == ([2], 5)


def test_a_file_that_the_server_fails_to_write_stays(host):
    script = [*pasted(6), *LATER]
    path = Path(links_in(process(host, script, method="compact/plan", **ONLY)["messages"])[2])
    path.mkdir(parents=True)
    result = process(host, script, **ONLY)
    assert (shown(result, 6), warning_codes(result)) == ([2], ["attachment-not-stored"])


def test_a_silent_store_costs_one_wait_and_the_view_still_fits(new_host):
    asked = []

    async def store(file):
        asked.append(file["id"])
        await anyio.sleep_forever()

    host = new_host(handlers={"host/storeAttachment": store}, options={"hostTimeoutMs": 50})
    result = process(host, [Prompt("Look."), *shot_steps(0, 30)], 6000)
    assert result["fits"] and not links_in(result["messages"])
    assert len(asked) <= 4


def test_a_new_key_plans_again_at_the_new_prices(new_host):
    shelf, price = Shelf(), {"tokens": 1500}
    host = new_host(handlers=shelf.handlers | {"host/priceAttachment": lambda _: price})
    assert shown(process(host, SHOTS), 10) == [8, 9]
    price["tokens"] = 1000
    again = process(host, SHOTS, attachments={"key": "b"})
    assert (again["plan"]["reason"], again["tokens"]["before"] // 1000, shelf.writes) == ("policy-changed", 10, 16)
    price["tokens"] = 5
    assert shown(process(host, SHOTS, attachments={"key": "c"}), 10) == list(range(10))


@pytest.mark.parametrize("stages", [["assistant-runs"], ["prefix-summary"], None], ids=str)
@pytest.mark.parametrize("has_model", [False, True])
def test_a_link_survives_every_summary(new_host, stages, has_model):
    host = new_host(handlers=Summariser().handlers if has_model else {})
    script = [Prompt("Look.", [shot(0)]), *shot_steps(1, 4), Step(prose("SEEN", 900))]
    params = {"attachments": ONLY["attachments"], "stages": stages and ["attachments", *stages]}
    for runs in (14, 28, 42):
        result = process(host, [*script, *chat(runs)], 16_000, **params)
        assert result["outcome"] == "planned" and prose("SEEN", 900) not in text_of(result["messages"])
        assert linked(result) == [shot(n).data for n in range(4)]
    assert ("WRITTEN" in text_of(result["messages"])) == has_model


def test_a_link_survives_the_pruning_of_its_tool_call(host):
    script = [Prompt("Look."), *shot_steps(0, 3), *tool_steps(3, 60)]
    result = process(host, script, attachments=ONLY["attachments"])
    assert "old-tools" in stage_names(result) and linked(result) == [shot(n).data for n in range(3)]


def heavy_steps(count):
    images = (Image(screenshot(n, 56, 56).data + Random(n).randbytes(30_000)) for n in range(count))
    return [tool_step(n, words=5, images=[image]) for n, image in enumerate(images)]


def test_the_byte_budget_holds_far_below_the_token_trigger(host):
    plans = []
    for history in requests("anthropic", [Prompt("Look."), *heavy_steps(20)]):
        result = host.process("anthropic", history, 200_000, attachments=ON | {"maxBytes": 300_000})
        assert result["fits"] and len(text_of(result["messages"]).encode()) <= 300_000
        plans += [result["plan"]["reason"]] if "plan" in result else []
    assert set(plans) == {"bytes"} and len(plans) <= 4


def test_recent_images_yield_to_the_byte_budget_and_the_newest_yields_last(host):
    steps = heavy_steps(3)
    newest = steps[-1].calls[0].images[0]
    tight = process(host, [Prompt("Look."), *steps], attachments=ON | {"maxBytes": 50_000})
    assert tight["fits"] and len(links_in(tight["messages"])) == 2 and newest.base64 in text_of(tight["messages"])
    tighter = process(host, [Prompt("Look."), *steps], attachments=ON | {"maxBytes": 20_000})
    assert tighter["fits"] and newest.base64 not in text_of(tighter["messages"])
    assert linked(tighter)[-1] == newest.data


def test_the_live_requests_image_stays_even_over_the_byte_budget(host):
    images = heavy_steps(1)[0].calls[0].images
    result = process(host, [Prompt("What is this?", images)], attachments=ON | {"maxBytes": 20_000})
    assert (result["fits"], result["outcome"]) == (False, "unchanged")
    assert "`maxBytes` is 20000" in result["warnings"][0]["message"]


def test_text_is_pruned_where_links_do_not_meet_the_byte_budget(host):
    histories = requests("anthropic", [Prompt("Run the jobs."), *tool_steps(0, 60)])
    results = [host.process("anthropic", each, 1_000_000, attachments=ON | {"maxBytes": 50_000}) for each in histories]
    assert all(result["fits"] for result in results)
    assert 1 <= sum(result["outcome"] == "planned" for result in results) <= 5


def test_links_give_way_only_when_they_would_crowd_the_view(host):
    for count, key in ((8, "few"), (60, "many")):
        script = [Prompt("Look."), *shot_steps(0, count), Step("Seen."), *chat(20, words=400)]
        result = process(host, script, 8000, sessionKey=key, attachments=ONLY["attachments"])
        kept = linked(result)
        assert result["tokens"]["after"] < result["tokens"]["trigger"]
        assert len(kept) >= 8 and kept == [shot(n).data for n in range(count - len(kept), count)]
