"""The client covers the whole protocol, and a program can name every type that it meets."""

import inspect
import typing

import pytest

import turnfold
from turnfold_protocol import methods
from turnfold_server import assembly, service

# An embedder stores a record whole, and a stage uses these through its context. Their own parts are internal.
OPAQUE = {"Record", "StageContext"}
LEFT_OUT = [
    turnfold.Session.__init__,  # only a client makes a session
    turnfold.AsyncSession.__init__,
    turnfold.InProcessTransport.__init__,  # it takes the service's types, which are imported only when it opens
    service.Resources.reader,  # only the engine can use what it returns
]


def named_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("turnfold"):
        yield annotation
    for argument in typing.get_args(annotation):
        for each in argument if isinstance(argument, list) else [argument]:
            yield from named_in(each)


def annotations_of(value):
    if inspect.isfunction(value):
        lazily_imported = {name: getattr(service, name) for name in service.__all__}
        yield from typing.get_type_hints(value, localns=lazily_imported).values()
    elif inspect.isclass(value) and value.__name__ not in OPAQUE:
        yield from (hint for name, hint in typing.get_type_hints(value).items() if not name.startswith("_"))
        for name, member in inspect.getmembers(value, inspect.isfunction):
            if (name == "__init__" or not name.startswith("_")) and member not in LEFT_OUT:
                yield from annotations_of(member)


def unexported(exported, elsewhere=()):
    found, waiting = set(), list(exported)
    while waiting:
        for annotation in annotations_of(waiting.pop()):
            new = set(named_in(annotation)) - found
            found |= new
            waiting += new
    assert len(found) > 30
    return sorted(f"{each.__module__}.{each.__name__}" for each in found if each not in [*exported, *elsewhere])


def exports(package):
    return [getattr(package, name) for name in package.__all__]


def test_every_type_that_the_client_takes_or_returns_is_exported():
    assert unexported(exports(turnfold)) == []


def test_every_type_that_the_service_takes_or_returns_is_exported():
    assert unexported([*exports(service), assembly.open_resources], elsewhere=exports(turnfold)) == []


@pytest.mark.parametrize("name", [name for name, each in methods.METHODS.items() if each.served_by == "server"])
def test_a_session_or_its_client_has_every_method(name):
    verb = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name.partition("/")[2])
    owner = "Client" if verb in ("list", "delete_prefix") else "Session"
    assert inspect.isfunction(getattr(getattr(turnfold, owner), verb))
    assert inspect.iscoroutinefunction(getattr(getattr(turnfold, f"Async{owner}"), verb))
