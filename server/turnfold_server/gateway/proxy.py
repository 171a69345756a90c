"""The ASGI application: check a request, prune it, send it upstream and relay the reply."""

import re
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from http import HTTPStatus

import anyio
import httpx
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from turnfold_server.gateway.callers import caller_of
from turnfold_server.gateway.compression import Decoder, TooLarge, Undecodable
from turnfold_server.gateway.pruner import Outgoing, Pruner
from turnfold_server.gateway.replies import Feedback, Reply, without_usage
from turnfold_server.gateway.report import Report
from turnfold_server.gateway.requests import KeptByProvider, endpoint_of, read_request

MAX_REQUEST_BYTES = 200 * 2**20  # It leaves room under the service's limit on a frame.

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_TARGET = re.compile(rb"/[^#]*")
# These describe one connection, so a proxy does not pass them on (RFC 9110, section 7.6.1).
_HOP_BY_HOP = (
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
)
_SET_AFRESH = (b"host", b"content-length", b"expect")
_REASONING_INCLUDED = b"x-reasoning-included"
_ABOUT_THE_OLD_BODY = (b"content-encoding", b"content-digest", b"content-md5")


class Proxy:
    def __init__(self, upstream: httpx.URL, http: httpx.AsyncClient, pruner: Pruner, report: Report) -> None:
        self._upstream, self._http, self._pruner, self._report = upstream, http, pruner, report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with suppress(ClientDisconnect):
            if error := _check(request) or await self._serve(request, send):
                await error(scope, receive, send)

    async def _serve(self, request: Request, send: Send) -> JSONResponse | None:
        """Gives the error to answer with, if no reply could be started."""
        body = await _read_body(request)
        if body is None:
            return _too_large()
        error = None
        async with _until_hang_up(request):
            try:
                await self._forward(request, body, send)
            except TooLarge:
                error = _too_large()
            except httpx.TransportError as failure:
                # Any other failure's text might quote a header.
                cause = str(failure) if isinstance(failure, httpx.ConnectError) else type(failure).__name__
                self._report.say(problem := f"{self._upstream} gave no answer: {cause}")
                error = _error(HTTPStatus.BAD_GATEWAY, "api_error", problem)
        return error

    async def _forward(self, request: Request, body: bytes, send: Send) -> None:
        outgoing = await self._prune(request, body)
        async with aclosing(await self._send(request, body, outgoing)) as reply:
            is_refused = outgoing is not None and await reply.is_refused_before_output()
            smaller = await self._pruner.prune_again(outgoing.call) if outgoing and is_refused else None
            if smaller is None:
                await self._relay(reply, outgoing, send)
                return
        async with aclosing(await self._send(request, body, smaller)) as reply:
            await self._relay(reply, smaller, send)

    async def _prune(self, request: Request, body: bytes) -> Outgoing | None:
        if request.method != "POST" or not (endpoint := endpoint_of(request.scope["path"])):
            return None
        try:
            document = Decoder(request.headers.get("content-encoding")).decode(body, MAX_REQUEST_BYTES)
            model_request = read_request(*endpoint, caller_of(request.headers, request.query_params), document)
            return await self._pruner.prune(model_request, request.headers) if model_request else None
        except TooLarge:
            raise
        except Undecodable:
            self._report.passed("its Content-Encoding could not be decoded")
        except KeptByProvider:
            self._report.passed("the provider keeps its history (previous_response_id or conversation)")
        except Exception as error:  # Whether a body is valid is for the provider to say.
            self._report.passed(f"it could not be read ({type(error).__name__})")
        return None

    async def _send(self, request: Request, body: bytes, outgoing: Outgoing | None) -> Reply:
        dropped: tuple[bytes, ...] = _SET_AFRESH
        if outgoing and outgoing.body:
            body, dropped = outgoing.body, _SET_AFRESH + _ABOUT_THE_OLD_BODY
            if outgoing.call.request.adds_usage:  # The reply will be edited.
                dropped += (b"accept-encoding",)
        # A request that is built apart from the client gets none of the client's default headers.
        sent = httpx.Request(
            request.method,
            self._upstream.copy_with(raw_path=self._upstream.raw_path.rstrip(b"/") + _target(request)),
            headers=_end_to_end(request.headers.raw, dropped),
            content=body,
        )
        return Reply(await self._http.send(sent, stream=True), outgoing.call.feedback if outgoing else Feedback())

    async def _relay(self, reply: Reply, outgoing: Outgoing | None, send: Send) -> None:
        headers, pieces = _end_to_end(reply.response.headers.raw), reply.pieces()
        if outgoing and outgoing.call.request.adds_usage:
            headers, pieces = _end_to_end(headers, [b"content-length"]), without_usage(pieces)
        if outgoing and outgoing.call.request.caller.host == "codex":
            # Otherwise Codex adds the reasoning in its own history to the usage, and summarises for that.
            headers = [*_end_to_end(headers, [_REASONING_INCLUDED]), (_REASONING_INCLUDED, b"true")]
        await send({"type": "http.response.start", "status": reply.response.status_code, "headers": headers})
        try:
            async for piece in pieces:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        except httpx.TransportError as error:
            # The reply is left unfinished, so the client's connection breaks too and it cannot take a part for all.
            self._report.say(f"{self._upstream} broke off its reply: {type(error).__name__}")
        else:
            await send({"type": "http.response.body"})


