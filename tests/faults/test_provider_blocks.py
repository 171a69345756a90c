"""Blocks that only a provider can write, and what can be recalled of them once they have left the view."""

import json
import random
import re
from base64 import b64encode

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import LocalHost

FILE = b64encode(random.Random(1).randbytes(3000)).decode()
PDF = {"type": "base64", "media_type": "application/pdf", "data": FILE}


def ai_sdk_step(value):
    named = {"toolCallId": "s1", "toolName": "draw"}
    call = {"type": "tool-call", **named, "input": {}, "providerExecuted": True}
    result = {"type": "tool-result", **named, "output": {"type": "json", "value": value}}
    return [{"role": "assistant", "content": [call, result]}]


STEPS = {
    "a fetched PDF": (
        "anthropic",
        [
            {
                "role": "assistant",
                "content": [
                    {"type": "server_tool_use", "id": "s1", "name": "web_fetch", "input": {"url": "https://a.example"}},
                    {
                        "type": "web_fetch_tool_result",
                        "tool_use_id": "s1",
                        "content": {"type": "web_fetch_result", "content": {"type": "document", "source": PDF}},
                    },
                ],
            }
        ],
    ),
    "a generated image": (
        "openai-responses",
        [{"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": FILE}],
    ),
    "a file in a field": ("ai-sdk", ai_sdk_step({"result": FILE})),
    "files in a list": ("ai-sdk", ai_sdk_step({"images": [FILE], "signature": "sealed" * 100})),
}


@pytest.mark.parametrize("method", ["compact/process", "compact/handover"])
@pytest.mark.parametrize("name", STEPS)
def test_a_file_inside_a_providers_block_can_be_recalled(name, method, tmp_path):
    format_name, step = STEPS[name]
    work = [
        Step(calls=[Call(f"c{n}", "bash", {"command": f"job {n}"}, f"line {n} of a log\n" * 200)]) for n in range(20)
    ]
    history = [
        *write(format_name, [Prompt("Draw it.")]),
        *step,
        *write(format_name, [Step("Here."), Prompt("Go on."), *work]),
    ]
    with LocalHost(tmp_path) as host:
        result = host.process(format_name, history, 8000, method=method)
        texts, seen = [json.dumps(result.get("summary") or result["messages"])], set()
        assert FILE not in texts[0]
        host.restart()
        for text in texts:
            handles = set(re.findall(r"\bh\d{15}\b", text)) - seen
            seen |= handles
            texts += map(host.recall, handles)
    assert any(text.startswith("data:") and text.endswith(FILE) for text in texts)


def test_a_search_that_oh_my_pi_keeps_for_anthropic_is_pruned_under_bypass_summaries(tmp_path):
    history = write("pi", [Prompt("Find the tax rates.")])
    for n in range(20):
        page = {"type": "web_search_result", "url": f"https://a.example/{n}", "encrypted_content": "sealed" * 800}
        blocks = [
            {"type": "server_tool_use", "id": f"s{n}", "name": "web_search", "input": {"query": f"rate {n}"}},
            {"type": "web_search_tool_result", "tool_use_id": f"s{n}", "content": [page]},
        ]
        reply, prompt = write("pi", [Step(f"Found rate {n}."), Prompt("Next.")])
        reply["content"][:0] = [{"type": "anthropicServerTool", "block": block} for block in blocks]
        history += [reply, prompt]
    with LocalHost(tmp_path) as host:
        result = host.process("pi", history, 8000, bypassSummaries=True)
    view = json.dumps(result["messages"], ensure_ascii=False)
    assert (result["fits"], result["warnings"]) == (True, [])
    assert "web_search «rate 9»: ok" in view and "Found rate 0." in view
    kinds = [
        block["block"]["type"] for message in result["messages"] for block in message["content"] if "block" in block
    ]
    assert 0 < kinds.count("server_tool_use") == kinds.count("web_search_tool_result") < 20


@pytest.mark.parametrize("name", STEPS)
def test_a_long_chat_whose_replies_are_nothing_but_a_providers_blocks_fits(name, tmp_path):
    format_name, step = STEPS[name]
    history = write(format_name, [Prompt("Draw it.")])
    for number in range(40):
        history += json.loads(re.sub(r'"(s1|ig_1)"', rf'"\1_{number}"', json.dumps(step)))
        history += write(format_name, [Prompt(f"Now number {number}.")])
    with LocalHost(tmp_path) as host:
        limit = host.process(format_name, history, 10**7, method="compact/plan")["tokens"]["before"] // 3
        result = host.process(format_name, history, limit)
    assert (result["fits"], result["warnings"]) == (True, [])
