"""A made-up project, and agents that work on it at random through three hosts' tools."""

import posixpath
from collections import defaultdict
from itertools import count

from samples import Call, Prompt

PATHS = ("rules.py", "app/rules.py", "app/totals.py", "lib/totals.py")
_COMMON = ("", "", "    }", "    return settle(row)")


class Workspace:
    """The files as they are, and every line that each has ever had."""

    def __init__(self, random):
        self.random, self._serials = random, count(1)
        self.files, self.ever = {}, defaultdict(set)
        for path in PATHS:
            self.save(path, "\n" * (random.random() < 0.2) + self.new_text(45))
        self.committed = dict(self.files)

    def new_text(self, lines):
        """Its first and last lines are nowhere else. Some of the others are everywhere."""
        is_common = (0 < at < lines - 1 and self.random.random() < 0.3 for at in range(lines))
        texts = (
            self.random.choice(_COMMON) if each else f"    total_{next(self._serials)}_ = apply_rate(row, fee)"
            for each in is_common
        )
        return "".join(f"{text}\n" for text in texts)

    def lines(self, path):
        return self.files[path].splitlines()

    def save(self, path, text):
        self.files[path] = text
        self.ever[path].update(text.splitlines())

    def span(self, path, most):
        """It begins and ends with a line that is nowhere else in the file."""
        lines = self.lines(path)
        own = [at for at, line in enumerate(lines) if "total_" in line and lines.count(line) == 1]
        first = self.random.randrange(len(own))
        return own[first], own[min(first + self.random.randrange(most), len(own) - 1)] + 1


