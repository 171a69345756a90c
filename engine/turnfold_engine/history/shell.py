"""Reads a shell's command line into simple commands, and says what each may do. Nothing is run.

The reading errs toward doubt: a command that is not known here may have changed anything.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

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


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRAPPERS = _words("if then elif else while until do time timeout env sudo nice nohup xargs exec npx bunx uvx")
_MOVES = _words("cd pushd popd set-location")
_LOOKS = _MOVES | _words(
    """cat sed nl head tail rg grep egrep find fd ls wc pwd tree which type ps stat du df file echo printf sort uniq cut
    tr awk jq diff cmp sleep true false test [ [[ date printenv basename dirname realpath readlink lsof pgrep uname
    whoami hostname xxd od sha256sum shasum md5sum column seq for done fi wait read set export exit command curl dir
    get-content get-childitem get-item get-location select-string select-object test-path write-output"""
)
# With one of these arguments, a program that usually only looks does more.
_UNLESS = {
    "sed": re.compile(r"-\w*i.*|--in-place.*|(?:.*[;/\s])?[we] .*", re.DOTALL),
    "find": re.compile(r"-(?:delete|exec|ok|fprint).*"),
    "fd": re.compile(r"-[xX]|--exec.*"),
    "sort": re.compile(r"-o.*|--output.*"),
    "awk": re.compile(r"inplace|.*(?:system|print[^;}]*[>|]).*", re.DOTALL),
    "command": re.compile(r"[^-].*"),
    "curl": re.compile(r"-\w*[XdFToO].*|--(?:data|json|form|request|upload|output|remote).*"),
}
_ACTS = _words("mkdir touch chmod kill pkill open gh")
_GIT_LOOKS = _words(
    "status diff log show blame grep rev-parse rev-list ls-files ls-tree ls-remote merge-base describe cat-file reflog"
)
_GIT_LISTS = _words("branch remote tag stash worktree config")  # These only look, unless they are given a name.
_GIT_ACTS = _words("add push fetch tag branch remote config")
_GH_LOOKS = _words("view list diff checks status watch")
_RUNNERS = _words("npm pnpm yarn bun deno uv poetry python python3 go cargo dotnet mvn gradle gradlew make just mise")
_CHECK = re.compile(
    r"(?:[\w-]{0,6}(?:test|lint|check|build)s?|typecheck|tsc|tsgo|mypy|vet|clippy|compile|jest|mocha|rspec|rubocop"
    r"|phpunit|tox|pyright|flake8)(?:[:_-](?!.*(?:fix|write|update))[\w:-]*|\d*)"
)
_REWRITES = re.compile(r"--?(?:\w*-)?(?:fix|write|update|apply|autocorrect)\b.*|-[uwA]")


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

    @property
    def moves(self) -> bool:
        return self.program in _MOVES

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
    document, depth, is_target, is_hiding, appends = None, 0, False, False, False
    for kind, text in _tokens(line):
        if kind == "word":
            if "'" in text or '"' in text:
                is_hiding |= any(_HIDDEN_COMMAND.search(inner) for _, inner in _QUOTED.findall(text))
                text = _QUOTED.sub(lambda found: found[1] or found[2] or "", text)
            if not is_target:
                words.append(text)
            elif text.lower() not in _NO_FILE:
                written.append(text)
        elif kind == "document":
            document = text
        elif kind == "joiner":
            depth += words[:1] in (["if"], ["for"], ["while"], ["until"], ["case"])
            if words or written:
                is_nested = depth > 0 or any(each.joiner in ("||", "`") for each in commands[-1:])
                command = _command(words, Command("", [], "look", text, written, appends, document, is_nested))
                commands.append(command._replace(effect="change") if is_hiding else command)
            depth += (text == "(") - (text == ")") - (words[:1] in (["fi"], ["done"], ["esac"]))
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
    while first < len(words) and (words[first] in _WRAPPERS or _BEFORE_PROGRAM.fullmatch(words[first])):
        first += 1
    program = words[first].replace("\\", "/").rpartition("/")[2].lower() if first < len(words) else "true"
    command = Command(program.removesuffix(".exe"), words[first + 1 :], "look", *setting[3:])
    effect = _effect(command)
    return command if effect == "look" else command._replace(effect=effect)


def _effect(command: Command) -> Effect:
    """What the program itself does. Where its output goes is not counted."""
    program, arguments = command.program, command.arguments
    if program in _LOOKS:
        return "change" if program in _UNLESS and any(map(_UNLESS[program].fullmatch, arguments)) else "look"
    action, *names = command.operands or [""]
    if program == "git":
        lists = action in _GIT_LISTS and names[:1] in (["list"], ["show"], [] if action != "stash" else None)
        return "look" if action in _GIT_LOOKS or lists else "act" if action in _GIT_ACTS else "change"
    if program == "gh" and "checkout" not in names[:1]:
        is_get = action == "api" and not any(re.match(r"-[XfF]|--(?:method|field|raw|input)", x) for x in arguments)
        return "look" if is_get or action == "search" or _GH_LOOKS.intersection(names[:1]) else "act"
    if arguments in (["--version"], ["--help"]):
        return "look"
    if program in _RUNNERS or program in ("ruff", "biome"):
        program = next((word for word in (action, *names) if word not in ("run", "exec", *_RUNNERS)), program)
    if _CHECK.fullmatch(program) or (command.program == "make" and not action):
        return "change" if any(map(_REWRITES.fullmatch, arguments)) else "check"
    return "act" if command.program in _ACTS - {"gh"} else "change"
