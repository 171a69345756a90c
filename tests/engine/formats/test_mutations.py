"""However a message is damaged, `read` refuses it or everything else can handle it."""

from contextlib import suppress
from random import Random

import pytest
from msgspec import ValidationError

from tests.engine.formats import examples as ex
from tests.engine.formats.test_reading import READINGS
from tests.engine.formats.test_rules import CASES
from turnfold_engine.base.parts import Kind
from turnfold_engine.formats import FORMATS

ROUNDS = 3000
ODD_VALUES = [None, True, 0, 1.5, "", "x", [], [1], [{}], {}, {"type": "text"}, {"type": []}]
REWRITES = {
    Kind.PROSE: ("set_text", "New"),
    Kind.CONTEXT: ("set_text", "New"),
    Kind.RESULT: ("set_text", "New"),
    Kind.CALL: ("set_input", {}),
    Kind.ATTACHMENT: ("set_link", "New"),
}


def slots(node):
    """Every container in a value, with each of its keys and what is under it."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key, node[key]
            yield from slots(node[key])


def mutated(message, donors, random):
    message = ex.decoded(message)
    for _ in range(random.randint(1, 2)):
        holder, key, _ = random.choice([*slots(message)] or [(message, "role", None)])
        _, donor_key, donor = random.choice(donors)
        match random.randrange(4):
            case 0 if message:
                del holder[key]
            case 1 if isinstance(holder, dict) and isinstance(donor_key, str):
                holder[donor_key] = ex.decoded(random.choice([donor, *ODD_VALUES[:: random.choice([1, 99])]]))
            case 2:
                holder[key] = ex.decoded(donor)
            case _:
                holder[key] = ex.decoded(random.choice(ODD_VALUES))
    return message


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_message_is_refused_or_handled(name):
    codec, random = FORMATS[name], Random(name)
    originals = [
        *ex.conversation(name) * 10,
        *(message for format_name, message, *_ in READINGS if format_name == name),
        *(message for messages, _ in CASES[name] for message in messages),
    ]
    donors, accepted = list(slots(originals)), []
    for _ in range(ROUNDS):
        message = mutated(random.choice(originals), donors, random)
        with suppress(ValidationError):
            codec.read(message)
            accepted.append(message)
    assert ROUNDS / 10 < len(accepted) < ROUNDS

    def some_edit(part):
        return random.choice([None, ("remove",), None if part.fixed else REWRITES.get(part.kind)])

    view = ex.edited(name, accepted, some_edit)
    for message in view:
        if codec.read(message).role == "model":
            codec.unbind(message)
        codec.mark(message, ex.spelled(name))
        codec.read(message)
    for messages in (accepted, view):
        assert all(0 <= violation.message_index < len(messages) for violation in codec.check(messages))
