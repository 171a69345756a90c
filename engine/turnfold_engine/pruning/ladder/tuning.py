"""Every number that decides how deep a plan goes and what it keeps."""

from msgspec import Struct


class Tuning(Struct, frozen=True):
    # Sizes. `limits.py` has the equation that they are part of.
    least_saving: float = 0.1  # A plan must save this share of the trigger, to be worth its cache miss.
    chosen: float = 0.92  # The share of the target that a plan fills by choice. The rest is for the prompts.
    most_chosen: float = 0.5  # It fills at most this share of the way left to the trigger, or the next would follow.
    essential: float = 0.4  # What cannot be had again may fill this share of that way.
    crowded: float = 0.55  # Once the dialogue, at its shortest, fills this share of the room, old exchanges leave.
    working: float = 5000  # They also leave once it leaves fewer tokens than this for the work itself.
    uncrowded: float = 0.4  # They leave until it is down to this share of what it may fill.

    # Shares of what is chosen.
    shared: float = 0.25  # for what cannot be had again. Any more of that raises the target.
    documents: float = 0.5  # Documents and skills are sure of this much.
    tail: float = 0.1  # for the newest steps, left whole
    last_steps: float = 0.3  # The last two steps, or the last exchange, stay whole if they take no more.
    in_place: float = 0.1  # Calls and remarks stay in their places while they take no more.

    # What a token of each kind is worth when it is new. A line of code that nobody has named is worth 1.
    changed: float = 100  # the name of a file that was edited
    reply: float = 48
    finding: float = 36  # a report from a subagent or a job, or the result of a tool that is not known
    script: float = 12  # lines that the agent has typed in several commands, or the JSON that a command printed
    command: float = 7  # a line for a command that may have changed something, or for a check
    remark: float = 7
    hint: float = 4  # a line that says only that something was read, or the rest of a long command
    output: float = 0.6  # a line of a command's output
    least: float = 0.05  # Anything worth less is left out, even if there is space.

    # How worth changes.
    finding_decay: float = 1.25  # What each longer form of a finding adds is worth this many times less.
    short_output: float = 3000  # An output of this many characters is worth double, since it was asked for exactly.
    line_life: float = 3  # A line about a call, a report or a reply fades this many times more slowly than output.
    code_fade: float = 0.4  # Code fades by this power of its own fading times its file's.
    reply_life: float = 3  # A reply is worth half as much after this many more prompts.
    mention_life: float = 10  # A mention of a name counts half as much after this many turns.
    written: float = 2  # The factor for code that was written or listed, for a diff's changes, and for a file's start.
    neighbour: float = 0.6  # A piece of code is worth at least this share of the next, as an edit needs unbroken lines.


TUNING = Tuning()
