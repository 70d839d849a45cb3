"""Prints what the offline table of genai-prices says of the model in its first argument.

It runs as a process of its own, because the table takes 30 MB and half a second to load.
"""

import json
import sys

from genai_prices import Usage, calc_price

_SAMPLE = 1_000  # tokens; too few for the higher price of a long context


def look_up(model: str) -> dict[str, object]:
    """The prices are in the order of the fields of `Tokens`."""
    samples = (
        Usage(input_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        Usage(output_tokens=_SAMPLE),
    )
    try:
        results = [calc_price(sample, model) for sample in samples]
    except (LookupError, ValueError):
        return {}
    return {
        "prices": [float(result.total_price) / _SAMPLE for result in results],
        "context_window": results[0].model.context_window or 0,
    }


if __name__ == "__main__":
    print(json.dumps(look_up(sys.argv[1])))
