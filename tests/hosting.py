"""A blocking host with the real service and stores in its own process. It is used like `turnfold.Connection`.

with LocalHost(tmp_path) as host:
    result = host.process("anthropic", messages, 32_000, force=True)
    host.request("archive/search", {"sessionKey": KEY, "query": "Makefile"})
"""

import inspect
import json
import tempfile
from functools import partial
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread
from anyio.from_thread import start_blocking_portal

from turnfold_protocol import methods
from turnfold_protocol.decoding import decode_params
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.assembly import open_service
from turnfold_server.service import Host

KEY = "chat"


class LocalHost:
    """Params and results are plain JSON values, and an error is a `TurnfoldError`.

    With no `state_dir` it has a temporary one. `options` are the `initializationOptions`. `handlers` take the params of
    the `host/…` requests, by method; each may be plain or async. `progress` collects (token, done, total).
    """

    def __init__(self, state_dir=None, *, options=None, handlers=None):
        self._temporary = None if state_dir else tempfile.TemporaryDirectory(prefix="turnfold-")
        self.state_dir = Path(state_dir or self._temporary.name)
        self.options = {"stateDir": str(self.state_dir), "tokenizer": "estimate", **(options or {})}
        self.handlers = dict(handlers or {})
        self.progress = []
        self._scopes = {}
        self.service = self._open_service()
        self._loop = start_blocking_portal()
        self.portal = self._loop.__enter__()

    def request(self, method, params):
        return self.submit(method, params).result()

    notify = request

    def submit(self, method, params):
        """A future. Calls start in the order in which they were submitted."""
        scopes = []
        future = self.portal.start_task_soon(self._call, methods.METHODS[method], _encode(params), scopes.append)
        self._scopes[future] = scopes
        future.add_done_callback(self._scopes.pop)
        return future

    def cancel(self, future):
        """The future then fails with -32800, unless the call was too far along."""
        self.portal.call(lambda: [scope.cancel() for scope in self._scopes.get(future, ())])

    def process(self, format_name, messages, limit, *, method="compact/process", **params):
        """`method` may be any that takes the same params. The key is `KEY` unless `sessionKey` is given."""
        required = {"sessionKey": KEY, "format": format_name, "messages": messages, "contextLimit": limit}
        return self.request(method, required | params)

    def recall(self, handle, key=KEY):
        return self.request("archive/recall", {"sessionKey": key, "handle": handle})["text"]

    def restart(self):
        """Forgets all that is not in the state folder, and reads `options` and `handlers` again."""
        self.service.close()
        self.service = self._open_service()

    def close(self):
        for future in list(self._scopes):
            self.cancel(future)
        self._loop.__exit__(None, None, None)
        self.service.close()
        if self._temporary:
            self._temporary.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _open_service(self):
        def callback(method):
            return partial(self._ask, method) if method.name in self.handlers else None

        options, notices = decode_params(InitializationOptions, _encode(self.options))
        assert not notices, notices
        host = Host(
            summarize=callback(methods.SUMMARIZE),
            store_attachment=callback(methods.STORE_ATTACHMENT),
            price_attachment=callback(methods.PRICE_ATTACHMENT),
            progress=lambda *report: self.progress.append(report),
            timeout_seconds=options.host_timeout_ms / 1000,
        )
        return open_service(options, host)

    async def _call(self, method, body, started):
        with anyio.CancelScope() as scope:
            started(scope)
            params, notices = decode_params(method.params, body)
            result = _plain(await self.service.handlers[method.name](params))
            if result and "warnings" in result:
                result["warnings"] += _plain(notices)
            return result
        raise TurnfoldError(ErrorCode.REQUEST_CANCELLED, "The request was cancelled")

    async def _ask(self, method, params):
        handler = self.handlers[method.name]
        if inspect.iscoroutinefunction(handler):
            answer = await handler(_plain(params))
        else:
            answer = await to_thread.run_sync(handler, _plain(params), abandon_on_cancel=True)
        return msgspec.convert(answer, method.result | None)


def warning_codes(result):
    return [warning["code"] for warning in result["warnings"]]


def text_of(messages):
    """All of it as one string, to look for a word or a handle in."""
    return json.dumps(messages, ensure_ascii=False)


def _encode(value):
    return msgspec.json.encode(value)


def _plain(value):
    return msgspec.json.decode(_encode(value))
