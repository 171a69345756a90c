"""An agent reads and changes made-up files at random, and every excerpt in its views must be true of them."""

import difflib
import random
import re

import pytest

from samples import Call, Prompt, Step, write
from tests.hosting import LocalHost
from turnfold_engine.formats import FORMATS

PATHS = ("rules.py", "app/rules.py", "app/totals.py")


class Project:
    """Each action changes `files` as the real tool would, and gives the call's name, its input and its output."""

    def __init__(self, seed, paths=PATHS):
        self.random, self.count = random.Random(seed), 0
        self.files = {path: self.new_lines(60) for path in paths}
        self.committed = {path: list(lines) for path, lines in self.files.items()}

    def new_lines(self, count):
        self.count += count
        own = (f"    total_{n}_ = apply_rate(row, {n})" for n in range(self.count - count, self.count))
        return [self.random.choice(["", "    }"]) if n % 3 == 1 and n < count - 1 else x for n, x in enumerate(own)]

    def span(self, path, most):
        """It begins and ends with a line that is nowhere else."""
        own = [at for at, line in enumerate(self.files[path]) if "total_" in line]
        first = self.random.randrange(len(own))
        return own[first], own[min(first + self.random.randrange(most), len(own) - 1)] + 1

    def text(self, path):
        return "".join(f"{line}\n" for line in self.files[path])

    def read(self, path):
        return "read", {"path": path}, self.text(path)

    def read_range(self, path):
        start, end = self.span(path, 20)
        lines = [f"{at + 1:6}→{self.files[path][at]}" for at in range(start, end)]
        return "Read", {"file_path": path, "offset": start + 1, "limit": end - start}, "\n".join(lines)

    def print_range(self, path):
        start, end = self.span(path, 20)
        return "bash", {"command": f"sed -n '{start + 1},{end}p' {path}"}, "\n".join(self.files[path][start:end])

    def print_from_its_folder(self, path):
        folder, _, name = path.rpartition("/")
        return "bash", {"command": f"cd {folder or '.'} && cat {name}"}, self.text(path)

    def diff(self, path):
        lines = difflib.unified_diff(self.committed[path], self.files[path], f"a/{path}", f"b/{path}", lineterm="")
        return "bash", {"command": f"git diff -- {path}"}, "\n".join(lines)

    def edit(self, path, cut=0, ending=""):
        start, end = self.span(path, 4)
        old = "\n".join(self.files[path][start:end])[cut:] + ending
        new = "\n".join(self.new_lines(self.random.randint(1, 6)))[cut:] + ending
        self.files[path] = self.text(path).replace(old, new).split("\n")[:-1]
        return "edit", {"path": path, "oldText": old, "newText": new}, "Done"

    def edit_with_line_break(self, path):
        return self.edit(path, ending="\n")

    def edit_inside_a_line(self, path):
        return self.edit(path, cut=4)

    def insert(self, path):
        start, end = self.span(path, 1)
        old, added = self.files[path][start], self.new_lines(3)
        self.files[path][end:end] = added
        return "edit", {"path": path, "oldText": old, "newText": "\n".join([old, *added])}, "Done"

    def patch(self, path):
        (start, end), lines, context = self.span(path, 3), self.files[path], self.random.choice([0, 3])
        new = self.new_lines(self.random.randrange(4))
        hunk = [f" {line}".rstrip() for line in lines[max(0, start - context) : start]]
        hunk += [f"-{line}" for line in lines[start:end]] + [f"+{line}" for line in new]
        hunk += [f" {line}" for line in lines[end : end + context]]
        lines[start:end] = new
        patch = "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *hunk, "*** End Patch"])
        return "apply_patch", {"input": patch}, "Done"

    def write(self, path):
        self.files[path] = self.new_lines(40)
        return "write", {"path": path, "content": self.text(path)}, "Done"


READS = ("read", "read_range", "read_range", "print_range", "print_from_its_folder", "diff")
CHANGES = ("edit", "edit_with_line_break", "edit_inside_a_line", "insert", "patch", "write")


def false_excerpts(seed, host, actions=READS + CHANGES, paths=PATHS, **params):
    """Gives the number of runs of lines that three plans show, and those that their files do not have."""
    project, script, shown, false = Project(seed, paths), [Prompt(f"Tidy {' and '.join(paths)}")], 0, []
    for _ in range(3):
        for _ in range(10):
            call = getattr(project, project.random.choice(actions))(project.random.choice(paths))
            script.append(Step(calls=[Call(f"c{len(script)}", *call)]))
        for _ in range(6):
            log = "the build is under way\n" * 150
            script.append(Step(calls=[Call(f"c{len(script)}", "bash", {"command": "make"}, log)]))
        view = host.process("anthropic", write("anthropic", script), 16_000, force=True, sessionKey=str(seed), **params)
        text = "\n".join(part.text for message in view["messages"] for part in FORMATS["anthropic"].read(message)[1])
        for path, excerpts in re.findall(r"<turnfold-file>\n([^\n]*)\n(.*?)</turnfold-file>", text, re.DOTALL):
            runs = [run for run in re.split(r"(?m)^….*\n", excerpts) if run]
            shown += len(runs)
            false += [(path, run) for run in runs if path not in paths or run not in project.text(path)]
    return shown, false


@pytest.mark.parametrize("bypass", [False, True])
def test_every_excerpt_is_an_unbroken_run_of_its_file(bypass):
    with LocalHost() as host:
        for seed in range(20):
            shown, false = false_excerpts(seed, host, bypassSummaries=bypass)
            assert shown and not false, seed
