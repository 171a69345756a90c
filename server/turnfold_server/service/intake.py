"""From a request's messages to a history, reusing what the conversation has read before."""

from anyio import to_thread

from turnfold_engine.history.history import History, read_history, with_prices
from turnfold_engine.pruning.ladder.replay_or_plan import Served
from turnfold_protocol.compact import Base, ProcessParams
from turnfold_protocol.errors import ErrorCode, TurnfoldError, invalid_params
from turnfold_server.service.attachments import host_prices
from turnfold_server.service.conversations import Conversation
from turnfold_server.service.resources import Resources


class Intake:
    def __init__(self, resources: Resources, conversation: Conversation, params: ProcessParams) -> None:
        self._host, self._conversation, self._params = resources.host, conversation, params
        self._reader = resources.reader(params.format, params)
        self._history: History | None = None
        self.base: Served | None = None

    def history(self) -> History:
        """Blocks, the first time."""
        if self._history is None:
            raws, base = list(map(bytes, self._params.messages)), self._params.base
            self.base = self._held(base) if base else None
            earlier = self.base.history if self.base else self._conversation.closest(raws)
            self._history = read_history(self._reader, earlier, base.keep if base else 0, raws)
        prices = {name: price for name, price in self._prices.items() if price is not None}
        return with_prices(self._history, prices) if prices else self._history

    async def ask_prices(self) -> None:
        """Once for each attachment, where the host offers prices."""
        if self._host.price_attachment is None:
            return
        history, known = await to_thread.run_sync(self.history), self._prices
        wanted = {each.info.id: each for each in history.attachments.values() if each.info.id not in known}
        if wanted:
            answers = await host_prices(self._host, self._params, list(wanted.values()))
            self._conversation.prices = (self._reader, known | answers)

    @property
    def _prices(self) -> dict[str, int | None]:
        reader, prices = self._conversation.prices
        return prices if reader == self._reader else {}

    def _held(self, base: Base) -> Served:
        if (served := self._conversation.revisions.get(base.revision)) is None:
            raise TurnfoldError(ErrorCode.HISTORY_NOT_HELD, "That revision is not held. Send the whole history.")
        if base.keep > (length := len(served.history.messages)):
            raise invalid_params("base.keep", f"Expected at most {length}, that revision's length")
        return served
