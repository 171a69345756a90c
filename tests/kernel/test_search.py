import json
import re
import sqlite3
from contextlib import closing
from random import Random

import pytest

from samples import Prompt
from tests.hosting import LocalHost
from tests.kernel.agent import Agent, filler, span
from turnfold_engine.pruning.ladder.summaries import SECTIONS

TEXTS = {
    "identifier": "def parseRetryAfter(header): return MAX_RETRY_COUNT",
    "path": "wrote src/net/http-client.ts:42 and ../lib/a.b.c",
    "chinese": "错误：数据库连接超时，请重试",
    "japanese": "東京チームの設定ファイル",
    "korean": "배포 서버 오류",
    "russian": "Ошибка в ОС сервера",
    "operators": 'if (a && !b) x->y = "NEAR(one two)" * 100% ^col:val',
    "after a nul": "binary\0needle_behind",
    "phrase": "the connection was refused twice",
    "words": "twice refused, was the connection",
    "short": "exit E3 in Go",
    **{f"longer {number}": f"exit E3{number} in Gopher" for number in range(30)},
}


def archived(agent, outputs):
    """Each output becomes an original of its own."""
    for output in outputs:
        agent.step("bash", {"command": "run"}, output)
    (offer,) = agent.work(8).turn()["nudge"]["ranges"]
    assert agent.apply(span(offer["startRef"], offer["endRef"]))["blocksCreated"]
    return agent


@pytest.fixture(scope="module")
def library():
    with LocalHost() as host:
        agent = Agent(host).step("read", {"path": "C:\\work\\main.rs"}, "ok")
        yield archived(agent, TEXTS.values())


def found(agent, query, **params):
    return [agent.host.recall(hit["handle"], agent.key) for hit in agent.search(query, **params)]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("parseRetryAfter", "identifier"),
        ("retryafter", "identifier"),
        ("`parseRetryAfter()`?", "identifier"),
        ("max_retry_count", "identifier"),
        ("src/net/http-client.ts", "path"),
        ("http-client.ts:42", "path"),
        ("../lib/a.b.c", "path"),
        ("数据库", "chinese"),
        ("超时", "chinese"),
        ("连接 重试", "chinese"),
        ("超时 不存", "chinese"),
        ("東京", "japanese"),
        ("設定ファイル", "japanese"),
        ("서버", "korean"),
        ("ошибка", "russian"),
        ("ос", "russian"),
        ("&&", "operators"),
        ("x->y", "operators"),
        ('"NEAR(one two)"', "operators"),
        ("^col:val", "operators"),
        ("%", "operators"),
        ("*", "operators"),
        ("needle_behind", "after a nul"),
        ("where is MAX_RETRY_COUNT defined?", "identifier"),
    ],
)
def test_it_finds(library, query, name):
    assert found(library, query) == [TEXTS[name]]


@pytest.mark.parametrize("query", ["E3", "e3", "go", "exit E3", "E3 Go"])
def test_a_whole_word_comes_before_a_part_of_one(library, query):
    texts = found(library, query, limit=5)
    assert texts[0] == TEXTS["short"]
    assert len(set(texts)) == 5


def test_the_phrase_comes_before_its_words(library):
    assert found(library, "connection was refused") == [TEXTS["phrase"], TEXTS["words"]]


def test_a_term_is_found_where_json_has_escaped_it(library, host):
    assert "main.rs" in library.search("C:\\work\\main.rs")[0]["snippet"]
    history = Agent(host, "openai-chat").work(20).history
    history[1]["tool_calls"][0]["function"]["arguments"] = json.dumps({"path": "東京/設定.toml"})
    host.process("openai-chat", history, 16_000)
    assert ".toml" in Agent(host).search("東京")[0]["snippet"]


@pytest.mark.parametrize(
    "query",
    ["", "  ", "\0", "absent", "pars*", "text:binary", "-binary", "b_n_ry", "bi%ry", "{text}:exit", "'; DROP--"],
)
def test_a_query_is_never_syntax(library, query):
    assert library.search(query) == []


def test_no_query_is_an_error(library):
    random, pieces = Random(1), [*"\"'()*^:+-{}[]\\ \n\0%_,İß😀", "AND", "OR", "NOT", "NEAR", "exit", "東", "x" * 300]
    for _ in range(200):
        query = "".join(random.choices(pieces, k=random.randint(1, 30)))
        assert len(library.search(query, limit=3)) <= 3


def test_a_snippet_shows_the_match_and_says_where_it_is(host):
    text = f"{filler(500)} kestrels {filler(500)} the KESTREL flies {filler(500)}"
    (hit,) = archived(Agent(host), [text]).search("kestrel")
    assert "the KESTREL flies" in hit["snippet"]
    assert len(hit["snippet"]) < 300
    assert text[hit["offset"] :].startswith(hit["snippet"])


def test_what_is_archived_later_is_found_too(host):
    agent = archived(Agent(host), ["kestrel one"])
    assert found(agent, "kestrel") == ["kestrel one"]
    archived(agent, ["kestrel two"]).restart()
    assert sorted(found(agent, "kestrel")) == ["kestrel one", "kestrel two"]


def test_never_another_conversations_text(host):
    ours, theirs = (archived(Agent(host, key=key), [f"secret of {key} 秘密"]) for key in ("ours", "theirs"))
    for query in ("secret", "秘密", "secret theirs"):
        assert found(theirs, query) == ["secret of theirs 秘密"]
        assert found(ours, query) == ["secret of ours 秘密"]
        assert Agent(host, key="unknown").search(query) == []
    theirs.request("session/delete")
    assert theirs.search("secret") == []


def test_a_blocks_summary_is_found_after_it_has_been_merged(agent):
    agent.apply(span("m2", "m5", f"Chose the osprey design. {filler(50)}"))
    agent.apply(span("b1", "m9"))
    (text,) = found(agent, "osprey")
    assert text == f"Chose the osprey design. {filler(50)}"


def test_a_summary_by_the_hosts_model_is_found():
    summary = "\n".join(f"{heading}\n- The osprey design, part {number}." for number, heading in enumerate(SECTIONS))
    with LocalHost(handlers={"host/summarize": lambda _: {"text": summary}}) as host:
        agent = Agent(host).work(30).add(Prompt("Next."))
        host.process("turns", agent.history, 32_000, stages=["prefix-summary"])
        (text,) = found(agent, "osprey")
        assert summary in text


def test_only_a_search_builds_the_index(host):
    def has_index():
        (path,) = host.state_dir.rglob("*.sqlite3")
        with closing(sqlite3.connect(path)) as db:
            return bool(db.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%fts5%'").fetchall())

    agent = archived(Agent(host), ["kestrel"])
    agent.work(70).turn()
    assert not has_index()
    agent.search("kestrel")
    assert has_index()


@pytest.mark.parametrize("query", ["PO-3 claim_code", "PO-3", "po-3 claim"])
@pytest.mark.parametrize(("orders", "indent"), [([3], None), (range(6), None), (range(6), 1)])
def test_a_hit_in_a_long_record_shows_that_records_fields(host, query, orders, indent):
    scans = [f"scanned at depot {number}" for number in range(90)]
    records = [{"id": f"PO-{number}", "scans": scans, "claim_code": f"K{number}Z"} for number in orders]
    agent = archived(Agent(host), [json.dumps(records, indent=indent)])
    text = agent.request("kernel/callTool", name="search_context", arguments={"query": query})["text"]
    assert "PO-3" in text and len(text) < 1700
    assert re.findall(r"K\dZ", text) == ["K3Z"] or (indent and query == "PO-3")