class Agent:
    """Each move changes the workspace as the real tool would, and gives a name, an input, an output and a flag."""

    READS = ("read", "read_range", "read_range", "cat", "sed", "head", "numbered", "two_ranges", "two_files")
    EDITS = ("edit", "edit", "insert", "delete", "rename", "write", "refused_edit", "failed_edit", "here_document")
    HARMLESS = ("check", "status", "search", "tail", "enter", "cat_inside")
    UNSEEN = (
        *("sed_in_place", "append", "script", "fix", "half_done", "interrupted", "unknown_tool"),
        *("stash", "restore", "copy"),
    )

    root = "/shop"
    keeps_folder = False
    opening = ()  # What the host says before the first prompt.

    def __init__(self, workspace):
        self.space, self.random, self.folder = workspace, workspace.random, ""
        self._ids = count()

    def call(self, move, path):
        return Call(f"call_{next(self._ids)}", *getattr(self, move)(path))

    def path_of(self, shown):
        return shown.replace("\\", "/").removeprefix(self.root.replace("\\", "/") + "/")

    def typed(self, path):
        """As a command would name it, from the shell's folder."""
        return posixpath.relpath(f"/{path}", f"/{self.folder}")

    def _slice(self, path, first, last):
        return "".join(f"{line}\n" for line in self.space.lines(path)[first - 1 : last])

    def _range(self, path):
        """It may begin on a blank line, and reach past the end."""
        first = self.random.randint(1, len(self.space.lines(path)))
        return first, first + self.random.randint(1, 25)

    # Reads through the shell.

    def cat(self, path):
        return self.shell(f"cat {self.typed(path)}", self.space.files[path])

    def cat_inside(self, path):
        folder, name = posixpath.split(path)
        return self.shell(f"(cd {self.typed(folder)} && cat {name})", self.space.files[path])

    def enter(self, path):
        folder, name = posixpath.split(path)
        command, self.folder = f"cd {self.typed(folder)} && cat {name}", folder if self.keeps_folder else ""
        return self.shell(command, self.space.files[path])

    def sed(self, path):
        first, last = self._range(path)
        return self.shell(f"sed -n '{first},{last}p' {self.typed(path)}", self._slice(path, first, last))

    def head(self, path):
        last = self.random.randint(2, 70)
        return self.shell(f"head -n {last} {self.typed(path)}", self._slice(path, 1, last))

    def tail(self, path):
        return self.shell(f"tail -n 9 {self.typed(path)}", "\n".join(self.space.lines(path)[-9:]))

    def numbered(self, path):
        first, last = self._range(path)
        lines = [f"{at:6}\t{line}\n" for at, line in enumerate(self.space.lines(path), 1)][first - 1 : last]
        return self.shell(f"nl -ba {self.typed(path)} | sed -n '{first},{last}p'", "".join(lines))

    def two_ranges(self, path):
        first, last = self._range(path)
        spans = [(first, last), (last + 4, last + 12)]
        script = ";".join(f"{start},{end}p" for start, end in self.random.sample(spans, 2))
        return self.shell(f"sed -n '{script}' {self.typed(path)}", "".join(self._slice(path, *x) for x in spans))

    def two_files(self, path):
        spans = [(each, *self._range(each)) for each in (path, self.random.choice(PATHS))]
        commands = (f"sed -n '{first},{last}p' {self.typed(each)}" for each, first, last in spans)
        return self.shell(" && ".join(commands), "".join(self._slice(*span) for span in spans))

    # Commands that leave the files alone.

    def check(self, path):
        return self.shell(f"pytest -q {self.typed(path)} 2>&1 | tail -3", "4 passed in 0.1s\n")

    def long_check(self, _):
        return self.shell("make test", "the build is under way\n" * 200)

    def status(self, _):
        return self.shell("git status --short && git add -A", "")

    def search(self, path):
        found = (f"{at}:{line}\n" for at, line in enumerate(self.space.lines(path), 1) if "1_" in line)
        return self.shell(f"grep -n 1_ {self.typed(path)}", "".join(found))

    # Edits.

    def _old(self, path, most):
        start, end = self.space.span(path, most)
        return self._slice(path, start + 1, end)

    def edit(self, path):
        return self.replace(path, self._old(path, 4), self.space.new_text(self.random.randint(1, 6)))

    def insert(self, path):
        old, added = self._old(path, 1), self.space.new_text(3)
        return self.replace(path, old, self.random.choice([old + added, added + old]))

    def delete(self, path):
        return self.replace(path, self._old(path, 2), "") if len(self.space.lines(path)) > 25 else self.insert(path)

    def refused_edit(self, path):
        return *self.edit_call(path, self._old(path, 3), self.space.new_text(5)), *self.refusal

    def failed_edit(self, path):
        return *self.edit_call(path, self.space.new_text(4), self.space.new_text(5)), *self.mismatch

    def replace(self, path, old, new):
        """Both are whole lines, but the call may leave out the first one's indentation or the last line break."""
        if new and self.random.random() < 0.7:
            cut = self.random.choice([0, 4])
            old, new = old[cut:-1], new[cut:-1]
        call = self.edit_call(path, old, new)
        self.space.save(path, self.space.files[path].replace(old, new))
        return *call, self.edited(path)

    def rename(self, path):
        return self.edit(path)

    def write(self, path):
        self.space.save(path, self.space.new_text(35))
        return self.write_call(path)

    def here_document(self, path):
        self.space.save(path, text := self.space.new_text(35))
        return self.shell(f"cat > {self.typed(path)} <<'EOF'\n{text}EOF", "")

    # Changes that cannot be read from their calls.

    def _shuffle(self, path):
        self.space.save(path, self.space.new_text(2) + self.space.files[path].replace(self._old(path, 2), ""))

    def sed_in_place(self, path):
        self._shuffle(path)
        return self.shell(f"sed -i -f tidy.sed {self.typed(path)}", "")

    def append(self, path):
        self.space.save(path, self.space.files[path] + (line := self.space.new_text(1)))
        return self.shell(f"echo '{line[:-1]}' >> {self.typed(path)}", "")

    def script(self, path):
        self._shuffle(path)
        return self.shell(self.random.choice(["python migrate.py", "npm run format", "make generate"]), "Done\n")

    def fix(self, path):
        self._shuffle(path)
        return self.shell(self.random.choice(["ruff check --fix .", "npm run lint -- --fix"]), "Fixed 1 error\n")

    def half_done(self, path):
        self._shuffle(path)
        return self.shell("./codemod && pytest", "1 failed\n", 1)

    def interrupted(self, path):
        self._shuffle(path)
        return *self.shell("./codemod", "")[:2], "Command aborted by user", True

    def unknown_tool(self, path):
        self._shuffle(path)
        return "mcp__ide__refactor", {"symbol": "total"}, "Done"

    def stash(self, _):
        self.space.files.update(self.space.committed)
        return self.shell(self.random.choice(["git stash", "git reset --hard", "git checkout ."]), "Done\n")

    def restore(self, path):
        self.space.files[path] = self.space.committed[path]
        return self.shell(f"git restore {self.typed(path)}", "")

    def copy(self, path):
        source = self.random.choice([each for each in PATHS if each != path])
        self.space.save(path, self.space.files[source])
        return self.shell(f"cp {self.typed(source)} {self.typed(path)}", "")


