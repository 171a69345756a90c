"""A scripted provider on loopback, which speaks just enough of three APIs for their official SDKs."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATHS = {"openai-responses": "/v1/responses", "anthropic": "/v1/messages", "openai-chat": "/v1/chat/completions"}
BYTES_PER_TOKEN = 4
OVERFLOW = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}


@dataclass
class Seen:
    """A request as it reached the provider."""

    method: str
    path: str
    headers: Message
    body: bytes

    @cached_property
    def json(self):
        return json.loads(self.body)

    @property
    def messages(self):
        return self.json.get("messages") or self.json["input"]

    @property
    def tokens(self):
        return len(self.body) // BYTES_PER_TOKEN


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.seen = Seen(self.command, self.path, self.headers, body)
        if self.headers["user-agent"] == "turnfold":  # The gateway asks for the window.
            self.server.asked.append(self.seen)
            page = self.server.pages.get(self.path)
            page = page(self.seen) if callable(page) else page
            self.send_json(page or {}, page if isinstance(page, int) else 200 if page else 404)
            return
        self.server.seen.append(self.seen)
        (self.server.script.pop(0) if self.server.script else self.server.default)(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass

    def begin(self, status=200, content_type="text/event-stream", headers=()):
        self.send_response_only(status)
        for name, value in [("content-type", content_type), ("transfer-encoding", "chunked"), *headers]:
            self.send_header(name, value)
        self.end_headers()

    def write(self, piece):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def end(self):
        self.write(b"")

    def send_json(self, value, status=200, headers=()):
        self.begin(status, "application/json", headers)
        self.write(json.dumps(value).encode())
        self.end()

    def stream(self, events):
        self.begin()
        for event in events:
            self.write(encoded(event))
        self.end()

    def wait_for_hang_up(self):
        """True if the other side closed the connection."""
        self.close_connection = True
        self.connection.settimeout(30)
        return self.connection.recv(1) == b""


class Provider(ThreadingHTTPServer):
    """Each request is answered by the next function of `script`, or else by `default`.

    The gateway's own requests are answered from `pages`, each of which is JSON, a status, or a function that gives one.
    """

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.seen, self.script, self.default = [], [], answer
        self.asked, self.pages = [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def answer(exchange):
    exchange.stream(events_for(exchange.seen.path, exchange.seen.tokens))


def overflow_status(exchange):
    exchange.send_json({"error": OVERFLOW}, 400)


def overflow_in_stream(exchange):
    failed = {"type": "response.failed", "response": {"id": "resp_refused", "status": "failed", "error": OVERFLOW}}
    exchange.stream([{"type": "response.created", "response": {"id": "resp_refused", "error": None}}, failed])


def encoded(event):
    if event == "[DONE]":
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def events_for(path, tokens, text="Done."):
    if "/responses" in path:
        return responses_events(tokens, said(text))
    return anthropic_events(tokens, text) if "/messages" in path else chat_events(tokens, text)


def said(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content}


def responses_events(tokens, *items):
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    return [
        {"type": "response.created", "response": {"id": "resp_1", "output": [], "error": None, "usage": None}},
        *({"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(items)),
        {"type": "response.completed", "response": {"id": "resp_1", "output": list(items), "usage": usage}},
    ]


def anthropic_events(tokens, text):
    usage = {"input_tokens": 1, "cache_read_input_tokens": tokens - 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ]


def chat_events(tokens, text):
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk"}
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}]},
        chunk | {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": 1}},
        "[DONE]",
    ]
