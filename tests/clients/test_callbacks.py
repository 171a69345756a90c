"""Host callbacks, progress and cancellation, blocking and async."""

import base64
import io
import threading

import anyio
import pytest
from PIL import Image

from tests.clients.histories import building, summary, talking
from tests.raw_server import HANG_SECONDS
from turnfold import AsyncClient, Attachments, Cancellation, Client, ErrorCode, TurnfoldError

SETTINGS = {"format": "openai-chat", "context_limit": 20_000}


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


def test_summaries_and_their_progress(options):
    progress = []
    with Client(summarize=summary, **options) as client:
        view = client.session("key", **SETTINGS).process(talking(), on_progress=progress.append)
    assert "Said by the summariser" in str(view.messages)
    assert (progress[0].kind, progress[0].percentage, progress[-1].kind) == ("begin", 0, "end")


def test_a_failing_callback_is_logged_and_the_view_still_fits(options, caplog):
    with Client(summarize=lambda _: 1 / 0, **options) as client:
        assert client.session("key", **SETTINGS).process(talking()).fits
    assert "host/summarize failed" in caplog.text


def test_the_host_prices_and_stores_attachments(options):
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    image = {"url": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"}
    history = [{"role": "user", "content": [{"type": "image_url", "image_url": image}]}, *talking(3)[1:]]
    stored = []

    def store(file):
        stored.append(base64.b64decode(file.data))
        return "images/first.png"

    with Client(store_attachment=store, price_attachment=lambda _: 50_000, **options) as client:
        session = client.session("key", attachments=Attachments(key="k", keep_recent_images=0), **SETTINGS)
        view = session.process(history)
    assert view.tokens.before > 50_000
    assert stored == [png.getvalue()]
    assert "images/first.png" in str(view.messages)


class StalledSummariser:
    def __init__(self, on_call=lambda: None):
        self.on_call, self.withdrawn = on_call, threading.Event()

    def __call__(self, _):
        Cancellation.current().on_cancel(self.withdrawn.set)
        self.on_call()
        self.withdrawn.wait(HANG_SECONDS)


def test_another_thread_cancels_a_call(options):
    cancellation = Cancellation()
    summariser = StalledSummariser(cancellation.cancel)
    with Client(summarize=summariser, **options) as client:
        session = client.session("key", **SETTINGS)
        with cancellation, pytest.raises(TurnfoldError) as raised:
            session.process(talking())
        assert raised.value.code == ErrorCode.REQUEST_CANCELLED
        assert summariser.withdrawn.wait(HANG_SECONDS)
        assert session.status().plans == 0


def test_a_cancellation_reaches_the_blocks_inside_it(session):
    with Cancellation() as outer, Cancellation(), pytest.raises(TurnfoldError, match="was cancelled"):
        outer.cancel()
        session.status()


def test_a_call_times_out(options):
    with Client(summarize=StalledSummariser(), timeout=0.2, **options) as client:
        session = client.session("key", **SETTINGS)
        with pytest.raises(TurnfoldError, match=r"no answer in 0\.2 seconds"):
            session.process(talking())


@pytest.mark.anyio
async def test_async_callbacks_run_on_the_loop_and_may_call_the_client(options):
    threads = set()

    async def summarize(job):
        threads.add(threading.current_thread())
        await session.status()
        return summary(job)

    async with AsyncClient(summarize=summarize, **options) as client:
        session = client.session("key", **SETTINGS)
        kinds = []

        def on_progress(progress):
            threads.add(threading.current_thread())
            kinds.append(progress.kind)

        view = await session.process(talking(), on_progress=on_progress)
    assert "Said by the summariser" in str(view.messages)
    assert (kinds[-1], threads) == ("end", {threading.current_thread()})


@pytest.mark.anyio
async def test_a_cancelled_task_cancels_the_request_and_its_callbacks(options):
    withdrawn = anyio.Event()

    async def summarize(_):
        scope.cancel()
        try:
            await anyio.sleep_forever()
        finally:
            withdrawn.set()

    async with AsyncClient(summarize=summarize, **options) as client:
        session = client.session("key", **SETTINGS)
        with anyio.CancelScope() as scope:
            await session.process(talking())
        with anyio.fail_after(30):  # sooner than the server would give up by itself
            await withdrawn.wait()
        assert scope.cancelled_caught
        assert (await session.status()).plans == 0
        assert (await session.process(building(2))).messages == building(2)


@pytest.mark.anyio
async def test_an_error_leaves_the_block_as_itself_and_the_server_is_closed(options, traffic):
    with pytest.raises(TurnfoldError, match="format"):
        async with AsyncClient(**options) as client:
            await client.session("key", format="morse", context_limit=1000).process([])
    assert traffic[-1].connection.process.returncode == 0
