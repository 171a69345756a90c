"""One conversation, and the protocol's methods on it."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

from turnfold.exchange import Exchange
from turnfold.options import ProcessOptions, ReplayOptions, TextOptions, ToolOptions, TurnOptions
from turnfold.results import Preview, Replay, TurnView, View
from turnfold_protocol import methods
from turnfold_protocol.archive import RecallResult, SearchResult
from turnfold_protocol.compact import HandoverResult
from turnfold_protocol.kernel import (
    CallToolResult,
    CompressRange,
    CompressResult,
    FeedbackResult,
    ToolName,
    ToolsResult,
)
from turnfold_protocol.session import DeleteResult, ExplainResult, StatusResult


class Session:
    """Made by `Client.session`. Keep it for the conversation's life: it remembers what the server has been sent."""

    def __init__(self, key: str, exchange: Exchange) -> None:
        self.key = key
        self._exchange = exchange

    def process(self, history: Sequence[Any], **options: Unpack[ProcessOptions]) -> View:
        """The view to send in place of the history, which is left as it is."""
        return View(**self._exchange.send(methods.PROCESS, history, options))

    def last_view(self, history: Sequence[Any]) -> View | None:
        """For when `process` has failed: the last view, with the new messages after it but not in its `tokens`.

        It needs no server. It is None if nothing was pruned, or if what was pruned has changed since.
        """
        return self._exchange.last_view(history)

    def plan(self, history: Sequence[Any], **options: Unpack[ProcessOptions]) -> Preview:
        """Previews `process`, with the jobs that it would need. It stores nothing and calls no callback."""
        return Preview(**self._exchange.send(methods.PLAN, history, options))

    def replay(self, history: Sequence[Any], **options: Unpack[ReplayOptions]) -> Replay:
        """The view under the stored plan, or under `snapshot`. Never plans."""
        return Replay(**self._exchange.send_whole(methods.REPLAY, history, options))

    def handover(self, history: Sequence[Any], **options: Unpack[ProcessOptions]) -> HandoverResult:
        """A summary for a host that cuts its own history."""
        return HandoverResult(**self._exchange.send(methods.HANDOVER, history, options))

    def configure(self, *, bypass_summaries: bool) -> None:
        """Takes effect at once, in running calls too. A later call may override it."""
        self._exchange.settings = self._exchange.settings | {"bypass_summaries": bypass_summaries}
        self._exchange.request(methods.CONFIGURE)

    def recall(self, handle: str, *, offset: int = 0, limit: int | None = None) -> RecallResult:
        """The original behind a handle. `offset` and `limit` are in characters."""
        return cast(RecallResult, self._exchange.request(methods.RECALL, handle=handle, offset=offset, limit=limit))

    def search(self, query: str, *, limit: int | None = None) -> SearchResult:
        """Finds text in what has left the view."""
        return cast(SearchResult, self._exchange.request(methods.SEARCH, query=query, limit=limit))

    def status(self) -> StatusResult:
        """A breakdown of the conversation's tokens."""
        return cast(StatusResult, self._exchange.request(methods.STATUS))

    def explain(self, query: str = "", *, limit: int = 10) -> ExplainResult:
        """What each plan did and why, and where the items that a handle or words find are now."""
        return cast(ExplainResult, self._exchange.request(methods.EXPLAIN, query=query, limit=limit))

    def delete(self) -> DeleteResult:
        """Removes all that is stored for the conversation, and for its subagents, whose keys are `KEY/…`."""
        self._exchange.siblings.forget(lambda key: f"{key}/".startswith(f"{self.key}/"))
        return cast(DeleteResult, self._exchange.request(methods.DELETE))

    def process_turn(self, history: Sequence[Any], **options: Unpack[TurnOptions]) -> TurnView:
        """The kernel's `process`: the view ends with a nudge to compress when one is due."""
        return TurnView(**self._exchange.send(methods.PROCESS_TURN, history, options))

    def apply_compression(self, ranges: Sequence[CompressRange], **options: Unpack[ToolOptions]) -> CompressResult:
        """Replaces ranges of the last history processed with the model's summaries."""
        return cast(CompressResult, self._exchange.on_last_history(methods.APPLY_COMPRESSION, ranges=ranges, **options))

    def rejection_feedback(self, base_text: str, **options: Unpack[TextOptions]) -> FeedbackResult:
        """The text for a rejected `compress` call, which escalates with the number of rejections in a row."""
        return cast(FeedbackResult, self._exchange.request(methods.REJECTION_FEEDBACK, base_text=base_text, **options))

    def decompress(self, block_id: str, *, offset: int = 0, limit: int | None = None) -> RecallResult:
        """A block's originals. `offset` and `limit` are in characters."""
        result = self._exchange.request(methods.DECOMPRESS, block_id=block_id, offset=offset, limit=limit)
        return cast(RecallResult, result)

    def tools(self, names: Sequence[ToolName] | None = None, **options: Unpack[TextOptions]) -> ToolsResult:
        """The model's tools in the session's format, and their section of the system prompt."""
        return cast(ToolsResult, self._exchange.request(methods.TOOLS, names=names, **options))

    def call_tool(self, name: str, arguments: Any = None, **options: Unpack[ToolOptions]) -> CallToolResult:
        """Runs one of those tools, on the arguments as the model gave them, parsed or not."""
        result = self._exchange.on_last_history(methods.CALL_TOOL, name=name, arguments=arguments, **options)
        return cast(CallToolResult, result)
