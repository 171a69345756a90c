"""Small `openai-chat` histories, and a summary for them."""

from types import SimpleNamespace

from turnfold.adapters.pruner import Framework


def step(number):
    function = {"name": "bash", "arguments": f'{{"command":"make part{number}"}}'}
    log = f"marker{number}x\n" + "cc -c util.c: warning: unused variable\n" * 200
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": log},
    ]


def building(steps):
    return [{"role": "user", "content": "Fix the build"}, *(each for number in range(steps) for each in step(number))]


def talking(turns=8):
    """Only summaries can make it smaller."""
    history = []
    for number in range(turns):
        answer = f"Module {number} parses the input and checks each field in turn. " * 200
        history += [{"role": "user", "content": f"Explain module {number}"}, {"role": "assistant", "content": answer}]
    return [*history, {"role": "user", "content": "Go on"}]


def summary(job):
    return "\n".join(f"{section}\nSaid by the summariser." for section in job.sections)


def plain_framework(format="openai-chat"):
    """One whose messages are in a format that the server reads."""
    return Framework("plain", format, lambda history: SimpleNamespace(messages=history, restore=list), (), "Stop it.")
