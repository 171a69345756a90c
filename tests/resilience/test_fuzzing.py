"""Mutated input gets an answer or a named error. TURNFOLD_FUZZ multiplies the rounds, and TURNFOLD_SEED varies them."""

import io
import json
import os
from contextlib import suppress
from functools import cache
from random import Random

import msgspec
import pytest

from docgen.examples import EXAMPLES
from samples import FORMAT_NAMES, story, write
from tests.engine.formats.test_mutations import slots
from tests.hosting import LocalHost
from tests.raw_server import HANG_SECONDS, frame, message
from tests.resilience.chats import chat, params, summarize
from tests.sweeps import swept
from turnfold_engine.base.plan import Plan
from turnfold_engine.plans.snapshot import from_snapshot, to_snapshot, with_id
from turnfold_protocol import limits
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.frames import BrokenFrame, OversizedFrame, read_frame
from turnfold_protocol.methods import METHODS
from turnfold_protocol.surrogates import mend
from turnfold_server.lsp.messages import Answer, Call, Malformed, decode_message, encode_message, refuse_oversized

SCALE = int(os.environ.get("TURNFOLD_FUZZ", "1"))
SEED = os.environ.get("TURNFOLD_SEED", "1")
NUMBERS = [-1, 0, 1, 2, 7, 300, 10**6, 2**53, 2**64, 1e-300, 0.01, 0.5, 0.99, 1e300]
TEXTS = ["", " ", "\0", "{", "{x}", "m1", "m9", "b1", "m" + "9" * 5000, "²", "data:", "data:;base64,=", "错误 " * 2000]
ODD_VALUES = [None, True, False, [], [None], [[]], [{}], {}, {"type": "text"}, {"": {}}, *NUMBERS, *TEXTS]
ODD_BYTES = [b"\r\n", b"\\", b'"', b"\\ud83d", b"\xff", b"\0", b"[" * 2000, b"9" * 5000, b'"id":', b"Content-Length: 9"]
NAMED_ERRORS = (ErrorCode.INVALID_PARAMS, ErrorCode.HISTORY_NOT_HELD, ErrorCode.UNKNOWN_HANDLE)
KERNEL = {"minCompressRange": 200, "protectRecentTokens": 200, "protectRecentMessages": 1}
SUMMARY = "The first steps looked into the build, and found nothing that matters later."
EVERY_SETTING = {
    "reserveTokens": 100,
    "overheadTokens": 100,
    "providerReportedTokens": 5000,
    "overflowError": {"message": "prompt is too long: 9000 tokens > 4000 maximum", "status": 400},
    "model": "claude-opus-4",
    "reasoning": {"bound": True, "required": True},
    "prefixKey": "p",
    "conventions": {"bash": {"kind": "read", "target": "command", "offset": "command", "note": True}},
    "pins": [1, "c2", {"index": 3}, {"callId": "c4"}],
    "protectedTools": ["read"],
    "attachments": {"key": "k", "keepRecentImages": 0, "maxBytes": 9000},
    "preset": "max",
    "triggerRatio": 0.7,
    "targetRatio": 0.3,
    "recentToolTokens": 500,
    "summaryConcurrency": 2,
    "summaryGuidance": "Be brief",
    "stages": ["attachments", "old-tools", "assistant-runs", "prefix-summary", "clip"],
    "forkOf": "fix-build",
    "workDoneToken": 1,
    "kernel": KERNEL | {"growthTokens": 500, "growthFloor": 0, "maxContextLimitPct": 0.6, "maxSummaryChars": 900},
    "state": {"compressRejects": 3, "nudge": {"lastNudgeShownTokens": 9, "lastShownByTier": {"1": 9}}},
    **dict.fromkeys(["force", "ephemeral", "returnSnapshot", "bypassSummaries"], True),
    **dict.fromkeys(["summariesAllowed", "backstop"], False),
}


@pytest.fixture(scope="module")
def host():
    with LocalHost(handlers={"host/summarize": summarize}) as host:
        yield host


def copied(value):
    return json.loads(json.dumps(value))


def mutate(value, random):
    places = list(slots(value))
    holder, key, old = random.choice(places)
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1 if isinstance(holder, list):
            holder.insert(random.randrange(len(holder)), copied(old))
        case 2:
            holder[key] = copied(random.choice([each for _, name, each in places if name == key]))
        case 3:
            holder[key] = copied(random.choice(ODD_VALUES))
        case _:  # a value of the same type gets furthest
            holder[key] = random.choice(TEXTS if isinstance(old, str) else NUMBERS)


