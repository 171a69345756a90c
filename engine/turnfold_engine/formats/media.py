"""Reads an attachment's URL, base64 or text as `Media`."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes

from turnfold_engine.base.parts import Media

ANY_IMAGE = "image/*"
ANY_FILE = "application/octet-stream"


def linked_media(url: str, media_type: str, name: str | None = None, detail: str | None = None) -> Media:
    """A URL or a file id. A data URL is read as the data that it holds."""
    if not url.startswith("data:"):
        return Media(media_type, url=url, name=name, detail=detail)
    header, _, body = url.partition(",")
    declared, *parameters = header.removeprefix("data:").split(";")
    data = body if "base64" in parameters else b64encode(unquote_to_bytes(body)).decode()
    return Media(declared or media_type, data, name=name, detail=detail)


def inline_media(data: str, media_type: str, name: str | None = None) -> Media:
    """Media from base64 data, which may be wrapped in a data URL."""
    return linked_media(data, media_type, name) if data.startswith("data:") else Media(media_type, data, name=name)


def text_media(text: str, name: str | None) -> Media:
    return Media("text/plain", b64encode(text.encode()).decode(), name=name)
