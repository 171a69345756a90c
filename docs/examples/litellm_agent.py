"""An agent on LiteLLM, which reads files in the current folder. It takes any model that LiteLLM knows.

OPENAI_API_KEY=… python litellm_agent.py "What does this project do?" openai/gpt-4.1
"""

import json
import sys
from pathlib import Path
from typing import Any
from uuid import uuid4

import litellm
from litellm.exceptions import BadRequestError, ContextWindowExceededError

import turnfold

MAX_TOKENS = 4_000
READ_FILE = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a file in the current folder.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    },
}


def run(task: str, model: str, session: turnfold.Session) -> str:
    offered = session.tools(["recall", "search_context"])
    tools = [READ_FILE, *offered.tools]

    def ask(view: turnfold.View) -> Any:
        try:
            return litellm.completion(model=model, messages=view.messages, tools=tools, max_tokens=MAX_TOKENS)
        except BadRequestError as error:  # LiteLLM does not recognise every overflow
            refusal = turnfold.Refusal(message=str(error), is_overflow=isinstance(error, ContextWindowExceededError))
            smaller = session.process(history, tools=tools, overflow_error=refusal)
            if not smaller.retry:
                raise
            return ask(smaller)

    system = f"Be brief.\n\n{offered.system_prompt}"
    history: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    usage = None
    while True:
        reply = ask(session.process(history, tools=tools, usage=usage))
        usage, message = reply.usage, reply.choices[0].message
        history.append(message)
        if not message.tool_calls:
            return str(message.content)
        for call in message.tool_calls:
            history.append({"role": "tool", "tool_call_id": call.id, "content": answer(call.function, session)})


def answer(call: Any, session: turnfold.Session) -> str:
    if call.name != "read_file":
        return session.call_tool(call.name, call.arguments).text
    file = Path(Path(json.loads(call.arguments)["path"]).name)
    return file.read_text(errors="replace") if file.is_file() else "There is no such file."


if __name__ == "__main__":
    litellm.suppress_debug_info = True  # or it prints advice at an overflow
    task, model = sys.argv[1:]
    limit = litellm.get_model_info(model)["max_input_tokens"] or 128_000
    with turnfold.Client() as client:
        session = client.session(
            uuid4().hex, format="openai-chat", model=model, context_limit=limit, reserve_tokens=MAX_TOKENS
        )
        print(run(task, model, session))
