"""What a service is set up with, and how a request's params are resolved against that."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnfold_engine.base.models import profile
from turnfold_engine.base.policy import Policy, resolve_policy
from turnfold_engine.base.tokenizer import Tokenizer
from turnfold_engine.formats import FORMATS, Format
from turnfold_engine.history.message import Reader
from turnfold_engine.metering.budget import window_of
from turnfold_engine.pruning.ladder.stage import Options, Stages
from turnfold_engine.serving.prefix import prefix_of, read_only_hints
from turnfold_protocol.compact import PolicyParams, ProcessParams
from turnfold_protocol.errors import invalid_params
from turnfold_protocol.settings import ModelRule, Recovery


class Setup(NamedTuple):
    tokenizer: Tokenizer
    stages: Stages
    models: Sequence[ModelRule]
    host_prices: bool  # The host prices attachments.
    host_summarizes: bool
    recovery: Recovery
    release: str

    @property
    def counting_basis(self) -> str:
        """Another revision or release may count differently under the same tokenizer's name."""
        return f"{self.tokenizer.name} {self.tokenizer.revision} {self.release}"

    def reader(self, format_name: str, params: PolicyParams) -> Reader:
        format_ = format_named(format_name)
        rule = profile(params.model, self.models).images or format_.image_rule
        attachment_key = params.attachments.key if params.attachments else None
        return Reader(format_, self.tokenizer, rule, (params.model, attachment_key) if self.host_prices else ())

    def policy(self, params: PolicyParams, unstated: Policy) -> Policy:
        prefix_key = prefix_of(params, self.tokenizer).key
        return resolve_policy(params, profile(params.model, self.models), prefix_key, unstated)

    def options(self, params: ProcessParams, transcript_path: str) -> Options:
        for at, name in enumerate(params.stages or ()):
            if name not in self.stages:
                problem = f"Unknown stage {name!r}; expected one of {', '.join(self.stages)}"
                raise invalid_params(f"stages[{at}]", problem)
        overhead = params.overhead_tokens or prefix_of(params, self.tokenizer).tokens
        recovery = params.recovery or self.recovery
        if recovery.command:
            key = shlex.quote(params.session_key)
            recovery = replace(recovery, command=f"{recovery.command} {'-- ' if key.startswith('-') else ''}{key}")
        return Options(
            window=window_of(replace(params, overhead_tokens=overhead)),
            policy=self.policy(params, Policy(recovery=recovery, read_only=read_only_hints(params.tools))),
            stages=[self.stages[name] for name in (self.stages if params.stages is None else params.stages)],
            transcript_path=transcript_path if recovery.files else "",
            force=params.force,
            cache_expired=params.cache_expired,
            ephemeral=params.ephemeral,
        )


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise invalid_params("format", f"Unknown format {name[:40]!r}; expected one of {', '.join(FORMATS)}")
    return FORMATS[name]