def _check(request: Request) -> JSONResponse | None:
    if _is_from_web_page(request.headers):
        return _error(HTTPStatus.FORBIDDEN, "permission_error", "It serves local programs, and no web page.")
    if request.headers.get("upgrade", "").lower() == "websocket":
        return _error(HTTPStatus.UPGRADE_REQUIRED, "invalid_request_error", "It has no WebSocket. Use HTTP.")
    if not _TARGET.fullmatch(_target(request)) or ".." in request.scope["path"].split("/"):
        return _error(HTTPStatus.BAD_REQUEST, "invalid_request_error", "Expected a path under the upstream's.")
    return None


def _is_from_web_page(headers: Headers) -> bool:
    """`Host` names the page if its own name was made to resolve to loopback. A link or an image has no `Origin`."""
    return (
        "origin" in headers
        or not _LOOPBACK_HOST.fullmatch(headers.get("host", ""))
        or headers.get("sec-fetch-site") in ("cross-site", "same-site")
    )


def _target(request: Request) -> bytes:
    """The path and the query, as the client spelt them."""
    return b"?".join(filter(None, [request.scope["raw_path"], request.scope["query_string"]]))


async def _read_body(request: Request) -> bytes | None:
    """None if it is too large."""
    pieces, size = [], 0
    async for piece in request.stream():
        if (size := size + len(piece)) > MAX_REQUEST_BYTES:
            return None
        pieces.append(piece)
    return b"".join(pieces)


@asynccontextmanager
async def _until_hang_up(request: Request) -> AsyncIterator[None]:
    """Cancels the work for a client that has gone, so that the provider stops writing and charging."""

    async def watch() -> None:
        await request.receive()  # The body has been read, so the only message left is the disconnection.
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch)
        yield
        tasks.cancel_scope.cancel()


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], dropped: Collection[bytes] = ()) -> list[tuple[bytes, bytes]]:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = [each.strip().lower() for name, value in lowered if name == b"connection" for each in value.split(b",")]
    unwanted = {*_HOP_BY_HOP, *listed, *dropped}
    return [(name, value) for name, value in lowered if name not in unwanted]


def _too_large() -> JSONResponse:
    problem = f"A request may have {MAX_REQUEST_BYTES // 2**20} MiB, after decompression."
    return _error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "request_too_large", problem)


def _error(status: HTTPStatus, kind: str, problem: str) -> JSONResponse:
    """The SDKs of both OpenAI and Anthropic read this shape."""
    return JSONResponse({"type": "error", "error": {"type": kind, "message": f"Turnfold's gateway: {problem}"}}, status)
