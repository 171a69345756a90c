"""What the agent can do about a ticket: one move is one step.

A move is made at most once for a ticket, and its words name that ticket, so no two steps say the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from samples import documents
from samples.project import Project
from samples.script import Call
from samples.tickets import Ticket
from samples.tools import Tools


@dataclass(frozen=True)
class Desk:
    project: Project
    tools: Tools
    random: Random


class Move(NamedTuple):
    act: Callable[[Desk, Ticket], list[Call]]
    says: str
    thinks: str


def _todos(ticket: Ticket, statuses: list[str]) -> list[dict[str, str]]:
    tasks = ["Reproduce {key}", "Raise {setting} in {name} to {new}", "Open a pull request for {key}"]
    return [{"content": ticket.fill(task), "status": status} for task, status in zip(tasks, statuses, strict=True)]


def _plan(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.todowrite(_todos(ticket, ["in_progress", "pending", "pending"]))]


def _load_skill(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.skill("changing-a-limit", documents.SKILL)]


def _search(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.grep(ticket.function.setting)]


def _read_module(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.read(ticket.function.path)]


def _look_around(desk: Desk, ticket: Ticket) -> list[Call]:
    neighbours = desk.random.sample([path for path in desk.project.sources if path != ticket.function.path], 2)
    return [
        *(desk.tools.read_range(path, desk.random.randint(1, 20), 40) for path in neighbours),
        desk.tools.bash("git log --oneline -15", documents.git_log(desk.project, desk.random)),
    ]


def _read_log(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.bash(ticket.fill("grep {name} var/worker.log"), documents.worker_log(ticket, desk.random))]


def _view_dashboard(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.read_image(ticket.fill("var/screenshots/{slug}.png"))]


def _write_tests(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.write(ticket.fill("tests/test_{slug}.py"), documents.regression_tests(ticket, desk.random))]


def _run_tests(desk: Desk, ticket: Ticket) -> list[Call]:
    command = ticket.fill("pytest -k {name}")
    if desk.project.value_of(ticket.function) < ticket.new:
        return [desk.tools.bash(command, documents.failing_tests(ticket, desk.project, desk.random), failed=True)]
    return [desk.tools.bash(command, documents.passing_tests(ticket, desk.random))]


def _change(desk: Desk, ticket: Ticket) -> tuple[str, str]:
    head = desk.project.head_of(ticket.function)
    return "\n".join(head), "\n".join([*head[:-1], ticket.fill("    {setting} = {new}  # {key}")])


def _edit_from_memory(desk: Desk, ticket: Ticket) -> list[Call]:
    old, new = _change(desk, ticket)
    return [desk.tools.edit(ticket.function.path, old.replace("since: int = 0", "since=0"), new)]


def _read_function(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.read_range(ticket.function.path, desk.project.line_of(ticket.function), 25)]


def _edit(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.edit(ticket.function.path, *_change(desk, ticket))]


def _review(desk: Desk, ticket: Ticket) -> list[Call]:
    return [
        desk.tools.bash("ruff check src tests", "All checks passed!"),
        desk.tools.bash(ticket.fill("git diff {path}"), documents.git_diff(ticket, desk.project)),
    ]


def _write_note(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.write(ticket.fill("docs/changes/{slug}.md"), documents.change_note(ticket, desk.random))]


def _tick_off(desk: Desk, ticket: Ticket) -> list[Call]:
    return [desk.tools.todowrite(_todos(ticket, ["completed", "completed", "in_progress"]))]


def _commit(desk: Desk, ticket: Ticket) -> list[Call]:
    subject = ticket.fill("Let {name} take {new} rows")
    command = f'git switch -c {ticket.slug} && git add -A && git commit -m "{subject}"'
    commit = f"{ticket.slug} {desk.random.getrandbits(28):07x}"
    return [desk.tools.bash(command, f"Switched to a new branch '{ticket.slug}'\n[{commit}] {subject}")]


READ = Move(
    _read_module,
    "I'll read {path} to see what stops `{name}` short of {new} rows.",
    "{key} points at `{name}`. I should see the whole module before I change anything in it.",
)
VIEW_DASHBOARD = Move(
    _view_dashboard,
    "Let me look at the dashboard capture for {key}.",
    "The chart for {key} should show whether the backlog builds up all day or only at the peak.",
)
REPRODUCE = Move(
    _run_tests,
    "Running the tests of `{name}`, which should fail at {new} rows.",
    "If `{setting}` is the cause of {key}, the full-batch test fails with Truncated. Any other error means I am wrong.",
)
FIX = Move(
    _edit,
    "The limit of {old} is the cause. Raising `{setting}` in `{name}` to {new}.",
    "The traceback confirms it for {key}: the fetch stops at {old}. One line has to change, and I have its exact text.",
)
VERIFY = Move(
    _run_tests,
    "Now the same tests again, with `{name}` at {new}.",
    "The edit for {key} went in. The failing cases should pass now, and the others should not have moved.",
)

IN_ORDER = [
    Move(
        _plan,
        "I'll track {key} as three tasks.",
        "{key} has a few parts: reproduce it, change `{name}`, and get the change reviewed.",
    ),
    Move(
        _load_skill,
        "There is a checklist for this kind of change, so I'll load it before starting {key}.",
        "{key} changes a limit, and the project has its own rules for that.",
    ),
    Move(
        _search,
        "First, where else is `{setting}` used? {key} should touch only one place.",
        "Other modules may share the name `{setting}`. I need to know which of them {key} is about.",
    ),
    READ,
    Move(
        _look_around,
        "Checking how the neighbouring modules and recent commits treat limits like the one in {key}.",
        "Someone may have chosen {old} on purpose. Two other modules and the history will tell me, for {key}.",
    ),
    Move(
        _read_log,
        "The worker log should show how close `{name}` comes to {new} rows.",
        "Real traffic is better evidence for {key} than my reading of the code.",
    ),
    VIEW_DASHBOARD,
    Move(
        _write_tests,
        "Adding regression tests for {key}, at batch sizes up to {new}.",
        "Nothing covers the sizes between {old} and {new} for `{name}`. I want those tests before the fix.",
    ),
    REPRODUCE,
    Move(
        _edit_from_memory,
        "That is the failure from {key}. Changing the limit now.",
        "I remember the signature of `{name}` well enough to set it to {new} without another look.",
    ),
    Move(
        _read_function,
        "Let me get the exact lines of `{name}` before I put {new} in.",
        "An edit has to match character for character, so for {key} I'll read just that function again.",
    ),
    FIX,
    Move(
        _read_module,
        "Reading {path} once more to check the change for {key} in context.",
        "Does anything later in `{name}` assume fewer than {new} rows? The module as it now stands will show.",
    ),
    VERIFY,
    Move(
        _review,
        "Green. Linting, and a last look at the diff for {key}.",
        "The diff for {key} should be a single line in {path}. Anything more is an accident.",
    ),
    Move(
        _write_note,
        "Writing the note on {key} for the support teams, in English and Japanese.",
        "Support will be asked why the delays stopped. The note for {key} needs both numbers, {old} and {new}.",
    ),
    Move(
        _tick_off,
        "Only the pull request is left for {key}.",
        "Two of the three tasks for {key} are done, and the list should say so.",
    ),
    Move(
        _commit,
        "Committing {key} on its own branch.",
        "The user's rule about main still holds, so {key} goes on the branch {slug}.",
    ),
]
