"""Prints the manual's worked example, as Markdown: `python -m examples.worked_example`.

It prunes the session of `make demo` with the default settings. `make generate` copies each block into the manual.
"""

import json
import subprocess
import sys
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from examples.demo import FORMAT, SEED, STEPS, WINDOW
from samples import requests, story
from turnfold import Client, Recovery, View

KEY = "demo"

# These are in running order. A stage that is missing here fails the script, since the page must then be reworded.
_WHAT_STAGES_DID = {
    "skills": "Removed instructions that were loaded for earlier tasks",
    "superseded-reads": "Removed the text of files that were read again later",
    "failed-inputs": "Removed the arguments of old calls that failed",
    "old-tools": "Replaced old tool calls and results with notes",
    "reasoning": "Removed the model's old reasoning",
    "remaining-tools": "Did the same to more recent calls",
    "working-set": "Put back excerpts of the files in use",
    "assistant-runs": "Moved the model's old remarks into notes",
    "prefix-summary": "Gave the oldest requests one note between them",
}
_ROLE_WIDTH = 11
_CALL_WIDTH = 46
_LINE_WIDTH = 100
_NOTE_END_LINES = 8


class Request(NamedTuple):
    number: int
    history: list[Any]
    view: View


class Run(NamedTuple):
    requests: list[Request]
    explanation: str  # what `turnfold explain` prints afterwards

    @property
    def planned(self) -> list[Request]:
        return [request for request in self.requests if request.view.plan]


def run() -> Run:
    # With no transcript to cite, no path of this machine can affect the counts.
    recovery = Recovery(files=False)
    with TemporaryDirectory() as state_dir:
        with Client(state_dir=state_dir, store="sqlite", tokenizer="estimate", recovery=recovery) as client:
            session = client.session(KEY, format=FORMAT, context_limit=WINDOW, append_only=True)
            histories = requests(FORMAT, story(seed=SEED, steps=STEPS))
            made = [Request(number, list(each), session.process(each)) for number, each in enumerate(histories, 1)]
        command = [sys.executable, "-X", "utf8", "-m", "turnfold_server", "explain", KEY, "--state-dir", state_dir]
        return Run(made, subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout)


def blocks(example: Run) -> dict[str, str]:
    """Each block of Markdown, by the name that the manual gives it."""
    first = example.planned[0]
    before, after = noted_request(first)
    return {
        "before": fenced(transcript(before)),
        "after": fenced(transcript(after)),
        "sizes": sizes(example.requests[0].view),
        "first-plan": first_plan(first),
        "stages": stages(first.view),
        "requests": later_requests(example),
        "explain": fenced(first_explained_plan(example.explanation)),
    }


def noted_request(request: Request) -> tuple[list[Any], list[Any]]:
    """The agent's work on one prompt, in the history and in the view: the one whose note is shortest."""

    def works(messages: list[Any]) -> list[list[Any]]:
        prompts = (index for index, message in enumerate(messages) if message["role"] == "user")
        return [messages[first + 1 : second] for first, second in pairwise(prompts)]

    pairs = zip(works(request.history), works(request.view.messages), strict=True)
    return min((pair for pair in pairs if "Changed" in str(pair[1])), key=lambda pair: len(str(pair[1])))


def transcript(messages: Sequence[Any]) -> Iterator[str]:
    """Shows a call and the size of its result on one line, a reply's first paragraph, and a note's two ends."""
    outputs = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
    for message in messages:
        lines: list[str] = []
        if message["content"] and message["role"] != "tool":
            opening, more, _ = message["content"].partition("\n\n")
            lines += (f"{opening} …" if more else opening).splitlines()
        notes: list[str] = []
        for call in message.get("tool_calls", []):
            subject, *_ = json.loads(call["function"]["arguments"]).values()
            label = f"{call['function']['name']}: {subject if isinstance(subject, str) else '…'}"
            label = textwrap.shorten(label, _CALL_WIDTH - 1, placeholder=" …")
            if "<turnfold-history>" in (output := outputs[call["id"]]):
                lines.append(label)
                whole = list(filter(None, output.splitlines()))
                start, end = whole[:3], whole[3:][-_NOTE_END_LINES:]
                notes += [*start, *[f"… {len(whole) - len(start + end)} more lines"] * (start + end != whole), *end]
            else:
                lines.append(f"{label:{_CALL_WIDTH}}→ {len(output):,} characters")
        yield from under(message["role"], lines)
        yield from under("tool", notes)


