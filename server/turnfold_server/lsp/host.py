"""The service's `Host`, as requests and notifications to the client."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec
from lsprotocol import types as lsp

from turnfold_protocol import methods
from turnfold_protocol.base import Wire
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.lsp.endpoint import Endpoint
from turnfold_server.service.host import Host


def remote_host(endpoint: Endpoint, options: InitializationOptions, name: str | None, project: str | None) -> Host:
    def callback(method: methods.Method, offered: bool) -> Callable[[Wire], Awaitable[Any]] | None:
        return partial(_ask, endpoint, method) if offered else None

    return Host(
        summarize=callback(methods.SUMMARIZE, options.host.summarize),
        store_attachment=callback(methods.STORE_ATTACHMENT, options.host.store_attachment),
        price_attachment=callback(methods.PRICE_ATTACHMENT, options.host.price_attachment),
        progress=partial(_report_progress, endpoint),
        timeout_seconds=options.host_timeout_ms / 1000,
        name=name,
        project=project,
    )


async def _ask(endpoint: Endpoint, method: methods.Method, params: Wire) -> Any:
    assert method.result is not None
    return msgspec.json.decode(await endpoint.ask(method.name, params), type=method.result | None)


def _report_progress(endpoint: Endpoint, token: int | str, done: int, total: int) -> None:
    if total == 0:  # the first call and the last would look alike, and there is nothing to watch
        return
    message = f"{done} of {total}"
    value: object
    if done == 0:
        value = lsp.WorkDoneProgressBegin(title="Summarising", message=message, percentage=0)
    elif done < total:
        value = lsp.WorkDoneProgressReport(message=message, percentage=100 * done // total)
    else:
        value = lsp.WorkDoneProgressEnd()
    endpoint.notify_lsp(lsp.PROGRESS, lsp.ProgressParams(token, endpoint.unstructure(value)))
