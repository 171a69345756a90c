"""Small conversations with one feature each, and ways to look at a result."""

import re
import threading
from functools import cache
from random import Random

import anyio
import pytest

from samples import Call, Prompt, Step, screenshot, story, write
from tests.hosting import KEY, text_of
from turnfold_protocol.errors import TurnfoldError

HANG_SECONDS = 60  # only turns a hang into a failure
SUMMARY_STAGES = ["assistant-runs", "prefix-summary"]
_WORDS = "order queue batch worker index cache retry ledger socket parser window buffer table column field".split()  # noqa: SIM905


def prose(label, words):
    """About a token a word, and found again by its label."""
    return f"{label} {' '.join(Random(label).choices(_WORDS, k=words))}."


def tool_step(number, name="bash", arguments=None, *, words=300, reasoning="", **call):
    made = Call(f"c{number}", name, arguments or {"command": f"job {number}"}, prose(f"OUT{number}X", words), **call)
    return Step(reasoning=reasoning, calls=[made])


def tool_steps(first, end, **step):
    return [tool_step(number, **step) for number in range(first, end)]


def chat(runs, *, words=900, first=0):
    """Runs that only a summary can shrink, then a live request."""
    pairs = ((Prompt(f"Question {n}?"), Step(prose(f"ANSWER{n}X", words))) for n in range(first, first + runs))
    return [*(entry for pair in pairs for entry in pair), Prompt(f"Question {first + runs}?")]


def runs(count):
    """A chat in which each run also has a call, whose result can carry a note of its own."""
    script = []
    for number, entry in enumerate(chat(count)):
        script += [tool_step(1000 + number, "read", {"path": str(number)}, words=1), entry] if number % 2 else [entry]
    return script


@cache
def shot(number):
    return screenshot(number, 1000, 1000)  # 1,296 tokens to Claude


def shot_steps(first, end):
    return [tool_step(n, "screenshot", {"url": f"/page/{n}"}, words=5, images=[shot(n)]) for n in range(first, end)]


@cache
def _story(steps):
    return story(1, steps)


def long_history(format_name="anthropic"):
    """About 30,000 tokens."""
    return write(format_name, _story(40))


def params_of(messages, limit, **params):
    return {"sessionKey": KEY, "format": "anthropic", "messages": messages, "contextLimit": limit} | params


def stage_names(result):
    return [stage["name"] for stage in result["plan"]["stages"]]


def handles_in(messages):
    return list(dict.fromkeys(re.findall(r"\bh\d{15}\b", text_of(messages))))


def recallable(host, messages):
    """Every text that the handles in a view lead to, directly or through other texts."""
    texts, waiting = {}, handles_in(messages)
    for handle in waiting:
        if handle not in texts:
            texts[handle] = host.recall(handle)
            waiting += handles_in([texts[handle]])
    return list(texts.values())


def links_in(messages):
    return [link.replace("\\\\", "\\") for link in re.findall(r"\[[\w/+.-]+(?: \d+x\d+)? → (.*?)\]", text_of(messages))]


def files_in(folder):
    """Less SQLite's own, which come and go as connections do."""
    found = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm")))
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in found}


def refusal(call, *args, **kwargs):
    with pytest.raises(TurnfoldError) as raised:
        call(*args, **kwargs)
    return raised.value


def summary_for(job, remark="WRITTEN"):
    return "\n".join(f"{heading}\n- {remark} {job['key'][:6]}" for heading in job["sections"])


class Summariser:
    """A `host/summarize` that can be held back. `answer` gives a job's text."""

    def __init__(self, answer=summary_for, *, held=False):
        self.answer, self.jobs = answer, []
        self.at_once = self.most_at_once = self.cancelled = 0
        self.handlers = {"host/summarize": self._summarize}
        self.gate = threading.Event()
        self._arrivals = threading.Semaphore(0)
        if not held:
            self.gate.set()

    def wait_for(self, jobs):
        for _ in range(jobs):
            assert self._arrivals.acquire(timeout=HANG_SECONDS)

    async def _summarize(self, job):
        self.jobs.append(job)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        self._arrivals.release()
        try:
            while not self.gate.is_set():
                await anyio.sleep(0.005)
        except anyio.get_cancelled_exc_class():
            self.cancelled += 1
            raise
        finally:
            self.at_once -= 1
        return {"text": self.answer(job)}
