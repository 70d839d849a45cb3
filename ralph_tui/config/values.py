"""Readers for option values. Each takes a flag's text or a TOML value."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

Reader = Callable[[object], Any]

_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_UNIT_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Expected(ValueError):
    """Its message completes the sentence "... must be"."""


def text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise Expected("text in quotes")
    return value


def texts(value: object) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise Expected('a list of texts, such as ["one", "two"]')
    return tuple(map(text, items))


def count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", str(value)):
        raise Expected("a whole number, 0 or more")
    return int(str(value))


def positive(value: object) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", str(value)):
        raise Expected("a whole number, 1 or more")
    return int(str(value))


def pass_mark(value: object) -> int | None:
    if isinstance(value, bool) or value == "":
        return None if value is False else 75
    if not re.fullmatch(r"100|[0-9]{1,2}", str(value)):
        raise Expected("a score from 0 to 100")
    return int(str(value))


def amount(value: object) -> int:
    if not (match := re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([kmb]?)", str(value).lower())):
        raise Expected("a number such as 500000, 500k or 5M")
    exact = float(match[1]) * {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}[match[2]]
    return max(round(exact), int(exact > 0))  # 0 would mean no limit.


def dollars(value: object) -> float:
    match = re.fullmatch(rf"\$?({_NUMBER})", str(value))
    if not (match and math.isfinite(float(match[1]))):
        raise Expected("an amount of dollars such as 5 or 2.50")
    return float(match[1])


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise Expected("true or false, with no quotes")
    return value


def seconds(value: object) -> float:
    written = re.sub(r"(?<![\d ]) +| +(?![\d ])", "", str(value).lower())
    if re.fullmatch(rf"{_NUMBER}|(?:(?:{_NUMBER})(?:ms|[smhd]))+", written):
        parts = re.findall(rf"({_NUMBER})(ms|[smhd]?)", written)
        total = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
        if math.isfinite(total):
            return total
    raise Expected("a duration such as 90, 90s, 45m or 8h")


def one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if value not in choices:
            raise Expected(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return str(value)

    return read


def nearest(word: str, known: Iterable[str]) -> str:
    """A question that offers the closest known word, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), list(known), n=1)
    return f"Did you mean {close[0]}?" if close else ""
