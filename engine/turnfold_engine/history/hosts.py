"""The form of `data/hosts.toml`, which has what is known of each host.

A host that is not listed gets the general rules of the modules that read it, and can describe itself with
`conventions`.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from turnfold_engine.base.data import load
from turnfold_protocol.settings import ToolKind


class Appended(Struct, frozen=True, forbid_unknown_fields=True):
    """A text that a host puts after a blank line at the very end of a result."""

    voice: Literal["user", "host"]  # Whose words they are. The host says its own only once.
    opening: str
    closing: str = ""  # With none, the text follows a result that is JSON, and runs to the end.
    tools: tuple[str, ...] = ()  # If the host adds it only to some tools' results, their names.


class Host(Struct, frozen=True, forbid_unknown_fields=True):
    # The names of the tools of each kind, in lower case. Where other programs use a name for another kind of tool,
    # `name(argument)` covers only the calls that have this argument.
    tools: dict[ToolKind, tuple[str, ...]]
    # Exact names of shells that keep their folder from call to call, and of those that do not.
    lasting_shells: tuple[str, ...] = ()
    fresh_shells: tuple[str, ...] = ()
    # The next four are how texts under the user's role begin, when the host wrote them.
    instructions: tuple[str, ...] = ()  # Each restates the last of its kind, so only the newest is in force.
    additions: tuple[str, ...] = ()  # These add to what was said before, so all are in force.
    notices: tuple[str, ...] = ()  # These report an event, point to earlier text, or carry a tool's output.
    remarks: tuple[str, ...] = ()  # These say what the user did, so they stay, but they are no request.
    user_tags: tuple[str, ...] = ()  # A text under the user's role that has one of these holds the user's words.
    appended: tuple[Appended, ...] = ()
    plans: tuple[str, ...] = ()  # What marks a reply as a proposed plan.
    # The rest are patterns, searched for in the two ends of a result.
    answers: tuple[str, ...] = ()  # A whole result that passes on the user's words, which are the group.
    pointers: tuple[str, ...] = ()  # A read's result that only points to an earlier one.
    folders: tuple[str, ...] = ()  # The group is the shell's folder. These are searched for in the host's texts too.
    changes: tuple[str, ...] = ()  # A host's text that says the user may have changed files. A group is the file.
    exit_codes: tuple[str, ...] = ()  # The group is the code. These are exact enough to overrule a flag.
    failures: tuple[str, ...] = ()  # A failure that has no code. These overrule a flag too.
    jobs: tuple[str, ...] = ()  # The group is the id of a job that is still running.
    unfinished: tuple[str, ...] = ()  # A poll's result that neither names its job nor says that it has ended.
    job_reports: tuple[str, ...] = ()  # The group is the id of the job that a notice is about.
    headers: tuple[str, ...] = ()  # What the host puts before a tool's output, where `wrapping` cannot say it.
    wrapping: tuple[str, ...] = ()  # A whole line that the host puts around a tool's output.


HOSTS = load("hosts.toml", dict[str, Host])
# A history does not say which host it is from, so this has the lists of them all, joined. It has no `tools`.
ANY_HOST = Host({}, *(sum(lists, ()) for lists in zip(*(astuple(host)[1:] for host in HOSTS.values()), strict=True)))
