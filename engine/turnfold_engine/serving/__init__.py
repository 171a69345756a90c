"""The one way into the engine. Start at `operation.py`; the rest of these names serve the methods that only read."""

from turnfold_engine.base.originals import Original
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.counting.media import content
from turnfold_engine.history.message import Attachment, Reader
from turnfold_engine.history.structure import shortened, unwrapped
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.model_text.recovery import reworded
from turnfold_engine.model_text.wording import part_label, plain_name, quoted
from turnfold_engine.plans.archive import entry, original
from turnfold_engine.plans.sizes import tokens_by_kind
from turnfold_engine.pruning.kernel.repair import named_arguments, normalize_ref
from turnfold_engine.pruning.ladder.stage import Stage, StageContext, Stages
from turnfold_engine.pruning.ladder.stages import STAGES
from turnfold_engine.serving.cache import HeldView, ViewCache
from turnfold_engine.serving.methods import compress, context_status, handover, preview, process, process_turn, replay
from turnfold_engine.serving.operation import (
    Bypass,
    Done,
    Method,
    NeedLinks,
    NeedPrices,
    NeedSummaries,
    Operation,
    Paths,
    TranscriptUpdate,
    Update,
)
from turnfold_engine.serving.setup import Setup, format_named
