"""A host's loop around the kernel, with a history that the test writes step by step."""

from random import Random

from samples import Call, Prompt, Step, requests
from tests.hosting import KEY, text_of
from turnfold_engine.formats import FORMATS

RULE = "Fix the build, and never push to main."
SUMMARY = "Read the sources one by one. Nothing has been changed so far, and the cause is not yet known."
_WORDS = ("alpha", "river", "stone", "cloud", "table", "green", "house", "water", "light", "paper", "model", "north")


def filler(tokens, seed=0):
    """Each of these words is one token of `o200k_base`, and six characters with its space."""
    return " ".join(Random(seed).choices(_WORDS, k=tokens))


def summarised(offer, summary=SUMMARY):
    return {"startRef": offer["startRef"], "endRef": offer["endRef"], "summary": summary}


def span(start, end, summary=SUMMARY):
    return summarised({"startRef": start, "endRef": end}, summary)


def codes(result):
    return [error["code"] for error in result["errors"]]


def violations(format_name, messages):
    return list(FORMATS[format_name].check(messages))


class Agent:
    """In the `turns` format, the prompt is m1 and step n is m(n+1)."""

    def __init__(self, host, format_name="turns", limit=64_000, *, key=KEY, **params):
        self.host, self.format, self.limit, self.key, self.params = host, format_name, limit, key, params
        self.view = []
        self.calls = 0
        self._base = None
        self.rewind([Prompt(RULE)])

    def rewind(self, script):
        self.script, self._base = [], None
        self._requests = requests(self.format, self.script)
        return self.add(*script)

    def add(self, *entries):
        """A reply with no calls enters the history with whatever follows it."""
        for entry in entries:
            self.script.append(entry)
            if isinstance(entry, Prompt) or (isinstance(entry, Step) and entry.calls):
                self.history = next(self._requests)
        return self

    def call(self, name, arguments, output, *, failed=False, call_id=None):
        self.calls += 1
        return Call(call_id or f"call_{self.calls}", name, arguments, output, failed)

    def step(self, *call, **details):
        return self.add(Step(calls=[self.call(*call, **details)]))

    def work(self, steps, tokens=1000):
        for _ in range(steps):
            number = self.calls + 1
            self.step("read", {"path": f"src/file_{number}.py"}, f"contents_{number}_ {filler(tokens, number)}")
        return self

    def turn(self, **params):
        """Sends only what is new, and keeps the whole view."""
        base = {"base": self._base} if self._base else {}
        messages = self.history[self._base["keep"] if self._base else 0 :]
        params = {"method": "kernel/processTurn", "sessionKey": self.key} | self.params | base | params
        result = self.host.process(self.format, messages, self.limit, **params)
        delta = result.get("delta") or {"keep": 0, "messages": result["messages"]}
        self.kept = delta["keep"]
        self.view = self.view[: self.kept] + delta["messages"]
        self._base = {"revision": result["revision"], "keep": len(self.history)}
        return result

    def until_nudged(self, tokens=1000):
        for _ in range(200):
            if (result := self.work(1, tokens).turn())["nudge"]["shouldInject"]:
                return result
        raise AssertionError("no nudge came")

    def restart(self):
        self.host.restart()
        self._base = None

    def request(self, method, **params):
        return self.host.request(method, {"sessionKey": self.key} | params)

    def apply(self, *ranges, **params):
        return self.request("kernel/applyCompression", ranges=ranges, **params)

    def tool(self, name, arguments=None, **params):
        return self.request("kernel/callTool", name=name, arguments=arguments, **params)

    def compress(self, arguments):
        """As the model would: the call and its result enter the history."""
        result = self.tool("compress", arguments, toolCallId=f"call_{self.calls + 1}")
        shown = arguments if isinstance(arguments, dict) else {"raw": arguments}
        self.step("compress", shown, result["text"], failed=result["isError"])
        return result

    def search(self, query, **params):
        return self.request("archive/search", query=query, **params)["hits"]

    @property
    def seen(self):
        return text_of(self.view)

    @property
    def last_text(self):
        return "\n".join(part.text for part in FORMATS[self.format].read(self.view[-1]).parts)

    @property
    def nudge_text(self):
        """What a nudge has added to the last message."""
        return "".join(self.last_text.partition("[turnfold] Context is")[1:])
