"""Estimates what tokens cost, from the offline price table of genai-prices."""

from functools import cache

from msgspec import Struct

_SAMPLE = 1_000  # tokens; too few for the higher price of a long context


class Tokens(Struct, frozen=True):
    """Token counts, split by how they are priced."""

    input: int = 0  # neither read from the cache nor written to it
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.cache_write + other.cache_write,
            self.cache_read + other.cache_read,
            self.output + other.output,
        )

    @property
    def total(self) -> int:
        return self.input + self.cache_write + self.cache_read + self.output


def estimate_cost(model: str, tokens: Tokens) -> float | None:
    """Dollars at the model's list price, or None if the table does not have the model."""
    if not model or (prices := _prices_per_token(model)) is None:
        return None
    counts = (tokens.input, tokens.cache_write, tokens.cache_read, tokens.output)
    return sum(count * price for count, price in zip(counts, prices, strict=True))


@cache
def _prices_per_token(model: str) -> tuple[float, ...] | None:
    """In the order of the fields of `Tokens`."""
    from genai_prices import Usage, calc_price  # It takes a quarter of a second to import.

    samples = (
        Usage(input_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        Usage(output_tokens=_SAMPLE),
    )
    try:
        return tuple(float(calc_price(sample, model).total_price) / _SAMPLE for sample in samples)
    except (LookupError, ValueError):
        return None
