"""Reads a shell's command line into simple commands, and says what each may do. Nothing is run.

The reading errs toward doubt: a command that is not known here may have changed anything.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from turnfold_engine.base.data import Pattern, load

# look: changes nothing. check: tests or builds, and leaves the sources alone. act: changes something, but not the text
# of a file. change: may change any file.
Effect: TypeAlias = Literal["look", "check", "act", "change"]

_MOST_COMMANDS = 100
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*+)
      | (?P<copy>\d?>&[\d-])
      | (?P<document><<-?(?!<)\ *+(?P<quote>["'\\]?)(?P<end>\w++)["']?)
      | (?P<write>[\d&]?>>?\|?)
      | (?P<joiner>&&|\|\||\|&|[;|&\n()`])
      | (?P<word>(?:[^\s'"\\;|&()>`<]++|\\[^\n]|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?)++)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?""", re.DOTALL)
_HIDDEN_COMMAND = re.compile(r"`|\$\((?!\(|(?:cat|pwd|date|basename|dirname|wc|git rev-parse)\b)")
_BEFORE_PROGRAM = re.compile(r"[A-Za-z_]\w*=.*|-.*|\d+[smh]?|[!{}]", re.DOTALL)
_NO_FILE = ("/dev/null", "/dev/stderr", "/dev/stdout", "nul", "$null")


class _Programs(Struct):
    wrappers: frozenset[str]
    moves: frozenset[str]
    looks: frozenset[str]
    acts: frozenset[str]
    outward: frozenset[str]
    git_looks: frozenset[str]
    git_lists: frozenset[str]
    git_acts: frozenset[str]
    gh_looks: frozenset[str]
    runners: frozenset[str]
    check: Pattern
    rewrites: Pattern
    unless: dict[str, Pattern]


_KNOWN = load("shell.toml", _Programs)


class Command(NamedTuple):
    """One program with its arguments. Quotes are removed, and nothing is expanded."""

    program: str  # In lower case, without its folder.
    arguments: list[str]
    effect: Effect
    joiner: str  # What follows it, such as `&&` or `|`.
    written: list[str]  # The files that its output is sent to.
    appends: bool  # Its output is added to their ends.
    document: str | None  # Its here-document, if the shell passes that on unchanged.
    is_nested: bool  # It may not have run, or has run in a shell of its own.
    is_apart: bool = False  # It is inside brackets, so the shell that began it does not move.

    @property
    def moves(self) -> bool:
        return self.program in _KNOWN.moves

    @property
    def hides_status(self) -> bool:
        """Whether the shell goes on, or ends well, though it fails. What only looks is excused before a `;`."""
        return self.joiner in ("|", "|&", "||", "&") or (self.effect != "look" and self.joiner != "&&")

    @property
    def is_outward(self) -> bool:
        if self.effect in ("look", "check"):
            return False
        return not _KNOWN.outward.isdisjoint([self.program, " ".join([self.program, *self.operands[:1]])])

    @property
    def switches(self) -> bool:
        """Whether it goes to another branch or worktree."""
        if self.program != "git" or "--" in self.arguments:
            return False
        action, name, *_ = [*self.operands, "", ""]
        is_checkout = action == "checkout" and ("-b" in self.arguments or "." not in name)
        return is_checkout or action == "switch" or (action, name) == ("worktree", "add")

    @property
    def operands(self) -> list[str]:
        """Its arguments other than options. The values of git's own options are left out too."""
        words = self.arguments
        while self.program == "git" and words[:1] in (["-C"], ["-c"]):
            words = words[2:]
        return [word for word in words if not word.startswith("-")]


_UNREAD = Command("", [], "change", "", [], False, None, True)


