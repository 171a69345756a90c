"""What `context_status` tells the model."""

from turnfold_engine.counting.budget import room_of
from turnfold_engine.kernel.ranges import Ranges
from turnfold_engine.kernel.texts import Texts
from turnfold_engine.standing import Standing


def status_text(standing: Standing, ranges: Ranges, texts: Texts) -> str:
    tokens, room = standing.budget.scale.real(standing.served.view.tokens), room_of(standing.params)
    offers = ranges.shortlist()
    usage = texts("status", usage=f"{tokens / room:.0%}", tokens=tokens, room=room)
    listing = texts("status.ranges", ranges="\n".join(map(ranges.describe, offers))) if offers else texts("status.none")
    return f"{usage}\n{listing}"
