"""An agent on the `anthropic` SDK, which reads files in the current folder.

ANTHROPIC_API_KEY=… python anthropic_agent.py "What does this project do?"
"""

import sys
from pathlib import Path
from typing import Any
from uuid import uuid4

import anthropic
from anthropic.types import Message, ToolUseBlock

import turnfold

MODEL, CONTEXT_LIMIT, MAX_TOKENS = "claude-sonnet-4-6", 200_000, 4_000
READ_FILE = {
    "name": "read_file",
    "description": "Read a file in the current folder.",
    "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


def run(task: str, session: turnfold.Session) -> str:
    provider, offered = anthropic.Anthropic(), session.tools(["recall", "search_context"])
    request: dict[str, Any] = {"system": f"Be brief.\n\n{offered.system_prompt}", "tools": [READ_FILE, *offered.tools]}

    def ask(view: turnfold.View) -> Message:
        try:
            reply: Message = provider.messages.create(
                model=MODEL, max_tokens=MAX_TOKENS, messages=view.messages, **request
            )
        except anthropic.APIStatusError as error:
            refusal = turnfold.Refusal(message=str(error), status=error.status_code)
            smaller = session.process(history, overflow_error=refusal, **request)
            if not smaller.retry:
                raise
            return ask(smaller)
        return reply

    history: list[Any] = [{"role": "user", "content": task}]
    usage = None
    while True:
        reply = ask(session.process(history, usage=usage, **request))
        usage = reply.usage
        history.append({"role": "assistant", "content": reply.content})
        if not (calls := [block for block in reply.content if block.type == "tool_use"]):
            return "".join(block.text for block in reply.content if block.type == "text")
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": answer(call, session)} for call in calls]
        history.append({"role": "user", "content": results})


def answer(call: ToolUseBlock, session: turnfold.Session) -> str:
    if call.name != "read_file":
        return session.call_tool(call.name, call.input).text
    file = Path(Path(str(call.input["path"])).name)
    return file.read_text(errors="replace") if file.is_file() else "There is no such file."


if __name__ == "__main__":
    with turnfold.Client() as client:
        session = client.session(
            uuid4().hex, format="anthropic", model=MODEL, context_limit=CONTEXT_LIMIT, reserve_tokens=MAX_TOKENS
        )
        print(run(sys.argv[1], session))
