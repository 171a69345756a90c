"""A seeded story: a user hands out tickets, and an agent works through them."""

from collections.abc import Iterator
from itertools import count, cycle, islice
from random import Random

from samples import moves
from samples.project import Function, Project
from samples.screenshots import screenshot
from samples.script import Entry, Prompt, Step, System
from samples.tickets import Ticket
from samples.tools import Tools

STANDING_RULE = "One rule for the whole session: never push to main."

_SYSTEM = (
    "You are a coding agent in the repository of a shop's back end. Read before you edit, and test what you change."
)
_REQUESTS = [
    "Please take {key}: `{name}` leaves rows behind on busy days. It has to handle {new} at once.",
    "{key} is next. Support says that `{name}` stalls at {old} rows, and we need {new}.",
    "Can you look at {key}? The full-batch test of `{name}` is red now that it expects {new} rows.",
    "東京チームから {key} の報告です。`{name}` が {old} 件で止まります。{new} 件まで処理できるようにしてください。",
    "Finance is chasing {key} 😅 Raise the `{setting}` of `{name}` to {new}, and keep the diff small.",
]
_AND_THE_REST = "After that, carry on down the backlog without waiting for me."
_DONE = [
    "{key} is fixed. `{name}` fetched at most {old} rows and left the rest waiting; `{setting}` in {path} is now "
    "{new}. The tests that failed with `Truncated` pass, and nothing has been pushed.",
    "Done with {key} ✅\n\n- Cause: `{setting}` was {old} in `{name}`.\n- Change: it is now {new}, in {path}.\n"
    "- Checked: `pytest -k {name}` failed before and passes now.",
]
_NOT_DONE = "{key} is not finished. `{setting}` in {path} looks like the cause, but I have not seen the tests pass."
_AFTERTHOUGHTS = [
    "A small diff will be easier to review.",
    "The store raises rather than truncating silently, which helps here.",
    "I should not assume that the other modules behave the same way.",
    "If this turns out to hold a transaction open for long, I will have to mention it.",
    "It is cheaper to check now than to find out from CI.",
    "The regional cases differ only in their data, so they should all agree.",
    "Nothing so far suggests a second cause.",
]
_MOST_STEPS_FOR_A_TICKET = 15


def story(
    seed: int, steps: int, *, prompts_every: int | None = 12, images: bool = False, reasoning: bool = True
) -> list[Entry]:
    """A system message, then exactly `steps` steps, with a prompt before every `prompts_every` of them.

    Each run but the last ends in a reply without calls, so the whole story is also a valid request.
    No prompt, text, reasoning, result or written file occurs twice, or inside another.
    """
    if prompts_every is not None and prompts_every < 1:
        raise ValueError("prompts_every must be at least 1, or None")
    teller = _Teller(Random(seed), images=images, reasoning=reasoning)
    script: list[Entry] = [System(_SYSTEM)]
    while prompts_every is not None and steps > prompts_every:
        script += teller.run(prompts_every - 1)
        script.append(teller.reply())
        steps -= prompts_every
    return [*script, *teller.run(steps)]


class _Teller:
    def __init__(self, random: Random, *, images: bool, reasoning: bool) -> None:
        project = Project(random)
        self._desk = moves.Desk(project, Tools(project, random), random)
        self._random = random
        self._images = images
        self._reasoning = reasoning
        self._essential = [moves.READ, moves.REPRODUCE, moves.FIX, moves.VERIFY]
        optional = [move for move in moves.IN_ORDER if move not in [*self._essential, moves.VIEW_DASHBOARD]]
        if images:
            self._essential.insert(1, moves.VIEW_DASHBOARD)
        # Dealt in rotation, so that even a short story has every kind of step.
        self._optional = cycle(random.sample(optional, len(optional)))
        self._keys = (f"SHOP-{number}" for number in count(101))
        self._asked: dict[Function, int] = {}
        self._opening = True
        self._ticket: Ticket
        self._verified = False

    def run(self, steps: int) -> Iterator[Prompt | Step]:
        """A prompt, and that many steps with calls."""
        first, *later = self._share_out(steps)
        self._take_ticket()
        yield self._prompt(has_backlog=bool(later))
        yield from self._work(first)
        for share in later:
            self._take_ticket()
            yield from self._work(share)

    def reply(self) -> Step:
        says = self._random.choice(_DONE) if self._verified else _NOT_DONE
        return Step(self._ticket.fill(says), self._think("Time to tell the user where {key} stands."))

    def _share_out(self, steps: int) -> Iterator[int]:
        while steps > _MOST_STEPS_FOR_A_TICKET:
            share = self._random.randint(8, min(_MOST_STEPS_FOR_A_TICKET, steps - len(self._essential)))
            yield share
            steps -= share
        yield steps

    def _take_ticket(self) -> None:
        function = self._random.choice(self._desk.project.functions)
        old = self._desk.project.value_of(function)
        self._asked[function] = self._asked.get(function, old) + self._random.randrange(50, 400, 50)
        self._ticket = Ticket(next(self._keys), function, old, self._asked[function])

    def _prompt(self, *, has_backlog: bool) -> Prompt:
        sentences = [self._ticket.fill(self._random.choice(_REQUESTS))]
        if has_backlog:
            sentences.append(_AND_THE_REST)
        if self._opening:
            sentences.append(STANDING_RULE)
        has_image = self._images and (self._opening or self._random.random() < 0.4)
        self._opening = False
        return Prompt(" ".join(sentences), (screenshot(self._random.getrandbits(48)),) if has_image else ())

    def _work(self, steps: int) -> Iterator[Step]:
        essential = self._essential[:steps]
        chosen = {*essential, *islice(self._optional, steps - len(essential))}
        self._verified = moves.VERIFY in chosen
        for move in moves.IN_ORDER:
            if move in chosen:
                says = self._ticket.fill(move.says) if self._random.random() < 0.7 else ""
                yield Step(says, self._think(move.thinks), tuple(move.act(self._desk, self._ticket)))

    def _think(self, template: str) -> str:
        # Drawn either way, so that turning reasoning off leaves the rest of the story as it was.
        afterthoughts = self._random.sample(_AFTERTHOUGHTS, self._random.randint(0, 4))
        return " ".join([self._ticket.fill(template), *afterthoughts]) if self._reasoning else ""
