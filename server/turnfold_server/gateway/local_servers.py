"""Asks a model server for the window that it has really loaded. A model's card gives only the most that it could."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx

_ANSWER_SECONDS = 5
_AUTHORIZING = ("authorization", "x-api-key", "api-key")


class Loaded(NamedTuple):
    server: str
    model: str | None = None  # The server's own name for it.
    window: int | None = None  # None if the model is not loaded.


class Upstream:
    """The pages of the upstream, for one request's sake and with that request's key."""

    def __init__(self, http: httpx.AsyncClient, url: httpx.URL, headers: Mapping[str, str]) -> None:
        self._http, self._root = http, str(url).rstrip("/").removesuffix("/v1")
        self._headers = [(name.encode(), headers[name].encode("latin-1")) for name in _AUTHORIZING if name in headers]
        self._headers.append((b"user-agent", b"turnfold"))
        self.is_down = self.is_slow = self.wants_key = False

    async def get(self, path: str, **query: str) -> Any:
        """The page's JSON, or None."""
        return await self._ask("GET", path, params=query, timeout=_ANSWER_SECONDS)

    async def post(self, path: str, **fields: Any) -> Any:
        """It waits as long as the client does, since it may load a model."""
        return await self._ask("POST", path, json=fields)

    async def _ask(self, method: str, path: str, **options: Any) -> Any:
        try:
            reply = await self._http.request(method, self._root + path, headers=self._headers, **options)
            self.is_down |= reply.status_code in (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
            self.wants_key |= reply.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            return reply.json() if reply.is_success else None
        except httpx.ConnectError:
            self.is_down = True
        except httpx.TransportError:
            self.is_slow = True
        except (httpx.DecodingError, ValueError):
            pass
        return None


# Each is given a model's id and the last answer for it, and gives None if the upstream is not that server.
Asker = Callable[[Upstream, str | None, Loaded | None], Awaitable[Loaded | None]]


async def _llama_cpp(upstream: Upstream, model: str | None, _: Loaded | None) -> Loaded | None:
    """It serves its model under any id, unless it is a router for several."""
    match page := await upstream.get("/props"):
        case {"role": "router"}:
            if not model or not (page := await upstream.get("/props", model=model)):
                return Loaded("llama.cpp", model)
    match page:
        case {"default_generation_settings": {"n_ctx": int(window)}}:
            return Loaded("llama.cpp", str(page.get("model_alias") or model), window or None)
    return None


async def _ollama(upstream: Upstream, model: str | None, last: Loaded | None) -> Loaded | None:
    """Only a loaded model has a window. Another program may have loaded it with one that our request would not get."""

    async def running() -> Loaded | None:
        if (entries := _listed(await upstream.get("/api/ps"), "models")) is None:
            return None
        names = {f"{model}".lower(), f"{model}:latest".lower()}
        windows = (entry.get("context_length") for entry in entries if str(entry.get("name")).lower() in names)
        return Loaded("Ollama", model, _least(windows))

    found = await running()
    if found and model and (found.window is None or found != last):
        await upstream.post("/api/generate", model=model)  # With no prompt, it loads the model as a request would.
        return await running()
    return found


async def _lm_studio(upstream: Upstream, model: str | None, _: Loaded | None) -> Loaded | None:
    """It loads a model at the first request for it, so that one request goes out with no window known."""
    entries = _listed(await upstream.get("/api/v1/models"), "models")
    if entries and "loaded_instances" in entries[0]:
        windows = [
            instance["config"].get("context_length")
            for entry in entries
            for instance in _listed(entry, "loaded_instances") or ()
            if model in (entry.get("key"), instance.get("id")) and isinstance(instance.get("config"), dict)
        ]
        return Loaded("LM Studio", model, _least(windows))
    entries = _listed(await upstream.get("/api/v0/models"), "data")  # Before version 0.4, there is only this.
    if entries and "state" in entries[0]:
        windows = [entry.get("loaded_context_length") for entry in entries if entry.get("id") == model]
        return Loaded("LM Studio", model, _least(windows))
    return None


async def _vllm(upstream: Upstream, model: str | None, _: Loaded | None) -> Loaded | None:
    """A LoRA adapter is listed with no window, and has its base model's."""
    entries = _listed(await upstream.get("/v1/models"), "data") or []
    own = _least(entry.get("max_model_len") for entry in entries if entry.get("id") == model)
    window = own or _least(entry.get("max_model_len") for entry in entries)
    return Loaded("vLLM", model, window) if window else None


ASKERS: tuple[Asker, ...] = (_llama_cpp, _ollama, _vllm, _lm_studio)


def _listed(page: Any, field: str) -> list[dict[str, Any]] | None:
    entries = page.get(field) if isinstance(page, dict) else None
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else None


def _least(windows: Iterable[Any]) -> int | None:
    return min((window for window in windows if type(window) is int and window > 0), default=None)
