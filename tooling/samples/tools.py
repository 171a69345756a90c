"""The agent's tools, which really act on the project's files."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

from samples.project import Project
from samples.screenshots import screenshot
from samples.script import Call, Image


class Tools:
    def __init__(self, project: Project, random: Random) -> None:
        self._project = project
        self._random = random
        self._clock = datetime(2026, 3, 2, 9)

    def read(self, path: str) -> Call:
        return self._call("read", {"path": path}, _numbered(self._project.lines(path), 1))

    def read_range(self, path: str, offset: int, limit: int) -> Call:
        lines = self._project.lines(path)
        shown = lines[offset - 1 : offset - 1 + limit]
        output = f"{_numbered(shown, offset)}\n(lines {offset}-{offset + len(shown) - 1} of {len(lines)})"
        return self._call("read", {"path": path, "offset": offset, "limit": limit}, output)

    def read_image(self, path: str) -> Call:
        image = screenshot(self._random.getrandbits(48))
        return self._call("read", {"path": path}, f"Read the image {path}", images=(image,))

    def edit(self, path: str, old: str, new: str) -> Call:
        arguments = {"path": path, "oldText": old, "newText": new}
        source = self._project.files[path]
        if old not in source:
            problem = f"Error: oldText was not found in {path}. It must match exactly, whitespace included."
            return self._call("edit", arguments, problem, failed=True)
        self._project.files[path] = source.replace(old, new, 1)
        return self._call("edit", arguments, f"Replaced {len(old.splitlines())} lines in {path}")

    def write(self, path: str, content: str) -> Call:
        self._project.files[path] = content
        return self._call("write", {"path": path, "content": content}, f"Wrote {len(content.encode())} bytes to {path}")

    def grep(self, pattern: str) -> Call:
        hits = [
            f"{path}:{number}:{line}"
            for path in self._project.sources
            for number, line in enumerate(self._project.lines(path), 1)
            if pattern in line
        ]
        return self._call("grep", {"pattern": pattern}, "\n".join([*hits, f"{len(hits)} matches"]))

    def bash(self, command: str, output: str, *, failed: bool = False) -> Call:
        return self._call("bash", {"command": command}, output, failed=failed)

    def todowrite(self, todos: list[dict[str, str]]) -> Call:
        return self._call("todowrite", {"todos": todos}, json.dumps(todos, indent=2))

    def skill(self, name: str, text: str) -> Call:
        return self._call("skill", {"name": name}, f'<skill_content name="{name}">\n{text}\n</skill_content>')

    def _call(
        self, name: str, arguments: dict[str, Any], output: str, *, failed: bool = False, images: Sequence[Image] = ()
    ) -> Call:
        # The clock only moves forward, so it makes every id and every output unique, a repeated read's too.
        self._clock += timedelta(seconds=self._random.randint(1, 20))
        call_id = f"call_{self._random.getrandbits(24):06x}{self._clock:%j%H%M%S}"
        return Call(call_id, name, arguments, f"{output}\n[finished {self._clock}]", failed, images)


def _numbered(lines: list[str], first: int) -> str:
    return "\n".join(f"{number:>4}\t{line}" for number, line in enumerate(lines, first))