def under(role: str, lines: Sequence[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        shown = line if len(line) <= _LINE_WIDTH else textwrap.shorten(line, _LINE_WIDTH, placeholder=" …")
        yield ("" if number else role).ljust(_ROLE_WIDTH) + shown


def sizes(view: View) -> str:
    trigger, target = view.tokens.trigger, view.tokens.target
    rows = [
        ("The **room**", "The window, less any tokens reserved for the reply", f"{WINDOW:,}"),
        ("The **trigger**", f"The size at which pruning starts: {trigger / WINDOW:.0%} of the room", f"{trigger:,}"),
        ("The **target**", f"The size that pruning aims for: {target / WINDOW:.0%} of the room", f"{target:,}"),
    ]
    return table(("Size", "Is", "Here"), "|---|---|--:|", rows)


def first_plan(request: Request) -> str:
    tokens = request.view.tokens
    return (
        f"At request {request.number}, the history has {len(request.history)} messages and {tokens.before:,} tokens. "
        f"The agent has just read a long log, so the target is raised to {tokens.target:,}."
    )


def stages(view: View) -> str:
    assert view.plan
    left = view.tokens.before
    rows = [("", "The history", "", f"{left:,}")]
    for stage in sorted(view.plan.stages, key=lambda stage: list(_WHAT_STAGES_DID).index(stage.name)):
        left -= stage.saved_tokens
        rows.append((f"`{stage.name}`", _WHAT_STAGES_DID[stage.name], signed(-stage.saved_tokens), f"{left:,}"))
    citation = "Added the transcript's path"
    rows.append(("", citation, signed(view.tokens.after - left), f"**{view.tokens.after:,}**"))
    return table(("Stage", "What it did", "Change", "Tokens left"), "|---|---|--:|--:|", rows)


def later_requests(example: Run) -> str:
    first, second = (request.number for request in example.planned[:2])
    tokens = {request.number: request.view.tokens for request in example.requests}
    growth = tokens[first + 1].after - tokens[first].after
    replayed = tokens[second - 1].after + tokens[second].before - tokens[second - 1].before
    events = {
        first - 1: "Nothing",
        first: "The first plan",
        first + 1: f"A replay: both grew by {growth:,} tokens",
        second - 1: "A replay, still under the trigger",
        second: f"The second plan, since a replay would have had {replayed:,} tokens",
        len(tokens): f"The last request, after {len(example.planned)} plans in all",
    }
    rows = [(str(at), f"{tokens[at].before:,}", f"{tokens[at].after:,}", event) for at, event in events.items()]
    return table(("Request", "History", "View", "What happened"), "|--:|--:|--:|---|", rows)


def first_explained_plan(explanation: str) -> Iterator[str]:
    """Leaves out the plan's time, which differs on each run."""
    return (line for line in explanation.partition("\n\n")[0].splitlines() if not line.startswith("  When"))


def signed(tokens: int) -> str:
    return f"{tokens:+,}".replace("-", "\N{MINUS SIGN}")


def table(headings: Sequence[str], rule: str, rows: Sequence[Sequence[str]]) -> str:
    heading, *body = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([heading, rule, *body])


def fenced(lines: Iterator[str]) -> str:
    return "\n".join(["```text", *lines, "```"])


if __name__ == "__main__":
    sys.stdout.buffer.write(("\n\n".join(blocks(run()).values()) + "\n").encode())
