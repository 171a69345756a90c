"""A real `turnfold gateway` process, and conversations to send through it."""

import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

import samples
from tests.gateway.provider import PATHS

TURNFOLD = [sys.executable, "-m", "turnfold_server"]
LIMIT = 20_000
FITS, TOO_LONG = 8, 50  # These are numbers of steps.
WORDS = "build cache river stone index table queue window signal button garden ladder".split()  # noqa: SIM905


class Gateway:
    def __init__(self, upstream, state_dir, *flags, limit=LIMIT):
        self.state_dir = state_dir
        self._log = Path(tempfile.mkstemp(dir=state_dir.parent)[1])
        command = [
            *TURNFOLD,
            "gateway",
            "--upstream",
            upstream,
            "--port",
            "0",
            *(["--limit", str(limit)] if limit else []),
        ]
        command += ["--state-dir", state_dir, "--tokenizer", "estimate", *flags]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | {"no_proxy": "*"})
        wait_until(lambda: "listening" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.url = re.search(r"listening on (\S+),", self.output)[1]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

    @property
    def output(self):
        return self._log.read_text()

    @property
    def server(self):
        """The `turnfold serve` that the gateway started."""
        (child,) = psutil.Process(self.process.pid).children()
        return child

    def ask(self, format_name, messages, headers=None, path="", **fields):
        content = body_of(format_name, messages, **fields)
        return self.http.post(PATHS[format_name] + path, content=content, headers=headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        assert self.process.wait(30) == 0, self.output


def body_of(format_name, messages, **fields):
    """Its spacing is not what the gateway would write, so a body that was written again does not pass for this one."""
    name = "input" if format_name == "openai-responses" else "messages"
    return json.dumps({"model": "scripted", name: messages, "stream": True, **fields}).encode()


def history(format_name, topic, steps, prompt=None):
    """Each step adds about 500 tokens. A longer history of the same topic begins with the shorter."""
    script = [samples.Prompt(prompt or f"Look into {topic}.")]
    for number in range(steps):
        words = random.Random(f"{topic} {number}").choices(WORDS, k=360)
        output = "\n".join(" ".join(words[start : start + 12]) for start in range(0, len(words), 12))
        call = samples.Call(f"call_{number}", "lookup", {"query": f"{topic} {number}"}, output)
        script.append(samples.Step(calls=[call]))
    return samples.write(format_name, script)


def chat(topic, replies):
    """A script with no tools. Each reply adds about 500 tokens."""
    script = [samples.Prompt(f"Tell me about {topic}.")]
    for number in range(replies):
        words = random.Random(f"{topic} {number}").choices(WORDS, k=400)
        script += [samples.Step(" ".join(words)), samples.Prompt(f"Go on with part {number}.")]
    return script


def stored_bytes(state_dir):
    """The server's timer may close a database meanwhile, which moves its log into it. So a log is read first."""
    content = {}
    for path in sorted(state_dir.rglob("*"), reverse=True):
        with suppress(FileNotFoundError):
            if path.is_file() and not path.name.endswith("-shm"):
                content[path] = path.read_bytes()
    return content


def stored_content(state_dir):
    """Every file and table, but for the statistics, which the server saves on a timer."""
    content = {path: data for path, data in stored_bytes(state_dir).items() if ".sqlite3" not in path.name}
    for path in state_dir.rglob("*.sqlite3"):
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            tables = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' AND name != 'conversation'"
            for (table,) in database.execute(tables).fetchall():
                content[path, table] = database.execute(f"SELECT * FROM {table}").fetchall()
    return content


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