def commands_in(line: str) -> list[Command]:
    commands: list[Command] = []
    words: list[str] = []
    written: list[str] = []
    document, depth, brackets, is_target, is_hiding, appends = None, 0, 0, False, False, False
    for kind, text in _tokens(line):
        if kind == "word":
            if "'" in text or '"' in text:
                is_hiding |= any(_HIDDEN_COMMAND.search(inner) for _, inner in _QUOTED.findall(text))
                text = _QUOTED.sub(lambda found: found[1] or found[2] or "", text)
            else:
                text = text.replace("\\ ", " ")
            if not is_target:
                words.append(text)
            elif text.lower() not in _NO_FILE:
                written.append(text)
        elif kind == "document":
            document = text
        elif kind == "joiner":
            depth += words[:1] in (["if"], ["for"], ["while"], ["until"], ["case"])
            if words or written:
                is_nested = depth > 0 or brackets > 0 or any(each.joiner in ("||", "`") for each in commands[-1:])
                setting = Command("", [], "look", text, written, appends, document, is_nested, brackets > 0)
                command = _command(words, setting)
                commands.append(command._replace(effect="change") if is_hiding else command)
            depth -= words[:1] in (["fi"], ["done"], ["esac"])
            brackets = max(0, brackets + (text == "(") - (text == ")"))
            words, written, document, is_hiding, appends = [], [], None, False, False
            if len(commands) > _MOST_COMMANDS:
                return [*commands, _UNREAD]
        is_target = kind == "write"
        appends |= is_target and ">>" in text
    return commands


def _tokens(line: str) -> Iterator[tuple[str | None, str]]:
    """A here-document's text comes where its mark stands, and is skipped after that line."""
    line, at, skipped = line.replace("\r\n", "\n"), 0, 0
    while found := _TOKEN.search(line, at):
        at = found.end()
        if found.lastgroup == "document":
            start = skipped or line.find("\n", at) + 1 or len(line)
            end = re.compile(rf"^\t*{found['end']}$", re.MULTILINE).search(line, start)
            body, skipped = line[start : end.start()] if end else "", end.end() if end else len(line)
            if end and "<<-" not in found[0] and (found["quote"] or not re.search(r"[$`\\]", body)):
                yield "document", body
        elif found[0] != "\n":
            yield found.lastgroup, found[0]
        elif line[at - 2 : at - 1] != "\\":
            at, skipped = max(at, skipped), 0
            yield "joiner", "\n"
    yield "joiner", ""


def _command(words: list[str], setting: Command) -> Command:
    first = 0
    while first < len(words) and (words[first] in _KNOWN.wrappers or _BEFORE_PROGRAM.fullmatch(words[first])):
        first += 1
    program = words[first].replace("\\", "/").rpartition("/")[2].lower() if first < len(words) else "true"
    command = Command(program.removesuffix(".exe"), words[first + 1 :], "look", *setting[3:])
    effect = _effect(command)
    return command if effect == "look" else command._replace(effect=effect)


def _effect(command: Command) -> Effect:
    """What the program itself does. Where its output goes is not counted."""
    program, arguments = command.program, command.arguments
    if program in _KNOWN.looks or command.moves:
        does_more = _KNOWN.unless.get(program)
        return "change" if does_more and any(map(does_more.fullmatch, arguments)) else "look"
    action, *names = command.operands or [""]
    if program == "git":
        lists = action in _KNOWN.git_lists and names[:1] in (["list"], ["show"], [] if action != "stash" else None)
        return "look" if action in _KNOWN.git_looks or lists else "act" if action in _KNOWN.git_acts else "change"
    if program == "gh" and "checkout" not in names[:1]:
        is_get = action == "api" and not any(re.match(r"-[XfF]|--(?:method|field|raw|input)", x) for x in arguments)
        return "look" if is_get or action == "search" or _KNOWN.gh_looks.intersection(names[:1]) else "act"
    if arguments in (["--version"], ["--help"]):
        return "look"
    if program in _KNOWN.runners or program in ("ruff", "biome"):
        program = next((word for word in (action, *names) if word not in ("run", "exec", *_KNOWN.runners)), program)
    if _KNOWN.check.fullmatch(program) or (command.program == "make" and not action):
        return "change" if any(map(_KNOWN.rewrites.fullmatch, arguments)) else "check"
    return "act" if command.program in _KNOWN.acts - {"gh"} else "change"