class ClaudeCode(Agent):
    """Its file tools take whole paths, and its shell keeps its folder and trims what it prints."""

    format_name, keeps_folder = "anthropic", True
    refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected.", True
    mismatch = "<tool_use_error>String to replace not found in file.</tool_use_error>", True

    def _whole(self, path):
        return f"{self.root}/{path}"

    def shell(self, command, output, status=0):
        return "Bash", {"command": command}, f"Exit code {status}\n" * status + output.strip("\n"), bool(status)

    def _read(self, path, first, last, **arguments):
        lines = [f"{at:6}\t{line}" for at, line in enumerate(self.space.lines(path), 1)][first - 1 : last]
        return "Read", {"file_path": self._whole(path), **arguments}, "\n".join(lines)

    def read(self, path):
        return self._read(path, 1, None)

    def read_range(self, path):
        first, last = self._range(path)
        return self._read(path, first, last, offset=first, limit=last - first + 1)

    def edit_call(self, path, old, new):
        return "Edit", {"file_path": self._whole(path), "old_string": old, "new_string": new}

    def edited(self, path):
        return f"The file {self._whole(path)} has been updated successfully."

    def rename(self, path):
        old, new = self.random.choice([("apply_rate", "apply_rates"), ("(row)", "(\n        row)")])
        if old not in self.space.files[path]:
            return self.edit(path)
        self.space.save(path, self.space.files[path].replace(old, new))
        self.space.ever[path].update("\n".join(self.space.ever[path]).replace(old, new).splitlines())
        name, arguments = self.edit_call(path, old, new)
        return name, arguments | {"replace_all": True}, self.edited(path)

    def write_call(self, path):
        return "Write", {"file_path": self._whole(path), "content": self.space.files[path]}, self.edited(path)


class ClaudeCodeOnWindows(ClaudeCode):
    root = "C:\\shop"

    def _whole(self, path):
        return f"{self.root}/{path}".replace("/", "\\")


class Codex(Agent):
    """It reads through a fresh shell, and edits by patches. Its results have no flag."""

    format_name = "openai-responses"
    opening = (Prompt("<environment_context>\n  <cwd>/shop</cwd>\n</environment_context>"),)
    refusal = ("patch rejected by user",)
    mismatch = ("apply_patch verification failed: Failed to find expected lines",)

    def shell(self, command, output, status=0, folder=""):
        report = f"Chunk ID: 1a\nWall time: 0.1 seconds\nProcess exited with code {status}\nOutput:\n{output}"
        return "exec_command", {"cmd": command, "workdir": posixpath.join(self.root, folder)}, report

    def read(self, path):
        folder, name = posixpath.split(path)
        return self.shell(f"sed -n '1,240p' {name}", self.space.files[path], folder=folder)

    def read_range(self, path):
        return self.sed(path)

    def replace(self, path, old, new):
        before, _, after = self.space.files[path].partition(old)
        context = self.random.choice([0, 1, 3])
        around = before.splitlines()[len(before.splitlines()) - context :], after.splitlines()[:context]
        self.space.save(path, before + new + after)
        return *self.edit_call(path, old, new, *around), self.edited(path)

    def edit_call(self, path, old, new, before=(), after=()):
        signed = [(" ", before), ("-", old.splitlines()), ("+", new.splitlines()), (" ", after)]
        return self._patch(f"*** Update File: {path}", "@@", *(sign + x for sign, lines in signed for x in lines))

    def edited(self, path):
        return f"Success. Updated the following files:\nM {path}\n"

    def write_call(self, path):
        added = (f"+{line}" for line in self.space.lines(path))
        return *self._patch(f"*** Add File: {path}", *added), self.edited(path)

    def _patch(self, *lines):
        return "apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


class Pi(Agent):
    """Its paths are relative, and its reads have no line numbers."""

    format_name = "pi"
    refusal = "Blocked by user", True
    mismatch = "Could not find the exact text in the file.", True

    def shell(self, command, output, status=0):
        ending = f"\n\nCommand exited with code {status}" * status
        return "bash", {"command": command}, (output or "(no output)") + ending, bool(status)

    def read(self, path):
        return "read", {"path": path}, self.space.files[path]

    def read_range(self, path):
        first, last = self._range(path)
        text, left = self._slice(path, first, last), len(self.space.lines(path)) - last
        more = f"\n[{left} more lines in file. Use offset={last + 1} to continue.]" * (left > 0)
        return "read", {"path": path, "offset": first, "limit": last - first + 1}, text + more

    def edit_call(self, path, old, new):
        return "edit", {"path": path, "edits": [{"oldText": old, "newText": new}]}

    def edited(self, path):
        return f"Successfully replaced 1 block in {path}."

    def write_call(self, path):
        return "write", {"path": path, "content": self.space.files[path]}, f"Successfully wrote to {path}"
