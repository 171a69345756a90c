"""An agent reads, edits and undoes at random, and each excerpt in its views must be true of the files."""

import re
from random import Random
from statistics import mean

import pytest

from samples import Prompt, Step, write
from tests.hosting import LocalHost
from tests.promises.seeds import seeds
from tests.promises.seeing import seen
from tests.promises.workspace import PATHS, Agent, ClaudeCode, ClaudeCodeOnWindows, Codex, Pi, Workspace
from tests.sweeps import swept

_BATCH_SIZE = 10
_PLANS = 3
_FILE = re.compile(r"<turnfold-file>\n([^\n]*)\n(\[turnfold[^\n]*\n)?(.*?)</turnfold-file>", re.DOTALL)
_GAP = re.compile(r"^(…)(?: line (\d+))?\n", re.MULTILINE)
KNOWN_MOVES = Agent.READS + Agent.EDITS + Agent.HARMLESS


def assert_true(text, lines):
    """Each stretch is unbroken lines of the file, at its number if it has one. The file ends where no gap follows."""
    pieces = _GAP.split(text)
    # A host may have trimmed the blank lines at the start.
    if not text.startswith(("\n", "…")) and not any(pieces[2::3]):
        lines = "\n".join(lines).lstrip("\n").split("\n")
    for number, stretch in zip(["1", *pieces[2::3]], pieces[::3], strict=True):
        shown = stretch.splitlines()
        starts = [int(number) - 1] if number else range(len(lines))
        assert not shown or any(lines[start : start + len(shown)] == shown for start in starts), (number, stretch)
    if last := pieces[-1].strip("\n"):
        whole = "\n".join(lines).strip("\n")
        assert whole.endswith(last) if len(pieces) > 1 else whole == last


def sure_lines(excerpts, agent):
    """Checks a view's excerpts, and gives the lines that it shows of each file with no warning."""
    found = {path: set() for path in PATHS}
    for shown_path, warning, text in excerpts:
        path, lines = agent.path_of(shown_path), set(_GAP.sub("", text).splitlines())
        if warning:
            assert "… line " not in text and lines <= agent.space.ever[path], shown_path
        else:
            assert_true(text, agent.space.lines(path))
            found[path] |= lines
    return found


def run_session(host, agent, moves, key):
    """Gives, for each plan, the share of all the files' lines that it shows with no warning."""
    random, script, shares = agent.random, [*agent.opening, Prompt(f"Tidy {' and '.join(PATHS)}")], []
    settings = {"sessionKey": key, "bypassSummaries": random.random() < 0.3, "force": True}

    def work(steps):
        script.extend(Step(calls=[agent.call(random.choice(moves), random.choice(PATHS))]) for _ in range(steps))

    for _ in range(_PLANS):
        work(12)
        last_read = random.choice(PATHS)
        script.append(Step(calls=[agent.call("read", last_read)]))
        script += (Step(calls=[agent.call("long_check", last_read)]) for _ in range(5))
        work(newest := random.choice([0, 2]))  # These stay in view, and must not make an excerpt false either.
        view = host.process(agent.format_name, write(agent.format_name, script), 20_000, **settings)["messages"]
        sure = sure_lines((each for part in seen(agent.format_name, view) for each in _FILE.findall(part.text)), agent)
        own = {path: set(agent.space.lines(path)) for path in PATHS}
        assert newest or len(sure[last_read]) > len(own[last_read]) / 2
        shares.append(sum(map(len, sure.values())) / sum(map(len, own.values())))
    return shares


@pytest.mark.parametrize("batch", swept(seeds()))
@pytest.mark.parametrize("make_agent", [ClaudeCode, ClaudeCodeOnWindows, Codex, Pi])
def test_no_line_or_number_is_false_and_lines_are_shown(make_agent, batch):
    shares = []
    with LocalHost() as host:
        for seed in range(batch * _BATCH_SIZE, (batch + 1) * _BATCH_SIZE):
            agent = make_agent(Workspace(Random(f"{make_agent.__name__}-{seed}")))
            try:
                shares.append(run_session(host, agent, KNOWN_MOVES + Agent.UNSEEN * (seed % 2), f"seed-{seed}"))
            except AssertionError as error:
                error.add_note(f"Seed {seed}")
                raise
    assert mean(mean(each) for each in shares[::2]) > 0.5, "with no change unseen, most lines are known"
