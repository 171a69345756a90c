import json
from random import Random

import pytest

from tests.kernel.agent import SUMMARY, span
from turnfold_engine.pruning.kernel.repair import Unreadable, compress_ranges, named_arguments, normalize_ref

TEXT = 'Read "a.py" ✅ and 東京.\nUsed ```x```, {"k": [1]} and C:\\tmp.'
ONE, TWO = span("m2", "m9", TEXT), span("m10", "m12", "The second summary.")


def read(arguments):
    return [
        span(normalize_ref(each.start_ref), normalize_ref(each.end_ref), each.summary)
        for each in compress_ranges(arguments)
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        {"ranges": [ONE]},
        json.dumps({"ranges": [ONE]}),
        json.dumps(json.dumps({"ranges": [ONE]})),
        f"```json\n{json.dumps({'ranges': [ONE]})}\n```",
        json.dumps({"ranges": [ONE]}).replace("\\n", "\n"),
        {"ranges": json.dumps([ONE])},
        {"ranges": [json.dumps(ONE)]},
        {"ranges": ONE},
        {"range": ONE},
        [ONE],
        ONE,
        {"name": "compress", "arguments": json.dumps({"ranges": [ONE]})},
        {"ranges": [{"start_ref": "M002", "END-REF": "[m9]", "Summary": TEXT}]},
        {"from": 2, "to": 9.0, "summary": TEXT.split("\n"), "topic": None},
        {"ranges": [{"startRef": "m2", "endRef": "m9"}], "summary": TEXT},
        {"ranges": "m2 to m9", "summary": TEXT},
        {"ranges": ["m2-m9"], "summary": TEXT},
    ],
)
def test_arguments_with_one_reading_are_repaired(arguments):
    assert read(arguments) == [ONE]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (None, "they are empty"),
        ({}, "they are empty"),
        ("", "they are empty"),
        ("compress m2 to m9", "they are not JSON"),
        ("[" * 100_000, "they are not JSON"),
        (json.dumps(ONE) + json.dumps(TWO), "they are not JSON"),
        ('{"startRef": "m2", "endRef": "m9", "summary": "He said "no" and left."}', "they are not JSON"),
        ({"ranges": json.dumps([ONE, TWO])[:-10]}, "the JSON is cut off"),
        (json.dumps(ONE)[:-1] + ", " + json.dumps(TWO)[1:], "a field is given twice"),
        (ONE | {"Summary": "The other half."}, "range 1 has two summaries"),
        (ONE | {"summary": {"decisions": "None."}}, "the summary of range 1 is an object"),
        ({"ranges": [ONE, {"startRef": "m10"}]}, "range 2 has no endRef or summary"),
        ({"ranges": [{"startRef": "m2", "endRef": "m3"}] * 2, "summary": TEXT}, "range 1 has no summary"),
        ({"ranges": [ONE, 7]}, "range 2 is not an object"),
        (ONE | {"startRef": True}, "range 1 has no startRef"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_rest_are_refused_with_the_cause(arguments, cause):
    with pytest.raises(Unreadable, match=cause):
        compress_ranges(arguments)


@pytest.mark.parametrize("options", [{}, {"ensure_ascii": False, "indent": 2}])
def test_wherever_the_json_is_cut_nothing_of_it_is_kept(options):
    whole, listed = json.dumps({"ranges": [ONE, TWO]}, **options), json.dumps([ONE, TWO], **options)
    cut = [whole[:end] for end in range(1, len(whole))] + [{"ranges": listed[:end]} for end in range(1, len(listed))]
    for arguments in cut:
        with pytest.raises(Unreadable, match="cut off"):
            compress_ranges(arguments)


@pytest.mark.parametrize(
    ("written", "ref"),
    [
        *((each, "m12") for each in ("m12", "M012", " [m12] ", "message 12", "msg_12", "#12", "12", "<m12>")),
        *((each, "b3") for each in ("B3", "block 3", "b-3")),
        *((each, each) for each in ("m", "m1m2", "step 4", "m2 to m9", "1.5")),
    ],
)
def test_the_spelling_of_a_ref(written, ref):
    assert normalize_ref(written) == ref


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": "a b"}, ("a b", 0)),
        ('{"Q": "a b", "offset": "30"}', ("a b", 30)),
        ("a b", ("a b", 0)),
        ("404", ("404", 0)),
        ({"query": 404, "offset": -1}, ("404", 0)),
        ('{"query": "a b', ("", 0)),
        (None, ("", 0)),
    ],
)
def test_a_tools_one_argument(arguments, expected):
    assert named_arguments(arguments, "query") == expected


def any_value(random, depth=3):
    keys = ["ranges", "range", "startRef", "end", "to", "summary", "Summary", "topic", "arguments", "name", "handle"]
    scalars = [None, True, -1, 2, 2.5, 1e300, "", "m2", "m9", "b1", "m2 to m9", "٣", "m" + "9" * 5000, "\0", SUMMARY]
    match random.randrange(5 if depth else 1):
        case 0:
            return random.choice(scalars)
        case 1:
            return [any_value(random, depth - 1) for _ in range(random.randrange(3))]
        case 2:
            return json.dumps(any_value(random, depth - 1))[: random.choice([None, None, -2])]
    base = random.choice([{}, span("m2", "m9"), {"query": "alpha", "id": "b1", "offset": random.choice(scalars)}])
    return base | {key: any_value(random, depth - 1) for key in random.sample(keys, random.randrange(3))}


def test_damage_between_the_summaries_never_costs_a_part_of_one():
    random, whole, accepted = Random(1), json.dumps({"ranges": [span("m2", "m9", "@"), span("m10", "m12", "#")]}), 0
    for _ in range(5000):
        damaged = whole
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(damaged))
            damaged = damaged[:at] + random.choice(["", *'{}[]",:\\ ']) + damaged[at + random.randrange(4) :]
        if '"@"' not in damaged or '"#"' not in damaged:
            continue
        try:
            ranges = compress_ranges(damaged.replace('"@"', json.dumps(TEXT)).replace('"#"', json.dumps(SUMMARY)))
        except Unreadable:
            continue
        accepted += 1
        assert [each.summary for each in ranges] == [TEXT, SUMMARY], damaged
    assert accepted > 50


def test_any_arguments_get_an_answer_for_the_model(agent):
    random, outcomes = Random(2), set()
    for _ in range(400):
        name = random.choice(["compress", "compress", "recall", "search_context"])
        result = agent.tool(name, any_value(random), state={"compressRejects": 0})
        assert result["text"].startswith("Error: ") == result["isError"]
        assert not result["isError"] or len(result["text"]) < 1000
        outcomes.add((name, result["isError"]))
    assert len(outcomes) == 6


def test_a_list_cut_in_its_second_entry_makes_no_block_and_shows_the_form(agent):
    result = agent.tool("compress", {"ranges": json.dumps([span("m2", "m5"), span("m6", "m9")])[:-30]})
    assert "cut off" in result["text"]
    assert agent.turn()["outcome"] == "unchanged"
    form = result["text"].partition("in this form: ")[2]
    assert not agent.tool("compress", form.replace("<your summary>", SUMMARY))["isError"]
