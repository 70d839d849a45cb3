"""The types of value that an option can have. Each reads a flag's text or a TOML value."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

DEFAULT_PASS_MARK = 75

_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_UNIT_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MULTIPLIERS = {"k": 10**3, "m": 10**6, "b": 10**9}


class InvalidValue(ValueError):
    """`expected` completes the sentence "It must be ..."."""

    def __init__(self, expected: str) -> None:
        super().__init__(expected)
        self.expected = expected


class ValueType(Struct, frozen=True):
    expected: str  # completes the sentence "It must be ..."
    accepts: Any  # the type against which msgspec validates the value as it was written
    parse: Callable[[Any], Any]  # gives the value to use, or raises ValueError
    metavar: str = ""  # what stands for the value in --help
    choices: tuple[str, ...] = ()
    is_list: bool = False

    def read(self, written: object) -> Any:
        try:
            return self.parse(msgspec.convert(written, self.accepts))
        except (msgspec.ValidationError, ValueError, OverflowError):
            raise InvalidValue(self.expected) from None


def matching(pattern: str) -> Any:
    """The type of a string that matches this pattern from its start to its end."""
    return Annotated[str, Meta(pattern=rf"\A(?:{pattern})\Z")]


def whole_number(expected: str, least: int, most: int = 10**15 - 1) -> ValueType:
    def parse(written: int | str) -> int:
        if not least <= int(written) <= most:
            raise ValueError
        return int(written)

    return ValueType(expected, int | matching("[0-9]+"), parse, "N")


def one_of(*choices: str) -> ValueType:
    expected = f"{', '.join(choices[:-1])} or {choices[-1]}"
    return ValueType(expected, Literal[choices], str, "|".join(choices), choices)


def agent_choice(agents: Iterable[str]) -> ValueType:
    """An agent's name, and perhaps a model after a colon."""
    names = tuple(agents)
    expected = f"{one_of(*names).expected}, perhaps with :MODEL after it"
    return ValueType(
        expected, matching(rf"(?:{'|'.join(names)})(?::[^\s\0]+)?"), str, "AGENT[:MODEL]"
    )


def several(one: ValueType) -> ValueType:
    """A list of such values, or a flag that may be repeated."""

    def parse(written: str | tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(one.read, _parse_texts(written)))

    return ValueType(one.expected, TEXTS.accepts, parse, one.metavar, is_list=True)


def _parse_text(written: str) -> str:
    if "\0" in written:  # No program can be given a NUL byte.
        raise ValueError
    return written


def _parse_texts(written: str | tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(written, str):
        written = (written,)
    return tuple(map(_parse_text, written))


def _parse_pass_mark(written: bool | int | str) -> int | None:
    if written is False:
        return None
    if written is True or written == "":
        return DEFAULT_PASS_MARK
    return int(written)


def _parse_tokens(written: float | str) -> int:
    if isinstance(written, str):
        multiplier = _MULTIPLIERS.get(written[-1].lower(), 1)
        written = float(written.rstrip("kmbKMB")) * multiplier
    if 0 < written < 1:
        return 1  # 0 would mean no limit.
    return round(written)


def _parse_dollars(written: float | str) -> float:
    return _finite(float(str(written).removeprefix("$")))


def _parse_duration(written: float | str) -> float:
    if not isinstance(written, str):
        return _finite(written)
    # Spaces may stand anywhere but between two digits.
    text = re.sub(r"(?<![\d ]) +| +(?![\d ])", "", written.lower())
    if not re.fullmatch(rf"{_NUMBER}|(?:(?:{_NUMBER})(?:ms|[smhd]))+", text):
        raise ValueError
    parts = re.findall(rf"({_NUMBER})(ms|[smhd]?)", text)
    return _finite(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError
    return number


_Number = Annotated[float, Meta(ge=0)]

TEXT = ValueType("text in quotes", str, _parse_text, "TEXT")
PATH = ValueType("text in quotes", str, _parse_text, "PATH")
TEXTS = ValueType(
    'a list of texts, such as ["one", "two"]',
    str | tuple[str, ...],
    _parse_texts,
    "TEXT",
    is_list=True,
)
SWITCH = ValueType("true or false, with no quotes", bool, bool)
COUNT = whole_number("a whole number, 0 or more", least=0)
POSITIVE = whole_number("a whole number, 1 or more", least=1, most=10**9 - 1)
PASS_MARK = ValueType(
    "a score from 0 to 100",
    bool | Annotated[int, Meta(ge=0, le=100)] | matching("100|[0-9]{0,2}"),
    _parse_pass_mark,
    "[SCORE]",
)
TOKENS = ValueType(
    "a number such as 500000, 500k or 5M",
    _Number | matching(r"\d{1,15}(?:\.\d+)?[kmbKMB]?"),
    _parse_tokens,
    "N",
)
DOLLARS = ValueType(
    "an amount of dollars such as 5 or 2.50",
    _Number | matching(rf"\$?(?:{_NUMBER})"),
    _parse_dollars,
    "USD",
)
DURATION = ValueType(
    "a duration such as 90, 90s, 45m or 8h", _Number | str, _parse_duration, "DURATION"
)


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """A question that offers the closest known word, if one is close."""
    from difflib import get_close_matches

    for match in get_close_matches(word.lower(), list(known), n=1):
        return f"Did you mean {match}?"
    return None
