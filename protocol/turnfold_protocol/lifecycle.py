"""Turnfold's part of the LSP `initialize` exchange."""

from typing import Annotated

from msgspec import Meta

from turnfold_protocol.base import Wire
from turnfold_protocol.settings import ModelRule, Recovery


class HostOffers(Wire, kw_only=True, frozen=True):
    """The `host/…` requests that the host answers."""

    summarize: bool = False
    store_attachment: bool = False
    price_attachment: bool = False


class Retention(Wire, kw_only=True, frozen=True):
    """What the server deletes as it runs. By default, nothing."""

    max_age: Annotated[str | None, Meta(description="What has been unused for this long, such as `30d` or `12h`.")] = (
        None
    )
    max_size: Annotated[
        str | None, Meta(description="The longest unused, until the namespace is within this, such as `2GB`.")
    ] = None


class InitializationOptions(Wire, kw_only=True, frozen=True):
    """The `initializationOptions` of `initialize`."""

    state_dir: Annotated[str | None, Meta(description="Default: the user's data folder.")] = None
    store: Annotated[
        str | None,
        Meta(
            description="A `postgresql://` URL, or `sqlite` for `stateDir`. Default: `TURNFOLD_STORE`, else `sqlite`."
        ),
    ] = None
    namespace: Annotated[
        str | None,
        Meta(
            description="Keeps tenants or applications apart in one store: any name of up to 200 characters. "
            "Default: `TURNFOLD_NAMESPACE`, else `default`."
        ),
    ] = None
    tokenizer: Annotated[
        str, Meta(description="`auto`, `estimate`, `o200k_base`, `cl100k_base`, or the path of either's vocabulary.")
    ] = "auto"
    host: HostOffers = HostOffers()
    host_timeout_ms: Annotated[int, Meta(ge=1, le=3_600_000, description="The wait for one `host/…` answer.")] = 45_000
    models: Annotated[tuple[ModelRule, ...], Meta(description="Tried ahead of the built-in rules.")] = ()
    recovery: Recovery = Recovery()
    retention: Retention = Retention()


class Capabilities(Wire, kw_only=True, frozen=True):
    """`capabilities.experimental.turnfold` in the answer to `initialize`."""

    protocol_version: int
    methods: list[str]
    formats: list[str]
    tokenizer: str
