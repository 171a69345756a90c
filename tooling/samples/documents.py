"""The longer texts of a story: what commands print, and what the agent writes to files."""

from random import Random

from samples.project import Project
from samples.tickets import Ticket

_REGIONS = ["berlin", "lisbon", "東京", "上海", "서울", "austin", "são-paulo", "nairobi"]
_EVENTS = ["fetched", "queued", "committed", "deferred", "acknowledged", "skipped duplicate"]

SKILL = """\
# Changing a limit

Limits protect the database, so a change to one needs evidence on both sides of it.

## Before
1. Find every use of the setting. Several modules use the same names for unrelated limits.
2. Read the whole function: a later filter may drop rows, which hides a limit that is too low.
3. Reproduce the problem with a test that fails for the reason in the ticket, and for no other.

## The change
- Keep the value next to the query that uses it, with the ticket's key in a comment.
- Change one function for each ticket. If a neighbour looks wrong too, say so and leave it.
- Do not read limits from the environment. Staging and production have drifted apart that way before.

## After
1. Run the function's tests, then the linter.
2. Look in the worker log for deferred rows. A higher limit should leave fewer.
3. Write a note under docs/changes, in English and Japanese, for the support teams.
4. Commit on a branch named after the ticket. The message says why the old value was too low.

## When to stop and ask
- The new value is over ten times the old one.
- The function holds a transaction open while it loops over the rows.
- A test outside the module starts to fail."""


def failing_tests(ticket: Ticket, project: Project, random: Random) -> str:
    failure = ticket.fill(
        "____________________ test_{name}_takes_a_full_batch[REGION] ____________________\n"
        "Traceback (most recent call last):\n"
        f'  File "tests/test_limits.py", line {random.randint(20, 400)}, in test_{{name}}_takes_a_full_batch\n'
        "    rows = {name}(strict_store(rows={new}, region=region))\n"
        f'  File "{{path}}", line {project.line_of(ticket.function) + 3}, in {{name}}\n'
        "    rows = store.fetch(..., since=since, limit={setting})\n"
        '  File "src/shop/store.py", line 88, in fetch\n'
        "    raise Truncated(len(waiting), limit)\n"
        "shop.store.Truncated: {new} rows are waiting but the limit is {old}"
    )
    failures = [failure.replace("REGION", region) for region in random.sample(_REGIONS, random.randint(1, 4))]
    passed = random.randint(3, 12)
    return "\n".join(
        [
            f"{'.' * passed}{'F' * len(failures)}  [100%]",
            "=================================== FAILURES ===================================",
            *failures,
            f"{len(failures)} failed, {passed} passed in {random.uniform(0.3, 4):.2f}s",
            "Command exited with code 1",
        ]
    )


def passing_tests(ticket: Ticket, random: Random) -> str:
    test = ticket.fill("tests/test_limits.py::test_{name}_takes_a_full_batch")
    lines = [f"{test}[{region}] PASSED" for region in _REGIONS]
    return "\n".join([*lines, f"{len(lines)} passed in {random.uniform(0.3, 4):.2f}s ✅"])


def worker_log(ticket: Ticket, random: Random) -> str:
    """Usually a screenful, and now and then hundreds of lines."""
    length = min(int(25 * random.paretovariate(1.3)), 600)
    return "\n".join(
        f"INFO worker-{random.randint(1, 8)} {ticket.function.name} region={random.choice(_REGIONS)} "
        f"{random.choice(_EVENTS)} rows={random.randint(1, ticket.old)} took={random.randint(3, 900)}ms"
        for _ in range(length)
    )


def git_log(project: Project, random: Random) -> str:
    return "\n".join(
        f"{random.getrandbits(28):07x} {random.choice(['Speed up', 'Fix', 'Simplify', 'Document'])} {function.name}"
        for function in random.sample(project.functions, 15)
    )


def git_diff(ticket: Ticket, project: Project) -> str:
    *context, changed = project.head_of(ticket.function)
    line = project.line_of(ticket.function)
    return "\n".join(
        [
            ticket.fill("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}"),
            f"@@ -{line},3 +{line},3 @@",
            *(f" {text}" for text in context),
            ticket.fill("-    {setting} = {old}"),
            f"+{changed}",
        ]
    )


def regression_tests(ticket: Ticket, random: Random) -> str:
    module = ticket.function.path.removeprefix("src/").removesuffix(".py").replace("/", ".")
    header = ticket.fill(
        '"""{key}: {name} must take {new} rows at once."""\n\n'
        f"from {module} import {{name}}\nfrom tests.stores import strict_store"
    )
    tests = [
        f"def test_{rows}_waiting_rows_are_all_taken():\n"
        f'    store = strict_store(rows={rows}, region="{random.choice(_REGIONS)}")\n'
        f"    taken = {ticket.function.name}(store)\n"
        f"    assert len(taken) == {rows}\n"
        f"    assert store.waiting() == []"
        for rows in sorted(random.sample(range(1, ticket.new + 1), random.randint(8, 24)))
    ]
    return "\n\n\n".join([header, *tests]) + "\n"


def change_note(ticket: Ticket, random: Random) -> str:
    rows = [f"| {region} | {random.randint(ticket.old, ticket.new)} | {random.randint(2, 90)} |" for region in _REGIONS]
    summary = ticket.fill(
        "# {key}: a higher `{setting}` for `{name}` 🚀\n\n"
        "`{name}` took {old} rows at a time and left the rest for its next run, so busy shops saw delays.\n"
        "It now takes {new}. Nothing has to be migrated.\n\n"
        "`{name}` が一度に処理する件数を {old} 件から {new} 件に増やしました。移行作業は不要です。\n\n"
        "| Region | Peak rows | Delay before (minutes) |\n|---|---|---|"
    )
    return "\n".join([summary, *rows]) + "\n"
