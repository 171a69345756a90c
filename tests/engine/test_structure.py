import json
import random
import re

import pytest

from turnfold_engine.history.structure import shortened, unwrapped

ROWS = [{"id": f"K-{700 + n}", "memo": "lorem ipsum " * 10, "to": {"zip": f"Z{n * 37:05}"}} for n in range(60)]
TEXT = 'it\'s "quoted"\n\tC:\\new \x1b é 東京 😀'


def as_json(text, **more):
    return json.dumps({"_meta": None, "content": [{"type": "text", "text": text}], "isError": False} | more, indent=2)


def as_repr(text):
    return f"meta=None content=[TextContent(type='text', text={text!r}, annotations=None)] isError=False"


def missing(text, unit):
    return sum(map(int, re.findall(rf"\[… (\d+) {unit}s?\]", text)))


@pytest.mark.parametrize(
    "wrap",
    [
        as_json,
        as_repr,
        lambda text: as_repr(as_json(text)),
        lambda text: json.dumps(as_json(text)),
        lambda text: json.dumps([{"text": text, "type": "text"}], ensure_ascii=False),
        lambda text: repr([{"type": "text", "text": text}]),
    ],
)
def test_wrappers_come_off(wrap):
    assert unwrapped(wrap(TEXT)) == TEXT


def test_a_wrapper_loses_nothing_that_it_says():
    assert unwrapped(json.dumps([{"type": "text", "text": each} for each in "ab"])) == "a\nb"
    assert unwrapped(as_json("No.", isError=True)).startswith('No.\n"isError": true')
    assert unwrapped(as_json(TEXT, structuredContent={"result": TEXT})) == TEXT
    assert '"paid": false' in unwrapped(as_json("Done.", paid=False))
    assert "K-1" in unwrapped(as_json("Done.", structuredContent={"id": "K-1"}))
    assert unwrapped(as_repr(as_json("first\n" + "x" * 900))[:500]).startswith("first\nxxx")


@pytest.mark.parametrize("text", ["", 'text = "a"', '{"text": "hi"}', '{"id": 7, "type": "text", "text": "hi"}', '"a"'])
def test_other_text_is_left_alone(text):
    assert unwrapped(text) is text and shortened(text, 100) is text


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        "\n".join(map(json.dumps, ROWS)),
        as_repr(json.dumps(ROWS, indent=2)),
    ],
)
def test_records_are_cut_alike_in_any_layout(text):
    short = shortened(text, 600, {"K-731", "memo"})
    assert short == shortened(json.dumps(ROWS), 600, {"K-731"}) and len(short) <= 600
    assert short.startswith("[60 records: id|memo|to.zip\nK-700|[… 120 characters]|Z00000\n")
    assert f"K-731|{ROWS[31]['memo']}|Z01147\n" in short
    assert short.count("K-") + missing(short, "record") == 60


def test_every_id_outlives_the_long_strings():
    short = shortened(json.dumps(ROWS), 2200)
    assert all(row["id"] in short and row["to"]["zip"] in short for row in ROWS)


def test_short_fields_outlive_bulky_ones_and_stay_exact():
    text = f'{{"points": {list(range(900))}, "body": "{"word " * 900}", "id": "T-9", "sum": 1.10, "n": {10**30}}}'
    short = shortened(text, 300)
    assert short.endswith(f'"id":"T-9","sum":1.10,"n":{10**30}}}') and len(short) <= 300
    assert missing(short, "item") > 800 and missing(short, "character") > 4000


def test_json_inside_a_string_or_after_a_sentence_is_read():
    for text in (json.dumps({"body": json.dumps(ROWS)}), f"Found 60:\n{json.dumps(ROWS)}\nPage 1 of 2"):
        assert "|Z01147" in shortened(text, 700, {"K-731"})
    assert shortened(text, 700).startswith("Found 60:\n[60") and shortened(text, 700).endswith("\nPage 1 of 2")


def test_json_that_was_cut_off_does_not_look_whole():
    short = shortened(json.dumps(ROWS)[:8000], 700, {"K-731"})
    assert "|Z01147" in short and short.endswith("cut off here]")


@pytest.mark.parametrize(
    ("form", "kept"), [("{},{},x", "K-31,1147,x"), ("{};{}", "K-31;1147"), ("| {:9} | {:9} |", "|K-31|1147|")]
)
def test_a_row_keeps_its_header(form, kept):
    rows = [form.format("name", "size"), *(form.format(f"K-{n}", n * 37) for n in range(90))]
    short = shortened("\n".join([*["Some words first."] * 50, *rows, *["Some words after."] * 50]), 250, {"K-31"})
    assert re.search(r"name.size", short).start() < short.index(f"\n{kept}\n")


def test_a_log_keeps_its_errors_and_totals():
    lines = [f"step {n} went well" for n in range(500)]
    lines[100:200] = [f"ERROR: retry {n} timed out" for n in range(100)]
    lines[300], lines[480] = "KeyError: 'vat'", "3 failed, 497 passed"
    short = shortened("\n".join(lines), 300)
    assert all(f"{lines[at]}\n" in short for at in (0, 100, 300, 480)) and short.count("ERROR") == 1
    assert sum(line in lines for line in short.splitlines()) + missing(short, "line") == 500


def test_other_text_keeps_its_start_and_its_end():
    text = " ".join(f"w{n}" for n in range(2000))
    head, count, tail = re.split(r"\[… (\d+) characters\]", shortened(text, 400))
    assert head and tail and text == head + text[len(head) :][: int(count)] + tail


@pytest.mark.parametrize(
    "text", ["[" * 100_000, '{"a":' * 500 + "1" + "}" * 500, json.dumps(["\ud800"] * 99), "[1" + "0" * 9000 + "]"]
)
def test_odd_json_is_cut_as_text(text):
    short = shortened(text, 300)
    assert len(short.encode()) < 400 and "[… " in short


def test_any_value_comes_near_its_limit():
    dice = random.Random(1)

    def value(depth):
        kind, count = dice.randrange(5 if depth else 2), dice.choice([0, 1, 3, 9])
        if kind < 2:
            return dice.choice([None, 1.5, "K-1", "a|b\n" * count**2, "word " * count**2])
        fields = [{f"f{n}": value(depth - 1) for n in range(3)} for _ in range(count)] if kind == 4 else None
        return fields or (
            [value(depth - 1) for _ in range(count)] if kind == 2 else {f"k{n}": value(depth - 1) for n in range(count)}
        )

    for _ in range(300):
        text, limit = json.dumps(value(3), indent=dice.choice([None, 1])), dice.choice([0, 80, 300, 2000])
        assert len(shortened(text, limit, dice.choice([(), {"K-1"}]))) <= limit * 1.1 + 50
