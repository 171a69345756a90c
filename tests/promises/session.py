"""A seeded host that does all that hosts do to a conversation, and keeps a record of every call."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from re import findall

from samples import Call, Prompt, Step, write
from tests.hosting import LocalHost
from tests.promises import quirks
from tests.promises.inventing import Inventor
from tests.promises.seeing import HANDLE, handles, seen, texts
from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.errors import ErrorCode, TurnfoldError

LADDER, KERNEL = "compact/process", "kernel/processTurn"
_RESTART = "restart"
_MOVES = {
    "work": 40,
    "finish": 8,
    "steer": 2,
    "remind": 1,
    "wait_for_tools": 2,
    "compress": 7,
    "retry": 3,
    "restart": 3,
    "rewind": 2,
    "edit": 1,
    "ask_aside": 3,
    "resize": 1,
    "force": 1,
    "overflow": 0.5,
    "pin": 1,
    "toggle_bypass": 0.7,
    "change_attachment_key": 0.5,
    "change_system_prompt": 0.5,
    "switch_model": 0.5,
    "clear_result": 0.7,
    "fork": 0.7,
    "compact_at_provider": 0.5,
    "damage": 0.4,
}
_UNTIDY = ("steer", "remind", "damage")


def summarise(job):
    return {"text": "\n".join(f"{heading}\nNothing of note in {job['key']}." for heading in job["sections"])}


def answers_to(calls, state_dir):
    """Makes a session's calls again, each with its whole history, and gives the same fields of their answers."""
    answers = []
    with LocalHost(state_dir, handlers={"host/summarize": summarise}) as host:
        for method, params, fields in calls:
            answer = host.restart() if method == _RESTART else host.request(method, params)
            answers.append({name: answer[name] for name in fields})
    return answers


@dataclass
class Exchange:
    """One request for a view. `params` has the whole history, even where it was sent with `base`."""

    move: str
    method: str
    params: dict
    result: dict
    view: list
    origins: list
    previous: "Exchange | None"  # the request before it, if its history is a prefix of this one's
    compressed: bool  # whether a block was made since then
    written_after: dict  # what the model had been shown when it wrote each piece of reasoning
    revisited: "Exchange | None" = None  # after a rewind or an edit, the last request that was made at that point
    plans_since: int = 0  # how many plans may have been stored since that one
    recalled: dict = field(default_factory=dict)  # by handle or link; None where it is dead
    transcript: str = ""
    replayed: list | None = None  # the view that the snapshot of a new plan gives

    @cached_property
    def held(self):
        return seen(self.params["format"], self.params["messages"])

    @cached_property
    def shown(self):
        return seen(self.params["format"], self.view)

    @property
    def room(self):
        return self.params["contextLimit"] - self.params["reserveTokens"]

    @property
    def may_store_plan(self):
        is_nudged = self.result.get("nudge", {}).get("shouldInject")
        return bool(self.result["outcome"] == "planned" or is_nudged or self.compressed or not self.previous)

    def changed(self, *names):
        return any(self.params.get(name) != self.previous.params.get(name) for name in names)


