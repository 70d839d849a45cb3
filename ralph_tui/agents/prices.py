"""Estimates what tokens cost, from the offline price table of genai-prices."""

import atexit
import subprocess
import sys
from threading import Thread

import msgspec
from msgspec import Struct

from ralph_tui.threads import in_background

_MOST_MODELS = 20  # that are looked up; no stream can have us start processes without end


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


class ModelFacts(Struct, frozen=True):
    prices: tuple[float, ...] = ()  # of a token, in the order of the fields of `Tokens`
    context_window: int = 0


_lookups: dict[str, tuple[Thread, list[ModelFacts]]] = {}


def estimate_cost(model: str, tokens: Tokens, *, wait: bool = True) -> float | None:
    """Dollars at the model's list price, or None if that is not known."""
    if not (prices := model_facts(model, wait=wait).prices):
        return None
    counts = (tokens.input, tokens.cache_write, tokens.cache_read, tokens.output)
    return sum(count * price for count, price in zip(counts, prices, strict=True))


def model_facts(model: str, *, wait: bool) -> ModelFacts:
    """Empty for an unknown model. Without `wait`, also until the table has answered."""
    if model not in _lookups:
        if not model or not model.isprintable() or len(_lookups) >= _MOST_MODELS:
            return ModelFacts()
        answer: list[ModelFacts] = []
        _lookups[model] = in_background(lambda: answer.append(_ask_table(model))), answer
    thread, answer = _lookups[model]
    if wait:
        thread.join()
    return answer[0] if answer else ModelFacts()


def _ask_table(model: str) -> ModelFacts:
    command = [sys.executable, "-P", "-m", "ralph_tui.agents.price_table", model]
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,  # out of reach of the terminal's Ctrl+C
        )
        atexit.register(process.kill)
        return msgspec.json.decode(process.communicate()[0], type=ModelFacts)
    except (OSError, msgspec.DecodeError):
        return ModelFacts()
