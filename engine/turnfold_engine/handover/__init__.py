"""For a host that cuts its own history: where to cut, and the text that stands for what goes."""

from turnfold_engine.handover.cut import propose_cut
from turnfold_engine.handover.summary import handover_text

__all__ = ["handover_text", "propose_cut"]
