"""Small histories whose sizes can be worked out by hand: a block costs one token for each word, and four more."""

import msgspec

from samples import Call, Prompt, Step, write
from turnfold_engine.base.plan import Plan
from turnfold_engine.base.policy import Policy
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.facts import Work
from turnfold_engine.history.file_reads import Reads
from turnfold_engine.history.history import read_history
from turnfold_engine.history.message import Reader
from turnfold_engine.pruning.edits.draft import Draft

READER = Reader(FORMATS["anthropic"], Tokenizer("words", lambda text: len(text.split()), True), "claude")


def prompt(tokens):
    return Prompt("word " * (tokens - 4))


def steps(count, tokens=100, first=0, reasoning=""):
    """Steps whose call and result come to `tokens`, of which the call has seven."""
    calls = (Call(f"c{n}", "bash", {"command": "make"}, "word " * (tokens - 11)) for n in range(first, first + count))
    return [Step(reasoning=reasoning, calls=[call]) for call in calls]


def history_of(script):
    return read_history(READER, None, 0, [msgspec.json.encode(message) for message in write("anthropic", script)])


def draft_of(script, **policy):
    return Draft(history_of(script), Policy(**policy), Plan(), "")


def facts_of(*calls):
    """Each call is a name, an input and an output, and may have a flag that it failed. Without one, none is stated."""
    script = [Prompt("Go"), *(Step(calls=[Call(f"c{n}", *call)]) for n, call in enumerate(calls))]
    name = "anthropic" if any(len(call) > 3 for call in calls) else "openai-chat"
    raws = [msgspec.json.encode(message) for message in write(name, script)]
    return Work(read_history(READER._replace(format=FORMATS[name]), None, 0, raws), Policy()).facts


def lines_read(*call):
    """The path, the first line's number and the lines of each span that a call shows."""
    [fact] = facts_of(call)
    return [each[:3] for each in Reads(Conventions({})).lines(fact)]
