"""A scripted provider on loopback, which speaks Anthropic's API and both of OpenAI's.

Its model reads many files, one or two at a time. It then searches for a line of the first, recalls that file, and
answers with the code in it.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.adapters import replies
from tests.adapters.offline import LOOPBACK
from turnfold_engine.formats import FORMATS

WINDOW = 20_000
READS = 24
# This step comes well before the first plan. To refuse a view that was just pruned would teach so low a ceiling that
# every later step would need a plan.
REFUSED_STEP = 4
ANSWER = "The code is 4071."
TASK = "Read the logs, and tell me the launch code."
OTHER_TASK = "Read the other logs, and tell me their launch code."

APIS = {
    "messages": ("anthropic", replies.anthropic),
    "completions": ("openai-chat", replies.chat),
    "responses": ("openai-responses", replies.responses),
}


def read_file(path: str) -> str:
    """Read a file."""
    lines = [f"{path}: worker {number} finished its batch and is waiting for more" for number in range(140)]
    if path == "0.log":
        lines[60], lines[90] = "aardvark", "launch code 4071"
    return "\n".join(lines)


class Script:
    """The model's side of one conversation."""

    def __init__(self):
        self.first_file, self.reads, self.window, self.refused_step = 0, READS, WINDOW, REFUSED_STEP
        self.extra_calls = {}  # by step
        self.final_reply = lambda answer: (answer,)
        self.step, self.requests, self.sizes, self.refusals, self.faults = 0, [], [], 0, []

    @property
    def histories(self):
        return [request.get("input") or request["messages"] for request in self.requests]

    def answer(self, format_name, request):
        """A reply, or the words of a refusal."""
        self.requests.append(request)
        self.sizes.append(size := len(json.dumps(request)) // 4)
        history = self.histories[-1]
        self.faults += [*FORMATS[format_name].check(history), *reasoning_faults(history)]
        if size > self.window or (self.step == self.refused_step and not self.refusals):
            self.refusals += 1
            if format_name == "anthropic":
                return f"prompt is too long: {max(size, self.window + 1)} tokens > {self.window} maximum"
            return "Your input exceeds the context window of this model. Please adjust your input and try again."
        self.step += 1
        return replies.Reply(self.step, request["model"], size, *self._action(self.step - 1, request))

    def _action(self, step, request):
        newest, reading = json.dumps(self.histories[-1][-1]), self._reading_steps()
        if step < len(reading):
            return f"Working on step {step}.", reading[step]
        if step == len(reading) and "search_context" in json.dumps(request.get("tools")):
            return "Looking back.", [("search_context", {"query": "aardvark"})]
        if step == len(reading) + 1 and (handle := re.search(r"\bh\d{10,}", newest)):
            return "Recalling it.", [("recall", {"handle": handle[0]})]
        code = re.search(r"launch code (\d+)", newest)
        return self.final_reply(f"The code is {code[1]}." if code else "I do not know.")

    def _reading_steps(self):
        calls = [("read_file", {"path": f"{self.first_file + number}.log"}) for number in range(self.reads)]
        steps = [
            step for at in range(0, len(calls), 3) for step in (calls[at : at + 1], calls[at + 1 : at + 3]) if step
        ]
        for at, call in self.extra_calls.items():
            steps.insert(at, [call])
        return steps


class Provider(Script, ThreadingHTTPServer):
    """`other` plays the conversation that opens with `OTHER_TASK`, whose files hold no code."""

    def __init__(self):
        Script.__init__(self)
        ThreadingHTTPServer.__init__(self, (LOOPBACK, 0), Handler)
        url = f"http://{LOOPBACK}:{self.server_port}"
        self.environment = dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"), url)
        self.environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1")
        self.environment |= dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "unused")
        self.refuses_in_stream = False
        self.other = Script()
        self.other.first_file = 100

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def reasoning_faults(history):
    """Reasoning must come back with its signature, and an item's id only with its reasoning."""
    ids = {item.get("id") for item in history}
    for item in history:
        kind, number, *_ = [*item.get("id", "").split("_"), None]
        if kind == "rs" and item.get("encrypted_content") != f"signature-{number}":
            yield f"{item['id']} lost its ciphertext"
        if kind in ("msg", "fc") and f"rs_{number}" not in ids:
            yield f"{item['id']} was sent without its reasoning"
        for block in item["content"] if isinstance(item.get("content"), list) else ():
            if block["type"] == "thinking" and f"step {block['signature'].partition('-')[2]}." not in block["thinking"]:
                yield "thinking lost its signature"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        format_name, write = APIS[self.path.partition("?")[0].rpartition("/")[2]]
        script = self.server.other if OTHER_TASK in json.dumps(request) else self.server
        reply = script.answer(format_name, request)
        if isinstance(reply, str):
            self._refuse(reply, request)
        else:
            body, events = write(reply)
            self._stream(events) if request.get("stream") else self._send(200, "application/json", json.dumps(body))

    def _refuse(self, message, request):
        error = {"type": "invalid_request_error", "code": "context_length_exceeded", "message": message}
        if self.server.refuses_in_stream:
            head = replies.response_head(0, request["model"])
            failed = {"type": "response.failed", "response": head | {"status": "failed", "error": error}}
            self._stream([{"type": "response.created", "response": head}, failed])
        else:
            self._send(400, "application/json", json.dumps({"type": "error", "error": error}))

    def _stream(self, events):
        named = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        frames = (f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(named, events, strict=True))
        self._send(200, "text/event-stream", "".join(frames))

    def _send(self, status, media_type, text):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body := text.encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
