"""The interfaces that start a process for each call: the Claude Code plugin, and the commands."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec

from bench import features
from bench.features import KEY, LIMIT, Call, Timings
from bench.measuring import seconds
from turnfold_protocol import methods

_PLUGIN_METHODS = (methods.PROCESS, methods.PLAN, methods.SEARCH, methods.RECALL)


def plugin_timings(folder: str, calls: Sequence[Call]) -> Timings:
    """The plugin is asked only when its host compacts, so it has no steps."""
    for call in calls:
        if call.method in _PLUGIN_METHODS and call.feature != features.STEP:
            words = ["call", call.method.name, "--tokenizer=estimate"]
            yield call.feature, _seconds(folder, words, msgspec.json.encode(call.whole_params))


def timings(folder: str, calls: Sequence[Call]) -> Timings:
    for call in calls:
        if call.feature in (features.FIRST_PLAN, features.STORED_PLAN):
            Path(folder, "log.json").write_bytes(msgspec.json.encode(call.history))
        for feature, words in _commands_for(call):
            yield feature, _seconds(folder, words)


def _commands_for(call: Call) -> Iterator[tuple[str, list[str]]]:
    """A command that has no method gets a row of its own."""
    log = ["log.json", f"--limit={LIMIT}", "--tokenizer=estimate"]
    match call.feature:
        case features.FIRST_PLAN | features.STORED_PLAN:
            yield call.feature, ["compact", *log, f"--key={KEY}"]
        case features.FIRST_SEARCH:
            yield call.feature, ["search", KEY, *call.own.values()]
        case features.SEARCH | features.RECALL | features.STATUS | features.EXPLAIN:
            yield call.feature, [call.feature.lower(), KEY, *call.own.values()]
        case features.LIST:
            yield call.feature, ["status"]
        case features.DELETE:
            yield "`export`", ["export", KEY, "-o", "export"]
            yield call.feature, ["gc", f"--key={KEY}"]
            yield "`import`", ["import", "export"]
            yield "`stats`", ["stats"]
            yield "`config`", ["config"]
            yield "`doctor`", ["doctor", "--tokenizer=estimate"]
            yield "`simulate`", ["simulate", *log, "--preset=auto"]


def _seconds(folder: str, words: list[str], stdin: bytes = b"") -> float:
    """With an empty `PATH` and a new home, no command finds the user's settings, store or coding agents."""
    env = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "PATH"), folder)
    env |= {"TURNFOLD_CONFIG": os.devnull, "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
    command = [sys.executable, "-P", "-m", "turnfold_server", *words]
    try:
        return seconds(
            partial(subprocess.run, command, input=stdin, env=env, cwd=folder, capture_output=True, check=True)
        )
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"turnfold {' '.join(words)} failed: {(error.stderr or error.stdout).decode()}") from None
