"""A conversation that a test writes entry by entry. Every view that it gets is held to the provider's rules."""

from collections import Counter
from itertools import count

import pytest

from samples import FORMAT_NAMES, Call, Prompt, Step, write
from tests.hosting import KEY
from tests.promises.seeing import handles, seen, texts, violations
from tests.sweeps import swept

SUMMARY = "Read the sources one by one. Nothing has been changed so far, and the cause is not yet known."

# For a slow test of a fault that has little to do with the format.
sweep_formats = pytest.mark.parametrize("chat", swept(FORMAT_NAMES), indirect=True)


def lines(name, tokens):
    return "\n".join(f"{name} holds entry number {number} of the table" for number in range(tokens // 11))


class Chat:
    def __init__(self, host, format_name):
        self.host, self.format = host, format_name
        self.script, self.view, self.shown = [], [], []
        self._numbers = count(1)

    @property
    def history(self):
        return write(self.format, self.script)

    def add(self, *entries):
        self.script += entries
        return self

    def ask(self, text, *images):
        return self.add(Prompt(text, images))

    def call(self, name, arguments, output, **details):
        return Call(f"call_{next(self._numbers)}", name, arguments, output, **details)

    def read(self, tokens):
        number = next(self._numbers)
        return Call(f"call_{number}", "read", {"path": f"src/file_{number}.py"}, lines(f"file_{number}", tokens))

    def work(self, steps, tokens=500, *, thinking=False, saying=0):
        for _ in range(steps):
            call = self.read(tokens)
            self.add(Step(lines(f"remark_{call.id}", saying), f"Thinking before {call.id}." * thinking, [call]))
        return self

    def process(self, limit, messages=None, **params):
        messages = self.history if messages is None else messages
        result = self.host.process(self.format, messages, limit, **params)
        self.view = result["messages"]
        self.shown = seen(self.format, self.view)
        assert not Counter(violations(self.format, self.view)) - Counter(violations(self.format, messages))
        return result

    def turn(self, limit, messages=None, **params):
        return self.process(limit, messages, method="kernel/processTurn", **params)

    def compress(self, start, end, summary=SUMMARY):
        ranges = [{"startRef": start, "endRef": end, "summary": summary}]
        return self.host.request("kernel/applyCompression", {"sessionKey": KEY, "ranges": ranges})

    def compress_as_offered(self, result, summary=SUMMARY):
        offer = result["nudge"]["ranges"][0]
        return self.compress(offer["startRef"], offer["endRef"], summary)

    def texts(self, *kinds):
        return texts(self.shown, *kinds)

    def recalled(self, key=KEY):
        """All that the handles in the view give."""
        return [self.host.recall(handle, key) for handle in sorted(handles(self.shown))]
