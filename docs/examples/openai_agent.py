"""An agent on the `openai` SDK's Responses API, which reads files in the current folder.

OPENAI_API_KEY=… python openai_agent.py "What does this project do?"
"""

import json
import sys
from pathlib import Path
from typing import Any
from uuid import uuid4

import openai
from openai.types.responses import Response, ResponseFunctionToolCall

import turnfold

MODEL, CONTEXT_LIMIT = "gpt-6.1-sol", 922_000  # the limit on input, so no tokens are reserved for the reply
READ_FILE = {
    "type": "function",
    "name": "read_file",
    "description": "Read a file in the current folder.",
    "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
}


def run(task: str, session: turnfold.Session) -> str:
    provider, offered = openai.OpenAI(), session.tools(["recall", "search_context"])
    system = f"Be brief.\n\n{offered.system_prompt}"
    tools: list[Any] = [READ_FILE, *offered.tools]

    def ask(view: turnfold.View) -> Response:
        try:
            return provider.responses.create(model=MODEL, instructions=system, tools=tools, input=view.messages)
        except openai.APIStatusError as error:
            refusal = turnfold.Refusal(message=str(error), status=error.status_code)
            smaller = session.process(history, system=system, tools=tools, overflow_error=refusal)
            if not smaller.retry:
                raise
            return ask(smaller)

    history: list[Any] = [{"role": "user", "content": task}]
    usage = None
    while True:
        reply = ask(session.process(history, system=system, tools=tools, usage=usage))
        usage = reply.usage
        history += reply.output
        if not (calls := [item for item in reply.output if item.type == "function_call"]):
            return reply.output_text
        for call in calls:
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": answer(call, session)})


def answer(call: ResponseFunctionToolCall, session: turnfold.Session) -> str:
    if call.name != "read_file":
        return session.call_tool(call.name, call.arguments).text
    file = Path(Path(json.loads(call.arguments)["path"]).name)
    return file.read_text(errors="replace") if file.is_file() else "There is no such file."


if __name__ == "__main__":
    with turnfold.Client() as client:
        session = client.session(uuid4().hex, format="openai-responses", model=MODEL, context_limit=CONTEXT_LIMIT)
        print(run(sys.argv[1], session))
