"""Runs `turnfold compact` in this process, on files that the tests generate."""

import json
from typing import NamedTuple

from samples import story, write
from turnfold_server.cli import main

SCRIPT = story(seed=5, steps=40, prompts_every=8)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


class Compactor:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.settings = ["--tokenizer", "estimate", "--state-dir", str(folder / "state")]

    def save(self, content, name="saved.json"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def __call__(self, file, *arguments):
        return self.turnfold("compact", file, *self.settings, *arguments)

    def turnfold(self, *arguments):
        return Ran(main([str(argument) for argument in arguments]), *self._capsys.readouterr())


def claude_code_records(script=SCRIPT, model="claude-opus-4-5"):
    """A record for each block. The provider counts 20,000 tokens that the log does not show, and 1,000 a message."""
    records = []
    for number, message in enumerate(write("anthropic", script)):
        reply = {"id": f"msg_{number}", "model": model, "usage": {"input_tokens": 20_000 + 1_000 * number}}
        for block in message["content"]:
            records.append(
                {
                    "type": message["role"],
                    "uuid": f"r{len(records)}",
                    "parentUuid": records[-1]["uuid"] if records else None,
                    "sessionId": "original",
                    "message": message | {"content": [block]} | (reply if message["role"] == "assistant" else {}),
                    **({"toolUseResult": block["content"]} if block["type"] == "tool_result" else {}),
                }
            )
    return records
