"""For a host that cuts its own history: where to cut, and the text that stands for what goes."""

from turnfold_engine.pruning.handover.cut import cut_warnings, propose_cut
from turnfold_engine.pruning.handover.summary import handover_text

__all__ = ["cut_warnings", "handover_text", "propose_cut"]
