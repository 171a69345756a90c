"""What `context_status` tells the model."""

from turnfold_engine.metering.budget import room_of
from turnfold_engine.model_text.kernel_texts import Texts
from turnfold_engine.pruning.kernel.ranges import Ranges
from turnfold_engine.pruning.ladder.replay_or_plan import CallState


def status_text(state: CallState, ranges: Ranges, texts: Texts) -> str:
    tokens, room = state.budget.scale.real(state.served.view.tokens), room_of(state.params)
    offers = ranges.shortlist()
    usage = texts("status", usage=f"{tokens / room:.0%}", tokens=tokens, room=room)
    listing = texts("status.ranges", ranges="\n".join(map(ranges.describe, offers))) if offers else texts("status.none")
    return f"{usage}\n{listing}"
