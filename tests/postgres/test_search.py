"""Search gives the same hits as on SQLite, in the same order."""

import re
from random import Random

from samples import story, write
from tests.kernel.agent import Agent
from tests.kernel.test_search import TEXTS, archived
from tests.resilience.chats import search


def test_identifiers_paths_and_cjk_words(new_host):
    hosts = [new_host(), new_host(store="sqlite")]
    for host in hosts:
        archived(Agent(host).step("read", {"path": "C:\\work\\設定.rs"}, "ΟΔΟΣΤΡΩΜΑ Straße"), TEXTS.values())
    words = sorted({word for text in TEXTS.values() for word in text.split()})
    parts = [word[start : start + length] for word in words for start in (0, 2) for length in (1, 2, 3)]
    more = ["C:\\work", "設定", "ΟΔΟΣ", "STRAßE", "数据库 超时", "서버 absent", "exit E3", "src/file_", "%", "_"]
    queries = [*words, *TEXTS.values(), *filter(None, parts), *more]
    assert compare(hosts, queries) > 0.9 * len(queries)


def test_ranking_in_a_long_conversation(new_host):
    hosts, messages, random = [new_host(), new_host(store="sqlite")], write("anthropic", story(1, 200)), Random(1)
    for host in hosts:
        host.process("anthropic", messages, 16_000, method="compact/handover")
    words = re.findall(r"[\w./-]+", str(messages))
    queries = [" ".join(random.choices(words, k=count)) for count in (1, 2, 3) for _ in range(60)]
    assert compare(hosts, queries) > 0.6 * len(queries)


def test_a_servers_copy_follows_what_another_adds_and_deletes(new_host):
    reader, writer = new_host(), new_host()

    def found():
        return sorted(hit["snippet"] for hit in search(reader, "chat", "kestrel"))

    agent = archived(Agent(writer), ["kestrel one"])
    assert found() == ["kestrel one"]
    archived(agent, ["kestrel two"])
    assert found() == ["kestrel one", "kestrel two"]
    agent.request("session/delete")
    archived(Agent(writer), ["kestrel anew"])
    assert found() == ["kestrel anew"]
    agent.request("session/delete")
    assert found() == []


def compare(hosts, queries):
    """Gives the number of queries that found something."""
    found = 0
    for query in queries:
        ours, theirs = (search(host, "chat", query) for host in hosts)
        assert ours == theirs, query
        found += bool(ours)
    return found
