"""`python -m bench.long_life`: what a very long conversation costs when its system prompt keeps changing."""

import argparse
import tempfile
from pathlib import Path

import msgspec
import psutil

import samples
import turnfold
from turnfold_engine.base.parts import Json
from turnfold_protocol import methods

_LIMIT = 200_000
_STEPS_A_PROMPT = 100
_REPORTS = 4


def run(messages: list[Json], *, is_changing: bool, is_bound: bool) -> None:
    """Prints a row of the table at each quarter of the conversation."""
    ends = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    fixed = {"sessionKey": "long", "format": "openai-chat", "contextLimit": _LIMIT, "reasoning": {"bound": is_bound}}
    name = f"{'changing' if is_changing else 'fixed'}{', bound' if is_bound else ''}"
    with (
        tempfile.TemporaryDirectory() as folder,
        turnfold.Connection(options={"stateDir": folder, "tokenizer": "estimate"}) as server,
    ):
        process = psutil.Process(server.process.pid)
        idle, plans, base, sent = process.memory_info().rss, 0, None, 0
        for step, end in enumerate(ends, 1):
            if is_changing and step % _STEPS_A_PROMPT == 0:
                messages = [{"role": "system", "content": f"You are a coding agent. It is day {step}."}, *messages[1:]]
                base, sent = None, 0
            result = server.request(methods.PROCESS.name, fixed | {"messages": messages[sent:end], "base": base})
            base, sent = {"revision": result["revision"], "keep": end}, end
            plans += result["outcome"] == "planned"
            if step % (len(ends) // _REPORTS) == 0:
                size = len(msgspec.json.encode(messages[:end]))
                disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
                memory = process.memory_info().rss - idle
                print(
                    f"| {name} | {step:,} | {size / 1e6:.1f} MB | {plans} | {disk / size:.1f} | {memory / size:.1f} |"
                )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.long_life", description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--bound", action="store_true", help="for a model with bound reasoning")
    options = parser.parse_args()
    story = [each for each in samples.write("openai-chat", samples.story(1, options.steps)) if each["role"] != "system"]
    messages = [{"role": "system", "content": "You are a coding agent."}, *story]
    print("| System prompt | Steps | History | Plans | Disk over history | Memory over history |")
    print("|---|--:|--:|--:|--:|--:|")
    for is_changing in (False, True):
        run(messages, is_changing=is_changing, is_bound=options.bound)


if __name__ == "__main__":
    main()
