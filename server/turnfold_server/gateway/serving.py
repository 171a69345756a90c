"""Puts the gateway together, and serves it from a thread while the command's own thread waits."""

import argparse
import os
import shlex
import socket
import sqlite3
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import uvicorn
from anyio.from_thread import start_blocking_portal

from turnfold import AsyncClient, ErrorCode, TurnfoldError
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_protocol.settings import Recovery
from turnfold_server.assembly import SQLITE
from turnfold_server.cli.arguments import usage_error
from turnfold_server.cli.pruning import pruning_params
from turnfold_server.cli.stored import store_options
from turnfold_server.gateway.conversations import Conversations
from turnfold_server.gateway.proxy import Proxy
from turnfold_server.gateway.pruner import Pruner, Settings
from turnfold_server.gateway.report import Report
from turnfold_server.gateway.windows import StatedLimit, Windows
from turnfold_server.stores.sqlite.layout import resolve_state_dir

# In the self-contained build, the executable is Turnfold itself and not Python.
_TURNFOLD = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-P", "-m", "turnfold_server"]
_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 30
_IDLE_UPSTREAM_SECONDS = 30
_IDLE_CLIENT_SECONDS = 600  # Clients drop an idle connection sooner, so none sends on one that is being closed.
_LARGE_LIMIT = 2**31  # It stands in for a window that is not known yet.
_SHUTDOWN_SECONDS = 2
_DATABASE_ADVICE = {
    "files": "This store keeps no files, so views will name no way back. Consider --recovery command.",
    "command": "To recall, the agent's shell needs TURNFOLD_STORE, and any sandbox must let it reach the database.",
}


@contextmanager
def running_gateway(
    args: argparse.Namespace, upstream: str, limit: StatedLimit, port: int, report: Report
) -> Iterator[str]:
    """Gives the gateway's URL. Port 0 is any free one."""
    with (
        _listen(port) as listener,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_proxy(args, httpx.URL(upstream), limit, report)) as proxy,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a stream's small events would wait
        url, server = f"http://{_LOOPBACK}:{listener.getsockname()[1]}", _server(proxy)
        serving = portal.start_task_soon(server.serve, [listener])
        try:
            yield url
        finally:
            server.should_exit = True
            serving.result()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise OSError(f"--port {port}: {os.strerror(error.errno or 0)}. Choose another, or 0 for any.") from None


@asynccontextmanager
async def _proxy(
    args: argparse.Namespace, upstream: httpx.URL, limit: StatedLimit, report: Report
) -> AsyncIterator[Proxy]:
    way_back = partial(_way_back, args.recovery, store_options(args))
    settings = Settings(args.reserve, args.deadline, pruning_params(args), way_back, args.cache_minutes)
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(_http_client())
        client = await stack.enter_async_context(_client(args, report))
        await _check_settings(client, settings, args.limit or _LARGE_LIMIT)
        windows = Windows(http, upstream, limit, report)
        if limit(None) is None and await windows.is_mute():
            raise usage_error("Give --limit. Only llama.cpp, Ollama, vLLM and LM Studio can be asked for their window.")
        known = stack.enter_context(closing(_open_conversations(args.state_dir, report)))
        yield Proxy(upstream, http, Pruner(client, known, windows, settings, report), report)


def _client(args: argparse.Namespace, report: Report) -> AsyncClient:
    options = store_options(args)
    if args.recovery != "none" and not _is_local(options):
        report.say(_DATABASE_ADVICE[args.recovery])
    command = _command("recall", options) if args.recovery == "command" else None
    return AsyncClient(
        command=[*_TURNFOLD, "serve"],
        state_dir=options.state_dir,
        store=options.store,
        namespace=options.namespace,
        tokenizer=args.tokenizer,
        recovery=Recovery(tool=False, files=args.recovery == "files", command=command),
        **{name: value for name, value in args.config.options.items() if name in ("models", "retention")},
    )


def _way_back(recovery: str, options: InitializationOptions, key: str, transcript_path: str | None) -> str:
    """What the model is told once its host has replaced the history with a summary."""
    if recovery == "command":
        search, recall = _command("search", options, key), _command("recall", options, key)
        place = f"stored. This shell command finds ids: {search} WORDS\nThis prints what is behind one: {recall} ID"
    elif recovery == "files" and transcript_path:
        place = f"in the transcript {transcript_path} (search it for what you need)"
    else:
        return ""
    return f"[turnfold: earlier messages were summarised. Their full text is {place}]"


def _command(name: str, options: InitializationOptions, *arguments: str) -> str:
    """A database's URL may hold a password, so it is never in a view. The agent's `TURNFOLD_STORE` must give it."""
    words = [*_TURNFOLD, name]
    if _is_local(options):
        words.append(f"--state-dir={resolve_state_dir(options.state_dir)}")
    if options.namespace:
        words.append(f"--namespace={options.namespace}")
    return shlex.join([*words, *arguments])


def _is_local(options: InitializationOptions) -> bool:
    return options.store in (None, SQLITE)


async def _check_settings(client: AsyncClient, settings: Settings, limit: int) -> None:
    """A preview stores nothing, and makes a bad flag fail now and not on each request."""
    session = client.session("gateway", format="openai-chat", context_limit=limit)
    try:
        await session.plan(
            [{"role": "user", "content": "Hi"}], reserve_tokens=settings.reserve_tokens, **settings.pruning
        )
    except TurnfoldError as error:
        problem, _, path = error.message.partition(" - at `$.")  # With its path, the error is told by its flag.
        raise invalid_params(path.removesuffix("`"), problem) if path else error from None


def _open_conversations(state_dir: str | None, report: Report) -> Conversations:
    path = resolve_state_dir(state_dir) / "gateway.sqlite3"
    try:
        return Conversations(path, lambda problem: report.say(f"{path}: {problem}"))
    except sqlite3.Error as error:
        problem = f"{path}: {error}. Deleting it loses no original, but some conversations will be planned afresh."
        raise TurnfoldError(ErrorCode.STORE_FAILED, problem) from None


def _http_client() -> httpx.AsyncClient:
    """How long a model may take is for the client to say, by hanging up. No cookie is kept."""
    try:
        return httpx.AsyncClient(
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=_IDLE_UPSTREAM_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
    except ImportError:
        raise OSError('The environment names a SOCKS proxy. To use it, run: pip install "httpx[socks]"') from None
    except (ValueError, httpx.InvalidURL):  # Its message might quote the proxy's password.
        raise OSError("One of HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY has a bad URL.") from None


def _server(proxy: Proxy) -> uvicorn.Server:
    """uvicorn adds no header of its own, and logs nothing, since a query may hold a key."""
    config = uvicorn.Config(
        proxy,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_IDLE_CLIENT_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)
