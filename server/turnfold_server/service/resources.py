"""What a service is given, and how it reads a request's messages with that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from turnfold_engine.base.models import profile
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS, Format
from turnfold_engine.history.message import Reader
from turnfold_engine.pruning.ladder.stage import Stages
from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_protocol.compact import PolicyParams
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import ModelRule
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

    def reader(self, format_name: str, params: PolicyParams) -> Reader:
        format_ = format_named(format_name)
        rule = profile(params.model, self.models).images or format_.image_rule
        attachment_key = params.attachments.key if params.attachments else None
        return Reader(format_, self.counter, rule, (params.model, attachment_key) if self.host.price_attachment else ())


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise invalid_params("format", f"Unknown format {name[:40]!r}; expected one of {', '.join(FORMATS)}")
    return FORMATS[name]
