"""A host that answers a read with "unchanged" does not know that the earlier result has been pruned."""

import re

import pytest

from samples import Prompt
from tests.engine.chats import Chat, filler

POINTERS = ["File unchanged since last read. See the earlier result.", '{"status": "unchanged"}']


def answer_to_second_read(host, text, pointer):
    chat = Chat(host, stages=["old-tools", "remaining-tools"]).add(Prompt("Go."))
    assert text not in chat.call("read", {"path": "a.txt"}, text).until(1).text
    return chat.call("read", {"path": "a.txt"}, pointer).send().parts[-1].text


@pytest.mark.parametrize("pointer", POINTERS)
def test_a_pointer_to_a_pruned_result_gets_that_result(host, pointer):
    answer = answer_to_second_read(host, text := filler("the file", 40), pointer)
    assert answer.startswith(pointer) and answer.endswith(text)


def test_it_gets_only_the_handle_if_there_is_no_room(host):
    answer = answer_to_second_read(host, text := filler("the file", 800), POINTERS[0])
    assert text not in answer and host.recall(re.search(r"recall (h\d+)", answer)[1]) == text


def test_a_pointer_to_a_result_that_is_in_view_is_left_alone(host):
    chat = Chat(host).add(Prompt("Go.")).until(1).call("read", {"path": "a.txt"}, filler("the file", 40))
    assert chat.call("read", {"path": "a.txt"}, POINTERS[0]).send().parts[-1].text == POINTERS[0]
