from itertools import permutations
from pathlib import Path

import pytest

from tests.hosting import LocalHost
from tests.resilience.chats import assert_whole, chat, contents, delete, links_in, process

HISTORY = chat("wombat", image=True)


@pytest.mark.parametrize("order", list(permutations(["parent", "fork", "grandchild"])), ids=" ".join)
def test_files_last_as_long_as_any_conversation_that_cites_them(tmp_path, order):
    with LocalHost(tmp_path) as host:
        planned = process(host, "parent", HISTORY)
        assert links_in(planned)
        process(host, "fork", HISTORY, forkOf="parent")
        process(host, "grandchild", HISTORY, forkOf="fork")
        for number, key in enumerate(order, 1):
            assert delete(host, key)
            for kept in order[number:]:
                assert process(host, kept, HISTORY)["messages"] == planned["messages"]
                assert_whole(host, kept, planned, "wombat")
    assert not list(tmp_path.iterdir())


def test_what_a_parent_said_after_the_fork_goes_with_the_parent(tmp_path):
    with LocalHost(tmp_path) as host:
        transcript = Path(process(host, "parent", HISTORY)["plan"]["transcriptPath"])
        at_the_fork = transcript.read_bytes()
        process(host, "fork", HISTORY, forkOf="parent")
        process(host, "parent", HISTORY + chat("numbat", 20))
        assert b"numbat" in transcript.read_bytes()
        assert delete(host, "parent")
        assert not delete(host, "parent")
        assert transcript.read_bytes() == at_the_fork
        assert not any(b"numbat" in content for content in contents(tmp_path).values())