class Session:
    def __init__(self, format_name, seed, state_dir, moves=45):
        self.format, self.key = format_name, f"{format_name}-{seed}"
        self.exchanges, self.calls = [], []
        self._random = random = Random(self.key)
        self._window = random.choice([3000, 5000, 8000, 8000, 16_000, 40_000])
        self._settings = self._first_settings()
        # A tidy host ends each run with a reply, so that the strictest templates accept its history.
        moves_allowed = _MOVES if seed % 2 else {name: _MOVES[name] for name in _MOVES if name not in _UNTIDY}
        self._methods = random.choice([[LADDER], [KERNEL], [KERNEL], [LADDER, KERNEL]])
        reasoning = 1 if self._settings["reasoning"]["required"] else random.choice([0, 0.6, 1])
        self._invent = Inventor(random, self._window, reasoning=reasoning, images=random.random() < 0.6)
        self._script, self._chunks = [], []  # entries, and the messages of each
        self._last, self._plain, self._compressed = None, [], False
        self._written_after, self._recalled, self._move = {}, {}, "start"
        self._numbers = {}  # for each history, the number of the last exchange that sent it
        self._ancestors = []  # the keys that this conversation was forked from
        self._is_dressed = random.random() < 0.5

        with (
            LocalHost(state_dir, handlers={"host/summarize": summarise}) as self._host,
            LocalHost(state_dir) as self._witness,
        ):
            self._add(self._invent.system(), self._invent.prompt())
            self._send()
            for self._move in random.choices(list(moves_allowed), list(moves_allowed.values()), k=moves):
                if self._last.result.get("nudge", {}).get("shouldInject") and random.random() < 0.5:
                    self._move = "compress"
                getattr(self, f"_{self._move}")()
            for key in {params["sessionKey"] for _, params, _ in self.calls}:
                self._host.request("session/delete", {"sessionKey": key})

    def _first_settings(self):
        random, window = self._random, self._window
        settings = {
            "sessionKey": self.key,
            "format": self.format,
            "contextLimit": window,
            "reserveTokens": random.choice([0, window // 10]),
            "overheadTokens": random.choice([0, window // 12]),
            "preset": random.choice(["light", "moderate", "max"]),
            "reasoning": self._reasoning_policy(),
            "summariesAllowed": random.random() < 0.4,
            "bypassSummaries": random.random() < 0.15,
            "protectedTools": random.choice([[], ["notes"]]),
            "pins": [],
            "prefixKey": "first",
            "returnSnapshot": True,
        }
        if random.random() < 0.5:
            settings["attachments"] = {"key": "first", "keepRecentImages": random.choice([0, 2])}
            if random.random() < 0.3:
                settings["attachments"]["maxBytes"] = 8 * window + 20_000
        if random.random() < 0.2:
            settings["stages"] = random.sample(list(STAGES), len(STAGES))
        return settings

    def _reasoning_policy(self):
        can_bind = self.format != "openai-responses"  # no model of that API does
        return {"bound": can_bind and self._random.random() < 0.35, "required": self._random.random() < 0.25}

    # The moves.

    def _work(self):
        self._add(self._invent.step())
        self._send()

    def _finish(self):
        self._add(self._invent.reply(), self._invent.prompt())
        self._send()

    def _steer(self):
        self._add(self._invent.step(), self._invent.prompt())
        self._send()

    def _remind(self):
        self._add(self._invent.step(), self._invent.system())
        self._send()
        self._work()

    def _wait_for_tools(self):
        self._add(self._invent.step())
        whole = self._chunks[-1]
        self._chunks[-1] = quirks.without_results(self.format, whole)
        self._send(force=self._random.random() < 0.3)
        self._chunks[-1] = whole
        self._send()

    def _compress(self):
        random, call_id = self._random, self._invent.call_id()
        spans = [(each["startRef"], each["endRef"]) for each in self._last.result.get("nudge", {}).get("ranges", ())]
        if not spans or random.random() < 0.3:
            first = random.randint(1, len(self._plain))
            spans = [random.choice([(f"m{first}", f"m{first + random.randint(0, 25)}"), ("b1", "b2"), ("b2", "m30")])]
        ranges = [{"startRef": start, "endRef": end, "summary": self._invent.summary()} for start, end in spans]
        params = {"sessionKey": self.key, "toolCallId": call_id}
        if random.random() < 0.5:
            answer = self._request("kernel/applyCompression", params | {"ranges": ranges})
            failed = not answer["blocksCreated"]
        else:
            answer = self._request("kernel/callTool", params | {"name": "compress", "arguments": {"ranges": ranges}})
            failed = answer["isError"]
        self._compressed = not failed
        if not failed:  # The block belongs to this history, so that a retry has it.
            del self._numbers[repr(self._plain)]
        self._add(self._invent.step(Call(call_id, "compress", {"ranges": ranges}, answer["text"], failed)))
        self._send()

    def _retry(self):
        self._send(self._last.method)

    def _restart(self):
        self._host.restart()
        self.calls.append((_RESTART, {"sessionKey": self.key}, {}))
        self._random.choice([self._retry, self._work])()

    def _rewind(self):
        ends = [
            at for at, entry in enumerate(self._script, 1) if isinstance(entry, Prompt) or getattr(entry, "calls", ())
        ]
        end = self._random.choice(ends[len(ends) // 3 :])
        del self._script[end:], self._chunks[end:]
        self._revisit(self._history)

    def _edit(self):
        """The user rewrites a prompt, and the host drops what followed it."""
        at = self._random.choice([at for at, entry in enumerate(self._script) if isinstance(entry, Prompt)][-3:])
        before = [message for chunk in self._chunks[: at + 1] for message in chunk]
        del self._script[at:], self._chunks[at:]
        self._add(self._invent.prompt())
        self._revisit(before)

    def _ask_aside(self):
        """A title or a summary, asked for under the conversation's key."""
        if self._random.random() < 0.5:
            self._send(messages=self._history + write(self.format, [self._invent.prompt()]), ephemeral=True)
        else:
            script = [self._script[0], Prompt("Give this a title."), *(self._invent.step() for _ in range(6))]
            self._send(messages=write(self.format, script), force=True)
        self._retry()

    def _resize(self):
        self._settings["contextLimit"] = int(self._window * self._random.choice([0.6, 1, 2]))
        self._send()

    def _force(self):
        self._send(force=True)

    def _overflow(self):
        if self._last.result["tokens"]["after"] > 0.6 * self._last.room:
            self._send(overflowError={"message": "context_length_exceeded", "status": 400})

    def _pin(self):
        calls = [call.id for entry in self._script if isinstance(entry, Step) for call in entry.calls]
        pins = [{"index": self._random.randrange(len(self._plain))}, *({"callId": each} for each in calls[-20::7])]
        self._settings["pins"] = [*self._settings["pins"], self._random.choice(pins)]
        self._send()

    def _toggle_bypass(self):
        self._settings["bypassSummaries"] ^= True
        self._send()

    def _change_attachment_key(self):
        self._settings["attachments"] = {"key": self._invent.call_id()}
        self._send()

    def _change_system_prompt(self):
        self._settings["prefixKey"] = self._invent.call_id()
        self._written_after = dict.fromkeys(self._written_after)
        self._send()

    def _switch_model(self):
        """Signatures that the earlier model left unbound are bound to nothing."""
        if not self._settings["reasoning"]["bound"]:
            self._written_after = {}
        self._settings["reasoning"] = self._reasoning_policy()
        self._send()

    def _clear_result(self):
        """The host prunes too, in the middle of its history, and so voids bound reasoning by itself."""
        steps = [at for at, entry in enumerate(self._script) if getattr(entry, "calls", ())]
        if steps:
            at = self._random.choice(steps)
            step = self._script[at]
            self._script[at] = replace(step, calls=[replace(call, output="Cleared.") for call in step.calls])
            self._chunks[at] = self._written(at)
            self._written_after = {}
            self._send()

    def _fork(self):
        parent, self.key = self.key, f"{self.key}-fork"
        self._ancestors.append(parent)
        self._settings["sessionKey"], self._recalled = self.key, {}
        self._send(self._last.method, forkOf=parent)

    def _compact_at_provider(self):
        self._add(self._invent.step())
        quirks.add_compaction(self.format, self._chunks[-1], self._invent.summary())
        self._written_after.pop(self._script[-1].reasoning, None)  # it was written after the provider's summary
        self._send()

    def _damage(self):
        self._add(self._invent.step())
        damage = self._random.choice([quirks.without_results, quirks.without_calls])
        self._chunks[-1] = damage(self.format, self._chunks[-1])
        self._add(self._invent.prompt())
        self._send()

    # What the moves are made of.

    @property
    def _history(self):
        return [message for chunk in self._chunks for message in chunk]

    def _add(self, *entries):
        for entry in entries:
            self._script.append(entry)
            chunk = self._written(len(self._script) - 1)
            if getattr(entry, "calls", ()) and self._random.random() < 0.15:
                chunk = quirks.with_native_shapes(self.format, chunk, self._invent.call_id(), self._random.randrange(2))
            if getattr(entry, "reasoning", ""):
                self._written_after[entry.reasoning] = self._last.shown
            self._chunks.append(chunk)

    def _revisit(self, history):
        """Sends the history, which has gone back to where it was `history`."""
        at = self._numbers.get(repr(history))
        self._send(None if at is None else self.exchanges[at].method)
        if at is not None:
            self._last.revisited = self.exchanges[at]
            self._last.plans_since = sum(each.may_store_plan for each in self.exchanges[at + 1 : -1])

    def _written(self, at):
        return write(self.format, self._script[: at + 1])[len(write(self.format, self._script[:at])) :]

    def _send(self, method=None, *, messages=None, **extra):
        """`messages` are those of a side request."""
        random, last, plain = self._random, self._last, messages or self._history
        method = method or random.choice(self._methods)
        history = quirks.redressed(self.format, plain, random) if self._is_dressed else plain
        params = self._settings | extra | {"messages": history}
        if method == KERNEL:
            params["kernel"] = {"protectRecentTokens": self._window // 12, "minCompressRange": self._window // 6}
        result, view, origins = self._view(method, params, last if random.random() < 0.5 else None)
        self.calls.append((method, params, {"messages": view, "origins": origins}))

        goes_on = not messages and plain[: len(self._plain)] == self._plain
        previous = last if goes_on else None
        exchange = Exchange(
            self._move, method, params, result, view, origins, previous, self._compressed, self._written_after
        )
        self._look_up(exchange)
        self.exchanges.append(exchange)
        if not messages:
            self._last, self._plain, self._compressed = exchange, plain, False
            self._numbers[repr(plain)] = len(self.exchanges) - 1

    def _view(self, method, params, base):
        if base:
            pairs = zip(base.params["messages"], params["messages"], strict=False)
            keep = next((at for at, (old, new) in enumerate(pairs) if old != new), None)
            keep = min(len(base.params["messages"]), len(params["messages"])) if keep is None else keep
            sent = {"base": {"revision": base.result["revision"], "keep": keep}, "messages": params["messages"][keep:]}
            try:
                result = self._host.request(method, params | sent)
            except TurnfoldError as error:
                if error.code != ErrorCode.HISTORY_NOT_HELD:
                    raise
            else:
                delta = result["delta"]
                kept = slice(delta["keep"])
                return result, base.view[kept] + delta["messages"], base.origins[kept] + delta["origins"]
        result = self._host.request(method, params)
        return result, result["messages"], result["origins"]

    def _request(self, method, params):
        answer = self._host.request(method, params)
        self.calls.append((method, params, {"text": answer["text"]}))
        return answer

    def _look_up(self, exchange):
        """Asks a second server on the same state, which knows only what is durable."""
        wanted = handles(exchange.shown)
        while wanted:
            handle = wanted.pop()
            if handle not in self._recalled:
                with suppress(TurnfoldError):
                    self._recalled[handle] = self._witness.recall(handle, self.key)
            exchange.recalled[handle] = text = self._recalled.get(handle)
            files = findall(rf"## message \d+: attachment.*({HANDLE.pattern})", text or "")
            wanted |= set(files) - exchange.recalled.keys()
        written = "\n".join(texts(exchange.shown, "prose", "context", "result"))
        for link in findall(r"\[image/png \d+x\d+ → (.+?)\]", written):
            data = Path(link).read_bytes() if Path(link).is_file() else None
            exchange.recalled[link] = data and f"data:image/png;base64,{b64encode(data).decode()}"
        if exchange.result.get("snapshot") and exchange.result["outcome"] == "planned":
            params = {name: exchange.params[name] for name in ("format", "messages")}
            exchange.replayed = self._witness.request(
                "compact/replay", params | {"snapshot": exchange.result["snapshot"], "allowRegrown": True}
            ).get("messages")
        # A fork has no transcript of its own until it prunes.
        if (plan := exchange.result.get("plan")) and (plan["stages"] or not self._ancestors):
            paths = [plan["transcriptPath"]]
        else:
            statuses = (
                self._witness.request("session/status", {"sessionKey": key}) for key in [*self._ancestors, self.key]
            )
            paths = filter(None, (status.get("transcriptPath") for status in statuses))
        exchange.transcript = "".join(Path(path).read_bytes().decode() for path in paths)
