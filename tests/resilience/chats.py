"""Small conversations whose every text says whose it is, and checks on what their views cite."""

import re
from pathlib import Path
from random import Random

from samples import screenshot
from tests.hosting import text_of
from turnfold import Connection

PICTURE = screenshot(1)
_HANDLE = re.compile(r"\bh\d{15}\b")
_LINK = re.compile(r"→ ([^\]]+)\]")


def connect(state_dir, *command, **handlers):
    options = {"stateDir": str(state_dir), "tokenizer": "estimate"}
    return Connection(*command, options=options, handlers={f"host/{name}": each for name, each in handlers.items()})


def summarize(job):
    return {"text": "\n".join(f"{heading}\nNothing of note." for heading in job["sections"])}


def output(secret, step):
    random = Random(f"{secret} {step}")
    return "".join(f"{secret} step{step} line {line}: {random.randrange(10**6)}\n" for line in range(40))


def chat(secret, steps=8, *, image=False):
    """In the `turns` format. More steps make a longer history with the same beginning."""
    first = [{"kind": "text", "text": f"Look into {secret}"}]
    if image:
        first.append({"kind": "attachment", "mediaType": "image/png", "data": PICTURE.base64})
    calls = (
        {"kind": "tool", "callId": f"c{step}", "name": "bash", "input": {"command": f"make {secret} {step}"}}
        | {"output": output(secret, step)}
        for step in range(steps)
    )
    later = {"role": "user", "items": [{"kind": "text", "text": f"Go on with {secret}"}]}
    made = [{"role": "assistant", "items": [call]} for call in calls]
    return [{"role": "user", "items": first}, *made[:1], later, *made[1:]]


def params(key, messages, **more):
    attachments = {"key": "k", "keepRecentImages": 0}
    required = {"sessionKey": key, "format": "turns", "messages": messages, "contextLimit": 4000}
    return required | {"attachments": attachments} | more


def process(server, key, messages, **more):
    return server.request("compact/process", params(key, messages, **more))


def recall(server, key, handle):
    return server.request("archive/recall", {"sessionKey": key, "handle": handle})["text"]


def search(server, key, query):
    return server.request("archive/search", {"sessionKey": key, "query": query})["hits"]


def delete(server, key):
    return server.request("session/delete", {"sessionKey": key})["deleted"]


def handles_in(result):
    return set(_HANDLE.findall(text_of(result["messages"])))


def links_in(result):
    return {Path(link) for link in _LINK.findall(text_of(result["messages"]))}


def assert_whole(server, key, result, secret):
    """All that the view cites is there, and is this conversation's."""
    assert handles_in(result)
    for handle in handles_in(result):
        assert secret in recall(server, key, handle)
    for link in links_in(result):
        assert link.read_bytes() == PICTURE.data
    for transcript in re.findall(r'/[^"\\]+transcript\d*\.md', text_of(result["messages"])):
        assert output(secret, 0) in Path(transcript).read_text(encoding="utf-8")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
