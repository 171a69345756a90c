"""What a service is given."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.serving import STAGES, Reader, Setup, Stages
from turnfold_protocol.compact import PolicyParams
from turnfold_protocol.settings import ModelRule, Recovery
from turnfold_server import __version__
from turnfold_server.service.host import Host
from turnfold_server.service.storage import FileStore, RecordStore


@dataclass(frozen=True)
class Resources:
    records: RecordStore
    files: FileStore
    counter: Tokenizer
    host: Host = field(default_factory=Host)
    stages: Stages = field(default_factory=lambda: STAGES)
    models: Sequence[ModelRule] = ()
    recovery: Recovery = field(default_factory=Recovery)
    clock: Callable[[], float] = time.time  # It dates each plan, for `session/explain`.
    sweep: Callable[[], None] | None = None  # It deletes by age or size, and is called in a thread every minute.

    @property
    def setup(self) -> Setup:
        return Setup(
            self.counter,
            self.stages,
            self.models,
            bool(self.host.price_attachment),
            bool(self.host.summarize),
            self.recovery,
            __version__,
        )

    def reader(self, format_name: str, params: PolicyParams) -> Reader:
        return self.setup.reader(format_name, params)
