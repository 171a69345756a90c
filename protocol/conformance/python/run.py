"""Runs the conformance cases against any server: `python run.py -- turnfold serve`. It needs only Python."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from patterns import Values, build, differences, matches
from peer import Message, Peer

_FOLDER = Path(__file__).parent.parent


class Run:
    """One case, on its own server."""

    def __init__(self, connect: Callable[[], Peer], values: Values) -> None:
        self._connect, self._values = connect, values
        self._started: dict[str, int] = {}
        self.peer = connect()

    def take(self, step: dict[str, Any]) -> None:
        peer, values = self.peer, self._values
        outcome: Message = {key: step[key] for key in ("result", "error") if key in step}
        match step:
            case {"request": method}:
                self._expect_answer(peer.start(**self._call(method, step)), outcome)
            case {"start": method}:
                self._started[method] = peer.start(**self._call(method, step))
            case {"cancel": method}:
                peer.send(method="$/cancelRequest", params={"id": self._started[method]})
            case {"finish": method}:
                self._expect_answer(self._started.pop(method), outcome)
            case {"notify": method}:
                peer.send(**self._call(method, step))
            case {"raw": body}:
                peer.write(body)
                self._expect(outcome, peer.claim(lambda message: "method" not in message))
            case {"answer": method}:
                peer.answers[method] = build(outcome, values)
            case {"receive": method, "params": params}:
                peer.claim(lambda message: matches({"method": method, "params": params}, message, values))
            case {"exit": code}:
                self._expect({"exit": code}, {"exit": peer.exit_code()})
            case {"restart": True}:
                peer.kill()
                self.peer = self._connect()
            case _:
                raise ValueError("Unknown kind of step")

    def _call(self, method: str, step: dict[str, Any]) -> Message:
        return {"method": method} | ({"params": build(step["params"], self._values)} if "params" in step else {})

    def _expect_answer(self, request_id: int, outcome: Message) -> None:
        self._expect(outcome, self.peer.claim(lambda message: "method" not in message and message["id"] == request_id))

    def _expect(self, pattern: Message, actual: Message) -> None:
        if found := list(differences(pattern, actual, self._values)):
            raise AssertionError("; ".join(found) + (f" ({actual['error']})" if "error" in actual else ""))


def failure_of(case: Path, connect: Callable[[], Peer]) -> str | None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (plain_file := Path(folder, "file")).touch()
        values: Values = {"stateDir": str(Path(folder, "state")), "plainFile": str(plain_file)}
        for name, template in json.loads((_FOLDER / "values.json").read_bytes()).items():
            values[name] = build(template, values)
        steps = json.loads(case.read_bytes())["steps"]
        run = Run(connect, values)
        try:
            for number, step in enumerate(steps, 1):
                try:
                    run.take(step)
                except Exception as error:
                    return f"step {number}: {error}"
        finally:
            run.peer.kill()
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", type=Path, action="append", help="a case's file; repeatable (default: all)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds to wait for a message (default: 60)")
    parser.add_argument("command", nargs="+", help="starts the server")
    args = parser.parse_args()
    cases, passed = args.case or sorted(_FOLDER.glob("cases/*.json")), 0
    for case in cases:
        try:
            failure = failure_of(case, partial(Peer, args.command, args.timeout))
        except (OSError, ValueError) as error:
            failure = str(error)
        print(f"FAIL {case.stem}: {failure}" if failure else f"ok   {case.stem}", flush=True)
        passed += not failure
    print(f"{passed} of {len(cases)} cases passed")
    return int(passed < len(cases))


if __name__ == "__main__":
    sys.exit(main())
