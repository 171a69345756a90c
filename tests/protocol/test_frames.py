import io
import tracemalloc

import pytest

from turnfold_protocol.frames import BrokenFrame, OversizedFrame, read_frame, write_frame


def stream(content):
    return io.BufferedReader(io.BytesIO(content))


def test_frames_are_read_as_written():
    bodies = [b"{}", b"", "é\r\n\r\n".encode(), b"x" * 200_000]
    written = io.BytesIO()
    for body in bodies:
        write_frame(written, body)
    source = stream(written.getvalue())
    assert list(iter(lambda: read_frame(source), None)) == bodies


@pytest.mark.parametrize(
    "headers",
    [
        b"content-LENGTH:2\r\n\r\n",
        b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\nContent-Length: 2\r\n\r\n",
        b"Content-Length: 2 \r\nContent-Type: application/json\r\n\r\n",
        b"\nContent-Length: 2\n\n",
    ],
)
def test_headers_may_vary(headers):
    source = stream(headers + b"{}\n")
    assert (read_frame(source), read_frame(source)) == (b"{}", None)


@pytest.mark.parametrize(
    "content",
    [
        b'{"text":"secret"}\n',
        b"secret words\r\n\r\n",
        b"Content-Type: secret\r\n\r\n{}",
        b"Content-Length: secret\r\n\r\n",
        b"Content-Length: -2\r\n\r\n{}",
        b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n",
        b"Content-Length: 9999999999\r\n\r\n{}",
        b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{} ",
        b"Content-Length: 2\r\n",
        b"Content-Length: 20\r\n\r\nsecret",
    ],
    ids=lambda content: repr(content[:24]),
)
def test_a_broken_frame_is_reported_without_its_text(content):
    with pytest.raises(BrokenFrame) as raised:
        read_frame(stream(content))
    assert "secret" not in str(raised.value)


def test_an_oversized_frame_is_skipped_without_being_held():
    source = stream(b"Content-Length: 5000000\r\n\r\nhead" + b"x" * 4_999_996 + b"Content-Length: 2\r\n\r\n{}")
    tracemalloc.start()
    with pytest.raises(OversizedFrame) as raised:
        read_frame(source, max_bytes=2)
    assert next(raised.value.pieces).startswith(b"head")
    assert all(raised.value.pieces)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000
    assert read_frame(source, max_bytes=2) == b"{}"
