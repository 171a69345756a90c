"""How the provider took one request, so that any other view of it can be priced on the same terms."""

from typing import NamedTuple

from turnfold_engine.base.calibration import Scale
from turnfold_engine.base.models import CachePrices


class Billing(NamedTuple):
    """Sizes are in the provider's count. By default the cache has all that a request repeats of the one before."""

    scale: Scale
    is_counted: bool = False  # whether the scale is from the provider's counts
    repeated: int = 0  # the tokens with which the host's request began as the one before did
    cached: int = 0  # the tokens that the cache had of the host's request
    is_repeat: bool = False  # Another log has this request too, and pays for it.

    @property
    def is_cache_cold(self) -> bool:
        return 2 * self.cached < self.repeated

    def cost(self, prices: CachePrices, tokens: int, repeated: int) -> float:
        """A view loses as much of the cache as the host did, or the same share if it is larger.

        It keeps what the host kept of the system prompt and tools, which come first.
        """
        lost = (self.repeated - self.cached) * max(1, repeated / (self.repeated or repeated or 1))
        cached = max(round(repeated - lost), min(repeated, self.cached, self.scale.real(0)))
        return 0 if self.is_repeat else prices.cost(tokens, min(tokens, cached))
