"""A conversation that a test writes call by call, and the view that the real service gives of it."""

import re

from samples import Call, Prompt, Step, write
from turnfold_engine.formats import FORMATS

LIMIT = 16_000


class Chat:
    """A conversation that is sent after every few steps, so that each plan builds on the one before."""

    def __init__(self, host, format_name="anthropic", limit=LIMIT, **params):
        self.host, self.format_name, self.limit, self.params = host, format_name, limit, params
        self.script, self.plans, self.parts = [], 0, []

    def add(self, *entries):
        self.script += entries
        return self

    def call(self, name, arguments, output, failed=False, saying=""):
        return self.add(Step(saying, calls=[Call(f"c{len(self.script)}", name, arguments, output, failed)]))

    def work(self, steps, saying="", after=None):
        for _ in range(steps):
            number = len(self.script)
            log = "\n".join(f"worker {number} finished batch {n} of the queue" for n in range(80))
            self.call("bash", {"command": f"cat logs/{number}.log | uniq"}, log, saying=saying)
            if after:
                self.add(Prompt(after(number)))
            if number % 3 == 0:
                self.send()
        return self

    def until(self, plans):
        while self.plans < plans:
            self.work(1)
        return self

    def send(self, **params):
        result = self.host.process(
            self.format_name, write(self.format_name, self.script), self.limit, **self.params | params
        )
        assert result["fits"]
        assert not list(FORMATS[self.format_name].check(result["messages"]))
        self.plans += result["outcome"] == "planned"
        self.parts = parts_of(self.format_name, result["messages"])
        return self

    @property
    def text(self):
        return "\n".join(part.text for part in self.parts)

    @property
    def notes(self):
        return "\n".join(re.findall(r"<turnfold-history>.*?</turnfold-history>", self.text, re.DOTALL))

    def folded(self):
        """The notes, once later work has pushed all that came before it out of the steps."""
        return self.until(self.plans + 2).notes


def parts_of(format_name, messages):
    return [part for message in messages for part in FORMATS[format_name].read(message).parts]


def filler(topic, sentences):
    return " ".join(f"Point {n} about {topic} needs no more said." for n in range(sentences))