def mutated_bytes(content, random):
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(content) + 1)
        new = random.choice([*ODD_BYTES, b"", random.randbytes(1), content[start // 2 : start]])
        content = content[:start] + new + content[start + random.choice([0, 1, 5]) :]
    return content


def ask(host, method, asked):
    try:
        return host.submit(method, asked).result(HANG_SECONDS)
    except TurnfoldError as error:
        assert error.code in NAMED_ERRORS
        return None


def compress_what_is_offered(host, key, turn):
    for offered in turn["nudge"]["ranges"][:1] if turn else ():
        wanted = {"startRef": offered["startRef"], "endRef": offered["endRef"], "summary": SUMMARY}
        ask(host, "kernel/applyCompression", {"sessionKey": key, "ranges": [wanted]})


@cache
def history(format_name):
    return write(format_name, story(3, 9, prompts_every=3, images=True))


def test_frames():
    random, kinds = Random(SEED), set()
    bodies = [message(id=1, method="m", params={"a": ["é😀", 1.5]}), message(id="x", error={"message": "no"})]
    for _ in range(3000 * SCALE):
        content = b"".join(frame(mutated_bytes(body, random)) for body in bodies)
        stream = io.BufferedReader(io.BytesIO(mutated_bytes(content, random) if random.random() < 0.3 else content))
        with suppress(BrokenFrame):
            while stream.peek(1):
                try:
                    received = decode_message(read_frame(stream, 5050) or b"")
                except OversizedFrame as oversized:
                    received = refuse_oversized(oversized)
                    assert all(oversized.pieces)
                kinds.add(type(received))
                assert encode_message(id=received.id, error=isinstance(received, Malformed) and received.error.message)
    assert kinds == {Call, Answer, Malformed}


def test_the_limits_and_mending_agree_with_a_parser(monkeypatch):
    random = Random(SEED)
    monkeypatch.setattr(limits, "_CHUNK_BYTES", 7)

    def text():
        return "".join(
            random.choices(['"', "\\", ",", "[", "}", "u", "d83d", "\ud83d", "\ude00"], k=random.randrange(6))
        )

    def grown(room):
        """A value, its depth, and how many values it has."""
        if not room or random.random() < 0.3:
            return text(), 0, 1
        values, depths, counts = zip(*(grown(room - 1) for _ in range(random.randint(1, 3))), strict=True)
        value = random.choice([list(values), {f"{text()}{n}": each for n, each in enumerate(values)}])
        return value, 1 + max(depths), 1 + sum(counts)

    for _ in range(300 * SCALE):
        value, depth, count = grown(4)
        document = json.dumps([value]).encode()
        for slack in (0, 1):
            monkeypatch.setattr(limits, "MAX_DEPTH", depth + slack)
            monkeypatch.setattr(limits, "MAX_VALUES", count + slack)
            assert limits.is_too_deep(document) == limits.has_too_many_values(document) == (not slack)
        halves = json.dumps(json.loads(document), ensure_ascii=False).encode("utf-16", "surrogatepass")
        assert json.loads(mend(document)) == json.loads(halves.decode("utf-16", "replace"))


@pytest.mark.parametrize("format_name", swept(FORMAT_NAMES, quick=2))
def test_messages(host, format_name):
    served = 0
    for number in range(12 * SCALE):
        key = f"{SEED} {format_name} {number}"
        random, messages = Random(key), copied(history(format_name))
        settings = {"format": format_name, "contextLimit": random.choice([1500, 4000, 9000])}
        settings["reasoning"] = {"bound": random.random() < 0.3, "required": random.random() < 0.3}
        for _ in range(2):
            for _ in range(random.randint(1, 3)):
                mutate(messages, random)
            method = random.choice(["compact/process", "compact/handover", "kernel/processTurn"])
            result = ask(host, method, params(key, messages, **settings, kernel=KERNEL))
            served += bool(result)
            compress_what_is_offered(host, key, method == "kernel/processTurn" and result)
            ask(host, "compact/replay", params(key, messages, **settings))
            ask(host, "session/status", {"sessionKey": key})
            ask(host, "session/explain", {"sessionKey": key, "query": "the"})
        ask(host, "session/delete", {"sessionKey": key})
    assert served


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.served_by == "server"])
def test_params(host, method):
    example = EXAMPLES[method].params
    takes_history = "contextLimit" in example
    for number in range(25 * SCALE):
        random = Random(f"{SEED} {method} {number}")
        if number % 25 == 0:
            turn = ask(host, "kernel/processTurn", params("fix-build", chat("wombat", 4), kernel=KERNEL))
            compress_what_is_offered(host, "fix-build", turn)
        asked = copied(example)
        if takes_history:
            asked |= copied(dict(random.sample(sorted(EVERY_SETTING.items()), 6))) | {"contextLimit": 4000}
            del asked["messages"]
        mutate(asked, random)
        ask(
            host,
            method,
            asked | ({"messages": chat("wombat", 9, image=True), "format": "turns"} if takes_history else {}),
        )
    assert ask(host, "compact/process", params("alive", chat("wombat")))["fits"]


def test_snapshots_whose_hash_is_right(host):
    random, messages = Random(SEED), chat("wombat", 40, image=True)
    snapshot = ask(host, "compact/process", params("snapshot", messages, returnSnapshot=True))["snapshot"]
    outcomes = set()
    for _ in range(150 * SCALE):
        plan = json.loads(msgspec.json.encode(from_snapshot(snapshot)))
        mutate(plan, random)
        try:
            remade = to_snapshot(with_id(msgspec.json.decode(json.dumps(plan), type=Plan)))
        except msgspec.ValidationError:
            continue
        result = ask(host, "compact/replay", {"format": "turns", "messages": messages, "snapshot": remade})
        outcomes.add(result and result["outcome"])
    assert "replayed" in outcomes
