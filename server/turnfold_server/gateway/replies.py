"""A provider's reply. Its bytes are passed on untouched, and a copy is read for the usage or an error."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
import httpx
import msgspec

from turnfold import Refusal
from turnfold_server.gateway.compression import Decoder, TooLarge, Undecodable

MAX_READ_BYTES = 16 * 2**20  # of one event, or of a reply that is no stream. A larger one is passed on unread.
_HOLD_SECONDS = 5
_REFUSAL_CHARS = 10_000
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
_LINE_BREAK = re.compile(rb"[\r\n]")
# These events hold no output, so an overflow can still follow them.
_PREAMBLE = re.compile(r"response\.(created|queued|in_progress|metadata)|codex\..*|keepalive|ping")
_INPUT_COUNTS = ("input_tokens", "prompt_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class Feedback:
    """What the provider has said of one request so far."""

    usage: dict[str, Any] | None = None
    refusal: Refusal | None = None
    takes_last_usage: bool = False  # In Anthropic's API, Ollama opens with a guess and closes with the count.

    @property
    def prompt_tokens(self) -> int:
        counts = map((self.usage or {}).get, _INPUT_COUNTS)
        return sum(count for count in counts if isinstance(count, int))


class Reply:
    def __init__(self, response: httpx.Response, feedback: Feedback) -> None:
        self.response, self._feedback = response, feedback
        self._pieces = response.aiter_raw()
        self._next_piece: asyncio.Future[bytes | None] | None = None
        self._held: list[bytes] = []
        self._decoder: Decoder | None = Decoder(response.headers.get("content-encoding"))
        self._is_stream = "json" not in response.headers.get("content-type", "") and not response.is_error
        self._unread = bytearray()
        self._has_output = False

    async def is_refused_before_output(self) -> bool:
        """Holds the reply back until it shows output or an error, but only for a few seconds."""
        with anyio.move_on_after(_HOLD_SECONDS):
            while self._decoder and not self._has_output and not self._feedback.refusal:
                if (piece := await self._receive()) is not None:
                    self._held.append(piece)
        return self._feedback.refusal is not None and not self._has_output

    async def pieces(self) -> AsyncIterator[bytes]:
        while self._held:
            yield self._held.pop(0)
        while (piece := await self._receive()) is not None:
            yield piece

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._next_piece:
                self._next_piece.cancel()
                await asyncio.gather(self._next_piece, return_exceptions=True)
            await self.response.aclose()

    async def _receive(self) -> bytes | None:
        """Cancelling a read would close the connection, so a read that is given up on is kept for the next call."""
        self._next_piece = self._next_piece or asyncio.ensure_future(anext(self._pieces, None))
        await asyncio.wait([self._next_piece])
        piece, self._next_piece = self._next_piece.result(), None
        self._read(piece)
        return piece

    def _read(self, piece: bytes | None) -> None:
        """None is the end of the reply."""
        if self._decoder is None:
            return
        if piece is None:
            self._decoder = None
            self._read_document(bytes(self._unread))
            return
        try:
            content = self._decoder.decode(piece, MAX_READ_BYTES - len(self._unread))
        except (TooLarge, Undecodable):
            self._decoder = None
            return
        self._unread += content
        if self._is_stream and _LINE_BREAK.search(content):
            *lines, rest = _LINE_BREAK.split(self._unread)
            self._unread = bytearray(rest)
            for line in lines:
                if line.startswith(b"data:"):
                    self._read_document(line.removeprefix(b"data:"))

    def _read_document(self, document: bytes) -> None:
        """Reads one event, or a whole reply that is no stream."""
        if self.response.is_error:
            self._feedback.refusal = _refusal(document, self.response.status_code)
            return
        try:
            event = msgspec.json.decode(document, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return
        inner = event.get("response") or event.get("message")
        subject = inner if isinstance(inner, dict) else event
        if subject.get("error") or event.get("type") == "error":
            self._feedback.refusal = _refusal(msgspec.json.encode(subject.get("error") or event), None)
        elif not _PREAMBLE.fullmatch(str(event.get("type"))):
            self._has_output = True
        # The first count is the prompt's size. A later one may add up the provider's own rounds of tool use.
        if (usage := _usage_of(subject)) and (self._feedback.usage is None or self._feedback.takes_last_usage):
            self._feedback.usage = usage


async def without_usage(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A Chat Completions stream, less the event that has usage and no choices. A program may fail on that one."""
    rest = b""
    async for piece in pieces:
        *events, rest = _EVENT_END.split(rest + piece)
        if kept := b"".join(event for event in events if not _is_only_usage(event)):
            yield kept
    if rest:
        yield rest


def _is_only_usage(event: bytes) -> bool:
    with suppress(msgspec.DecodeError, UnicodeError):
        match msgspec.json.decode(event.removeprefix(b"data:")):
            case {"choices": [], "usage": dict()}:
                return True
    return False


def _usage_of(subject: dict[str, Any]) -> dict[str, Any] | None:
    match subject:
        case {"usage": dict(usage)} if any(map(usage.get, _INPUT_COUNTS)):
            return usage
        case {"timings": {"cache_n": int(cached), "prompt_n": int(read)}} if cached >= 0 and read > 0:  # llama.cpp
            return {"prompt_tokens": cached + read}
    return None


def _refusal(error: bytes, status: int | None) -> Refusal:
    return Refusal(message=error[:_REFUSAL_CHARS].decode(errors="replace"), status=status)
