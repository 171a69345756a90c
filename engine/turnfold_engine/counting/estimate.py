"""A token count that needs no vocabulary."""

from turnfold_engine.counting.counter import Counter


def estimate(text: str) -> int:
    return (len(text.encode(errors="surrogatepass")) * 2 + 6) // 7


ESTIMATE = Counter("estimate", estimate, False)
